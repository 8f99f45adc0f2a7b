//! A client's side of the byte stream: methods and messages to bytes, and back.

use std::{collections::VecDeque, fmt};

use bytes::{Buf, BytesMut};
use leveret::wire::{ContentHeader, Frame, FrameKind, Method, Properties, frame};

use super::{Shard, socket::Remote};

/// A method from the broker, with its content if it has any.
#[derive(Clone, PartialEq, Eq)]
pub struct Incoming {
    pub channel: u16,
    method: Vec<u8>,
    header: Vec<u8>,
    pub body: Vec<u8>,
}

impl Incoming {
    pub fn method(&self) -> Method<'_> {
        Method::decode(&self.method).expect("a well-formed method")
    }

    pub fn header(&self) -> ContentHeader<'_> {
        ContentHeader::decode(&self.header).expect("a well-formed content header")
    }

    fn is_whole(&self) -> bool {
        use Method::{BasicDeliver, BasicGetOk, BasicReturn};
        !matches!(self.method(), BasicDeliver { .. } | BasicGetOk { .. } | BasicReturn { .. })
            || ContentHeader::peek_body_size(&self.header) == Some(self.body.len() as u64)
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "channel {}: ", self.channel)?;
        match self.method() {
            Method::ChannelClose { reply_text, .. }
            | Method::ConnectionClose { reply_text, .. } => {
                write!(f, "{} {}", self.method(), reply_text.escape_ascii())
            }
            method => write!(f, "{method:?} with {} bytes", self.body.len()),
        }
    }
}

pub struct Client {
    pub shard: usize,
    pub remote: Remote,
    pub frame_max: usize,
    pub inbox: VecDeque<Incoming>,
    pub heartbeats_received: usize,
    unsent: BytesMut,
    undecoded: BytesMut,
    awaiting_content: Option<Incoming>,
}

impl Client {
    pub fn new(shard: usize, remote: Remote, frame_max: usize) -> Self {
        let (inbox, heartbeats_received, unsent, undecoded, awaiting_content) = Default::default();
        Self {
            shard,
            remote,
            frame_max,
            inbox,
            heartbeats_received,
            unsent,
            undecoded,
            awaiting_content,
        }
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
    }

    pub fn send(&mut self, channel: u16, method: Method<'_>) {
        let mut frame = Vec::new();
        method.encode(channel, &mut frame);
        self.send_bytes(&frame);
    }

    /// The body decides whether it is persistent, so that most streams have both kinds.
    pub fn send_message(&mut self, channel: u16, method: Method<'_>, body: &[u8]) {
        if body.iter().take(16).fold(0, |parity, byte| parity ^ byte) & 4 == 0 {
            self.send_bytes(&message(channel, method, Properties::default(), body, self.frame_max));
        } else {
            self.send_persistent(channel, method, body);
        }
    }

    pub fn send_persistent(&mut self, channel: u16, method: Method<'_>, body: &[u8]) {
        let properties = Properties { delivery_mode: Some(2), ..Properties::default() };
        self.send_bytes(&message(channel, method, properties, body, self.frame_max));
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Moves at most `limit` of the bytes sent so far into the socket.
    pub fn transmit(&mut self, shard: &mut Shard, limit: usize) {
        self.remote.write(shard, self.unsent.split_to(limit.min(self.unsent.len())).freeze());
    }

    /// Moves what is in the socket to the inbox, and leaves the broker `room` bytes to write.
    pub fn collect(&mut self, shard: &mut Shard, room: usize) {
        self.remote.read(shard, room, |bytes| self.undecoded.extend_from_slice(bytes));
        let mut bytes = std::mem::take(&mut self.undecoded);
        while let Some(frame) = Frame::parse(&bytes, self.frame_max).expect("a well-formed frame") {
            self.decode(frame);
            bytes.advance(frame.size());
        }
        self.undecoded = bytes;
    }

    fn decode(&mut self, frame: Frame<'_>) {
        assert!(frame.size() <= self.frame_max, "a frame over the negotiated size");
        let Frame { kind, channel, payload } = frame;
        match (kind, &mut self.awaiting_content) {
            (FrameKind::Heartbeat, None) => self.heartbeats_received += 1,
            (FrameKind::Method, slot @ None) => {
                let (header, body) = Default::default();
                *slot = Some(Incoming { channel, method: payload.into(), header, body });
            }
            (FrameKind::Header, Some(it)) if it.channel == channel => it.header = payload.into(),
            (FrameKind::Body, Some(it)) if it.channel == channel => it.body.extend(payload),
            (_, begun) => panic!("a {kind:?} frame on channel {channel} after {begun:?}"),
        }
        self.inbox.extend(self.awaiting_content.take_if(|incoming| incoming.is_whole()));
    }
}

/// The frames of a method with content.
pub fn message(
    channel: u16,
    method: Method<'_>,
    properties: Properties<'_>,
    body: &[u8],
    frame_max: usize,
) -> Vec<u8> {
    let mut frames = Vec::new();
    method.encode(channel, &mut frames);
    ContentHeader { body_size: body.len() as u64, properties }.encode(channel, &mut frames);
    for payload in body.chunks(frame_max - frame::OVERHEAD) {
        Frame { kind: FrameKind::Body, channel, payload }.encode(&mut frames);
    }
    frames
}

/// Each of the whole frames in `bytes`.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = Frame::parse(bytes, usize::MAX).expect("a well-formed frame")?.size();
        bytes.split_off(..size)
    })
}
