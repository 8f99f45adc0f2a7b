//! Makes sense of the frames that a broker sends on one connection.

use anyhow::{Context, Result, bail};
use leveret::{
    connection::limits::FRAME_MAX,
    queue::Nanos,
    wire::{ContentHeader, Frame, FrameKind, Message, Method, MethodId, Scan, Text},
};

use super::{
    Books,
    consumer::{Consumer, Delivery},
    producer::Producer,
    stamp::Stamp,
};
use crate::client;

/// A delivery whose frames are not all there yet.
#[derive(Clone, Copy)]
struct Partial {
    delivery: Delivery,
    size: u64,
    received: u64,
}

/// A connection's channels, which are all producers or all consumers. Channel 1 is the first.
pub struct Inbox {
    pub producers: Vec<Producer>,
    pub consumers: Vec<Consumer>,
    partial: Vec<Option<Partial>>,
    /// What brings a message: a delivery or, through the relay, the publish itself.
    carrier: MethodId,
    pub awaited_subscriptions: usize,
    pub is_closed: bool,
    /// The broker's reason, while it has blocked this connection.
    pub blockage: Option<String>,
}

impl Inbox {
    pub fn new(producers: Vec<Producer>, consumers: Vec<Consumer>, carrier: MethodId) -> Self {
        let partial = vec![None; consumers.len()];
        Self {
            producers,
            consumers,
            partial,
            carrier,
            awaited_subscriptions: 0,
            is_closed: false,
            blockage: None,
        }
    }

    /// Takes whole frames from `input`, and returns how many bytes that was.
    pub fn receive(
        &mut self,
        input: &[u8],
        now: Nanos,
        out: &mut Vec<u8>,
        books: &mut Books,
    ) -> Result<usize> {
        let mut rest = input;
        loop {
            if let Scan::Whole(message) = Message::scan(rest, self.carrier, FRAME_MAX) {
                let stamp = Stamp::read(message.body(), now);
                let delivery = Delivery { stamp, ..self.delivery(message.method_payload())? };
                let channel = leveret::wire::frame::channel(rest);
                of_channel(&mut self.consumers, channel)?.accept(delivery, now, out, books)?;
                rest = &rest[message.size()..];
            } else if let Some(frame) = Frame::parse(rest, FRAME_MAX)? {
                self.receive_frame(&frame, now, out, books)?;
                rest = &rest[frame.size()..];
            } else {
                return Ok(input.len() - rest.len());
            }
        }
    }

    #[inline(always)]
    fn delivery(&self, method: &[u8]) -> Result<Delivery> {
        if self.carrier == MethodId::BASIC_PUBLISH {
            return Ok(Delivery::default());
        }
        Delivery::read(method)
    }

    #[inline(never)]
    fn receive_frame(
        &mut self,
        frame: &Frame<'_>,
        now: Nanos,
        out: &mut Vec<u8>,
        books: &mut Books,
    ) -> Result<()> {
        if frame.kind == FrameKind::Method {
            if MethodId::of(frame.payload) != self.carrier {
                return self.receive_method(frame, now, books);
            }
            let partial = Partial { delivery: self.delivery(frame.payload)?, size: 0, received: 0 };
            *of_channel(&mut self.partial, frame.channel)? = Some(partial);
            return Ok(());
        }
        // Anything else without a delivery under way is a heartbeat or a returned message.
        let slot = self.partial.get_mut(usize::from(frame.channel).wrapping_sub(1));
        let Some(slot @ Some(_)) = slot else { return Ok(()) };
        let complete = slot.take_if(|partial| {
            if frame.kind == FrameKind::Header {
                partial.size = ContentHeader::peek_body_size(frame.payload).unwrap_or(0);
            } else {
                if partial.received == 0 {
                    partial.delivery.stamp = Stamp::read(frame.payload, now);
                }
                partial.received += frame.payload.len() as u64;
            }
            partial.received >= partial.size
        });
        let Some(Partial { delivery, .. }) = complete else { return Ok(()) };
        of_channel(&mut self.consumers, frame.channel)?.accept(delivery, now, out, books)
    }

    fn receive_method(&mut self, frame: &Frame<'_>, now: Nanos, books: &mut Books) -> Result<()> {
        let (method, sample) = (Method::decode(frame.payload)?, &mut books.sample);
        match method {
            Method::BasicAck { delivery_tag, multiple }
            | Method::BasicNack { delivery_tag, multiple, .. } => {
                let confirms = &mut of_channel(&mut self.producers, frame.channel)?.confirms;
                let count =
                    confirms.settle(delivery_tag, multiple, now, &mut sample.confirm_latency);
                let is_ack = matches!(method, Method::BasicAck { .. });
                *(if is_ack { &mut sample.confirmed } else { &mut sample.nacked }) += count;
            }
            Method::TxCommitOk => {
                let Producer { confirms, committed, .. } =
                    of_channel(&mut self.producers, frame.channel)?;
                sample.confirmed +=
                    confirms.settle(*committed, true, now, &mut sample.confirm_latency);
            }
            Method::ConnectionBlocked { reason } => self.blockage = Some(Text(reason).to_string()),
            Method::ConnectionUnblocked => self.blockage = None,
            Method::BasicReturn { .. } => sample.returned += 1,
            Method::BasicConsumeOk { .. } => self.awaited_subscriptions -= 1,
            Method::BasicCancel { .. } => bail!("the broker cancelled a consumer"),
            Method::ConnectionCloseOk => self.is_closed = true,
            _ => return client::refusal(&method).map_or(Ok(()), Err),
        }
        Ok(())
    }
}

#[inline]
pub fn of_channel<T>(items: &mut [T], channel: u16) -> Result<&mut T> {
    let item = items.get_mut(usize::from(channel).wrapping_sub(1));
    item.context("the broker sent a frame on the wrong channel")
}
