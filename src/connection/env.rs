//! What all the connections of a shard share.

use bytes::{Buf, BytesMut};
use serde::{Deserialize, Serialize};

use super::{Broker, Patience, Route, Tally, limits::READ_BUFFER_BYTES};
use crate::{
    queue::{ChannelId, Label, Marks, Nanos, Piles, Request, Run, STAYING_WASTE, Sender, Span},
    routing::{QueueId, ShardId},
};

/// A streak of this size stays in the read buffer, which it then keeps alive.
const KEEP_IN_PLACE_BYTES: usize = READ_BUFFER_BYTES / STAYING_WASTE;
/// Up to this many bytes, over all its queues, a streak is cheaper to stage than to share.
const STAGE_BYTES: usize = 4096;
/// What telling one queue of a shared run costs in credit.
const SHARE_COST_BYTES: usize = 128;

/// Messages at the front of a buffer that all take the current route.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak {
    pub len: usize,
    pub count: u32,
    pub body_bytes: u32,
    pub marks: Marks,
}

impl Streak {
    #[inline(always)]
    pub fn and(self, next: Self) -> Self {
        let marks = self.marks | next.marks;
        Self {
            len: self.len + next.len,
            count: self.count + next.count,
            body_bytes: self.body_bytes + next.body_bytes,
            marks,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// In this turn, against [`super::limits::SWEEP_BYTES`].
    pub swept_bytes: usize,
    /// The route of the messages being gathered, and that of the one just parsed.
    pub(super) routes: (Route, Route),
    staging: Piles<QueueId>,
}

impl<B: Broker> Env<B> {
    pub fn new(broker: B) -> Self {
        let (tally, routes, staging) = Default::default();
        Self { broker, now: 0, tally, alarm: None, swept_bytes: 0, routes, staging }
    }

    /// Sends the staged publishes on their way.
    #[inline]
    pub fn flush(&mut self) {
        self.staging.flush(&mut publisher(&mut self.broker));
    }

    pub fn release_buffers(&mut self) {
        self.flush();
        self.staging = Piles::default();
    }

    /// Makes the route that was just found the current one.
    #[inline(always)]
    pub(super) fn turn_to_next_route(&mut self) {
        std::mem::swap(&mut self.routes.0, &mut self.routes.1);
    }

    /// Moves a streak from the front of `input` to the queues on the current route, and returns
    /// what that costs in credit. `sender` is who cares whether a queue refuses it.
    #[inline(always)]
    pub(super) fn enqueue(
        &mut self,
        streak: Streak,
        input: &mut BytesMut,
        sender: Option<Sender>,
    ) -> usize {
        let Route { ref queues, persistent, may_refuse, .. } = self.routes.0;
        let Streak { len, count, body_bytes, marks } = streak;
        let label = Label { count, body_bytes, persistent, marks, published_at: self.now };
        let (copies_len, sender) = (len * queues.len(), sender.filter(|_| may_refuse));
        let is_one_of_many = input.len() > len || !self.staging.is_empty();
        if queues.is_empty() || (copies_len <= STAGE_BYTES && is_one_of_many && sender.is_none()) {
            let send = &mut publisher(&mut self.broker);
            for &queue in queues {
                self.staging.add(queue, &input[..len], label, send);
            }
            input.advance(len);
            return copies_len;
        }
        let runs = std::iter::repeat_n(label.on(take_span(input, len)), queues.len());
        for (&queue, run) in queues.iter().zip(runs) {
            self.staging.flush_one(queue, &mut publisher(&mut self.broker));
            match sender {
                Some(sender) => self.broker.send(queue, Request::Offer(run, sender)),
                None => self.broker.send(queue, Request::Publish(run)),
            }
        }
        len + queues.len() * SHARE_COST_BYTES
    }

    /// Sends a request that must not overtake earlier publishes to its queue.
    pub(super) fn send_in_order(&mut self, queue: QueueId, request: Request) {
        self.staging.flush_one(queue, &mut publisher(&mut self.broker));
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

#[inline(always)]
fn publisher(broker: &mut impl Broker) -> impl FnMut(QueueId, Run) {
    |queue, run| broker.send(queue, Request::Publish(run))
}

#[inline]
fn take_span(input: &mut BytesMut, len: usize) -> Span {
    if len >= KEEP_IN_PLACE_BYTES {
        return input.split_to(len).freeze().into();
    }
    let span = Span::copy_of(&input[..len]);
    input.advance(len);
    span
}
