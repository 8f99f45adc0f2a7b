//! Sorts small publishes into a pile per queue, so that a stream which changes its route with
//! every message still reaches each queue in long runs.

use crate::{
    queue::{Nanos, Run, Span},
    routing::QueueId,
};

/// A pile goes out when it reaches this size.
const FULL_PILE_BYTES: usize = 32 << 10;
/// What the emptied piles may keep allocated, together.
const SPARE_BYTES: usize = 4 << 20;

struct Pile {
    queue: QueueId,
    frames: Vec<u8>,
    count: u32,
    persistent: bool,
    since: Nanos,
}

impl Pile {
    #[inline]
    fn flush(&mut self, send: &mut impl FnMut(QueueId, Run)) {
        if self.count > 0 {
            let frames = Span::copy_of(&self.frames);
            send(
                self.queue,
                Run {
                    frames,
                    count: self.count,
                    persistent: self.persistent,
                    published_at: self.since,
                },
            );
            self.frames.clear();
            self.count = 0;
        }
    }
}

#[derive(Default)]
pub(super) struct Staging {
    /// Only the first `used` belong to a queue; the rest keep their buffers for later.
    piles: Vec<Pile>,
    used: usize,
    /// By queue slot, the index of its pile. Stale entries are told by the pile's own `queue`.
    index: Vec<u32>,
}

impl Staging {
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    #[inline]
    pub fn add(
        &mut self,
        queue: QueueId,
        frames: &[u8],
        count: u32,
        persistent: bool,
        now: Nanos,
        send: &mut impl FnMut(QueueId, Run),
    ) {
        let at = self.find(queue).unwrap_or_else(|| self.start(queue));
        let pile = &mut self.piles[at];
        if pile.count == 0 || pile.persistent != persistent {
            pile.flush(send);
            (pile.persistent, pile.since) = (persistent, now);
        }
        pile.frames.extend_from_slice(frames);
        pile.count += count;
        if pile.frames.len() >= FULL_PILE_BYTES {
            pile.flush(send);
        }
    }

    #[inline]
    pub fn flush_queue(&mut self, queue: QueueId, send: &mut impl FnMut(QueueId, Run)) {
        if let Some(at) = self.find(queue) {
            self.piles[at].flush(send);
        }
    }

    #[inline]
    pub fn flush(&mut self, send: &mut impl FnMut(QueueId, Run)) {
        let share = SPARE_BYTES / self.piles.len().max(1);
        for pile in &mut self.piles[..std::mem::take(&mut self.used)] {
            pile.flush(send);
            if pile.frames.capacity() > share {
                pile.frames = Vec::new();
            }
        }
    }

    #[inline]
    fn find(&self, queue: QueueId) -> Option<usize> {
        let at = *self.index.get(queue.slot as usize)? as usize;
        (self.piles[..self.used].get(at)?.queue == queue).then_some(at)
    }

    fn start(&mut self, queue: QueueId) -> usize {
        let (at, slot) = (self.used, queue.slot as usize);
        match self.piles.get_mut(at) {
            Some(pile) => pile.queue = queue,
            None => self.piles.push(Pile {
                queue,
                frames: Vec::new(),
                count: 0,
                persistent: false,
                since: 0,
            }),
        }
        if self.index.len() <= slot {
            self.index.resize(slot + 1, 0);
        }
        self.index[slot] = at as u32;
        self.used += 1;
        at
    }
}
