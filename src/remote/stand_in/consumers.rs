//! A stand-in's consumers, which it starts again in each session.
//!
//! No other node can draw from a channel-wide prefetch. So the queue gets one of its own that has
//! no room, and whenever the channel resumes the consumer, the stand-in lends it the real one's.

use std::{mem::take, sync::Arc};

use super::{Cx, StandIn};
use crate::{
    queue::{Call, ChannelId, ChannelPrefetch, Host, Notice, Reply, Request, Tenant, Terms},
    remote::{Up, letter::CallId},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Its channel waits for the reply.
    Starting,
    Active,
    Stopping,
}

pub(super) struct Consumer {
    channel: ChannelId,
    terms: Terms,
    state: State,
    credit_bytes: i64,
    /// What is left of the places that it has lent, until the queue has had its turn.
    lent: Option<u32>,
}

impl Consumer {
    fn new(channel: ChannelId, terms: Terms, state: State, credit_bytes: i64) -> Self {
        Self { channel, terms, state, credit_bytes, lent: None }
    }

    pub fn end_turn(&mut self, host: &mut impl Host) {
        let Some(unused) = take(&mut self.lent) else { return };
        if let Some(shared) = self.terms.channel_prefetch.as_ref().filter(|_| !self.terms.no_ack) {
            shared.release(unused);
        }
        host.notify(self.channel, Notice::Resumed);
    }

    fn letter(&self, id: CallId) -> Up {
        let shared = self.terms.channel_prefetch.as_ref();
        let terms = Terms {
            channel_prefetch: shared.map(|_| Arc::new(ChannelPrefetch::without_room())),
            // A channel that is owed credit gives more before long.
            credit_bytes: self.credit_bytes.clamp(0, u32::MAX.into()) as u32,
            ..self.terms
        };
        Up::Call(id, Call::Consume(terms))
    }
}

impl StandIn {
    /// Each with the call by which its guest knows it.
    pub fn consumers(&self) -> impl Iterator<Item = (CallId, ChannelId, &Terms)> {
        self.consumers.iter().map(|(&id, it)| (id, it.channel, &it.terms))
    }

    pub(super) fn adopt_consumers(&mut self, tenants: Vec<Tenant>) {
        for Tenant { key, channel, terms, credit_bytes, is_paused } in tenants {
            let state = if is_paused { State::Stopping } else { State::Active };
            self.consumers.insert(key, Consumer::new(channel, terms, state, credit_bytes));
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
        let credit_bytes = terms.credit_bytes.into();
        let consumer = Consumer::new(channel, terms, State::Starting, credit_bytes);
        self.send(consumer.letter(id), cx.post);
        self.consumers.insert(id, consumer);
    }

    pub(super) fn resume_consumers(&self, cx: &mut Cx<impl Host>) {
        for (&id, consumer) in self.consumers.iter().filter(|(_, it)| it.state != State::Stopping) {
            self.send(consumer.letter(id), cx.post);
        }
    }

    /// Returns whether the queue has to be told.
    pub(super) fn stop_consumer(&mut self, id: CallId) -> bool {
        let consumer = self.consumers.get_mut(&id).map(|it| it.state = State::Stopping);
        consumer.and(self.attachment()).is_some()
    }

    pub(super) fn change_consumer(&mut self, request: Request, cx: &mut Cx<impl Host>) {
        let (Request::Credit { consumer: id, .. }
        | Request::Prefetch { consumer: id, .. }
        | Request::Share { consumer: id, .. }
        | Request::Resume { consumer: id }) = request
        else {
            unreachable!("it names a consumer");
        };
        let is_attached = self.attachment().is_some();
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let up = match request {
            Request::Credit { bytes, .. } => {
                consumer.credit_bytes += i64::from(bytes);
                Up::Credit(id, bytes)
            }
            Request::Prefetch { limit, .. } => {
                consumer.terms.prefetch = limit;
                Up::Prefetch(id, limit)
            }
            Request::Share { prefetch, .. } => {
                consumer.terms.channel_prefetch = Some(prefetch);
                Up::Share(id)
            }
            _ if !is_attached => return cx.host.notify(consumer.channel, Notice::Resumed),
            _ => {
                let places = consumer.terms.claim(u16::MAX.into());
                consumer.lent = Some(places);
                Up::Lend(id, places)
            }
        };
        self.send(up, cx.post);
    }

    pub(super) fn tell_consumer(&mut self, id: CallId, notice: Notice, cx: &mut Cx<impl Host>) {
        let notice = match notice {
            Notice::Deliver { subscription, taken, charged } => {
                Notice::Deliver { subscription, taken: self.admit(taken), charged }
            }
            Notice::Dropped(_) => return self.drop_consumer(id, Reply::Gone, cx),
            notice => notice,
        };
        let consumer = self.consumers.get_mut(&id).expect("it ends in its session's order");
        let subscription = consumer.terms.subscription;
        let notice = match notice {
            Notice::Deliver { taken, charged, .. } => {
                consumer.credit_bytes -= taken.run.frames.len() as i64;
                consumer.lent =
                    consumer.lent.map(|it| it.saturating_sub(taken.run.count * u32::from(charged)));
                Notice::Deliver { subscription, taken, charged }
            }
            Notice::Starved(_) => Notice::Starved(subscription),
            _ => return consumer.end_turn(cx.host),
        };
        cx.host.notify(consumer.channel, notice);
    }

    pub(super) fn consumer_answered(&mut self, id: CallId, reply: Reply, cx: &mut Cx<impl Host>) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        match reply {
            Reply::Consuming(_) if consumer.state == State::Starting => {
                consumer.state = State::Active;
                cx.host.notify(consumer.channel, Notice::Reply(Reply::Consuming(id)));
            }
            // A guest stops its consumers before it ends its session.
            Reply::Consuming(_) | Reply::Stopped => {}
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
        let Some(mut consumer) = self.consumers.remove(&id) else { return };
        consumer.end_turn(cx.host);
        let notice = match consumer.state {
            State::Starting => Notice::Reply(refusal),
            State::Active => Notice::Dropped(consumer.terms.subscription),
            // Its channel waits for a reply, or has gone.
            State::Stopping => return,
        };
        cx.host.notify(consumer.channel, notice);
    }
}
