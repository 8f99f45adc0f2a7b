//! One channel's outstanding publisher confirms.

use std::collections::{BTreeSet, VecDeque};

use leveret::queue::Nanos;

use super::sample::Latencies;

#[derive(Default)]
pub struct Confirms {
    /// Every publish up to this number is settled.
    through: u64,
    /// Later ones that were settled out of turn.
    ahead: BTreeSet<u64>,
    /// The last number of each batch that is not wholly settled, and when it was sent.
    batches: VecDeque<(u64, Nanos)>,
}

impl Confirms {
    pub fn settled(&self) -> u64 {
        self.through + self.ahead.len() as u64
    }

    pub fn sent(&mut self, last: u64, now: Nanos) {
        self.batches.push_back((last, now));
    }

    /// Takes an ack or a nack, and returns how many publishes it settled.
    pub fn settle(&mut self, tag: u64, multiple: bool, now: Nanos, times: &mut Latencies) -> u64 {
        let (before, mut timed) = (self.settled(), self.through);
        if multiple || tag <= self.through + 1 {
            self.through = self.through.max(tag);
        } else {
            self.ahead.insert(tag);
        }
        while let Some(&first) = self.ahead.first().filter(|&&first| first <= self.through + 1) {
            self.through = self.through.max(first);
            self.ahead.pop_first();
        }
        while let Some(&(last, sent_at)) = self.batches.front().filter(|_| timed < self.through) {
            let end = last.min(self.through);
            times.record(now - sent_at, end - std::mem::replace(&mut timed, end));
            self.batches.pop_front_if(|_| end == last);
        }
        self.settled() - before
    }
}
