//! How long each queue's messages take, as this shard's connections see it. Whoever collects the
//! timings takes them away, so a queue without traffic has none.

use std::iter::repeat;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{
    queue::{NEVER, Nanos},
    routing::QueueId,
};

/// Histograms count in these.
pub const TIMING_UNIT: Nanos = 1000;
/// Many busy queues' counts do not stay in the cache. Filled in bursts, they are fetched less often.
const BURST: usize = 16 << 10;
/// A doubling of the time spans 2⁴ buckets, as in a histogram with one digit. That is within 4%.
const BUCKET_BITS: u32 = 4;
const STAGES: u32 = Stage::ALL.len() as u32;
const OF_DELETED: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From a publish to the message's first delivery.
    Wait,
    /// From a delivery to its ack.
    Ack,
    /// From a publish to its confirm.
    Confirm,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Wait, Self::Ack, Self::Confirm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Wait => "wait",
            Self::Ack => "ack",
            Self::Confirm => "confirm",
        }
    }
}

/// A histogram's bare counts. A whole one costs several cache misses for each reading.
#[derive(Default)]
pub struct Times {
    sum: u128,
    least: Option<Nanos>,
    /// They are collected long before one could fill up.
    counts: Box<[u32]>,
}

impl Times {
    /// Exact, as a histogram's is not.
    pub fn least(&self) -> Option<Nanos> {
        self.least
    }

    /// Gives the histogram, if anything was timed, and the exact sum.
    pub fn finish(self) -> Option<(Histogram<u64>, u128)> {
        let highest = least_of(self.counts.len().checked_sub(1)?);
        let mut histogram = Histogram::new_with_max(highest, 1).expect("the bounds are valid");
        for (bucket, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            histogram.saturating_record_n(least_of(bucket), count.into());
        }
        Some((histogram, self.sum))
    }

    #[inline]
    fn add(&mut self, time: Nanos, count: u32) {
        self.sum += u128::from(time) * u128::from(count);
        self.least = Some(time.min(self.least.unwrap_or(NEVER)));
        self.count(bucket_of(time / TIMING_UNIT), count);
    }

    fn absorb(&mut self, other: &Self) {
        self.sum += other.sum;
        other.counts.iter().enumerate().for_each(|(bucket, &count)| self.count(bucket, count));
    }

    #[inline]
    fn count(&mut self, bucket: usize, count: u32) {
        if bucket >= self.counts.len() {
            self.make_room(bucket);
        }
        self.counts[bucket] = self.counts[bucket].saturating_add(count);
    }

    #[cold]
    fn make_room(&mut self, bucket: usize) {
        let len = (bucket + 1).next_multiple_of(2 << BUCKET_BITS);
        self.counts = self.counts.iter().copied().chain(repeat(0)).take(len).collect();
    }
}

#[inline]
fn bucket_of(units: u64) -> usize {
    let shift = (units | 1 << BUCKET_BITS).ilog2() - BUCKET_BITS;
    (shift << BUCKET_BITS) as usize + (units >> shift) as usize
}

fn least_of(bucket: usize) -> u64 {
    let shift = (bucket >> BUCKET_BITS).saturating_sub(1);
    ((bucket - (shift << BUCKET_BITS)) as u64) << shift
}

/// How a queue's clients publish.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    /// Publishes that came alone, and promptly after the confirm of the one before.
    pub lockstep_publishes: u64,
    /// The time that those took in all, with the waits between them.
    pub lockstep_time: Nanos,
}

impl Habits {
    pub fn add(&mut self, other: &Self) {
        self.lockstep_publishes += other.lockstep_publishes;
        self.lockstep_time += other.lockstep_time;
    }
}

#[derive(Default)]
pub struct QueueTimings {
    /// `None` for the sum of some that have been deleted.
    pub queue: Option<QueueId>,
    /// By [`Stage`].
    pub times: [Times; 3],
    pub habits: Habits,
}

struct Reading {
    time: Nanos,
    count: u32,
    /// The queue's place in `all`, times the number of stages, plus the stage.
    cell: u32,
}

#[derive(Default)]
pub struct Timings {
    unfiled: Vec<Reading>,
    all: Vec<QueueTimings>,
    /// By slot, the serial of the latest queue and its place in `all`.
    index: Vec<Option<(u64, u32)>>,
}

impl Timings {
    #[inline(always)]
    pub(super) fn add(&mut self, queue: QueueId, stage: Stage, time: Nanos, count: u32) {
        let cell = self.place_of(queue) * STAGES + stage as u32;
        match self.unfiled.last_mut() {
            Some(last) if (last.time, last.cell) == (time, cell) => last.count += count,
            _ => {
                if self.unfiled.len() == self.unfiled.capacity() {
                    self.make_room();
                }
                self.unfiled.push(Reading { time, count, cell });
            }
        }
    }

    #[inline]
    pub(super) fn habits(&mut self, queue: QueueId) -> &mut Habits {
        let at = self.place_of(queue);
        &mut self.all[at as usize].habits
    }

    pub fn take(&mut self) -> Vec<QueueTimings> {
        self.file();
        std::mem::take(self).all
    }

    #[inline]
    fn place_of(&mut self, queue: QueueId) -> u32 {
        match self.index.get(queue.slot as usize) {
            Some(&Some((serial, at))) if serial == queue.serial => at,
            _ => self.start(queue),
        }
    }

    #[cold]
    fn make_room(&mut self) {
        self.file();
        self.unfiled.reserve_exact(BURST);
    }

    #[inline(never)]
    fn file(&mut self) {
        for Reading { time, count, cell } in self.unfiled.drain(..) {
            self.all[(cell / STAGES) as usize].times[(cell % STAGES) as usize].add(time, count);
        }
    }

    /// Deleted queues share one place, so that a churn of queues takes no memory.
    #[cold]
    fn start(&mut self, queue: QueueId) -> u32 {
        let slot = queue.slot as usize;
        self.index.resize(self.index.len().max(slot + 1), None);
        if self.all.is_empty() {
            self.all.push(QueueTimings::default());
        }
        let at = match self.index[slot] {
            Some((serial, _)) if serial > queue.serial => return OF_DELETED,
            Some((_, at)) => {
                self.file();
                let old = std::mem::take(&mut self.all[at as usize]).times;
                let sums = &mut self.all[OF_DELETED as usize].times;
                sums.iter_mut().zip(old).for_each(|(sum, times)| sum.absorb(&times));
                at
            }
            None => {
                self.all.push(QueueTimings::default());
                self.all.len() as u32 - 1
            }
        };
        (self.all[at as usize].queue, self.index[slot]) = (Some(queue), Some((queue.serial, at)));
        at
    }
}

#[cfg(test)]
mod tests {
    use rand::{prelude::*, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn counts_are_those_of_a_histogram() {
        let (mut dice, mut times) = (Xoshiro256PlusPlus::seed_from_u64(1), Times::default());
        let mut expected = Histogram::<u64>::new(1).unwrap();
        for _ in 0..20_000 {
            let (time, count) =
                (dice.random::<u64>() >> dice.random_range(0..64), dice.random_range(1..50));
            times.add(time, count);
            expected.record_n(time / TIMING_UNIT, count.into()).unwrap();
        }
        let (found, _) = times.finish().unwrap();
        assert!(found.iter_recorded().eq(expected.iter_recorded()));
    }

    #[test]
    fn late_acks_for_a_deleted_queue_cost_its_successor_nothing() {
        let queue =
            |serial| QueueId { slot: 3, shard: 0, durable: false, stores_all: false, serial };
        let mut timings = Timings::default();
        for serial in [1, 2, 3, 1, 3] {
            timings.add(queue(serial), Stage::Ack, serial, 1);
        }
        let sums =
            timings.take().into_iter().map(|it| (it.queue, it.times[Stage::Ack as usize].sum));
        assert_eq!(Vec::from_iter(sums), [(None, 4), (Some(queue(3)), 6)]);
    }
}
