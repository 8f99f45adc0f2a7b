//! Counts and checks what the broker sends during a trial.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};
use leveret::{
    connection::limits::FRAME_MAX,
    wire::{ContentHeader, Frame, FrameKind, Message, Method, MethodId, Scan, frame},
};

use super::rows::{Cycle, Feature, MAX_PRIORITY};
use crate::{
    client,
    load::{Confirms, Delivery, Latencies, Stamp, of_channel},
};

/// The two subscriptions.
pub const WORKER: usize = 0;
pub const RESULTS: usize = 1;
const GET_OK: MethodId = MethodId { class: 60, method: 71 };
/// Properties are decoded on one message in this many, or the client would be the limit.
const INSPECT_EVERY: u64 = 1024;

/// The messages from one source.
#[derive(Default)]
pub struct Stream {
    pub count: u64,
    pub last_sequence: u32,
    /// How many came after a message that was published later.
    pub overtaken: u64,
    /// For each lane, the number after its last message.
    next: [u32; MAX_PRIORITY as usize + 1],
}

impl Stream {
    #[inline]
    fn add(&mut self, stamp: Stamp) -> Result<()> {
        let is_before = |other: u32| stamp.sequence.wrapping_sub(other).cast_signed() < 0;
        let next = self.next.get_mut(usize::from(stamp.producer)).context("a body was changed")?;
        ensure!(!is_before(*next), "a message came twice or out of order");
        *next = stamp.sequence.wrapping_add(1);
        self.overtaken += u64::from(is_before(self.last_sequence));
        (self.last_sequence, self.count) = (stamp.sequence, self.count + 1);
        Ok(())
    }
}

/// The channels that take turns at transactions.
#[derive(Default)]
pub struct Transactions {
    /// For each channel from 1, its deliveries and its commits.
    channels: Vec<(u64, u64)>,
    /// Those that hold a batch and are not committing, each with its last delivery tag.
    pub idle: VecDeque<(u16, u64)>,
    pub commits: u64,
}

impl Transactions {
    #[inline]
    fn add(&mut self, channel: u16, deliveries: u64, commits: u64) -> Result<()> {
        let counts = of_channel(&mut self.channels, channel)?;
        *counts = (counts.0 + deliveries, counts.1 + commits);
        self.commits += commits;
        if counts.0 == (counts.1 + 1) * Cycle::Commit.batch() {
            self.idle.push_back((channel, counts.0));
        }
        Ok(())
    }
}

pub struct Answers {
    feature: Feature,
    /// What brings a message.
    carrier: MethodId,
    /// From the queue, by delivery or by `basic.get`.
    pub taken: Stream,
    pub results: Stream,
    /// The delivery tags that the worker has not settled.
    pub held: VecDeque<u64>,
    pub unacked_result: Option<u64>,
    pub reply_address: Vec<u8>,
    pub confirms: Confirms,
    /// Filled by `confirms`, and not reported.
    confirm_times: Latencies,
    pub transactions: Transactions,
    /// For each count that was asked for and has not come, how many publishes went before it.
    pub awaited_counts: VecDeque<u64>,
    /// From the last count: the publishes before it, and the messages that were ready.
    pub counted: u64,
    pub ready: u64,
}

impl Answers {
    pub fn new(feature: Feature) -> Self {
        let channels = vec![(0, 0); feature.cycle().worker_channels().len()];
        let is_consumed = feature.cycle().has_worker() || feature.cycle().has_results();
        Self {
            feature,
            carrier: if is_consumed { MethodId::BASIC_DELIVER } else { GET_OK },
            taken: Stream::default(),
            results: Stream::default(),
            held: VecDeque::new(),
            unacked_result: None,
            reply_address: Vec::new(),
            confirms: Confirms::default(),
            confirm_times: Latencies::default(),
            transactions: Transactions { channels, ..Transactions::default() },
            awaited_counts: VecDeque::new(),
            counted: 0,
            ready: 0,
        }
    }

    /// Takes whole messages and frames from `input`, and returns how many bytes that was.
    pub fn receive(&mut self, input: &[u8]) -> Result<usize> {
        let mut rest = input;
        loop {
            let size = match Message::scan(rest, self.carrier, FRAME_MAX) {
                Scan::Whole(message) => self.receive_message(&message).map(|()| message.size())?,
                Scan::Partial => break,
                Scan::Other => match Frame::parse(rest, FRAME_MAX)? {
                    Some(frame) => self.receive_frame(&frame).map(|()| frame.size())?,
                    None => break,
                },
            };
            rest = &rest[size..];
        }
        Ok(input.len() - rest.len())
    }

    #[inline(always)]
    fn receive_message(&mut self, message: &Message<'_>) -> Result<()> {
        let stamp = Stamp::read(message.body(), u64::MAX).context("a body was cut short")?;
        if self.carrier == GET_OK {
            return self.taken.add(stamp);
        }
        let Delivery { subscription, tag, .. } = Delivery::read(message.method_payload())?;
        let stream = if subscription == WORKER { &mut self.taken } else { &mut self.results };
        let is_inspected = stream.count % INSPECT_EVERY == 0;
        match self.feature {
            // These promise no order: between messages that are due together, or between channels.
            Feature::Delay | Feature::Transactions => stream.count += 1,
            _ => stream.add(stamp)?,
        }
        match (self.feature.cycle(), subscription) {
            (Cycle::Commit, _) => self.transactions.add(frame::channel(message.frames()), 1, 0)?,
            (Cycle::AwaitDelivery, _) => {
                ensure!(stamp.producer > 0, "a message that was to wait for an hour was delivered");
            }
            (_, WORKER) => self.held.push_back(tag),
            _ => self.unacked_result = Some(tag),
        }
        if is_inspected { self.inspect(message, subscription) } else { Ok(()) }
    }

    #[cold]
    fn inspect(&mut self, message: &Message<'_>, subscription: usize) -> Result<()> {
        let properties = ContentHeader::decode(message.header_payload())?.properties;
        match (self.feature, subscription) {
            (Feature::Expiration, _) => {
                ensure!(properties.expiration.is_some(), "a message lost its expiration");
            }
            (Feature::DeadLetter | Feature::DeadLetterDurable, RESULTS) => {
                let deaths = properties.headers.and_then(|headers| headers.get("x-death"));
                ensure!(deaths.is_some(), "a dead letter has no x-death");
            }
            (Feature::ReplyTo, WORKER) => {
                self.reply_address =
                    properties.reply_to.context("a request lost its reply_to")?.into();
            }
            _ => {}
        }
        Ok(())
    }

    fn receive_frame(&mut self, frame: &Frame<'_>) -> Result<()> {
        if frame.kind == FrameKind::Heartbeat {
            return Ok(());
        }
        ensure!(frame.kind == FrameKind::Method, "the broker split a small message up");
        let method = Method::decode(frame.payload)?;
        match method {
            Method::BasicAck { delivery_tag, multiple }
            | Method::BasicNack { delivery_tag, multiple, .. } => {
                let is_nack = matches!(method, Method::BasicNack { .. });
                let expects_nacks = self.feature == Feature::RejectPublish;
                ensure!(is_nack == expects_nacks, "a publish was answered with {method}");
                self.confirms.settle(delivery_tag, multiple, 0, &mut self.confirm_times);
            }
            Method::QueueDeclareOk { message_count, .. } => {
                self.counted = self.awaited_counts.pop_front().context("a count came unasked")?;
                self.ready = message_count.into();
            }
            Method::TxCommitOk => self.transactions.add(frame.channel, 0, 1)?,
            Method::BasicGetEmpty => bail!("basic.get found the queue empty"),
            Method::BasicCancel { .. } => bail!("the broker cancelled a consumer"),
            _ => return client::refusal(&method).map_or(Ok(()), Err),
        }
        Ok(())
    }
}
