//! How long each queue's messages take, as this shard's connections see it. Whoever collects the
//! timings takes them away, so a queue without traffic has none.

use hdrhistogram::Histogram;

use crate::{queue::Nanos, routing::QueueId};

/// Histograms count in these.
pub const TIMING_UNIT: Nanos = 1000;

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

#[derive(Default)]
pub struct Times {
    /// The last time and how many had it. Most runs have the same as the one before.
    pending: (Nanos, u64),
    histogram: Option<Histogram<u64>>,
    sum: u128,
}

impl Times {
    #[inline]
    fn add(&mut self, time: Nanos, count: u64) {
        if self.pending.0 != time {
            self.flush();
        }
        self.pending = (time, self.pending.1 + count);
    }

    /// Gives the histogram, if anything was timed, and the exact sum.
    pub fn finish(mut self) -> (Option<Histogram<u64>>, u128) {
        self.flush();
        (self.histogram, self.sum)
    }

    fn flush(&mut self) {
        if let (time, count @ 1..) = std::mem::take(&mut self.pending) {
            // One digit is within 4%, and takes a kilobyte or two where two digits take twenty.
            let new = || Histogram::new(1).expect("one digit is valid");
            let histogram = self.histogram.get_or_insert_with(new);
            histogram.record_n(time / TIMING_UNIT, count).expect("it grows as needed");
            self.sum += u128::from(time) * u128::from(count);
        }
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

#[derive(Default)]
pub struct Timings {
    all: Vec<QueueTimings>,
    /// By a queue's slot, where it is in `all`. Stale entries are told by the `queue` there.
    index: Vec<u32>,
}

impl Timings {
    #[inline]
    pub(super) fn add(&mut self, queue: QueueId, stage: Stage, time: Nanos, count: u32) {
        self.of(queue).times[stage as usize].add(time, count.into());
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
        std::mem::take(&mut self.all)
    }

    #[cold]
    fn start(&mut self, queue: QueueId) -> &mut QueueTimings {
        let slot = queue.slot as usize;
        self.index.resize(self.index.len().max(slot + 1), 0);
        let timings = QueueTimings { queue, times: Default::default(), habits: Habits::default() };
        // The queue that had the slot has gone, and with it any use for its timings.
        let at = self.index[slot] as usize;
        if self.all.get(at).is_some_and(|old| old.queue.slot == queue.slot) {
            self.all[at] = timings;
            return &mut self.all[at];
        }
        self.index[slot] = self.all.len() as u32;
        self.all.push_mut(timings)
    }
}
