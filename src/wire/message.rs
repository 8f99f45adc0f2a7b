//! A message as the frames that carried it: a method, a content header and, unless the body is
//! empty, exactly one body frame. The broker stores messages in this form, so publishing
//! re-encodes nothing and delivering is mostly one copy.

use std::ops::Range;

use super::{
    ContentHeader, FrameKind, MethodId, Result,
    codec::Reader,
    frame::{self, HEADER_LEN, OVERHEAD},
    same_bytes,
};

/// Where the exchange name starts in a `basic.publish` frame: after the id and a reserved field.
pub(super) const NAMES_AT: usize = HEADER_LEN + 6;
/// Where a frame has the length of its payload.
const LEN_AT: usize = HEADER_LEN - 4;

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
        match Self::scan_whole(input, Some(method), frame_max) {
            Ok(message) => Scan::Whole(message),
            Err(scan) => scan,
        }
    }

    /// How many messages there are and the size of their bodies, if `frames` are nothing but stored
    /// messages. It checks all but their properties, which would cost as much as a publish.
    pub fn measure(mut frames: &[u8]) -> Option<(usize, usize)> {
        let (mut count, mut body_bytes) = (0, 0);
        while !frames.is_empty() {
            let message = Message::scan_whole(frames, None, usize::MAX).ok()?;
            message.publish().ok()?;
            loop {
                (count, body_bytes) = (count + 1, body_bytes + message.body_size());
                frames = &frames[message.size()..];
                if !message.has_twin_at(frames) {
                    break;
                }
            }
        }
        Some((count, body_bytes))
    }

    /// Without a `method` it takes a stored message, which may be the broker's own.
    #[inline(always)]
    fn scan_whole(
        input: &'a [u8],
        method: Option<MethodId>,
        frame_max: usize,
    ) -> Result<Self, Scan<'a>> {
        let channel = frame::channel(input.get(..HEADER_LEN).ok_or(Scan::Partial)?);
        let channel = (method.is_some() || channel != 0).then_some(channel);
        let (payload, rest) = expect_frame(input, FrameKind::Method, channel, frame_max)?;
        if method.is_some_and(|method| MethodId::of(payload) != method) {
            return Err(Scan::Other);
        }
        let header_at = input.len() - rest.len();
        let (header, mut rest) = expect_frame(rest, FrameKind::Header, channel, frame_max)?;
        let body_at = input.len() - rest.len();
        let size = ContentHeader::peek_body_size(header).ok_or(Scan::Other)?;
        if size > frame_max as u64 {
            return Err(Scan::Other);
        }
        if size > 0 {
            let body;
            (body, rest) = expect_frame(rest, FrameKind::Body, channel, frame_max)?;
            if body.len() as u64 != size {
                return Err(Scan::Other);
            }
        }
        Ok(Self { frames: &input[..input.len() - rest.len()], header_at, body_at })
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

    /// A message of which there is only the [`Self::head`], so that it seems to have no body.
    #[inline]
    pub fn of_head(frames: &'a [u8]) -> Self {
        Self { frames, header_at: frame::payload_len(frames) + OVERHEAD, body_at: frames.len() }
    }

    /// Each of the checked messages in `frames`.
    #[inline(always)]
    pub fn each(frames: &'a [u8]) -> impl Iterator<Item = Self> {
        Messages { rest: frames, last: None, are_alike: true }
    }

    /// The first of the checked messages in `frames`, if its frames have the sizes of this one's.
    /// Unlike those of [`Self::first`], these reads do not wait for each other.
    #[inline(always)]
    fn lookalike(&self, frames: &'a [u8]) -> Option<Self> {
        let frames = frames.get(..self.size())?;
        let sizes = |frames: &'a [u8]| {
            // From the header frame's length to the end of the body's size.
            let of_content = frames.get(self.header_at + LEN_AT..)?.first_chunk::<16>()?;
            Some((frames.get(LEN_AT..)?.first_chunk::<4>()?, of_content))
        };
        (sizes(frames)? == sizes(self.frames)?).then_some(Self { frames, ..*self })
    }

    /// Whether `input` starts with a message that differs from this one in its body's bytes alone.
    #[inline(always)]
    pub fn has_twin_at(&self, input: &[u8]) -> bool {
        let head = &self.frames[..self.size().min(self.body_at + HEADER_LEN)];
        input.get(self.size() - 1) == Some(&frame::END) && same_bytes(&input[..head.len()], head)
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

    /// Where the body starts within `frames`.
    #[inline(always)]
    pub fn body_offset(&self) -> usize {
        self.body_at + HEADER_LEN
    }

    #[inline(always)]
    pub fn body(&self) -> &'a [u8] {
        self.frames.get(self.body_offset()..self.size() - 1).unwrap_or_default()
    }

    #[inline(always)]
    pub fn body_size(&self) -> usize {
        (self.size() - self.body_at).saturating_sub(OVERHEAD)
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

    /// Where in `frames` a checked message has its exchange and routing key, which are encoded
    /// as every method carries them.
    #[inline(always)]
    pub fn names_range(&self) -> Range<usize> {
        // The flags and the frame's end marker follow them.
        NAMES_AT..self.header_at - 2
    }

    /// Where the header frame starts within `frames`.
    #[inline(always)]
    pub fn header_offset(&self) -> usize {
        self.header_at
    }
}

/// The payload of the frame that starts `input`, if it is the one expected, and what follows it.
#[inline(always)]
fn expect_frame(
    input: &[u8],
    kind: FrameKind,
    channel: Option<u16>,
    frame_max: usize,
) -> Result<(&[u8], &[u8]), Scan<'static>> {
    let (header, rest) = input.split_first_chunk::<HEADER_LEN>().ok_or(Scan::Partial)?;
    let len = frame::payload_len(header);
    if header[0] != kind as u8
        || channel.is_some_and(|it| frame::channel(header) != it)
        || len > frame_max
    {
        return Err(Scan::Other);
    }
    match rest.split_at_checked(len) {
        Some((payload, [frame::END, rest @ ..])) => Ok((payload, rest)),
        Some((_, [_, ..])) => Err(Scan::Other),
        _ => Err(Scan::Partial),
    }
}

struct Messages<'a> {
    rest: &'a [u8],
    last: Option<Message<'a>>,
    /// Once sizes have differed, guessing at them would cost more than it saves.
    are_alike: bool,
}

impl<'a> Iterator for Messages<'a> {
    type Item = Message<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Message<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let alike = self.last.filter(|_| self.are_alike).and_then(
            #[inline(always)]
            |last| last.lookalike(self.rest),
        );
        self.are_alike = alike.is_some() || self.last.is_none();
        let message = match alike {
            Some(message) => message,
            None => Message::first(self.rest),
        };
        (self.rest, self.last) = (&self.rest[message.size()..], Some(message));
        self.last
    }
}
