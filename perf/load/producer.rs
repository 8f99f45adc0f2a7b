//! One publishing channel. Its messages are encoded once; sending one is a copy and a stamp.

use std::ops::Range;

use leveret::{
    queue::{Nanos, SECOND},
    wire::{ContentHeader, Frame, FrameKind, Method, Properties, frame},
};

use super::{Books, confirms::Confirms, stamp::Stamp};
use crate::workload::{Address, Publishing, Workload};

struct Template {
    frames: Range<usize>,
    /// Where the body starts, from the start of the frames.
    body_at: usize,
    group: usize,
}

/// Appends a message with a body of zeros, and returns how far into its frames the body starts.
pub fn encode_message(
    channel: u16,
    publish: &Method<'_>,
    properties: Properties<'_>,
    size: usize,
    frame_max: usize,
    out: &mut Vec<u8>,
) -> usize {
    let start = out.len();
    publish.encode(channel, out);
    ContentHeader { body_size: size as u64, properties }.encode(channel, out);
    let body_at = out.len() - start + frame::HEADER_LEN;
    for payload in vec![0; size].chunks(frame_max - frame::OVERHEAD) {
        Frame { kind: FrameKind::Body, channel, payload }.encode(out);
    }
    body_at
}

fn rich(id: &str) -> Properties<'_> {
    Properties {
        content_type: Some(b"application/json"),
        content_encoding: Some(b"utf-8"),
        priority: Some(0),
        correlation_id: Some(id.as_bytes()),
        reply_to: Some(b"replies"),
        expiration: Some(b"3600000"),
        message_id: Some(id.as_bytes()),
        timestamp: Some(1_700_000_000),
        kind: Some(b"order.created"),
        app_id: Some(b"leveret-perf"),
        ..Properties::default()
    }
}

pub struct Producer {
    id: u16,
    channel: u16,
    settings: Publishing,
    frames: Vec<u8>,
    templates: Vec<Template>,
    next_template: usize,
    /// The next sequence number for each group of queues that it reaches.
    sequences: Vec<u32>,
    first_group: usize,
    sent: u64,
    /// How many it had sent at its last `tx.commit`.
    pub committed: u64,
    /// When its first message is due, at a fixed rate.
    pub starts_at: Nanos,
    pub confirms: Confirms,
}

impl Producer {
    pub fn new(
        id: u16,
        channel: u16,
        addresses: &[Address],
        workload: &Workload,
        frame_max: usize,
    ) -> Self {
        let (settings, mut frames) = (workload.publishing, Vec::new());
        let encode = |address: &Address| {
            let (start, mandatory) = (frames.len(), settings.mandatory);
            let (exchange, routing_key) =
                (workload.exchange.as_bytes(), address.routing_key.as_bytes());
            let publish =
                Method::BasicPublish { exchange, routing_key, mandatory, immediate: false };
            let id = format!("{start:036}");
            let properties = Properties {
                headers: address.headers.as_ref().map(|headers| headers.as_table()),
                delivery_mode: settings.persistent.then_some(2),
                ..if settings.has_rich_properties { rich(&id) } else { Properties::default() }
            };
            let body_at = encode_message(
                channel,
                &publish,
                properties,
                settings.size,
                frame_max,
                &mut frames,
            );
            Template { frames: start..frames.len(), body_at, group: address.group }
        };
        let templates = addresses.iter().map(encode).collect();
        let groups = || addresses.iter().map(|address| address.group);
        let first_group = groups().min().unwrap_or(0);
        Self {
            id,
            channel,
            settings,
            frames,
            templates,
            next_template: 0,
            sequences: vec![0; groups().max().unwrap_or(0) - first_group + 1],
            first_group,
            sent: 0,
            committed: 0,
            starts_at: 0,
            confirms: Confirms::default(),
        }
    }

    /// The size of its first message on the wire.
    pub fn message_len(&self) -> usize {
        self.templates[0].frames.len()
    }

    pub fn has_sent_all(&self) -> bool {
        Some(self.sent) == self.settings.limit
    }

    pub fn unconfirmed(&self) -> u64 {
        self.settings
            .max_unconfirmed
            .map_or(0, |_| self.sent.saturating_sub(self.confirms.settled()))
    }

    /// When the next message is due. `None` while only the broker can let it go.
    pub fn next_due(&self) -> Option<Nanos> {
        (self.allowance() > 0).then(|| self.due().unwrap_or(0))
    }

    /// Appends the messages that are due, up to about `budget` bytes and one share of the window.
    pub fn fill(&mut self, out: &mut Vec<u8>, budget: usize, now: Nanos, books: &mut Books) {
        let (before, last) = (self.sent, self.sent.saturating_add(self.allowance()));
        let (end, most_owed) = (out.len() + budget.max(1), books.ledger.outstanding + books.share);
        while self.sent < last && out.len() < end && books.ledger.outstanding < most_owed {
            // A late message carries the time when it should have gone, so a stall is not hidden.
            let time = self.due().unwrap_or(now);
            if time > now {
                break;
            }
            let template = &self.templates[self.next_template];
            let sequence = &mut self.sequences[template.group - self.first_group];
            let stamp = Stamp { producer: self.id, sequence: *sequence, time };
            let body_at = out.len() + template.body_at;
            out.extend_from_slice(&self.frames[template.frames.clone()]);
            stamp.write(&mut out[body_at..]);
            books.ledger.sent(template.group, stamp);
            *sequence = sequence.wrapping_add(1);
            self.sent += 1;
            self.next_template += 1;
            if self.next_template == self.templates.len() {
                self.next_template = 0;
            }
        }
        books.sample.sent += self.sent - before;
        if self.sent > before && self.settings.max_unconfirmed.is_some() {
            self.confirms.sent(self.sent, now);
            if self.allowance() == 0 {
                self.commit(out);
            }
        }
    }

    /// Ends the open transaction, if there is one.
    pub fn commit(&mut self, out: &mut Vec<u8>) {
        if self.settings.transactional && self.committed < self.sent {
            self.committed = self.sent;
            Method::TxCommit.encode(self.channel, out);
        }
    }

    fn allowance(&self) -> u64 {
        let by_limit = self.settings.limit.unwrap_or(u64::MAX) - self.sent;
        by_limit.min(self.settings.max_unconfirmed.unwrap_or(u64::MAX) - self.unconfirmed())
    }

    #[inline]
    fn due(&self) -> Option<Nanos> {
        let offset = |rate| (self.sent as f64 * SECOND as f64 / rate) as Nanos;
        self.settings.rate.map(|rate| self.starts_at + offset(rate))
    }
}
