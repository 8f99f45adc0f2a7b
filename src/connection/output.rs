//! The bytes that wait for a connection's socket.

use std::{collections::VecDeque, io::IoSlice, ops::Range};

use super::limits::FRAME_MIN;
use crate::{
    queue::{Run, Span},
    wire::{
        FrameKind, Message, Method, SHORT_LEN, ShortBytes, append_start,
        frame::{self, HEADER_LEN, OVERHEAD},
    },
};

/// From this size a body frame is written from where it is stored. Below it, a copy costs less
/// than the kernel's work for two more slices.
const ATTACH_FROM_BYTES: usize = FRAME_MIN;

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

/// The start of a consumer's `basic.deliver` frames, with room for the tag and `redelivered`.
pub(super) struct DeliverPrefix {
    /// Padded, so that it can be copied at a fixed size.
    padded: ShortBytes<SHORT_LEN>,
    len: usize,
}

impl DeliverPrefix {
    /// What follows the prefix in a frame with empty names: two lengths and the end marker.
    const REST_LEN: usize = 3;

    pub fn new(channel: u16, consumer_tag: &[u8]) -> Self {
        let (delivery_tag, redelivered, exchange, routing_key) = Default::default();
        let mut frame = Vec::new();
        Method::BasicDeliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key }
            .encode(channel, &mut frame);
        let len = frame.len() - Self::REST_LEN;
        frame.resize(len.max(SHORT_LEN), 0);
        Self { padded: ShortBytes::new(&frame), len }
    }

    /// Appends the method frame for the message that starts `stored`.
    #[inline(always)]
    fn put(
        &self,
        out: &mut Vec<u8>,
        tag: u64,
        redelivered: bool,
        stored: &[u8],
        names: Range<usize>,
    ) {
        let start = out.len();
        append_start(out, &self.padded, self.len);
        // One more byte, which becomes the end marker.
        append_start(out, &stored[names.start..], names.len() + 1);
        let method = &mut out[start..];
        frame::set_payload_len(method, method.len() - OVERHEAD);
        let fields = method[..self.len].last_chunk_mut::<9>().expect("a tag and a flag");
        fields[..8].copy_from_slice(&tag.to_be_bytes());
        fields[8] = redelivered.into();
        method[method.len() - 1] = frame::END;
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
        self.reply(|output| {
            if !put_small_content(&mut output.bytes, channel, message, message.frames()) {
                output.put_large_body(channel, message, stored.map(|span| (span, 0)));
            }
        });
    }

    /// Appends a delivery for each message of `run`, with tags that count up from `first_tag`.
    pub(super) fn deliveries(
        &mut self,
        prefix: &DeliverPrefix,
        first_tag: u64,
        redelivered: bool,
        run: &Run,
    ) {
        let (channel, mut rest) = (frame::channel(&prefix.padded), &run.frames[..]);
        // Counted by hand, since `zip` would not be inlined.
        let mut tag = first_tag;
        for message in run.messages() {
            prefix.put(&mut self.bytes, tag, redelivered, rest, message.names_range());
            if !put_small_content(&mut self.bytes, channel, &message, rest) {
                let offset = run.frames.len() - rest.len();
                self.put_large_body(channel, &message, Some((&run.frames, offset)));
            }
            (tag, rest) = (tag + 1, &rest[message.size()..]);
        }
    }

    fn reply(&mut self, append: impl FnOnce(&mut Self)) {
        let before = self.len();
        append(self);
        self.reply_len += self.len() - before;
    }

    /// `stored` is the span that holds the message, and the message's offset in it.
    #[inline(never)]
    fn put_large_body(
        &mut self,
        channel: u16,
        message: &Message<'_>,
        stored: Option<(&Span, usize)>,
    ) {
        let mut at = message.body_offset();
        for part in message.body().chunks(self.frame_max - OVERHEAD) {
            self.bytes.extend_from_slice(&frame::header(FrameKind::Body, channel, part.len()));
            if let Some((span, start)) = stored {
                let body = span.slice(start + at..start + at + part.len());
                self.attached.push_back((self.bytes.len(), body));
                self.attached_len += part.len();
                at += part.len();
            } else {
                self.bytes.extend_from_slice(part);
            }
            self.bytes.push(frame::END);
        }
    }
}

/// Appends the header frame of the message that starts `stored`. A small body fits any frame
/// size, so its frame goes along as it came; returns whether the body was small.
#[inline(always)]
fn put_small_content(
    out: &mut Vec<u8>,
    channel: u16,
    message: &Message<'_>,
    stored: &[u8],
) -> bool {
    let (start, header_at) = (out.len(), message.header_offset());
    let header_len = message.body_offset() - HEADER_LEN - header_at;
    let content_len = message.size() - header_at;
    let is_small = content_len - header_len < ATTACH_FROM_BYTES;
    append_start(out, &stored[header_at..], if is_small { content_len } else { header_len });
    if frame::channel(stored) != channel {
        frame::set_channel(&mut out[start..], channel);
        if let body @ [_, ..] = &mut out[start + header_len..] {
            frame::set_channel(body, channel);
        }
    }
    is_small
}
