//! Shared, immutable bytes that know how much memory they keep alive.

use std::{fmt, ops::Deref, ops::Range, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone)]
enum Block {
    /// A copy of its own size. Unlike `Bytes`, it needs no second allocation to be shared.
    Copied(Arc<[u8]>),
    /// A large part of the buffer that the socket was read into.
    Read(Bytes),
}

#[derive(Clone)]
pub struct Span {
    block: Block,
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn copy_of(bytes: &[u8]) -> Self {
        Self { end: bytes.len() as u32, start: 0, block: Block::Copied(bytes.into()) }
    }

    /// The size of the block that this span keeps alive.
    #[inline]
    pub fn held(&self) -> usize {
        self.block().len()
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let (start, end) = (self.start + range.start as u32, self.start + range.end as u32);
        Self { block: self.block.clone(), start, end }
    }

    /// Drops the first `len` bytes.
    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.start += len as u32;
    }

    #[inline]
    fn block(&self) -> &[u8] {
        match &self.block {
            Block::Copied(bytes) => bytes,
            Block::Read(bytes) => bytes,
        }
    }
}

impl From<Bytes> for Span {
    fn from(bytes: Bytes) -> Self {
        Self { end: bytes.len() as u32, start: 0, block: Block::Read(bytes) }
    }
}

impl Deref for Span {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block()[self.start as usize..self.end as usize]
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::copy_of)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Span({} of {} bytes)", self.len(), self.held())
    }
}
