//! What happened in a stretch of time.

use std::time::Duration;

use leveret::{metrics::Distribution, queue::Nanos};

#[derive(Default)]
pub struct Sample {
    pub elapsed: Duration,
    /// The part of it that was spent spinning, with nothing to do.
    pub spun: Duration,
    pub sent: u64,
    pub confirmed: u64,
    pub nacked: u64,
    pub returned: u64,
    pub received: u64,
    /// From when a message was due to be sent until a consumer took it up.
    pub latency: Latencies,
    pub confirm_latency: Latencies,
}

impl Sample {
    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.elapsed.as_secs_f64().max(f64::MIN_POSITIVE)
    }

    pub fn add(&mut self, other: &Self) {
        self.elapsed += other.elapsed;
        self.spun += other.spun;
        self.sent += other.sent;
        self.confirmed += other.confirmed;
        self.nacked += other.nacked;
        self.returned += other.returned;
        self.received += other.received;
        self.latency.all.add(&other.latency.all);
        self.confirm_latency.all.add(&other.confirm_latency.all);
    }
}

/// Messages that travel together have the same latency, which is recorded once for them all.
#[derive(Default)]
pub struct Latencies {
    all: Distribution,
    streak: (Nanos, u64),
}

impl Latencies {
    #[inline]
    pub(super) fn record(&mut self, latency: Nanos, count: u64) {
        if latency != self.streak.0 {
            self.flush();
            self.streak.0 = latency;
        }
        self.streak.1 += count;
    }

    pub(super) fn flush(&mut self) {
        if let count @ 1.. = std::mem::take(&mut self.streak.1) {
            self.all.record(self.streak.0, count);
        }
    }

    /// `None` if nothing was measured.
    pub fn micros(&self, quantile: f64) -> Option<f64> {
        (self.all.count() > 0).then(|| self.all.quantile(quantile) as f64 / 1e3)
    }
}
