//! One queue: its waiting messages and its consumers.
//!
//! A message is in one place at a time. Once delivered it belongs to the channel, which either
//! drops it on an ack or sends it back with its position.

mod consumers;
mod prefetch;
mod protocol;
mod ready;
mod run;
mod span;

use crate::routing::QueueId;
use consumers::{Consumers, State};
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
}

/// Whether a queue has outlived a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Fate {
    Lives,
    Ended,
}

impl Queue {
    pub fn new(id: QueueId, auto_delete: bool) -> Self {
        Self { id, auto_delete, ready: Ready::default(), consumers: Consumers::default() }
    }

    pub fn id(&self) -> QueueId {
        self.id
    }

    /// Takes a request. The caller runs [`Self::dispatch`] after a batch of them, so that all
    /// that a channel gives back at once is in order again before any of it goes out.
    #[inline]
    pub fn handle(&mut self, request: Request, out: &mut impl Notify) -> Fate {
        match request {
            Request::Publish(run) => self.ready.push(run),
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
                let channel = self.consumers.update(consumer, |consumer| {
                    consumer.state = State::Active;
                    consumer.channel
                });
                self.dispatch(out);
                out.notify(channel, Notice::Resumed);
            }
            Request::Call { from, call } => {
                self.dispatch(out);
                let reply = self.answer(from, call);
                let ended = matches!(reply, Reply::Deleted { .. });
                out.notify(from, Notice::Reply(reply));
                if ended {
                    return Fate::Ended;
                }
            }
        }
        Fate::Lives
    }

    /// Delivers what its consumers have room for.
    #[inline]
    pub fn dispatch(&mut self, out: &mut impl Notify) {
        self.consumers.deal(&mut self.ready, out);
    }

    /// Ends the queue, and tells its consumers.
    pub fn close(self, out: &mut impl Notify) {
        self.consumers.drop_all(out);
    }

    fn answer(&mut self, from: ChannelId, call: Call) -> Reply {
        let messages = wire_count(self.ready.len());
        let deleted = Reply::Deleted { queue: self.id, messages };
        match call {
            Call::Inspect => Reply::Counts { messages, consumers: self.consumers.len() },
            Call::Get if messages == 0 => Reply::Empty,
            Call::Get => Reply::Got { taken: self.ready.take(1), remaining: messages - 1 },
            Call::Consume(terms) => match self.consumers.add(from, terms) {
                Some(consumer) => Reply::Consuming(consumer),
                None => Reply::Refused(Refusal::InExclusiveUse),
            },
            Call::Pause(consumer) => {
                self.consumers.update(consumer, |consumer| consumer.state = State::Paused);
                Reply::Stopped
            }
            Call::Cancel(consumer) => {
                self.consumers.cancel(consumer);
                if self.auto_delete && self.consumers.len() == 0 { deleted } else { Reply::Stopped }
            }
            Call::Purge => Reply::Purged { messages: wire_count(self.ready.purge()) },
            Call::Delete { if_empty: true, .. } if messages > 0 => {
                Reply::Refused(Refusal::NotEmpty)
            }
            Call::Delete { if_unused: true, .. } if self.consumers.len() > 0 => {
                Reply::Refused(Refusal::InUse)
            }
            Call::Delete { .. } => deleted,
        }
    }
}

fn wire_count(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
