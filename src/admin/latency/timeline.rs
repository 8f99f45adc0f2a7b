//! The kept intervals one by one, for charts.

use std::time::{Duration, SystemTime};

use super::{Latency, Sample};
use crate::routing::QueueId;

impl Latency {
    /// For each interval that finished within `duration`, oldest first: when it did, and the
    /// chosen queues taken together.
    pub(super) fn timeline(
        &self,
        duration: Duration,
        is_chosen: impl Fn(QueueId) -> bool,
    ) -> Vec<(SystemTime, Sample)> {
        let (started, started_at) = self.epoch;
        let finished = self.intervals.iter().zip(self.intervals.iter().skip(1));
        let recent = finished.filter(|(_, next)| next.started.elapsed() <= duration);
        Vec::from_iter(recent.map(|(interval, next)| {
            let mut sum = Sample::default();
            interval.queues.iter().filter(|it| is_chosen(*it.0)).for_each(|it| sum.add(it.1));
            (started_at + (next.started - started), sum)
        }))
    }
}
