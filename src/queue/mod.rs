//! One queue: its waiting messages and its consumers.
//!
//! A message is in one place at a time. Once delivered it belongs to the channel, which either
//! drops it on an ack or sends it back with its position.

mod consumers;
mod paging;
mod prefetch;
mod protocol;
mod ready;
mod requeued;
mod run;
mod span;

use std::collections::VecDeque;

use crate::{routing::QueueId, wire::Error};
use consumers::{Consumers, State};
pub use paging::{Backlog, Loaded, PageSizes, Paging};
pub use prefetch::ChannelPrefetch;
pub use protocol::*;
use ready::Ready;
pub use run::{Nanos, PASSING_WASTE, Run, STAYING_WASTE, Taken};
pub use span::Span;

pub struct Queue {
    id: QueueId,
    auto_delete: bool,
    ready: Ready,
    consumers: Consumers,
    /// Channels whose `basic.get` waits for the disk.
    getters: VecDeque<ChannelId>,
    /// Why the first paged message cannot be read. Publishes still join the queue behind it.
    damage: Option<Error>,
}

/// Whether a queue has outlived a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Fate {
    Lives,
    Ended,
}

impl Queue {
    /// New messages get positions from `first_position` on.
    pub fn new(id: QueueId, auto_delete: bool, first_position: u64, backlog: Backlog) -> Self {
        let (ready, (consumers, getters, damage)) =
            (Ready::new(first_position, backlog), Default::default());
        Self { id, auto_delete, ready, consumers, getters, damage }
    }

    /// The memory that [`Self::page_out`] could free.
    #[inline]
    pub fn weight(&self) -> usize {
        self.ready.weight()
    }

    #[inline]
    pub fn is_paged(&self) -> bool {
        self.ready.is_paged()
    }

    pub fn id(&self) -> QueueId {
        self.id
    }

    /// Takes a request. The caller runs [`Self::dispatch`] after a batch of them, so that all
    /// that a channel gives back at once is in order again before any of it goes out.
    #[inline]
    pub fn handle(&mut self, request: Request, out: &mut impl Notify) -> Fate {
        match request {
            Request::Publish(run) => {
                let run = Run { persistent: run.persistent && self.id.durable, ..run };
                self.ready.push(run, &mut |paging| out.page(self.id, paging));
            }
            Request::Release(positions) => out.page(self.id, Paging::Release(positions)),
            Request::Requeue(taken) => self.ready.requeue(taken),
            Request::Settle { consumer, count } => {
                self.consumers.update(consumer, |consumer| consumer.unacked -= count);
            }
            Request::Credit { consumer, bytes } => {
                self.consumers.update(consumer, |it| it.credit_bytes += i64::from(bytes));
            }
            Request::Share { consumer, prefetch } => {
                self.consumers.update(consumer, |it| it.terms.channel_prefetch = Some(prefetch));
            }
            Request::Resume { consumer } => {
                let channel = self.consumers.set_state(consumer, State::Active);
                self.consumers.deal(&mut self.ready, out);
                out.notify(channel, Notice::Resumed);
            }
            Request::Call { from, call } => {
                self.consumers.deal(&mut self.ready, out);
                let Some(reply) = self.answer(from, call, out) else { return Fate::Lives };
                let ended = matches!(reply, Reply::Deleted { .. });
                out.notify(from, Notice::Reply(reply));
                if ended {
                    return Fate::Ended;
                }
            }
        }
        Fate::Lives
    }

    /// Delivers what its consumers have room for, and asks the disk for more.
    #[inline]
    pub fn dispatch(&mut self, sizes: PageSizes, out: &mut impl Notify) {
        while let Some(&from) = self.getters.front()
            && let Some(reply) = self.get()
        {
            self.getters.pop_front();
            out.notify(from, Notice::Reply(reply));
        }
        self.consumers.deal(&mut self.ready, out);
        if self.ready.is_paged() {
            if self.consumers.len() > 0 && self.obstacle().is_some() {
                self.consumers.drop_all(out);
            }
            let has_consumers = self.consumers.len() > 0
                && (self.ready.is_moving || self.consumers.has_room())
                && !(sizes.is_short_of_memory && self.consumers.are_all_hoarding());
            let has_takers = has_consumers || !self.getters.is_empty();
            let disk = &mut |paging| out.page(self.id, paging);
            self.ready.turn_pages(has_takers && self.damage.is_none(), sizes, disk);
        }
    }

    pub fn page_in(&mut self, loaded: Loaded) {
        match loaded {
            Ok(runs) => self.ready.page_in(runs),
            Err(damage) => self.damage = self.ready.fail_load().then_some(damage),
        }
    }

    pub fn page_out(&mut self, out: &mut impl Notify) {
        // The head of a damaged queue is all that can still be delivered.
        self.ready.page_out(self.damage.is_none(), &mut |paging| out.page(self.id, paging));
    }

    /// Tells the disk what it needs to know at a clean stop.
    pub fn prepare_stop(&self, out: &mut impl Notify) {
        if self.id.durable && self.ready.len() > 0 {
            out.page(self.id, Paging::DeliveredBelow(self.ready.delivered_below));
        }
    }

    /// Ends the queue, and tells all who depend on it.
    pub fn close(mut self, out: &mut impl Notify) {
        self.consumers.drop_all(out);
        self.getters.into_iter().for_each(|from| out.notify(from, Notice::Reply(Reply::Gone)));
        if self.id.durable || self.ready.is_paged() {
            out.page(self.id, Paging::Release(0..u64::MAX));
        }
    }

    /// The damage, once the queue has got as far as that.
    fn obstacle(&self) -> Option<&Error> {
        self.damage.as_ref().filter(|_| self.ready.front().is_none())
    }

    /// `None` while the next message is on disk.
    fn get(&mut self) -> Option<Reply> {
        if self.ready.front().is_some() {
            let taken = self.ready.take(1);
            return Some(Reply::Got { taken, remaining: wire_count(self.ready.len()) });
        }
        if self.ready.is_paged() {
            self.damage.clone().map(Reply::Damaged)
        } else {
            Some(Reply::Empty)
        }
    }

    /// `None` if the answer will come later.
    fn answer(&mut self, from: ChannelId, call: Call, out: &mut impl Notify) -> Option<Reply> {
        let messages = wire_count(self.ready.len());
        let deleted = Reply::Deleted { queue: self.id, messages };
        Some(match call {
            Call::Inspect => Reply::Counts { messages, consumers: self.consumers.len() },
            Call::Get => {
                let reply = self.get();
                self.getters.extend(reply.is_none().then_some(from));
                reply?
            }
            Call::Consume(terms) => match self.obstacle() {
                Some(damage) => Reply::Damaged(damage.clone()),
                None => (self.consumers.add(from, terms))
                    .map_or(Reply::Refused(Refusal::InExclusiveUse), Reply::Consuming),
            },
            Call::Pause(consumer) => {
                self.consumers.set_state(consumer, State::Paused);
                Reply::Stopped
            }
            Call::Cancel(consumer) => {
                self.consumers.cancel(consumer);
                if self.auto_delete && self.consumers.len() == 0 { deleted } else { Reply::Stopped }
            }
            Call::Purge => {
                self.damage = None;
                self.ready.purge(&mut |paging| out.page(self.id, paging));
                Reply::Purged { messages }
            }
            Call::Delete { if_empty: true, .. } if messages > 0 => {
                Reply::Refused(Refusal::NotEmpty)
            }
            Call::Delete { if_unused: true, .. } if self.consumers.len() > 0 => {
                Reply::Refused(Refusal::InUse)
            }
            Call::Delete { .. } => deleted,
        })
    }
}

fn wire_count(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
