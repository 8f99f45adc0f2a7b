//! Publishing: checks and routes messages where they were read, and hands them to their queues
//! in streaks of neighbours that share a route.

use std::ops::Range;

use bytes::BytesMut;

use super::{Channel, Intake, Mode, reply_to};
use crate::{
    connection::{Broker, env::Streak, link::Cx},
    queue::{Marks, Sender},
    routing::{BCC, Envelope},
    wire::{
        ContentHeader, Frame, Message, Method, MethodId, Publish, ReplyCode, Result, Scan, Table,
        frame, same_bytes,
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

/// What a checked content header says.
#[derive(Clone, Copy)]
struct Content {
    marks: Marks,
    is_persistent: bool,
    has_headers: bool,
}

/// The last message of a streak, which spares the next a look at what they have in common.
struct Precedent {
    /// Where the payloads of its frames are.
    method: Range<usize>,
    header: Range<usize>,
    content: Content,
}

impl Precedent {
    const NONE: Self = Self {
        method: 0..0,
        header: 0..0,
        content: Content { marks: Marks::empty(), is_persistent: false, has_headers: false },
    };

    /// For a message that starts `at`.
    #[inline(always)]
    fn follow(&mut self, at: usize, header_offset: usize, head_len: usize) {
        let payload = |start, end| at + start + frame::HEADER_LEN..at + end - 1;
        (self.method, self.header) = (payload(0, header_offset), payload(header_offset, head_len));
    }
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
        let mut last = Precedent::NONE;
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
            let (heading, twins) = match self.admit(&message, &mut last, input, cx) {
                Ok((Heading::Unaddressed, _)) => {
                    self.hand_over(streak, input, cx)?;
                    return self.publish_requests(input, cx).map(|()| Some(Intake::Took));
                }
                // In a stream that keeps changing its route, looking for twins would be wasted.
                Ok((Heading::Same, first)) => (Heading::Same, twins(&message, first, rest)),
                Ok(alone) => alone,
                Err(error) => break Err(error),
            };
            let (header_offset, head_len) = (message.header_offset(), message.head().len());
            if let Err(error) =
                self.make_way(heading, message.body_size(), twins.count, &mut streak, input, cx)
            {
                break Err(error);
            }
            last.follow(streak.len, header_offset, head_len);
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
            let (heading, streak) = self.admit(&message, &mut { Precedent::NONE }, &[], cx)?;
            if heading == Heading::Unaddressed {
                let mut addressed = Vec::new();
                self.put_request(&message, message.properties(), &mut addressed)?;
                *frames = bytes::Bytes::from(addressed).into();
                continue;
            }
            self.make_way(heading, message.body_size(), 1, &mut Streak::default(), frames, cx)?;
            self.hand_over(streak, frames, cx)?;
        }
        Ok(())
    }

    /// Counts admitted messages and, if they take another route, ends the streak before them.
    #[inline(always)]
    fn make_way(
        &mut self,
        heading: Heading,
        body_size: usize,
        count: u32,
        before: &mut Streak,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        cx.env.tally.body_sizes.add(body_size as u64, count);
        if heading == Heading::Elsewhere {
            self.hand_over(std::mem::take(before), input, cx)?;
            cx.env.turn_to_next_route();
        }
        Ok(())
    }

    /// Checks and routes a message that follows `last` in `input`, and returns it to the
    /// publisher if it must be.
    #[inline(always)]
    fn admit(
        &mut self,
        message: &Message<'_>,
        last: &mut Precedent,
        input: &[u8],
        cx: &mut Cx<impl Broker>,
    ) -> Result<(Heading, Streak)> {
        let (publish, client) = (message.publish()?, &cx.link.client);
        if publish.immediate {
            return Err(ReplyCode::NotImplemented.because("immediate=true"));
        }
        let (content_header, mut headers) = (message.header_payload(), Table::default());
        if last.content.has_headers || !same_bytes(content_header, &input[last.header.clone()]) {
            let ContentHeader { body_size, properties } = ContentHeader::decode(content_header)?;
            cx.env.broker.tunables().check_body_size(body_size)?;
            client.check_claim(properties.user_id)?;
            last.content = Content {
                marks: Marks::of(&properties)?,
                is_persistent: properties.is_persistent(),
                has_headers: properties.headers.is_some(),
            };
            if reply_to::is_asked_for(&properties) {
                return Ok((Heading::Unaddressed, Streak::default()));
            }
            headers = properties.headers.unwrap_or_default();
        }
        let Content { marks, is_persistent, .. } = last.content;
        let streak =
            Streak { len: message.size(), count: 1, body_bytes: message.body_size() as u32, marks };
        let (current, next) = &mut cx.env.routes;
        let (mut heading, has_copies) = (Heading::Same, marks.contains(Marks::COPIED));
        next.persistent = is_persistent;
        let is_alike = is_persistent == current.persistent;
        if (!is_alike | current.is_by_content | has_copies)
            || !same_bytes(message.method_payload(), &input[last.method.clone()])
        {
            let Publish { exchange, routing_key, .. } = publish;
            let envelope = Envelope { exchange, routing_key, headers, has_copies, content_header };
            cx.env.broker.route(client, &envelope, next)?;
            if is_alike && next.has_queues_of(current) && next.exchange == current.exchange {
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
