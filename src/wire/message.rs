//! A message as the frames that carried it: a method, a content header and, unless the body is
//! empty, exactly one body frame. The broker stores messages in this form, so publishing
//! re-encodes nothing and delivering is mostly one copy.

use super::{
    ContentHeader, Frame, FrameKind, MethodId, Result,
    codec::Reader,
    frame::{self, HEADER_LEN, OVERHEAD},
};

/// Where the exchange name starts in a `basic.publish` frame: after the id and a reserved field.
const NAMES_AT: usize = HEADER_LEN + 6;

#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    frames: &'a [u8],
    header_at: usize,
    body_at: usize,
}

/// What stands at the start of a stream.
#[derive(Debug)]
pub enum Scan<'a> {
    Whole(Message<'a>),
    /// The start of what may become a whole message.
    Partial,
    /// Anything else, which is taken frame by frame: interleaved channels, a body in several
    /// frames, or a fault.
    Other,
}

/// The fields of a `basic.publish`.
#[derive(Clone, Copy, Debug)]
pub struct Publish<'a> {
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub mandatory: bool,
    pub immediate: bool,
}

impl<'a> Message<'a> {
    /// Looks for a whole message that starts with `method`. It checks the framing, not the fields.
    #[inline(always)]
    pub fn scan(input: &'a [u8], method: MethodId, frame_max: usize) -> Scan<'a> {
        let frame_at = |at: usize, kind| match Frame::parse(&input[at..], frame_max) {
            Ok(Some(frame)) if frame.kind == kind && frame.channel == frame::channel(input) => {
                Ok(frame.payload)
            }
            Ok(None) => Err(Scan::Partial),
            _ => Err(Scan::Other),
        };
        let whole = || {
            let payload = frame_at(0, FrameKind::Method)?;
            if MethodId::of(payload) != method {
                return Err(Scan::Other);
            }
            let header_at = payload.len() + OVERHEAD;
            let header = frame_at(header_at, FrameKind::Header)?;
            let body_at = header_at + header.len() + OVERHEAD;
            let len = match ContentHeader::peek_body_size(header) {
                Some(0) => body_at,
                Some(size)
                    if size <= frame_max as u64
                        && frame_at(body_at, FrameKind::Body)?.len() == size as usize =>
                {
                    body_at + size as usize + OVERHEAD
                }
                _ => return Err(Scan::Other),
            };
            Ok(Self { frames: &input[..len], header_at, body_at })
        };
        whole().map_or_else(|scan| scan, Scan::Whole)
    }

    /// The first of the messages in `frames`, which were checked when they were published.
    #[inline(always)]
    pub fn first(frames: &'a [u8]) -> Self {
        let header_at = frame::payload_len(frames) + OVERHEAD;
        let header = &frames[header_at..];
        let body_at = header_at + frame::payload_len(header) + OVERHEAD;
        let len = match ContentHeader::peek_body_size(&header[HEADER_LEN..]) {
            Some(size @ 1..) => body_at + size as usize + OVERHEAD,
            _ => body_at,
        };
        Self { frames: &frames[..len], header_at, body_at }
    }

    /// Each of the checked messages in `frames`.
    #[inline(always)]
    pub fn each(mut frames: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let message = (!frames.is_empty()).then(|| Self::first(frames))?;
            frames = &frames[message.size()..];
            Some(message)
        })
    }

    /// Whether `input` starts with a message that differs from this one in its body's bytes alone.
    #[inline(always)]
    pub fn has_twin_at(&self, input: &[u8]) -> bool {
        let head = &self.frames[..self.size().min(self.body_at + HEADER_LEN)];
        input.get(self.size() - 1) == Some(&frame::END) && input.starts_with(head)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.frames.len()
    }

    #[inline(always)]
    pub fn frames(&self) -> &'a [u8] {
        self.frames
    }

    #[inline(always)]
    pub fn method_payload(&self) -> &'a [u8] {
        &self.frames[HEADER_LEN..self.header_at - 1]
    }

    #[inline(always)]
    pub fn header_payload(&self) -> &'a [u8] {
        &self.frames[self.header_at + HEADER_LEN..self.body_at - 1]
    }

    /// The header frame and the body frame.
    #[inline(always)]
    pub fn content_frames(&self) -> &'a [u8] {
        &self.frames[self.header_at..]
    }

    /// Where the body starts within `frames`.
    #[inline(always)]
    pub fn body_offset(&self) -> usize {
        self.body_at + HEADER_LEN
    }

    #[inline(always)]
    pub fn body(&self) -> &'a [u8] {
        self.frames.get(self.body_offset()..self.size() - 1).unwrap_or_default()
    }

    /// Decodes the method of a published message.
    #[inline(always)]
    pub fn publish(&self) -> Result<Publish<'a>> {
        let mut reader = Reader::new(self.method_payload());
        reader.take(NAMES_AT - HEADER_LEN)?;
        let publish = Publish {
            exchange: reader.read()?,
            routing_key: reader.read()?,
            mandatory: reader.read()?,
            immediate: reader.read()?,
        };
        reader.finish().map(|()| publish)
    }

    /// The exchange and routing key of a checked message, encoded as every method carries them.
    #[inline(always)]
    pub fn encoded_names(&self) -> &'a [u8] {
        // The flags and the frame's end marker follow them.
        &self.frames[NAMES_AT..self.header_at - 2]
    }
}
