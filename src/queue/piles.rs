//! Sorts small messages into a pile per queue or lane, so that a stream which changes its
//! destination with every message still arrives in long runs.

use super::{Lane, Marks, Nanos, Run, Span};
use crate::{routing::QueueId, wire::Message};

/// A pile goes out when it reaches this size.
const FULL_PILE_BYTES: usize = 32 << 10;
/// What the emptied piles may keep allocated, together.
const SPARE_BYTES: usize = 4 << 20;

/// What a pile is for.
pub trait Key: Copy + PartialEq {
    /// A small number, which two keys in use rarely share.
    fn slot(self) -> usize;
}

impl Key for QueueId {
    #[inline]
    fn slot(self) -> usize {
        self.slot as usize
    }
}

impl Key for Lane {
    #[inline]
    fn slot(self) -> usize {
        self.into()
    }
}

/// What a run says of its messages.
#[derive(Clone, Copy, Default)]
pub struct Label {
    pub count: u32,
    pub body_bytes: u32,
    pub persistent: bool,
    pub marks: Marks,
    pub published_at: Nanos,
}

impl Label {
    /// For one of the messages of `run`.
    #[inline]
    pub(super) fn one_of(run: &Run, message: &Message<'_>) -> Self {
        let &Run { persistent, marks, published_at, .. } = run;
        Self { count: 1, body_bytes: message.body_size() as u32, persistent, marks, published_at }
    }

    #[inline]
    pub fn on(self, frames: Span) -> Run {
        let Self { count, body_bytes, persistent, marks, published_at } = self;
        Run { frames, count, body_bytes, persistent, marks, published_at }
    }
}

struct Pile<K> {
    key: K,
    frames: Vec<u8>,
    label: Label,
}

impl<K: Key> Pile<K> {
    #[inline(always)]
    fn flush(&mut self, send: &mut impl FnMut(K, Run)) {
        if self.label.count > 0 {
            send(self.key, self.label.on(Span::copy_of(&self.frames)));
            self.frames.clear();
            self.label.count = 0;
        }
    }

    /// Out of line, to keep the loops that add messages small.
    #[inline(never)]
    fn flush_early(&mut self, send: &mut impl FnMut(K, Run)) {
        self.flush(send);
    }
}

pub struct Piles<K> {
    /// Only the first `used` have a key; the rest keep their buffers for later.
    piles: Vec<Pile<K>>,
    used: usize,
    /// By slot, the index of a key's pile. Stale entries are told by the pile's own `key`.
    index: Vec<u32>,
}

impl<K> Default for Piles<K> {
    fn default() -> Self {
        Self { piles: Vec::new(), used: 0, index: Vec::new() }
    }
}

impl<K: Key> Piles<K> {
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// A pile has the time of its first message.
    #[inline(always)]
    pub fn add(&mut self, key: K, frames: &[u8], label: Label, send: &mut impl FnMut(K, Run)) {
        let at = self.find(key).unwrap_or_else(|| self.start(key));
        let pile = &mut self.piles[at];
        if pile.label.count == 0 || pile.label.persistent != label.persistent {
            if pile.label.count > 0 {
                pile.flush_early(send);
            }
            pile.label = label;
        } else {
            pile.label.count += label.count;
            pile.label.body_bytes += label.body_bytes;
            pile.label.marks |= label.marks;
        }
        pile.frames.extend_from_slice(frames);
        if pile.frames.len() >= FULL_PILE_BYTES {
            pile.flush_early(send);
        }
    }

    #[inline]
    pub fn flush_one(&mut self, key: K, send: &mut impl FnMut(K, Run)) {
        if let Some(at) = self.find(key) {
            self.piles[at].flush_early(send);
        }
    }

    #[inline]
    pub fn flush(&mut self, send: &mut impl FnMut(K, Run)) {
        let share = SPARE_BYTES / self.piles.len().max(1);
        for pile in &mut self.piles[..std::mem::take(&mut self.used)] {
            pile.flush(send);
            if pile.frames.capacity() > share {
                pile.frames = Vec::new();
            }
        }
    }

    #[inline]
    fn find(&self, key: K) -> Option<usize> {
        let at = *self.index.get(key.slot())? as usize;
        (self.piles[..self.used].get(at)?.key == key).then_some(at)
    }

    fn start(&mut self, key: K) -> usize {
        let (at, slot) = (self.used, key.slot());
        match self.piles.get_mut(at) {
            Some(pile) => pile.key = key,
            None => self.piles.push(Pile { key, frames: Vec::new(), label: Label::default() }),
        }
        if self.index.len() <= slot {
            self.index.resize(slot + 1, 0);
        }
        self.index[slot] = at as u32;
        self.used += 1;
        at
    }
}
