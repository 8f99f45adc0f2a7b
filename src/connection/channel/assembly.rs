//! Puts together a message that did not arrive as three adjacent frames.

use bytes::{BufMut, BytesMut};

use crate::{
    connection::Tunables,
    wire::{ContentHeader, Frame, FrameKind, ReplyCode, Result, frame},
};

/// Room is reserved for at most this many times what has arrived, so that announcing a large
/// body costs the broker little, and sending one is copied hardly more than once.
const GROWTH: usize = 16;

pub(super) struct Assembly {
    pub frames: BytesMut,
    /// Bytes of the body still to come, once the header has told.
    missing: Option<usize>,
}

impl Assembly {
    pub fn new(channel: u16, method_payload: &[u8]) -> Self {
        let mut assembly = Self { frames: BytesMut::new(), missing: None };
        assembly.put(&Frame { kind: FrameKind::Method, channel, payload: method_payload });
        assembly
    }

    /// Adds the channel's next frame, and returns whether the message is now whole.
    pub fn add(&mut self, frame: &Frame<'_>, tunables: &Tunables) -> Result<bool> {
        let unexpected = |reason| Err(ReplyCode::UnexpectedFrame.because(reason));
        match (self.missing, frame.kind) {
            (None, FrameKind::Header) => self.add_header(frame, tunables),
            (None, _) => unexpected(
                "expected content header for class 60, got non content header frame instead",
            ),
            (Some(missing), FrameKind::Body) => self.add_body(frame.payload, missing),
            (Some(_), _) => unexpected("expected content body, got non content body frame instead"),
        }
    }

    fn add_header(&mut self, frame: &Frame<'_>, tunables: &Tunables) -> Result<bool> {
        let size = ContentHeader::decode(frame.payload)?.body_size;
        tunables.check_body_size(size)?;
        self.put(frame);
        if size > 0 {
            self.frames.put_slice(&frame::header(FrameKind::Body, frame.channel, size as usize));
        }
        self.missing = Some(size as usize);
        Ok(size == 0)
    }

    fn add_body(&mut self, part: &[u8], missing: usize) -> Result<bool> {
        let Some(left) = missing.checked_sub(part.len()) else {
            return Err(ReplyCode::FrameError.because("the body is longer than its header said"));
        };
        let len = self.frames.len();
        if self.frames.capacity() <= len + part.len() {
            let mut larger =
                BytesMut::with_capacity((len + missing + 1).min((len + part.len()) * GROWTH));
            larger.put_slice(&self.frames);
            self.frames = larger;
        }
        self.frames.put_slice(part);
        if left == 0 {
            self.frames.put_u8(frame::END);
        }
        self.missing = Some(left);
        Ok(left == 0)
    }

    fn put(&mut self, frame: &Frame<'_>) {
        self.frames.reserve(frame.size() + frame::HEADER_LEN);
        self.frames.put_slice(&frame::header(frame.kind, frame.channel, frame.payload.len()));
        self.frames.put_slice(frame.payload);
        self.frames.put_u8(frame::END);
    }
}
