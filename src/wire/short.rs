//! Comparing and copying a few bytes without the call that the general routines cost. On a
//! stream of small messages those calls would be a fifth of all the work.

use std::ops::Deref;

/// The same as `a == b`.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    /// Whether both ends agree, which covers all of a slice of up to `2 * N` bytes.
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1 => ends_agree::<1>(a, b),
            2..4 => ends_agree::<2>(a, b),
            4..8 => ends_agree::<4>(a, b),
            8..16 => ends_agree::<8>(a, b),
            16..=32 => ends_agree::<16>(a, b),
            _ => ends_agree::<16>(a, b) && a == b,
        }
}

/// Appends the first `len` bytes of `source`. Where `source` goes on for long enough, it copies
/// a fixed size and takes the surplus back.
#[inline(always)]
pub fn append_start(out: &mut Vec<u8>, source: &[u8], len: usize) {
    match source.first_chunk::<SHORT_LEN>() {
        Some(chunk) if len <= SHORT_LEN => {
            let end = out.len() + len;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..len]),
    }
}

pub const SHORT_LEN: usize = 64;

/// Up to `N` bytes lie inline, which saves whoever reads them a cache miss.
#[derive(Clone)]
pub enum ShortBytes<const N: usize> {
    Inline(u8, [u8; N]),
    Boxed(Box<[u8]>),
}

impl<const N: usize> ShortBytes<N> {
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; N];
        let Some(start) = inline.get_mut(..bytes.len()) else { return Self::Boxed(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }
}

impl<const N: usize> Deref for ShortBytes<N> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Boxed(bytes) => bytes,
        }
    }
}
