//! Publishing: checks and routes messages where they were read, and hands them to their queues
//! in streaks of neighbours that share a route. Also publisher confirms.

use bytes::{Buf, BytesMut};

use super::{Channel, Intake, Mode, Purpose};
use crate::{
    connection::{Broker, limits::READ_BUFFER_BYTES, link::Cx},
    queue::{STAYING_WASTE, Span},
    wire::{
        ContentHeader, Frame, Message, Method, MethodId, ReplyCode, Result, Scan, Text, frame,
        same_bytes,
    },
};

const PERSISTENT: u8 = 2;
/// A streak of this size stays in the read buffer, which it then keeps alive.
const KEEP_IN_PLACE_BYTES: usize = READ_BUFFER_BYTES / STAYING_WASTE;
/// Up to this many bytes, over all its queues, a streak is cheaper to stage than to share.
const STAGE_BYTES: usize = 4096;
/// What telling one queue of a shared run costs in credit.
const SHARE_COST_BYTES: usize = 128;

/// Publishes are numbered from 1, and each count is the last number in that state.
#[derive(Default)]
pub(super) struct Confirms {
    published: u64,
    fenced: u64,
    confirmed: u64,
}

/// Messages at the front of a buffer that all take the current route.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak {
    pub len: usize,
    pub count: u32,
}

/// Where a message goes, compared with the one before it.
#[derive(PartialEq, Eq)]
enum Heading {
    Same,
    /// Its route is the second of `Env::routes`.
    Elsewhere,
}

impl Channel {
    /// Takes whole messages from the front of `input`. `None` leaves it to be taken by frames.
    #[inline]
    pub(super) fn publish_stream(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Option<Intake>> {
        let (offered, mut streak) = (input.len(), Streak::default());
        // Where the method's payload of the streak's last message is.
        let mut last_method = 0..0;
        let end = loop {
            let rest = &input[streak.len..];
            if rest.len() < frame::HEADER_LEN || frame::channel(rest) != self.number {
                break Ok(None);
            }
            let message =
                match Message::scan(rest, MethodId::BASIC_PUBLISH, cx.link.output.frame_max) {
                    Scan::Whole(message) => message,
                    Scan::Partial => break Ok(Some(Intake::Incomplete)),
                    Scan::Other => break Ok(None),
                };
            let (heading, twins) = match self.admit(&message, &input[last_method], cx) {
                // In a stream that keeps changing its route, looking for twins would be wasted.
                Ok((Heading::Same, true)) => (Heading::Same, twins(&message, rest)),
                Ok((heading, _)) => (heading, Streak { len: message.size(), count: 1 }),
                Err(error) => break Err(error),
            };
            let method_len = message.method_payload().len();
            if heading == Heading::Elsewhere {
                if let Err(error) = self.hand_over(std::mem::take(&mut streak), input, cx) {
                    break Err(error);
                }
                std::mem::swap(&mut cx.env.routes.0, &mut cx.env.routes.1);
            }
            last_method =
                streak.len + frame::HEADER_LEN..streak.len + frame::HEADER_LEN + method_len;
            streak = Streak { len: streak.len + twins.len, count: streak.count + twins.count };
            if !cx.link.credit.can_publish() {
                break Ok(None);
            }
        };
        self.hand_over(streak, input, cx)?;
        if input.len() < offered { end.map(|_| Some(Intake::Took)) } else { end }
    }

    /// Takes the next frame of a message that is being put together.
    pub(super) fn assemble(&mut self, frame: &Frame<'_>, cx: &mut Cx<impl Broker>) -> Result<()> {
        let mut assembly = self.assembly.take().expect("a publish has begun");
        if !assembly.add(frame)? {
            self.assembly = Some(assembly);
            return Ok(());
        }
        let frames = &mut assembly.frames;
        if self.admit(&Message::first(frames), &[], cx)?.0 == Heading::Elsewhere {
            std::mem::swap(&mut cx.env.routes.0, &mut cx.env.routes.1);
        }
        self.hand_over(Streak { len: frames.len(), count: 1 }, frames, cx)
    }

    /// Checks and routes a message that follows one with `last_method`, and returns it to the
    /// publisher if it must be. Also says whether its twins can follow it unexamined.
    #[inline(always)]
    fn admit(
        &mut self,
        message: &Message<'_>,
        last_method: &[u8],
        cx: &mut Cx<impl Broker>,
    ) -> Result<(Heading, bool)> {
        let (publish, client) = (message.publish()?, &cx.link.client);
        let properties = ContentHeader::decode(message.header_payload())?.properties;
        if publish.immediate {
            return Err(ReplyCode::NotImplemented.because("immediate=true"));
        }
        if let Some(claimed) = properties.user_id
            && claimed != &*client.user
        {
            return Err(ReplyCode::PreconditionFailed.because(format_args!(
                "user_id property set to '{}' but authenticated user was '{}'",
                Text(claimed),
                Text(&client.user)
            )));
        }
        let (current, next) = &mut cx.env.routes;
        let mut heading = Heading::Same;
        next.persistent = properties.delivery_mode == Some(PERSISTENT);
        let is_alike = next.persistent == current.persistent;
        if !is_alike || current.read_headers || !same_bytes(message.method_payload(), last_method) {
            cx.env.broker.route(client, &publish, properties.headers.unwrap_or_default(), next)?;
            if is_alike && next.queues == current.queues {
                current.read_headers = next.read_headers;
            } else {
                heading = Heading::Elsewhere;
            }
        }
        let route = if heading == Heading::Same { current } else { next };
        let must_return = publish.mandatory && route.queues.is_empty();
        if must_return {
            match &mut self.mode {
                Mode::Transaction(transaction) => transaction.add_return(message),
                _ => self.give_back(message, cx),
            }
        }
        Ok((heading, !must_return))
    }

    pub(super) fn give_back(&self, message: &Message<'_>, cx: &mut Cx<impl Broker>) {
        let publish = message.publish().expect("the message was admitted");
        let method = Method::BasicReturn {
            reply_code: ReplyCode::NoRoute as u16,
            reply_text: ReplyCode::NoRoute.name().as_bytes(),
            exchange: publish.exchange,
            routing_key: publish.routing_key,
        };
        self.reply(&method, cx);
        cx.link.output.content(self.number, message, None);
        cx.env.tally.counters.returned += 1;
    }

    /// Takes a streak off the front of `input`, for its queues or for the open transaction.
    #[inline(always)]
    fn hand_over(
        &mut self,
        streak: Streak,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        if streak.count == 0 {
            return Ok(());
        }
        match &mut self.mode {
            Mode::Plain => {}
            Mode::Confirm(confirms) => {
                if confirms.published == confirms.fenced {
                    cx.link.unconfirmed.push(self.number);
                }
                confirms.published += u64::from(streak.count);
            }
            Mode::Transaction(transaction) => {
                return transaction.add_publishes(streak, input, &cx.env.routes.0);
            }
        }
        self.enqueue(streak, input, cx);
        Ok(())
    }

    /// Moves a streak from the front of `input` to the queues on the current route.
    #[inline(always)]
    pub(super) fn enqueue(
        &mut self,
        streak: Streak,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) {
        let (Streak { len, count }, env) = (streak, &mut *cx.env);
        let queues = &env.routes.0.queues;
        for queue in queues {
            self.fences.touch(queue.shard);
            cx.link.credit.touch(queue.shard);
        }
        if env.routes.0.persistent && queues.iter().any(|queue| queue.durable) {
            (self.needs_sync, cx.link.credit.is_persistent) = (true, true);
        }
        env.tally.counters.published += u64::from(count);
        let copies_len = len * queues.len();
        if queues.is_empty() {
            env.tally.counters.unroutable += u64::from(count);
            input.advance(len);
        } else if copies_len <= STAGE_BYTES && (input.len() > len || env.has_staged()) {
            cx.link.credit.spend(copies_len);
            env.stage(&input[..len], count);
            input.advance(len);
        } else {
            cx.link.credit.spend(len + queues.len() * SHARE_COST_BYTES);
            env.share(take_span(input, len), count);
        }
    }

    pub(super) fn select_confirms(
        &mut self,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        match self.mode {
            Mode::Plain => self.mode = Mode::Confirm(Confirms::default()),
            Mode::Confirm(_) => {}
            Mode::Transaction(_) => {
                let reason = "cannot switch from tx to confirm mode";
                return Err(ReplyCode::PreconditionFailed.because(reason));
            }
        }
        self.finish(no_wait, &Method::ConfirmSelectOk, cx);
        Ok(())
    }

    /// Raises one fence for all the publishes since the last.
    pub(in crate::connection) fn fence_confirms(&mut self, cx: &mut Cx<impl Broker>) {
        if let Mode::Confirm(confirms) = &mut self.mode
            && confirms.fenced < confirms.published
        {
            confirms.fenced = confirms.published;
            let purpose = Purpose::Confirm(confirms.published);
            self.raise_fence(purpose, cx);
        }
    }

    pub(super) fn confirm(&mut self, through: u64, cx: &mut Cx<impl Broker>) {
        let Mode::Confirm(confirms) = &mut self.mode else { unreachable!("confirm mode is final") };
        let count = through - std::mem::replace(&mut confirms.confirmed, through);
        cx.env.tally.counters.confirmed += count;
        self.reply(&Method::BasicAck { delivery_tag: through, multiple: count > 1 }, cx);
    }
}

/// `first`, which starts `input`, and the messages after it that differ only in their bodies.
#[inline(always)]
fn twins(first: &Message<'_>, input: &[u8]) -> Streak {
    let mut streak = Streak { len: first.size(), count: 1 };
    while first.has_twin_at(&input[streak.len..]) {
        streak = Streak { len: streak.len + first.size(), count: streak.count + 1 };
    }
    streak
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
