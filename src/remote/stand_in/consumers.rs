//! A stand-in's consumers. It starts them again in each session, and it sees to a channel-wide
//! prefetch, whose counter no other node can draw from.

use std::{collections::VecDeque, mem::take};

use super::{Cx, StandIn};
use crate::{
    queue::{Call, ChannelId, Host, Notice, Reply, Request, Taken, Tenant, Terms},
    remote::{
        Up,
        letter::{CallId, Settlement},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Its channel waits for the reply.
    Starting,
    Active,
    /// It waits for its turn at the channel-wide prefetch.
    Starved,
    Stopping,
}

pub(super) struct Consumer {
    channel: ChannelId,
    terms: Terms,
    state: State,
    credit_bytes: i64,
    /// What the channel-wide prefetch holds back.
    waiting: VecDeque<Taken>,
}

impl Consumer {
    pub fn forget_session(&mut self) {
        self.waiting.clear();
    }

    /// One more than the channel allows, so that it is starved and hears of a higher limit.
    fn prefetch(&self) -> u16 {
        let shared = self.terms.channel_prefetch.iter().map(|it| it.limit()).filter(|&it| it > 0);
        let limits = shared.map(|it| it.saturating_add(1)).chain([self.terms.prefetch]);
        limits.filter(|&limit| limit > 0).min().unwrap_or(0)
    }

    fn letter(&self, id: CallId) -> Up {
        let terms = Terms {
            subscription: id,
            prefetch: self.prefetch(),
            channel_prefetch: None,
            // A channel that is owed credit gives more before long.
            credit_bytes: self.credit_bytes.clamp(0, u32::MAX.into()) as u32,
            ..self.terms
        };
        Up::Call(id, Call::Consume(terms))
    }

    fn pass_on(&mut self, host: &mut impl Host) {
        while self.state == State::Active
            && let Some(first) = self.waiting.front_mut()
        {
            let (count, subscription) =
                (self.terms.claim(first.run.count), self.terms.subscription);
            let taken = match count {
                0 => {
                    self.state = State::Starved;
                    return host.notify(self.channel, Notice::Starved(subscription));
                }
                _ if count < first.run.count => first.split_to(count),
                _ => self.waiting.pop_front().expect("it is the first"),
            };
            self.credit_bytes -= taken.run.frames.len() as i64;
            let charged = self.terms.channel_prefetch.is_some();
            host.notify(self.channel, Notice::Deliver { subscription, taken, charged });
        }
    }
}

impl StandIn {
    pub(super) fn adopt_consumers(&mut self, tenants: Vec<Tenant>) {
        for Tenant { key, channel, terms, credit_bytes, is_starved, is_paused } in tenants {
            let state = match (is_paused, is_starved) {
                (true, _) => State::Stopping,
                (_, true) => State::Starved,
                _ => State::Active,
            };
            let waiting = VecDeque::new();
            self.consumers.insert(key, Consumer { channel, terms, state, credit_bytes, waiting });
            self.last_call = self.last_call.max(key);
        }
    }

    pub(super) fn start_consumer(
        &mut self,
        id: CallId,
        channel: ChannelId,
        terms: Terms,
        cx: &mut Cx<impl Host>,
    ) {
        let (credit_bytes, waiting) = (terms.credit_bytes.into(), VecDeque::new());
        let consumer = Consumer { channel, terms, state: State::Starting, credit_bytes, waiting };
        self.send(consumer.letter(id), cx.post);
        self.consumers.insert(id, consumer);
    }

    pub(super) fn resume_consumers(&self, cx: &mut Cx<impl Host>) {
        for (&id, consumer) in self.consumers.iter().filter(|(_, it)| it.state != State::Stopping) {
            self.send(consumer.letter(id), cx.post);
        }
    }

    /// Returns whether the queue has to be told.
    pub(super) fn stop_consumer(&mut self, id: CallId, cx: &mut Cx<impl Host>) -> bool {
        let Some(consumer) = self.consumers.get_mut(&id) else { return false };
        consumer.state = State::Stopping;
        for taken in take(&mut consumer.waiting) {
            self.settle(taken.positions(), Settlement::Restore, cx);
        }
        self.attachment().is_some()
    }

    pub(super) fn change_consumer(&mut self, request: Request, cx: &mut Cx<impl Host>) {
        let (Request::Credit { consumer: id, .. }
        | Request::Prefetch { consumer: id, .. }
        | Request::Share { consumer: id, .. }
        | Request::Resume { consumer: id }) = request
        else {
            unreachable!("it names a consumer");
        };
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        match request {
            Request::Credit { bytes, .. } => {
                consumer.credit_bytes += i64::from(bytes);
                return self.send(Up::Credit(id, bytes), cx.post);
            }
            Request::Prefetch { limit, .. } => consumer.terms.prefetch = limit,
            Request::Share { prefetch, .. } => consumer.terms.channel_prefetch = Some(prefetch),
            _ => {
                consumer.state = State::Active;
                consumer.pass_on(cx.host);
                cx.host.notify(consumer.channel, Notice::Resumed);
            }
        }
        if !consumer.terms.no_ack {
            let limit = consumer.prefetch();
            self.send(Up::Prefetch(id, limit), cx.post);
        }
    }

    pub(super) fn tell_consumer(&mut self, notice: Notice, cx: &mut Cx<impl Host>) {
        match notice {
            Notice::Deliver { subscription, taken, .. } => {
                let taken = self.admit(taken);
                match self.consumers.get_mut(&subscription).filter(|it| it.state != State::Stopping)
                {
                    Some(consumer) => {
                        consumer.waiting.push_back(taken);
                        consumer.pass_on(cx.host);
                    }
                    None => self.settle(taken.positions(), Settlement::Restore, cx),
                }
            }
            Notice::Dropped(id) => self.drop_consumer(id, Reply::Gone, cx),
            _ => unreachable!("a guest has no channel-wide prefetch"),
        }
    }

    pub(super) fn consumer_answered(&mut self, id: CallId, reply: Reply, cx: &mut Cx<impl Host>) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        match reply {
            Reply::Consuming(_) if consumer.state == State::Starting => {
                consumer.state = State::Active;
                cx.host.notify(consumer.channel, Notice::Reply(Reply::Consuming(id)));
            }
            Reply::Consuming(_) => {}
            refusal => self.drop_consumer(id, refusal, cx),
        }
    }

    /// Those that have started as well, if it is to drop `all`.
    pub(super) fn drop_consumers(
        &mut self,
        all: bool,
        refusal: impl Fn() -> Reply,
        cx: &mut Cx<impl Host>,
    ) {
        let doomed = self.consumers.iter().filter(|(_, it)| all || it.state == State::Starting);
        for id in Vec::from_iter(doomed.map(|(&id, _)| id)) {
            self.drop_consumer(id, refusal(), cx);
        }
    }

    fn drop_consumer(&mut self, id: CallId, refusal: Reply, cx: &mut Cx<impl Host>) {
        let Some(Consumer { channel, terms, state, waiting, .. }) = self.consumers.remove(&id)
        else {
            return;
        };
        waiting.iter().for_each(|taken| self.settle(taken.positions(), Settlement::Restore, cx));
        match state {
            State::Starting => cx.host.notify(channel, Notice::Reply(refusal)),
            _ => cx.host.notify(channel, Notice::Dropped(terms.subscription)),
        }
    }
}
