//! What a client knows of one channel, and what it therefore lets the broker say on it.

use std::{
    collections::{BTreeMap, VecDeque},
    mem::take,
};

use leveret::wire::Method;

use super::{
    FLEETING_QUEUES,
    ledger::{Effect, Ledger, MessageId, Stored},
};
use crate::in_process::{client::Incoming, methods};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Closed,
    Open,
    Closing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Plain,
    Confirm,
    Transaction,
}

/// A consumer, or a get.
#[derive(Clone, Copy)]
pub struct Source {
    pub queue: &'static str,
    pub no_ack: bool,
}

pub struct Consumer {
    pub source: Source,
    pub prefetch: u16,
    pub has_started: bool,
}

#[derive(Clone, Copy)]
pub struct Held {
    pub stored: Stored,
    pub consumer: Option<usize>,
}

/// A synchronous method on its way. Its answer vouches for the effects sent before it.
pub struct Question {
    name: String,
    effects: Vec<Effect>,
}

#[derive(Default)]
pub struct Channel {
    pub number: u16,
    /// Frames that have yet to be merged with those of the other channels.
    pub outbox: VecDeque<Vec<u8>>,
    pub state: State,
    pub mode: Mode,
    /// Differs for each opening of each channel.
    pub serial: usize,
    /// Whether it uses what is fleeting, and so may be closed with an error.
    pub is_daring: bool,
    pub questions: VecDeque<Question>,
    pub gets: VecDeque<Source>,
    pub unvouched: Vec<Effect>,
    pub uncommitted: Vec<Effect>,
    pub unconfirmed: VecDeque<MessageId>,
    pub last_confirmed: u64,
    /// By tag, which is a number.
    pub consumers: BTreeMap<usize, Consumer>,
    pub consumers_ever: usize,
    pub last_delivery_tag: u64,
    pub held: BTreeMap<u64, Held>,
    /// Settled in the open transaction, and so still counted against the prefetch.
    pub settled_uncommitted: BTreeMap<u64, Held>,
    /// 0 is no limit, here and below.
    pub next_consumer_prefetch: u16,
    pub channel_prefetch: u16,
    /// The loosest channel-wide limit that a delivery may have been sent under.
    pub loosest_channel_prefetch: u16,
}

impl Channel {
    pub fn tell(&mut self, method: Method<'_>) {
        let mut frame = Vec::new();
        method.encode(self.number, &mut frame);
        self.outbox.push_back(frame);
    }

    pub fn ask(&mut self, method: Method<'_>) {
        self.tell(method);
        let effects = take(&mut self.unvouched);
        self.questions.push_back(Question { name: method.to_string(), effects });
    }

    pub fn receive(&mut self, incoming: &Incoming, ledger: &mut Ledger) {
        assert!(self.state != State::Closed, "{incoming:?} after the channel's close");
        match incoming.method() {
            Method::BasicDeliver { consumer_tag, delivery_tag, .. } => {
                let tag = number_in(consumer_tag);
                let consumer = self.consumers.get(&tag).filter(|consumer| consumer.has_started);
                let consumer = consumer.expect("a delivery between consume-ok and cancel-ok");
                let Consumer { source, prefetch, .. } = *consumer;
                let has_room = self.has_room(tag, prefetch, self.loosest_channel_prefetch);
                assert!(has_room || source.no_ack, "{incoming:?} exceeds the prefetch");
                self.hold(delivery_tag, source, Some(tag), incoming, ledger);
            }
            Method::BasicAck { delivery_tag, multiple } => {
                let count =
                    delivery_tag - std::mem::replace(&mut self.last_confirmed, delivery_tag);
                assert!(count == 1 || (multiple && count > 1), "{incoming:?} is out of turn");
                let confirmed = self.unconfirmed.drain(..count as usize);
                confirmed.for_each(|id| ledger.vouch(Effect::Publish(id)));
            }
            Method::BasicReturn { .. } => ledger.record_return(incoming),
            Method::BasicCancel { consumer_tag, .. } => {
                let consumer = self.consumers.remove(&number_in(consumer_tag)).expect("a consumer");
                assert!(FLEETING_QUEUES.contains(&consumer.source.queue), "{incoming:?}");
            }
            Method::ChannelClose { reply_text, .. } => {
                let is_earned = String::from_utf8_lossy(reply_text).contains("fleeting");
                assert!(self.is_daring && is_earned, "{incoming:?}");
                self.tell(Method::ChannelCloseOk);
                // A close of our own that crossed this one is still answered.
                let crossed = self.questions.pop_back().filter(|_| self.state == State::Closing);
                self.reset();
                if let Some(Question { name, .. }) = crossed {
                    self.questions.push_back(Question { name, effects: Vec::new() });
                    self.state = State::Closing;
                }
            }
            _ => self.take_answer(incoming, ledger),
        }
    }

    /// The connection's close-ok vouches for all that its channels sent.
    pub fn vouch_for_all(&mut self, ledger: &mut Ledger) {
        let asked = self.questions.drain(..).flat_map(|question| question.effects);
        asked.chain(take(&mut self.unvouched)).for_each(|effect| ledger.vouch(effect));
    }

    pub fn check_all_answered(&self) {
        assert_eq!(self.questions.front().map(|it| &it.name), None, "a method has no answer");
        assert_eq!(self.unconfirmed.front(), None, "a publish has no confirm");
    }

    /// For each consumer of `queue`, whether it could take another message.
    pub fn room_for(&self, queue: &str) -> impl Iterator<Item = bool> {
        let consumers = self.consumers.iter().filter(move |(_, it)| it.source.queue == queue);
        consumers.map(|(&tag, it)| self.has_room(tag, it.prefetch, self.channel_prefetch))
    }

    fn take_answer(&mut self, incoming: &Incoming, ledger: &mut Ledger) {
        let answer = incoming.method();
        let question = self.questions.pop_front().filter(|it| methods::answers(&answer, &it.name));
        let question = question.unwrap_or_else(|| panic!("{incoming:?} is out of turn"));
        question.effects.into_iter().for_each(|effect| ledger.vouch(effect));
        match answer {
            Method::BasicConsumeOk { consumer_tag } => {
                let consumer = self.consumers.get_mut(&number_in(consumer_tag));
                consumer.expect("the tag that was asked for").has_started = true;
            }
            Method::BasicCancelOk { consumer_tag } => {
                self.consumers.remove(&number_in(consumer_tag));
            }
            Method::BasicGetOk { delivery_tag, .. } => {
                let source = self.gets.pop_front().expect("recorded with the question");
                self.hold(delivery_tag, source, None, incoming, ledger);
            }
            Method::BasicGetEmpty => drop(self.gets.pop_front()),
            Method::ChannelCloseOk => self.reset(),
            _ => {}
        }
    }

    fn hold(
        &mut self,
        delivery_tag: u64,
        Source { queue, no_ack }: Source,
        consumer: Option<usize>,
        incoming: &Incoming,
        ledger: &mut Ledger,
    ) {
        self.last_delivery_tag += 1;
        assert_eq!(delivery_tag, self.last_delivery_tag, "delivery tags count up");
        let stored = ledger.record_delivery(queue, incoming, no_ack);
        // What arrives ahead of a recover's answer has been requeued by that recover.
        if !no_ack && self.questions.iter().all(|question| question.name != "basic.recover") {
            self.held.insert(delivery_tag, Held { stored, consumer });
        }
    }

    /// The client lets go of a message before the broker hears of it, so it never counts more
    /// than the broker does, and at rest it counts the same.
    fn has_room(&self, tag: usize, prefetch: u16, channel_prefetch: u16) -> bool {
        let all = || self.held.values().chain(self.settled_uncommitted.values());
        let is_below = |limit: u16, counts: &dyn Fn(usize) -> bool| {
            limit == 0 || all().filter(|it| it.consumer.is_some_and(counts)).count() < limit.into()
        };
        is_below(prefetch, &|other| other == tag) && is_below(channel_prefetch, &|_| true)
    }

    fn reset(&mut self) {
        *self = Self { number: self.number, outbox: take(&mut self.outbox), ..Self::default() };
    }
}

fn number_in(consumer_tag: &[u8]) -> usize {
    String::from_utf8_lossy(consumer_tag).parse().expect("a tag that the client chose")
}
