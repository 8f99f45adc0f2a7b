//! The bytes that wait for a connection's socket.

use std::{collections::VecDeque, io::IoSlice};

use crate::{
    queue::{Run, Span},
    wire::{
        FrameKind, Message, Method,
        frame::{self, HEADER_LEN, OVERHEAD},
    },
};

/// From this size a body is written from where it is stored. Below it, a copy costs less than
/// the kernel's work for two more slices.
const ATTACH_FROM_BYTES: usize = 4096 - OVERHEAD;

pub struct Output {
    /// Everything but large bodies. The shard lends this buffer only while it is needed.
    bytes: Vec<u8>,
    /// How much of `bytes` has been written.
    written: usize,
    /// Large bodies, each with the offset in `bytes` before which it goes.
    attached: VecDeque<(usize, Span)>,
    attached_len: usize,
    /// At most this much of what is pending is something other than deliveries.
    reply_len: usize,
    pub(super) frame_max: usize,
}

/// The start of a consumer's `basic.deliver` frames, up to the delivery tag.
pub(super) struct DeliverPrefix(Box<[u8]>);

impl DeliverPrefix {
    /// What follows the prefix in a frame with empty names: tag, flag, two lengths, end marker.
    const REST_LEN: usize = 8 + 1 + 2 + 1;

    pub fn new(channel: u16, consumer_tag: &[u8]) -> Self {
        let (delivery_tag, redelivered, exchange, routing_key) = Default::default();
        let mut frame = Vec::new();
        Method::BasicDeliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key }
            .encode(channel, &mut frame);
        Self(frame[..frame.len() - Self::REST_LEN].into())
    }
}

impl Output {
    pub(super) fn new(frame_max: usize) -> Self {
        let (bytes, attached) = Default::default();
        Self { bytes, written: 0, attached, attached_len: 0, reply_len: 0, frame_max }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.written + self.attached_len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn reply_len(&self) -> usize {
        self.reply_len
    }

    /// Takes a spare buffer if it has none.
    #[inline]
    pub fn borrow_buffer(&mut self, spare: impl FnOnce() -> Vec<u8>) {
        if self.bytes.capacity() == 0 {
            self.bytes = spare();
        }
    }

    /// Gives up its buffer if everything has been written.
    #[inline]
    pub fn return_buffer(&mut self) -> Option<Vec<u8>> {
        self.is_empty().then(|| std::mem::take(&mut self.bytes))
    }

    /// What is pending, in order.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut from = self.written;
        let tail = self.attached.back().map_or(from, |&(at, _)| at);
        let pairs = self.attached.iter().flat_map(move |(at, body)| {
            [&self.bytes[std::mem::replace(&mut from, *at)..*at], body]
        });
        pairs.chain([&self.bytes[tail..]]).filter(|slice| !slice.is_empty()).map(IoSlice::new)
    }

    /// Drops the first `len` pending bytes, which have been written.
    pub fn advance(&mut self, mut len: usize) {
        while let Some((at, body)) = self.attached.front_mut()
            && len > *at - self.written
        {
            len -= *at - self.written;
            self.written = *at;
            let part = len.min(body.len());
            body.advance(part);
            self.attached_len -= part;
            len -= part;
            if body.is_empty() {
                self.attached.pop_front();
            }
        }
        self.written += len;
        // Moving the rest only once it is the smaller half keeps the cost per byte constant.
        if self.written * 2 >= self.bytes.len() {
            self.bytes.drain(..self.written);
            self.attached.iter_mut().for_each(|(at, _)| *at -= self.written);
            self.written = 0;
        }
        self.reply_len = self.reply_len.min(self.len());
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.reply(|output| output.bytes.extend_from_slice(bytes));
    }

    pub(super) fn method(&mut self, channel: u16, method: &Method<'_>) {
        self.reply(|output| method.encode(channel, &mut output.bytes));
    }

    /// Appends the header and body of a message that is all of `stored`, if it is stored.
    pub(super) fn content(&mut self, channel: u16, message: &Message<'_>, stored: Option<&Span>) {
        self.reply(|output| output.put_content(channel, message, stored.map(|span| (span, 0))));
    }

    /// Appends a delivery for each message of `run`, with tags that count up from `tag`.
    pub(super) fn deliveries(
        &mut self,
        prefix: &DeliverPrefix,
        mut tag: u64,
        redelivered: bool,
        run: &Run,
    ) {
        let channel = frame::channel(&prefix.0);
        let mut offset = 0;
        for message in run.messages() {
            let (start, names) = (self.bytes.len(), message.encoded_names());
            self.bytes.extend_from_slice(&prefix.0);
            self.bytes.extend_from_slice(&tag.to_be_bytes());
            self.bytes.push(redelivered.into());
            self.bytes.extend_from_slice(names);
            let header =
                frame::header(FrameKind::Method, channel, self.bytes.len() - start - HEADER_LEN);
            self.bytes[start..start + HEADER_LEN].copy_from_slice(&header);
            self.bytes.push(frame::END);
            self.put_content(channel, &message, Some((&run.frames, offset)));
            offset += message.size();
            tag += 1;
        }
    }

    fn reply(&mut self, append: impl FnOnce(&mut Self)) {
        let before = self.len();
        append(self);
        self.reply_len += self.len() - before;
    }

    /// `stored` is the span that holds the message, and the message's offset in it.
    #[inline(always)]
    fn put_content(&mut self, channel: u16, message: &Message<'_>, stored: Option<(&Span, usize)>) {
        let (content, body) = (message.content_frames(), message.body());
        let header_len = message.header_payload().len() + OVERHEAD;
        // A small body fits any frame size, so its frame goes out as it came.
        let is_small = body.len() < ATTACH_FROM_BYTES;
        let start = self.bytes.len();
        self.bytes.extend_from_slice(if is_small { content } else { &content[..header_len] });
        frame::set_channel(&mut self.bytes[start..], channel);
        if !is_small {
            self.put_large_body(
                channel,
                body,
                stored.map(|(span, at)| (span, at + message.body_offset())),
            );
        } else if !body.is_empty() {
            frame::set_channel(&mut self.bytes[start + header_len..], channel);
        }
    }

    fn put_large_body(&mut self, channel: u16, body: &[u8], mut stored: Option<(&Span, usize)>) {
        for part in body.chunks(self.frame_max - OVERHEAD) {
            self.bytes.extend_from_slice(&frame::header(FrameKind::Body, channel, part.len()));
            if let Some((span, at)) = &mut stored {
                self.attached.push_back((self.bytes.len(), span.slice(*at..*at + part.len())));
                self.attached_len += part.len();
                *at += part.len();
            } else {
                self.bytes.extend_from_slice(part);
            }
            self.bytes.push(frame::END);
        }
    }
}
