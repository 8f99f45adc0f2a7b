//! The kept intervals as HdrHistogram's interval log, which its plotters read.

use std::time::SystemTime;

use hdrhistogram::{
    Histogram,
    serialization::{V2DeflateSerializer, interval_log::IntervalLogWriterBuilder},
};

use super::Latency;
use crate::{connection::Stage, queue::MILLISECOND, routing::QueueId};

impl Latency {
    /// The finished intervals of one stage of a queue, in nanoseconds. Their times count from the
    /// broker's start, so the lines of several logs fit together.
    pub fn interval_log(&self, queue: QueueId, stage: Stage) -> Vec<u8> {
        let (mut text, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
        let (started, started_at): (_, SystemTime) = self.epoch;
        let mut log = (IntervalLogWriterBuilder::new().with_start_time(started_at))
            .with_base_time(started_at)
            .with_max_value_divisor(MILLISECOND as f64)
            .begin_log_with(&mut text, &mut serializer)
            .expect("it goes to memory");
        for (interval, next) in self.intervals.iter().zip(self.intervals.iter().skip(1)) {
            let mut histogram = Histogram::<u64>::new(2).expect("two digits are valid");
            for &(value, count) in
                interval.queues.get(&queue).iter().flat_map(|it| it.times(stage).buckets())
            {
                histogram.record_n(value, count).expect("it grows as needed");
            }
            log.write_histogram(
                &histogram,
                interval.started - started,
                next.started - interval.started,
                None,
            )
            .expect("it goes to memory");
        }
        text
    }
}
