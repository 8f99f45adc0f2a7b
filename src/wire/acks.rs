//! Recognises the commonest stream from a consumer without decoding it frame by frame.

use super::{FrameKind, MethodId, frame};

/// A `basic.ack` frame: header, method id, tag, flags and end marker.
pub const ACK_LEN: usize = frame::HEADER_LEN + 4 + 8 + 1 + 1;
pub const ACK_TAG_AT: usize = frame::HEADER_LEN + 4;

/// Adjacent `basic.ack` frames of one channel, without `multiple`, for consecutive tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SingleAcks {
    pub first_tag: u64,
    pub last_tag: u64,
    /// The size of all their frames.
    pub size: usize,
}

impl SingleAcks {
    #[inline]
    pub fn scan(input: &[u8]) -> Option<Self> {
        let (frames, _) = input.as_chunks::<ACK_LEN>();
        let channel = frame::channel(frames.first()?);
        let header = frame::header(FrameKind::Method, channel, ACK_LEN - frame::OVERHEAD);
        let tag_of = |frame: &[u8; ACK_LEN]| {
            let is_single_ack = frame.starts_with(&header)
                && MethodId::of(&frame[frame::HEADER_LEN..]) == MethodId::BASIC_ACK
                && frame.ends_with(&[0, frame::END]);
            frame[ACK_TAG_AT..]
                .first_chunk()
                .filter(|_| is_single_ack)
                .copied()
                .map(u64::from_be_bytes)
        };
        let first_tag = tag_of(&frames[0])?;
        let tags = frames.iter().zip(first_tag..=u64::MAX);
        let count = tags.take_while(|&(frame, tag)| tag_of(frame) == Some(tag)).count();
        Some(Self { first_tag, last_tag: first_tag + (count as u64 - 1), size: count * ACK_LEN })
    }
}
