//! The work that waits for a shard's forwarder, and the line of those who would add to it. Queues
//! and publishers take turns, so that dead letters are made no faster than they can be stored.

use std::collections::VecDeque;

use crate::{connection::Fence, queue::Errand, routing::QueueId};

/// How much may be on its way from the queues' outlets.
const MAX_BYTES: usize = 1 << 20;

pub(super) enum Waiter {
    Queue(QueueId),
    /// A publisher's request for more credit.
    Fence(Fence),
}

#[derive(Default)]
pub(super) struct Forwarding {
    pub errands: Vec<Errand>,
    /// Of the errands, and of what the forwarder has no receipt for.
    pub bytes: usize,
    pub line: VecDeque<Waiter>,
    /// Set for good when the broker stops.
    pub is_frozen: bool,
}

impl Forwarding {
    pub fn add(&mut self, errand: Errand) {
        if let Errand::Forward { taken, .. } = &errand {
            self.bytes += taken.run.weight();
        }
        self.errands.push(errand);
    }

    #[inline]
    pub fn is_congested(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    /// Whether the queue may go on. If not, it has joined the line.
    pub fn ask_turn(&mut self, queue: QueueId) -> bool {
        let must_wait = self.is_congested() || self.is_frozen;
        self.line.extend(must_wait.then_some(Waiter::Queue(queue)));
        !must_wait
    }

    pub fn next_in_line(&mut self) -> Option<Waiter> {
        if self.is_congested() || self.is_frozen { None } else { self.line.pop_front() }
    }
}
