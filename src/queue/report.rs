//! A queue as operators see it.

use serde::{Deserialize, Serialize};

use super::{ChannelId, Kind, Nanos, Queue, SubscriptionKey};
use crate::{
    routing::{NodeId, QueueId, ShardId},
    wire::Message,
};

/// Messages since the queue was declared, or the broker started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct QueueCounters {
    pub published: u64,
    /// To consumers that acknowledge, and to those that do not.
    pub delivered: u64,
    pub delivered_no_ack: u64,
    pub got: u64,
    pub got_no_ack: u64,
    /// Gets that found nothing.
    pub got_empty: u64,
    pub redelivered: u64,
    pub acked: u64,
    /// Acknowledged, rejected or requeued.
    pub settled: u64,
    /// Of `delivered` and `got`.
    pub(super) held_body_bytes: u64,
}

impl QueueCounters {
    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        Self {
            published: self.published + other.published,
            delivered: self.delivered + other.delivered,
            delivered_no_ack: self.delivered_no_ack + other.delivered_no_ack,
            got: self.got + other.got,
            got_no_ack: self.got_no_ack + other.got_no_ack,
            got_empty: self.got_empty + other.got_empty,
            redelivered: self.redelivered + other.redelivered,
            acked: self.acked + other.acked,
            settled: self.settled + other.settled,
            held_body_bytes: self.held_body_bytes.wrapping_add(other.held_body_bytes),
        }
    }

    fn mean_body_bytes(&self) -> u64 {
        self.held_body_bytes / (self.delivered + self.got).max(1)
    }

    pub fn unacked(&self) -> u64 {
        self.delivered + self.got - self.settled
    }
}

/// Where a queue is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Server {
    Here,
    Peer(NodeId, ShardId),
    /// No node that can be reached serves it, so nothing is known of its messages.
    Nobody,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct QueueReport {
    pub id: QueueId,
    pub server: Server,
    pub kind: Kind,
    pub ready: u64,
    /// Messages from before the start count with their frames, until they have been read.
    pub ready_body_bytes: u64,
    /// By the mean size of all that were ever awaiting an ack.
    pub unacked_body_bytes: u64,
    pub memory_bytes: u64,
    pub consumers: u32,
    /// Whether a consumer could take a message at once.
    pub has_room: bool,
    /// The exclusive consumer, or the single active one.
    pub sole_consumer: Option<(ChannelId, SubscriptionKey)>,
    /// The `timestamp` property of the first message, if that is in memory.
    pub head_timestamp: Option<u64>,
    pub oldest_age: Option<Nanos>,
    /// When it last had a request.
    pub used_at: Nanos,
    pub idle_for: Nanos,
    /// Whether it has stopped at a damaged message.
    pub is_damaged: bool,
    pub counters: QueueCounters,
}

impl QueueReport {
    pub fn unserved(id: QueueId, kind: Kind) -> Self {
        Self {
            id,
            server: Server::Nobody,
            kind,
            ready: 0,
            ready_body_bytes: 0,
            unacked_body_bytes: 0,
            memory_bytes: 0,
            consumers: 0,
            has_room: false,
            sole_consumer: None,
            head_timestamp: None,
            oldest_age: None,
            used_at: 0,
            idle_for: Nanos::MAX,
            is_damaged: false,
            counters: QueueCounters::default(),
        }
    }

    /// On the node that serves it.
    pub fn shard(&self) -> Option<ShardId> {
        match self.server {
            Server::Here => Some(self.id.shard),
            Server::Peer(_, shard) => Some(shard),
            Server::Nobody => None,
        }
    }

    pub fn is_served(&self) -> bool {
        self.server != Server::Nobody
    }
}

impl Queue {
    /// One for each consumer, including those that have just ended.
    pub fn consuming_channels(&self) -> Vec<ChannelId> {
        self.consumers.channels().collect()
    }

    pub fn report(&self, now: Nanos) -> QueueReport {
        let first = self.contents.front().map(|run| Message::first(&run.frames));
        QueueReport {
            id: self.id(),
            server: Server::Here,
            kind: self.contents.settings.kind,
            ready: if self.is_waiting_room() {
                self.waiting()
            } else {
                self.contents.trimmed_len()
            },
            ready_body_bytes: self.contents.estimated_body_bytes(),
            unacked_body_bytes: self.counters.unacked() * self.counters.mean_body_bytes(),
            memory_bytes: (self.weight() + size_of::<Self>()) as u64,
            consumers: self.consumers.len(),
            has_room: self.consumers.has_room(),
            sole_consumer: self.consumers.sole(),
            head_timestamp: first.and_then(|message| message.properties().timestamp),
            oldest_age: self.contents.oldest_published_at().map(|time| now.saturating_sub(time)),
            used_at: self.used_at,
            idle_for: now.saturating_sub(self.used_at),
            is_damaged: self.obstacle().is_some(),
            counters: self.counters,
        }
    }

    fn waiting(&self) -> u64 {
        self.contents.lanes.iter().map(|(_, ready)| ready.len()).sum()
    }
}
