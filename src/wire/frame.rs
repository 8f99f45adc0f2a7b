//! Frames: a type, a channel, a sized payload and an end marker.

use super::{ReplyCode, Result};

/// Bytes before a frame's payload.
pub const HEADER_LEN: usize = 7;
/// Bytes that a frame adds to its payload.
pub const OVERHEAD: usize = HEADER_LEN + 1;
pub const END: u8 = 0xCE;
pub const HEARTBEAT: [u8; OVERHEAD] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, END];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Parses the frame at the start of `input`, or returns `None` while it is incomplete.
    /// A bad type or size is refused as soon as the frame's header is there.
    ///
    /// Like RabbitMQ, this allows a payload of `frame_max`: some clients forget the overhead.
    #[inline]
    pub fn parse(input: &'a [u8], frame_max: usize) -> Result<Option<Self>> {
        let Some((header, rest)) = input.split_first_chunk::<HEADER_LEN>() else {
            return Ok(None);
        };
        let kind = match header[0] {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            _ => return Err(malformed(header, format_args!("unknown_frame"))),
        };
        let len = payload_len(header);
        if len > frame_max {
            let limit = frame_max - OVERHEAD;
            return Err(malformed(header, format_args!("{{frame_too_large,{len},{limit}}}")));
        }
        match rest.get(len) {
            None => Ok(None),
            Some(&END) => Ok(Some(Self { kind, channel: channel(header), payload: &rest[..len] })),
            Some(&end) => {
                Err(malformed(header, format_args!("{{invalid_frame_end_marker,{end}}}")))
            }
        }
    }

    /// The frame's size on the wire.
    #[inline]
    pub fn size(&self) -> usize {
        self.payload.len() + OVERHEAD
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&header(self.kind, self.channel, self.payload.len()));
        out.extend_from_slice(self.payload);
        out.push(END);
    }
}

#[cold]
fn malformed(header: &[u8], problem: std::fmt::Arguments<'_>) -> super::Error {
    ReplyCode::FrameError.because(format_args!("type {}: {problem}", header[0]))
}

#[inline]
pub fn header(kind: FrameKind, channel: u16, payload_len: usize) -> [u8; HEADER_LEN] {
    let ([c0, c1], [l0, l1, l2, l3]) = (channel.to_be_bytes(), (payload_len as u32).to_be_bytes());
    [kind as u8, c0, c1, l0, l1, l2, l3]
}

/// The channel of the frame that starts `frame`.
#[inline]
pub fn channel(frame: &[u8]) -> u16 {
    u16::from_be_bytes([frame[1], frame[2]])
}

#[inline]
pub fn set_channel(frame: &mut [u8], channel: u16) {
    frame[1..3].copy_from_slice(&channel.to_be_bytes());
}

/// The payload length of the frame that starts `frame`.
#[inline]
pub fn payload_len(frame: &[u8]) -> usize {
    u32::from_be_bytes(frame[3..HEADER_LEN].try_into().expect("four bytes")) as usize
}

#[inline]
pub fn set_payload_len(frame: &mut [u8], len: usize) {
    frame[3..HEADER_LEN].copy_from_slice(&(len as u32).to_be_bytes());
}

/// Appends a frame around whatever `payload` appends.
#[inline]
pub(super) fn wrap(
    kind: FrameKind,
    channel: u16,
    out: &mut Vec<u8>,
    payload: impl FnOnce(&mut Vec<u8>),
) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER_LEN]);
    payload(out);
    let len = out.len() - start - HEADER_LEN;
    out[start..start + HEADER_LEN].copy_from_slice(&header(kind, channel, len));
    out.push(END);
}
