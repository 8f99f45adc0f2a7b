//! The messages that wait in a queue, in the order in which they entered it.

use std::collections::{BTreeMap, VecDeque};

use super::{PASSING_WASTE, Run, STAYING_WASTE, Taken};

/// An emptied queue keeps room for this many runs.
const SPARE_RUNS: usize = 64;

#[derive(Default)]
pub(super) struct Ready {
    /// Messages that came back, by position. All of them are older than those in `fresh`.
    requeued: BTreeMap<u64, Taken>,
    fresh: VecDeque<Run>,
    /// The position of the first message in `fresh`.
    position: u64,
    len: u64,
}

impl Ready {
    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn push(&mut self, run: Run) {
        self.len += u64::from(run.count);
        self.fresh.push_back(run);
    }

    pub fn requeue(&mut self, mut taken: Taken) {
        taken.run.limit_waste(STAYING_WASTE);
        self.len += u64::from(taken.run.count);
        self.requeued.insert(taken.position, taken);
    }

    #[inline]
    pub fn front(&self) -> Option<&Run> {
        self.requeued.values().next().map(|taken| &taken.run).or(self.fresh.front())
    }

    /// Takes `count` messages, at least one and at most all, of the front run.
    #[inline]
    pub fn take(&mut self, count: u32) -> Taken {
        self.len -= u64::from(count);
        if let Some((_, mut taken)) = self.requeued.pop_first() {
            if count == taken.run.count {
                return taken;
            }
            let front = taken.split_to(count);
            self.requeued.insert(taken.position, taken);
            return front;
        }
        let front = &mut self.fresh[0];
        let run = if count < front.count {
            let run = front.split_to(count);
            front.limit_waste(PASSING_WASTE);
            run
        } else {
            self.fresh.pop_front().expect("there is a front run")
        };
        if self.fresh.is_empty() {
            self.fresh.shrink_to(SPARE_RUNS);
        }
        let position = self.position;
        self.position += u64::from(count);
        Taken { run, position, redelivered: false }
    }

    /// Drops every message and returns how many there were.
    pub fn purge(&mut self) -> u64 {
        let position = self.position + self.len;
        std::mem::replace(self, Self { position, ..Self::default() }).len
    }
}
