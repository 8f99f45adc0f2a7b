//! Closing a channel. By the time the client hears of it, every shard has taken in what the
//! channel published, and has back what it left unacknowledged.

use super::{Answer, Channel, Mode, Purpose, State};
use crate::{
    connection::{
        Broker,
        link::{Cx, Farewell},
    },
    queue::{Call, Reply, Request, SubscriptionKey},
    wire::{Frame, FrameKind, Method},
};

/// A channel stops this many consumers at a time, so that thousands do not hold up the shard.
const CONSUMERS_AT_ONCE: usize = 512;

pub(super) struct Closing {
    farewell: Farewell,
    /// What is to be done once all answers have come.
    next: Step,
    awaited_answers: usize,
}

/// First the consumers are paused, so that nothing more is on its way here. Then the messages go
/// back and the consumers are cancelled, which each queue sees in one batch unless they are very many.
#[derive(Clone, Copy)]
enum Step {
    /// From this key on.
    Pause(usize),
    GiveBack,
    Cancel(usize),
    Part,
}

impl Channel {
    pub(super) fn close(&mut self, farewell: Farewell, cx: &mut Cx<impl Broker>) {
        if let Farewell::Close(fault) = &farewell {
            let (connection, user) = (&cx.link.profile.origin, &*cx.link.client.user.text());
            let (channel, reason) = (self.number, fault.error.reply_text());
            tracing::info!(%connection, user, channel, reason, "closing channel");
        }
        self.assembly = None;
        self.fence_confirms(cx);
        self.advance_closing(Closing { farewell, next: Step::Pause(0), awaited_answers: 0 }, cx);
    }

    /// Closes without a word, because the connection is ending.
    pub(in crate::connection) fn abandon(&mut self, cx: &mut Cx<impl Broker>) {
        match self.state {
            State::AwaitingCloseOk => self.state = State::Closed,
            _ => self.close(Farewell::None, cx),
        }
    }

    pub(super) fn continue_closing(
        &mut self,
        mut closing: Closing,
        answer: Answer,
        cx: &mut Cx<impl Broker>,
    ) {
        match answer {
            Answer::Queue(Reply::Deleted { queue, .. }) => self.forget(queue, cx),
            _ => closing.awaited_answers -= 1,
        }
        self.advance_closing(closing, cx);
    }

    /// After our close, every frame but the client's answer or its own close is dropped.
    pub(super) fn await_close_ok(&mut self, frame: &Frame<'_>, cx: &mut Cx<impl Broker>) {
        match (frame.kind == FrameKind::Method).then(|| Method::decode(frame.payload)) {
            Some(Ok(Method::ChannelCloseOk)) => self.state = State::Closed,
            Some(Ok(Method::ChannelClose { .. })) => {
                self.reply(&Method::ChannelCloseOk, cx);
                self.state = State::Closed;
            }
            _ => {}
        }
    }

    fn advance_closing(&mut self, mut closing: Closing, cx: &mut Cx<impl Broker>) {
        while closing.awaited_answers == 0 {
            (closing.awaited_answers, closing.next) = match closing.next {
                Step::Pause(from) => {
                    let (answers, rest) = self.stop_some(from, Call::Pause, cx);
                    (answers, rest.map_or(Step::GiveBack, Step::Pause))
                }
                Step::GiveBack if self.give_everything_back(cx) => (0, Step::Cancel(0)),
                Step::GiveBack => (1, Step::GiveBack),
                Step::Cancel(from) => {
                    let call = if cx.link.is_shut_down { Call::Pause } else { Call::Cancel };
                    let (answers, rest) = self.stop_some(from, call, cx);
                    self.raise_fence(Purpose::Proceed, cx);
                    (answers + 1, rest.map_or(Step::Part, Step::Cancel))
                }
                Step::Part => return self.part(closing.farewell, cx),
            };
        }
        self.state = State::Closing(closing);
    }

    fn part(&mut self, farewell: Farewell, cx: &mut Cx<impl Broker>) {
        cx.link.consumer_count -= std::mem::take(&mut self.subscriptions).all.len();
        self.state = match farewell {
            Farewell::None => State::Closed,
            Farewell::CloseOk => {
                self.reply(&Method::ChannelCloseOk, cx);
                State::Closed
            }
            Farewell::Close(fault) => {
                fault.send(self.number, &mut cx.link.output);
                State::AwaitingCloseOk
            }
        };
    }

    /// Returns how many answers will come, and where to go on if there may be more consumers.
    fn stop_some(
        &mut self,
        from: usize,
        call: fn(u32) -> Call,
        cx: &mut Cx<impl Broker>,
    ) -> (usize, Option<usize>) {
        let all = &self.subscriptions.all;
        let mut keys = (from..all.capacity()).filter(|&key| all.contains(key));
        let (some, rest) = (Vec::from_iter(keys.by_ref().take(CONSUMERS_AT_ONCE)), keys.next());
        some.iter().for_each(|&key| self.stop(key as SubscriptionKey, call, cx));
        (some.len(), rest)
    }

    /// Returns false if it has to go on after a fence.
    fn give_everything_back(&mut self, cx: &mut Cx<impl Broker>) -> bool {
        if matches!(self.mode, Mode::Transaction(_)) {
            self.abort_transaction().expect("the channel is transactional");
        }
        if !self.sweep(self.requeue_of_all(), cx) {
            return false;
        }
        for (source, taken) in std::mem::take(&mut self.undelivered) {
            let (count, no_ack) = (taken.run.count, source.consumer.is_none());
            cx.env.broker.send(source.queue, Request::Restore(taken));
            self.fences.touch(source.queue.shard);
            if !no_ack {
                self.free_places(source, count, 0, cx.env);
            }
        }
        true
    }
}
