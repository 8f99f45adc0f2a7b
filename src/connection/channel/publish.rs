//! Publishing: checks and routes messages where they were read, and hands them to their queues
//! in streaks of neighbours that share a route.

use bytes::BytesMut;

use super::{Channel, Intake, Mode, reply_to};
use crate::{
    connection::{Broker, env::Streak, link::Cx},
    queue::{Marks, Sender},
    routing::{BCC, Envelope},
    wire::{
        ContentHeader, Frame, Message, Method, MethodId, ReplyCode, Result, Scan, frame, same_bytes,
    },
};

/// Where a message goes, compared with the one before it.
#[derive(PartialEq, Eq)]
enum Heading {
    /// And its twins can follow it unexamined.
    Same,
    /// It has gone back to its publisher, so each twin has to as well.
    SameAndReturned,
    /// Its route is the second of `Env::routes`.
    Elsewhere,
    /// It asks for a direct reply, and has to be given the address first.
    Unaddressed,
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
                Ok((Heading::Unaddressed, _)) => {
                    self.hand_over(streak, input, cx)?;
                    return self.publish_requests(input, cx).map(|()| Some(Intake::Took));
                }
                // In a stream that keeps changing its route, looking for twins would be wasted.
                Ok((Heading::Same, first)) => (Heading::Same, twins(&message, first, rest)),
                Ok(alone) => alone,
                Err(error) => break Err(error),
            };
            cx.env.tally.body_sizes.add(message.body_size() as u64, twins.count);
            let method_len = message.method_payload().len();
            if heading == Heading::Elsewhere {
                if let Err(error) = self.hand_over(std::mem::take(&mut streak), input, cx) {
                    break Err(error);
                }
                cx.env.turn_to_next_route();
            }
            last_method =
                streak.len + frame::HEADER_LEN..streak.len + frame::HEADER_LEN + method_len;
            streak = streak.and(twins);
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
        if !assembly.add(frame, cx.env.broker.tunables())? {
            self.assembly = Some(assembly);
            return Ok(());
        }
        self.publish_whole(&mut assembly.frames, cx)
    }

    /// Takes all of `frames`, which are whole messages.
    pub(super) fn publish_whole(
        &mut self,
        frames: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        while !frames.is_empty() {
            let message = Message::first(frames);
            let (heading, streak) = self.admit(&message, &[], cx)?;
            if heading == Heading::Unaddressed {
                let mut addressed = Vec::new();
                self.put_request(&message, message.properties(), &mut addressed)?;
                *frames = bytes::Bytes::from(addressed).into();
                continue;
            }
            cx.env.tally.body_sizes.add(streak.body_bytes.into(), 1);
            if heading == Heading::Elsewhere {
                cx.env.turn_to_next_route();
            }
            self.hand_over(streak, frames, cx)?;
        }
        Ok(())
    }

    /// Checks and routes a message that follows one with `last_method`, and returns it to the
    /// publisher if it must be.
    #[inline(always)]
    fn admit(
        &mut self,
        message: &Message<'_>,
        last_method: &[u8],
        cx: &mut Cx<impl Broker>,
    ) -> Result<(Heading, Streak)> {
        let (publish, client) = (message.publish()?, &cx.link.client);
        let ContentHeader { body_size, properties } =
            ContentHeader::decode(message.header_payload())?;
        cx.env.broker.tunables().check_body_size(body_size)?;
        if publish.immediate {
            return Err(ReplyCode::NotImplemented.because("immediate=true"));
        }
        client.check_claim(properties.user_id)?;
        let streak = Streak {
            len: message.size(),
            count: 1,
            body_bytes: body_size as u32,
            marks: Marks::of(&properties)?,
        };
        if reply_to::is_asked_for(&properties) {
            return Ok((Heading::Unaddressed, streak));
        }
        let (current, next) = &mut cx.env.routes;
        let (mut heading, has_copies) = (Heading::Same, streak.marks.contains(Marks::COPIED));
        next.persistent = properties.is_persistent();
        let is_alike = next.persistent == current.persistent;
        if (!is_alike | current.is_by_content | has_copies)
            || !same_bytes(message.method_payload(), last_method)
        {
            let envelope = Envelope::of(message, &publish, &properties, has_copies);
            cx.env.broker.route(client, &envelope, next)?;
            if is_alike && next.queues == current.queues && next.exchange == current.exchange {
                (current.is_by_content, current.may_refuse) = (next.is_by_content, next.may_refuse);
            } else {
                heading = Heading::Elsewhere;
            }
        }
        let route = if heading == Heading::Same { current } else { next };
        if publish.mandatory && route.queues.is_empty() && !reply_to::is_reply(&publish) {
            match &mut self.mode {
                Mode::Transaction(transaction) => transaction.add_return(message),
                _ => self.give_back(message, cx),
            }
            if heading == Heading::Same {
                heading = Heading::SameAndReturned;
            }
        }
        Ok((heading, streak))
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
        if message.headers().get(BCC).is_some() {
            let mut shown = Vec::new();
            message.put_with_header(BCC, None, &mut shown);
            cx.link.output.content(self.number, &Message::first(&shown), None);
        } else {
            cx.link.output.content(self.number, message, None);
        }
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
        let first_number = match &mut self.mode {
            Mode::Plain => None,
            Mode::Confirm(confirms) => {
                if confirms.are_all_fenced() {
                    cx.link.unconfirmed.push(self.number);
                }
                cx.env.tally.counters.published_for_confirm += u64::from(streak.count);
                Some(confirms.number(streak.count, cx.env))
            }
            Mode::Transaction(transaction) => {
                return transaction.add_publishes(streak, input, &cx.env.routes.0);
            }
        };
        self.enqueue(streak, first_number, input, cx);
        Ok(())
    }

    /// Moves a streak from the front of `input` to the queues on the current route. If it is
    /// numbered, the channel hears of what they refuse.
    #[inline(always)]
    pub(super) fn enqueue(
        &mut self,
        streak: Streak,
        first_number: Option<u64>,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) {
        let (route, count) = (&cx.env.routes.0, u64::from(streak.count));
        for queue in &route.queues {
            self.fences.touch(queue.shard);
            cx.link.credit.touch(queue.shard);
            if queue.stores(route.persistent) {
                (self.needs_sync, cx.link.credit.is_persistent) = (true, true);
            }
        }
        cx.env.tally.count_publishes(route.exchange, count, route.queues.len() as u64);
        self.published += count;
        cx.link.has_published = true;
        let id = cx.link.channel_id(self.number);
        let sender = first_number.map(|first_number| Sender::Channel { id, first_number });
        cx.link.credit.spend(cx.env.enqueue(streak, input, sender));
    }
}

/// `first`, which starts `input`, and the messages after it that differ only in their bodies.
#[inline(always)]
fn twins(first: &Message<'_>, alone: Streak, input: &[u8]) -> Streak {
    let mut streak = alone;
    while first.has_twin_at(&input[streak.len..]) {
        streak = streak.and(alone);
    }
    streak
}
