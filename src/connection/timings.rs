//! How long each queue's messages take, as this shard's connections see it. Whoever collects the
//! timings takes them away, so a queue without traffic has none.

use hdrhistogram::Histogram;

use crate::{queue::Nanos, routing::QueueId};

/// Histograms count in these.
pub const TIMING_UNIT: Nanos = 1000;
/// Many busy queues' histograms do not stay in the cache. So they are filled in bursts, and only
/// so often that no reading stands for more than one in `RESOLUTION` of the messages.
const BURST: usize = 4096;
const RESOLUTION: u64 = 512;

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

/// The count, the sum and the maximum are exact. The histogram has the first messages, and from
/// then on evenly spaced ones that stand for those between.
#[derive(Default)]
pub struct Times {
    recorded: u64,
    unrecorded: u64,
    max: Nanos,
    sum: u128,
    histogram: Option<Box<Histogram<u64>>>,
}

impl Times {
    /// Gives the histogram, if anything was timed, and the sum.
    pub fn finish(mut self) -> Option<(Box<Histogram<u64>>, u128)> {
        if let Some(histogram) = self.histogram.as_mut().filter(|_| self.unrecorded > 0) {
            let usual = histogram.value_at_quantile(0.5);
            histogram.record_n(usual, self.unrecorded).expect("it grows as needed");
        }
        Some((self.histogram?, self.sum))
    }

    #[inline]
    fn add(&mut self, time: Nanos, count: u32) {
        self.sum += u128::from(time) * u128::from(count);
        self.unrecorded += u64::from(count);
        let stride = self.recorded / RESOLUTION + 1;
        if self.unrecorded < stride && time <= self.max {
            return;
        }
        let count = (self.unrecorded / stride * stride).max(1);
        (self.recorded, self.unrecorded) = (self.recorded + count, self.unrecorded - count);
        self.max = self.max.max(time);
        // One digit is within 4%, and takes a kilobyte or two where two digits take twenty.
        let new = || Box::new(Histogram::new(1).expect("one digit is valid"));
        let histogram = self.histogram.get_or_insert_with(new);
        histogram.record_n(time / TIMING_UNIT, count).expect("it grows as needed");
    }
}

/// How a queue's clients acknowledge and publish.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// Messages that were acknowledged by the ack of a later one.
    pub acked_along: u64,
    /// Publishes that came alone, and promptly after the confirm of the one before.
    pub lockstep_publishes: u64,
    /// The time that those took in all, with the waits between them.
    pub lockstep_time: Nanos,
}

impl Habits {
    pub fn add(&mut self, other: &Self) {
        self.acked_along += other.acked_along;
        self.lockstep_publishes += other.lockstep_publishes;
        self.lockstep_time += other.lockstep_time;
    }
}

pub struct QueueTimings {
    pub queue: QueueId,
    /// By [`Stage`].
    pub times: [Times; 3],
    pub habits: Habits,
}

struct Reading {
    queue: QueueId,
    stage: Stage,
    time: Nanos,
    count: u32,
}

#[derive(Default)]
pub struct Timings {
    unfiled: Vec<Reading>,
    all: Vec<QueueTimings>,
    /// By a queue's slot, where it is in `all`. Stale entries are told by the `queue` there.
    index: Vec<u32>,
}

impl Timings {
    #[inline]
    pub(super) fn add(&mut self, queue: QueueId, stage: Stage, time: Nanos, count: u32) {
        match self.unfiled.last_mut() {
            Some(last)
                if (last.time, last.stage, last.queue.serial) == (time, stage, queue.serial) =>
            {
                last.count += count;
            }
            _ => {
                if self.unfiled.len() == self.unfiled.capacity() {
                    self.file();
                    self.unfiled.reserve_exact(BURST);
                }
                self.unfiled.push(Reading { queue, stage, time, count });
            }
        }
    }

    #[inline]
    pub(super) fn of(&mut self, queue: QueueId) -> &mut QueueTimings {
        let at = self.index.get(queue.slot as usize).map_or(usize::MAX, |&at| at as usize);
        match self.all.get(at) {
            Some(known) if known.queue.serial == queue.serial => &mut self.all[at],
            _ => self.start(queue),
        }
    }

    pub fn take(&mut self) -> Vec<QueueTimings> {
        self.file();
        self.unfiled = Vec::new();
        std::mem::take(&mut self.all)
    }

    #[inline(never)]
    fn file(&mut self) {
        let mut unfiled = std::mem::take(&mut self.unfiled);
        for Reading { queue, stage, time, count } in unfiled.drain(..) {
            self.of(queue).times[stage as usize].add(time, count);
        }
        self.unfiled = unfiled;
    }

    #[cold]
    fn start(&mut self, queue: QueueId) -> &mut QueueTimings {
        let slot = queue.slot as usize;
        self.index.resize(self.index.len().max(slot + 1), 0);
        let timings = QueueTimings { queue, times: Default::default(), habits: Habits::default() };
        // Of two queues that have had one slot, one has gone, and with it any use for its timings.
        let at = self.index[slot] as usize;
        if self.all.get(at).is_some_and(|old| old.queue.slot == queue.slot) {
            self.all[at] = timings;
            return &mut self.all[at];
        }
        self.index[slot] = self.all.len() as u32;
        self.all.push_mut(timings)
    }
}

#[cfg(test)]
mod tests {
    use rand::{prelude::*, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn sampled_percentiles_follow_the_messages_and_not_the_runs() {
        let (mut dice, mut times) = (Xoshiro256PlusPlus::seed_from_u64(1), Times::default());
        let mut exact = Histogram::<u64>::new(3).unwrap();
        for _ in 0..200_000 {
            // Longer runs are slower, as they are under load.
            let count = dice.random_range(1..50u32);
            let micros = u64::from(count) * dice.random_range(100..200);
            times.add(micros * TIMING_UNIT, count);
            exact.record_n(micros, count.into()).unwrap();
        }
        let (sampled, _) = times.finish().unwrap();
        assert_eq!(sampled.len(), exact.len());
        for quantile in [0.1, 0.5, 0.9, 0.99, 1.0] {
            let found = sampled.median_equivalent(sampled.value_at_quantile(quantile));
            let ratio = found as f64 / exact.value_at_quantile(quantile) as f64;
            assert!((0.9..1.1).contains(&ratio), "{quantile}: {ratio}");
        }
    }
}
