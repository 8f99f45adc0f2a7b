//! Recognises the commonest stream from a consumer without decoding it frame by frame.

use super::{FrameKind, MethodId, frame};

/// A `basic.ack`, `basic.reject` or `basic.nack` frame: header, method id, tag, flags and end marker.
pub const ACK_LEN: usize = frame::HEADER_LEN + 4 + 8 + 1 + 1;
pub const ACK_TAG_AT: usize = frame::HEADER_LEN + 4;
const FLAGS_AT: usize = ACK_LEN - 2;

/// What a consumer says of a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    Discard,
    Requeue,
}

/// Adjacent frames of one channel, without `multiple`, that say the same of consecutive tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SingleAcks {
    pub first_tag: u64,
    pub last_tag: u64,
    pub verdict: Verdict,
    /// The size of all their frames.
    pub size: usize,
}

impl SingleAcks {
    #[inline]
    pub fn scan(input: &[u8]) -> Option<Self> {
        let (frames, _) = input.as_chunks::<ACK_LEN>();
        let first = frames.first()?;
        let verdict = match (MethodId::of(&first[frame::HEADER_LEN..]), first[FLAGS_AT]) {
            (MethodId::BASIC_ACK, 0) => Verdict::Ack,
            (MethodId::BASIC_REJECT | MethodId::BASIC_NACK, 0) => Verdict::Discard,
            (MethodId::BASIC_REJECT, 1) | (MethodId::BASIC_NACK, 2) => Verdict::Requeue,
            _ => return None,
        };
        let len = ACK_LEN - frame::OVERHEAD;
        if !first.starts_with(&frame::header(FrameKind::Method, frame::channel(first), len)) {
            return None;
        }
        let tag_of = |frame: &[u8; ACK_LEN]| {
            let is_alike = frame[..ACK_TAG_AT] == first[..ACK_TAG_AT]
                && (frame[FLAGS_AT], frame[ACK_LEN - 1]) == (first[FLAGS_AT], frame::END);
            frame[ACK_TAG_AT..].first_chunk().filter(|_| is_alike).copied().map(u64::from_be_bytes)
        };
        let first_tag = tag_of(first)?;
        let tags = frames.iter().zip(first_tag..=u64::MAX);
        let count = tags.take_while(|&(frame, tag)| tag_of(frame) == Some(tag)).count();
        let last_tag = first_tag + (count as u64 - 1);
        Some(Self { first_tag, last_tag, verdict, size: count * ACK_LEN })
    }
}
