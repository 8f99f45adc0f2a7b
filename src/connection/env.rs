//! What all the connections of a shard share.

use super::{Broker, Patience, Route, Tally, staging::Staging};
use crate::{
    queue::{ChannelId, Nanos, Request, Run, Span},
    routing::{QueueId, ShardId},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alarm {
    Memory,
    Disk,
}

impl Alarm {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Memory => "low on memory",
            Self::Disk => "low on disk",
        }
    }
}

pub struct Env<B> {
    pub broker: B,
    /// Read once per batch, not per message.
    pub now: Nanos,
    pub tally: Tally,
    /// Why publishers are blocked, if they are.
    pub alarm: Option<Alarm>,
    /// The route of the messages being gathered, and that of the one just parsed.
    pub(super) routes: (Route, Route),
    staging: Staging,
}

impl<B: Broker> Env<B> {
    pub fn new(broker: B) -> Self {
        let (tally, routes, staging) = Default::default();
        Self { broker, now: 0, tally, alarm: None, routes, staging }
    }

    /// Sends the staged publishes on their way.
    #[inline]
    pub fn flush(&mut self) {
        self.staging.flush(&mut |queue, run| self.broker.send(queue, Request::Publish(run)));
    }

    pub fn release_buffers(&mut self) {
        self.flush();
        self.staging = Staging::default();
    }

    pub(super) fn has_staged(&self) -> bool {
        !self.staging.is_empty()
    }

    /// Copies messages to the pile of each queue on the current route.
    #[inline]
    pub(super) fn stage(&mut self, frames: &[u8], count: u32) {
        let send = &mut |queue, run| self.broker.send(queue, Request::Publish(run));
        for &queue in &self.routes.0.queues {
            self.staging.add(queue, frames, count, self.routes.0.persistent, self.now, send);
        }
    }

    /// Gives each queue on the current route the same run.
    #[inline]
    pub(super) fn share(&mut self, frames: Span, count: u32) {
        let send = &mut |queue, run| self.broker.send(queue, Request::Publish(run));
        let Route { ref queues, persistent, .. } = self.routes.0;
        let runs = std::iter::repeat_n(
            Run { frames, count, persistent, published_at: self.now },
            queues.len(),
        );
        for (&queue, run) in queues.iter().zip(runs) {
            self.staging.flush_queue(queue, send);
            send(queue, run);
        }
    }

    /// Sends a request that must not overtake earlier publishes to its queue.
    pub(super) fn send_in_order(&mut self, queue: QueueId, request: Request) {
        let send = &mut |queue, run| self.broker.send(queue, Request::Publish(run));
        self.staging.flush_queue(queue, send);
        self.broker.send(queue, request);
    }

    pub(super) fn fence(
        &mut self,
        shard: ShardId,
        from: ChannelId,
        serial: u32,
        patience: Patience,
    ) {
        self.flush();
        self.broker.fence(shard, from, serial, patience);
    }
}
