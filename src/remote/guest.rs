//! One stand-in's session with a queue on this shard. The guest keeps what it has sent until that
//! is settled, so that messages go back by number, and all go back if the link is lost.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use super::{
    Down, Session, Up,
    letter::{CallId, Settlement},
    replication::Accepted,
};
use crate::{
    connection::{Event, Patience},
    queue::{
        Call, ChannelId, ChannelPrefetch, ConsumerKey, Nanos, Notice, PASSING_WASTE, Reply,
        Request, Run, Sender, Taken,
    },
    routing::{HashMap, QueueId},
};

/// What a guest has its shard do. The events that follow must be told before its next letter.
pub enum Act {
    Request(Request),
    Fence(ChannelId, u32, Patience),
    Send(Down),
    /// The queue has ended, and no caller is left to remove it from the topology.
    Forget,
}

#[derive(Clone, Copy)]
struct Holder {
    /// `None` for a `basic.get`.
    consumer: Option<ConsumerKey>,
    no_ack: bool,
}

enum Awaited {
    Consume { no_ack: bool },
    Get { no_ack: bool },
    Cancel(CallId),
}

pub struct Guest {
    queue: QueueId,
    session: Session,
    pub accepted: Accepted,
    /// What the offers since the last fence wait for.
    unfenced: Option<Patience>,
    /// What is said as each fence passes, and whether it has.
    fences: VecDeque<(bool, Down)>,
    first_fence: u32,
    consumers: BTreeMap<CallId, Holder>,
    /// What stands for their channel-wide prefetches.
    shares: HashMap<CallId, Arc<ChannelPrefetch>>,
    awaited: HashMap<CallId, Awaited>,
    /// By ticket.
    held: BTreeMap<u64, (Taken, Holder)>,
    next_ticket: u64,
    is_closed: bool,
}

impl Guest {
    pub fn new(queue: QueueId, session: Session, accepted: Accepted) -> Self {
        let (unfenced, fences, first_fence, consumers, awaited, held, next_ticket, is_closed) =
            Default::default();
        Self {
            queue,
            session,
            accepted,
            unfenced,
            fences,
            first_fence,
            consumers,
            shares: HashMap::default(),
            awaited,
            held,
            next_ticket,
            is_closed,
        }
    }

    pub fn hear(&mut self, up: Up, now: Nanos, acts: &mut Vec<Act>) {
        let key = |id| self.consumers.get(&id).and_then(|it| it.consumer);
        let request = match up {
            Up::Offer { first, run, sender } => self.offer(first, run, sender, now),
            Up::Settle(tickets, how) => return self.settle(tickets, how, acts),
            Up::Credit(id, bytes) => key(id).map(|consumer| Request::Credit { consumer, bytes }),
            Up::Prefetch(id, limit) => {
                key(id).map(|consumer| Request::Prefetch { consumer, limit })
            }
            Up::Share(id) => key(id).map(|consumer| {
                let prefetch = Arc::new(ChannelPrefetch::without_room());
                self.shares.insert(id, prefetch.clone());
                Request::Share { consumer, prefetch }
            }),
            Up::Lend(id, places) => key(id).map(|consumer| {
                self.shares.get(&id).inspect(|it| it.release(places));
                Request::Resume { consumer }
            }),
            // It could not be told from the call or the consumer that has this id.
            Up::Call(id, _) if self.awaited.contains_key(&id) || key(id).is_some() => None,
            Up::Call(id, call) => return self.call(id, call, acts),
        };
        acts.extend(request.map(Act::Request));
    }

    pub fn tell(&mut self, to: ChannelId, event: Event, acts: &mut Vec<Act>) {
        let id = to.guest_call();
        let notice = match event {
            Event::Queue(Notice::Deliver { subscription, taken, charged }) => {
                let taken = self.hold(taken, self.consumers[&subscription]);
                Notice::Deliver { subscription, taken, charged }
            }
            Event::Queue(Notice::Dropped(subscription)) => {
                self.forget(subscription);
                Notice::Dropped(subscription)
            }
            Event::Queue(Notice::Reply(reply @ Reply::Purged { .. })) => {
                return self.say_after(
                    Patience::Sync,
                    Down::Notice(id, Notice::Reply(reply)),
                    acts,
                );
            }
            Event::Queue(Notice::Reply(reply)) => Notice::Reply(self.replied(id, reply, acts)),
            Event::Queue(Notice::Resumed) => {
                self.shares.get(&id).inspect(|it| it.take_room());
                Notice::Resumed
            }
            Event::Queue(notice) => notice,
            Event::FencePassed(serial) => {
                self.fences[serial.wrapping_sub(self.first_fence) as usize].0 = true;
                while let Some((_, down)) = self.fences.pop_front_if(|(has_passed, _)| *has_passed)
                {
                    self.first_fence = self.first_fence.wrapping_add(1);
                    acts.extend((!self.is_closed).then_some(Act::Send(down)));
                }
                return;
            }
            Event::Changed(_) => unreachable!("a guest asks for no change"),
        };
        if self.is_closed {
            return self.settle(0..u64::MAX, Settlement::Restore, acts);
        }
        acts.push(Act::Send(Down::Notice(id, notice)));
    }

    /// Raises one fence for all the offers since the last.
    pub fn fence_offers(&mut self, acts: &mut Vec<Act>) {
        if let Some(patience) = self.unfenced.take() {
            self.say_after(patience, Down::Done(self.accepted.through), acts);
        }
    }

    /// The first step of a close, as with a channel.
    pub fn pause(&mut self, acts: &mut Vec<Act>) {
        for id in Vec::from_iter(self.consumers.keys().copied()) {
            self.call(id, Call::Pause(id), acts);
        }
    }

    pub fn give_back(&mut self, acts: &mut Vec<Act>) {
        self.is_closed = true;
        self.settle(0..u64::MAX, Settlement::Requeue, acts);
    }

    pub fn cancel(&mut self, acts: &mut Vec<Act>) {
        for id in Vec::from_iter(self.consumers.keys().copied()) {
            self.call(id, Call::Cancel(id), acts);
        }
    }

    /// Whether it is closed, and no message can still come for it.
    pub fn is_over(&self) -> bool {
        self.is_closed && self.awaited.is_empty() && self.consumers.is_empty()
    }

    fn address(&self, id: CallId) -> ChannelId {
        ChannelId::of_guest(self.session, id)
    }

    fn offer(
        &mut self,
        first: u64,
        run: Option<Run>,
        sender: Option<Sender>,
        now: Nanos,
    ) -> Option<Request> {
        self.accepted.through = first.checked_add(run.as_ref().map_or(1, |it| it.count.into()))?;
        let is_stored = run.as_ref().is_none_or(|run| self.queue.stores(run.persistent));
        self.unfenced = Some(match self.unfenced {
            Some(Patience::Sync) => Patience::Sync,
            _ if is_stored && sender.is_some() => Patience::Sync,
            Some(patience) if !is_stored => patience,
            _ => Patience::Room { is_persistent: is_stored },
        });
        // The other node's clock must not decide when they expire.
        let run = Run { published_at: now, ..run? };
        Some(match sender {
            Some(Sender::Channel { .. }) => {
                Request::Offer(run, Sender::Channel { id: self.address(0), first_number: first })
            }
            Some(sender) => Request::Offer(run, sender),
            None => Request::Publish(run),
        })
    }

    fn call(&mut self, id: CallId, mut call: Call, acts: &mut Vec<Act>) {
        let awaited = match call {
            Call::Consume(ref mut terms) => {
                terms.subscription = id;
                self.shares.extend(terms.channel_prefetch.clone().map(|it| (id, it)));
                Some(Awaited::Consume { no_ack: terms.no_ack })
            }
            Call::Get { no_ack } => Some(Awaited::Get { no_ack }),
            Call::Cancel(consumer) => Some(Awaited::Cancel(consumer)),
            _ => None,
        };
        if let Call::Pause(consumer) | Call::Cancel(consumer) = &mut call {
            let Some(key) = self.consumers.get(consumer).and_then(|it| it.consumer) else {
                return acts.push(Act::Send(Down::Notice(id, Notice::Reply(Reply::Stopped))));
            };
            *consumer = key;
        }
        self.awaited.extend(awaited.map(|it| (id, it)));
        acts.push(Act::Request(Request::Call { from: self.address(id), call }));
    }

    fn replied(&mut self, id: CallId, mut reply: Reply, acts: &mut Vec<Act>) -> Reply {
        if self.is_closed && matches!(reply, Reply::Deleted { .. }) {
            acts.push(Act::Forget);
        }
        match (self.awaited.remove(&id), &mut reply) {
            (Some(Awaited::Consume { no_ack }), Reply::Consuming(key)) => {
                self.consumers.insert(id, Holder { consumer: Some(*key), no_ack });
            }
            (Some(Awaited::Get { no_ack }), Reply::Got { taken, .. }) => {
                *taken = self.hold(taken.clone(), Holder { consumer: None, no_ack });
            }
            (Some(Awaited::Cancel(consumer)), _) => self.forget(consumer),
            (Some(Awaited::Consume { .. }), _) => self.forget(id),
            _ => {}
        }
        reply
    }

    fn forget(&mut self, consumer: CallId) {
        self.consumers.remove(&consumer);
        self.shares.remove(&consumer);
    }

    fn say_after(&mut self, patience: Patience, down: Down, acts: &mut Vec<Act>) {
        let serial = self.first_fence.wrapping_add(self.fences.len() as u32);
        self.fences.push_back((false, down));
        acts.push(Act::Fence(self.address(0), serial, patience));
    }

    /// Returns them under their tickets.
    fn hold(&mut self, mut taken: Taken, holder: Holder) -> Taken {
        taken.run.limit_waste(PASSING_WASTE);
        let sent = Taken { position: self.next_ticket, ..taken.clone() };
        self.held.insert(sent.position, (taken, holder));
        self.next_ticket = sent.positions().end;
        sent
    }

    fn settle(&mut self, tickets: Range<u64>, how: Settlement, acts: &mut Vec<Act>) {
        self.cut_at(tickets.start);
        self.cut_at(tickets.end);
        for (_, (taken, Holder { consumer, no_ack })) in self.held.extract_if(tickets, |_, _| true)
        {
            let count = taken.run.count;
            let request = match how {
                Settlement::Release => {
                    taken.run.persistent.then(|| Request::Release(taken.positions()))
                }
                Settlement::Requeue => Some(Request::Requeue(Taken { redelivered: true, ..taken })),
                Settlement::Restore => Some(Request::Restore(taken)),
                Settlement::Reject => Some(Request::Reject(taken)),
            };
            let acked = if how == Settlement::Release { count } else { 0 };
            let settle = (!no_ack).then_some(Request::Settle { consumer, count, acked });
            acts.extend(request.into_iter().chain(settle).map(Act::Request));
        }
    }

    /// Makes sure that no held run has both this ticket and the one before.
    fn cut_at(&mut self, ticket: u64) {
        if let Some((first, (taken, holder))) = self.held.range_mut(..ticket).next_back()
            && ticket - first < taken.run.count.into()
        {
            let front = taken.split_to((ticket - first) as u32);
            let rest = (std::mem::replace(taken, front), *holder);
            self.held.insert(ticket, rest);
        }
    }
}
