//! The messages of one trial, encoded once. Sending one is a copy and a stamp.

use leveret::{
    connection::limits::FRAME_MIN,
    wire::{Method, Properties, TableBuf, Value, frame},
};

use super::{
    rows::{Feature, HOUR, MAX_PRIORITY},
    topology::{REPLY_TO, Topology},
};
use crate::load::{Stamp, encode_message};

const BODY_BYTES: usize = 100;
const DELAY_MILLIS: i64 = 2;
/// Messages take this many forms in turn, so that they differ where an application's would.
const FORMS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose<'a> {
    /// The messages that are there at the start.
    Backlog,
    Load,
    /// Replies to this address.
    Reply(&'a [u8]),
}

struct Form {
    frames: Vec<u8>,
    body_at: usize,
    /// Messages of one lane stay in order. It travels as the stamp's producer.
    lane: u8,
}

#[derive(Default)]
pub struct Outbox {
    forms: Vec<Form>,
    pub sent: u64,
}

impl Outbox {
    /// Changes what the next messages look like. Their numbers go on.
    pub fn prepare(&mut self, topology: &Topology, purpose: Purpose<'_>) {
        self.forms = (0..FORMS).map(|index| form(topology, purpose, index)).collect();
    }

    pub fn publish(&mut self, count: u64, out: &mut Vec<u8>) {
        for number in self.sent..self.sent + count {
            let form = &self.forms[number as usize % FORMS];
            let body_at = out.len() + form.body_at;
            out.extend_from_slice(&form.frames);
            let stamp = Stamp { producer: form.lane.into(), sequence: number as u32, time: 0 };
            stamp.write(&mut out[body_at..]);
        }
        self.sent += count;
    }

    pub fn publish_on(&mut self, channel: u16, count: u64, out: &mut Vec<u8>) {
        let mut at = out.len();
        self.publish(count, out);
        while at < out.len() {
            frame::set_channel(&mut out[at..], channel);
            at += frame::payload_len(&out[at..]) + frame::OVERHEAD;
        }
    }
}

fn form(topology: &Topology, purpose: Purpose<'_>, index: usize) -> Form {
    let (feature, is_load) = (topology.feature, purpose == Purpose::Load);
    let scattered = index * 37 % FORMS;
    let long_text = (HOUR + 1000 * scattered as i64).to_string();
    // The backlog has one delay: with scattered ones, LavinMQ cannot take in a million in time.
    let delay = if is_load { DELAY_MILLIS } else { HOUR };
    let headers = TableBuf::from_iter([("x-delay", Value::I32(delay as i32))]);
    let mut properties =
        Properties { delivery_mode: feature.is_durable().then_some(2), ..Properties::default() };
    let (mut lane, mut channel, mut routing_key) = (0, 1, topology.queue.as_bytes());
    match feature {
        Feature::Expiration => properties.expiration = Some(long_text.as_bytes()),
        Feature::Priority => {
            lane = if is_load { scattered as u8 % (MAX_PRIORITY + 1) } else { 0 };
            properties.priority = Some(lane);
        }
        Feature::Delay => (properties.headers, lane) = (Some(headers.as_table()), is_load.into()),
        Feature::ReplyTo => {
            properties.correlation_id = Some(long_text.as_bytes());
            match purpose {
                Purpose::Reply(to) => {
                    (channel, routing_key) = (*feature.cycle().worker_channels().start(), to)
                }
                _ => properties.reply_to = Some(REPLY_TO.as_bytes()),
            }
        }
        _ => {}
    }
    let (exchange, mut frames) = (topology.exchange.as_bytes(), Vec::new());
    let publish =
        Method::BasicPublish { exchange, routing_key, mandatory: false, immediate: false };
    let body_at = encode_message(channel, &publish, properties, BODY_BYTES, FRAME_MIN, &mut frames);
    Form { frames, body_at, lane }
}
