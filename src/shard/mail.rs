//! What passes between channels and queues. Mail for a shard's own use takes the same outbox as
//! mail for another, so where a queue lives never changes the order of events.

use std::collections::VecDeque;

use super::{cluster::is_leading, forwarding::Forwarding};
use crate::{
    connection::{Event, Patience},
    queue::{ChannelId, Errand, Host, Lane, Nanos, Notice, Paging, Piles, Reply, Request},
    routing::{QueueId, ShardId},
    store,
};

/// With a narrower tag, mail is put together on the stack, and copying it from there has to wait
/// for every earlier write.
#[derive(Debug)]
#[repr(u64)]
pub(super) enum Mail {
    Request(QueueId, Request),
    Fence(ChannelId, u32, Patience),
    Event(ChannelId, Event),
    /// Makes an idle shard catch up with the topology.
    CatchUp,
}

impl Mail {
    /// How many messages it carries.
    pub fn message_count(&self) -> u32 {
        match self {
            Self::Request(_, Request::Publish(run) | Request::Offer(run, _)) => run.count,
            Self::Request(
                _,
                Request::Requeue(taken) | Request::Restore(taken) | Request::Reject(taken),
            )
            | Self::Event(
                _,
                Event::Queue(
                    Notice::Deliver { taken, .. } | Notice::Reply(Reply::Got { taken, .. }),
                ),
            ) => taken.run.count,
            _ => 0,
        }
    }
}

pub(super) type Batch = Vec<Mail>;

/// An emptied batch keeps room for this much mail.
const SPARE_MAIL: usize = 4096;

/// Gives back what a burst has made a batch grow by.
pub(super) fn trim(batch: &mut Batch) {
    if batch.capacity() > SPARE_MAIL {
        *batch = Batch::new();
    }
}

/// The mail that a shard has yet to hand over, by destination.
pub(super) struct Outbox {
    batches: Vec<Batch>,
    pub disk: store::Link,
    pub forwarding: Forwarding,
    /// The time that the queues go by.
    pub now: Nanos,
    pub piles: Piles<Lane>,
    pub for_guests: VecDeque<(ChannelId, Event)>,
    /// From the queues that lead.
    pub for_groups: VecDeque<(QueueId, Paging)>,
}

impl Outbox {
    pub fn new(shard_count: usize, disk: store::Link) -> Self {
        let batches = (0..shard_count).map(|_| Batch::new()).collect();
        let (forwarding, now, piles, for_guests, for_groups) = Default::default();
        Self { batches, disk, forwarding, now, piles, for_guests, for_groups }
    }

    #[inline]
    pub fn batch(&mut self, shard: ShardId) -> &mut Batch {
        &mut self.batches[usize::from(shard)]
    }

    pub fn is_empty(&self) -> bool {
        self.batches.iter().all(Vec::is_empty) && self.forwarding.errands.is_empty()
    }

    #[inline(always)]
    pub fn request(&mut self, queue: QueueId, request: Request) {
        let batch = self.batch(queue.shard);
        if let Request::Settle { consumer, count, acked } = request
            && let Some(Mail::Request(last_queue, last)) = batch.last_mut()
            && let Request::Settle { consumer: last_consumer, count: total, acked: total_acked } =
                last
            && (*last_queue, *last_consumer) == (queue, consumer)
        {
            (*total, *total_acked) = (*total + count, *total_acked + acked);
        } else {
            batch.push(Mail::Request(queue, request));
        }
    }

    #[inline(always)]
    pub fn event(&mut self, to: ChannelId, event: Event) {
        if to.is_guest() {
            return self.tell_guest(to, event);
        }
        self.batch(to.connection.shard).push(Mail::Event(to, event));
    }

    #[inline(never)]
    fn tell_guest(&mut self, to: ChannelId, event: Event) {
        self.for_guests.push_back((to, event));
    }

    pub fn ask_all_to_catch_up(&mut self) {
        self.batches.iter_mut().for_each(|batch| batch.push(Mail::CatchUp));
    }
}

impl Host for Outbox {
    #[inline]
    fn now(&self) -> Nanos {
        self.now
    }

    #[inline(always)]
    fn notify(&mut self, to: ChannelId, notice: Notice) {
        self.event(to, Event::Queue(notice));
    }

    #[inline]
    fn page(&mut self, queue: QueueId, paging: Paging) {
        if is_leading(queue) {
            return self.for_groups.push_back((queue, paging));
        }
        self.disk.push(queue, paging);
    }

    fn forward(&mut self, errand: Errand) {
        self.forwarding.add(errand);
    }

    fn ask_turn(&mut self, queue: QueueId) -> bool {
        self.forwarding.ask_turn(queue)
    }

    fn piles(&mut self) -> &mut Piles<Lane> {
        &mut self.piles
    }
}
