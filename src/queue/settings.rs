//! What makes one queue behave differently from another.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Nanos;
use crate::{
    routing::VhostId,
    wire::{Name, Table},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub kind: Kind,
    pub message_ttl: Option<Nanos>,
    /// For how long the queue may be unused.
    pub expires: Option<Nanos>,
    pub max_length: Option<u64>,
    pub max_body_bytes: Option<u64>,
    pub overflow: Overflow,
    pub outlet: Option<Arc<Outlet>>,
    /// 0 if a classic queue ignores priorities.
    pub max_priority: u8,
    /// How often a message may come back to a quorum queue.
    pub delivery_limit: Option<u64>,
    pub has_single_consumer: bool,
    pub ack_timeout_millis: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Classic,
    Quorum,
    /// Where a delaying exchange keeps its messages. No client can name it.
    WaitingRoom,
}

impl Kind {
    pub fn from_type(name: &str) -> Option<Self> {
        [Self::Classic, Self::Quorum].into_iter().find(|kind| kind.type_name() == name)
    }

    /// As `x-queue-type` has it.
    pub fn type_name(self) -> &'static str {
        if self == Self::Quorum { "quorum" } else { "classic" }
    }

    /// As RabbitMQ's error texts have it.
    pub fn name(self) -> &'static str {
        if self == Self::Quorum { "rabbit_quorum_queue" } else { "rabbit_classic_queue" }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    DropHead,
    Refuse,
    RefuseAndDeadLetter,
}

/// The way on for a queue's dead letters, or for a waiting room's messages when they are due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outlet {
    pub vhost: VhostId,
    pub queue: Name,
    pub exchange: Name,
    pub routing_key: Option<Name>,
    /// Whether a message without a route, or for a full queue, is kept until that changes.
    pub is_insistent: bool,
}

impl Settings {
    #[inline]
    pub fn has_limit(&self) -> bool {
        self.max_length.is_some() || self.max_body_bytes.is_some()
    }

    #[inline]
    pub fn may_refuse(&self) -> bool {
        self.overflow != Overflow::DropHead && self.has_limit()
    }
}

/// From the arguments of a queue or a consumer.
pub fn ack_timeout_millis(arguments: Table<'_>) -> Option<u32> {
    let millis = arguments.get("x-consumer-timeout")?.as_integer()?;
    (millis > 0).then(|| millis.try_into().unwrap_or(u32::MAX))
}
