//! The filled buckets of a histogram. Many of these can be kept, added up and taken apart.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    /// The middle of each bucket with its count, in order.
    buckets: Vec<(u64, u64)>,
    pub sum: u128,
}

impl Spread {
    /// The histogram's values are in `unit`s, and `sum` is exact.
    pub fn of(histogram: &Histogram<u64>, unit: u64, sum: u128) -> Self {
        let filled = histogram.iter_recorded().map(|it| {
            (histogram.median_equivalent(it.value_iterated_to()) * unit, it.count_at_value())
        });
        Self { buckets: filled.collect(), sum }
    }

    pub fn buckets(&self) -> &[(u64, u64)] {
        &self.buckets
    }

    pub fn count(&self) -> u64 {
        self.count_up_to(u64::MAX)
    }

    pub fn count_up_to(&self, bound: u64) -> u64 {
        self.buckets.iter().take_while(|(value, _)| *value <= bound).map(|(_, count)| count).sum()
    }

    /// 0 if it is empty, and so is a quantile.
    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count().max(1) as f64
    }

    pub fn quantile(&self, quantile: f64) -> u64 {
        let (rank, mut seen) = ((self.count() as f64 * quantile).ceil() as u64, 0);
        let reached = self.buckets.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        reached.map_or(0, |&(value, _)| value)
    }

    pub fn add(&mut self, other: &Self) {
        if other.buckets.is_empty() {
            return;
        }
        self.sum += other.sum;
        self.buckets.extend(&other.buckets);
        self.buckets.sort();
        self.buckets.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
    }

    /// What has come since it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let had = |value| earlier.buckets.binary_search_by_key(&value, |it| it.0).ok();
        let gained = (self.buckets.iter()).map(|&(value, count)| {
            (value, count - had(value).map_or(0, |at| earlier.buckets[at].1))
        });
        Self {
            buckets: gained.filter(|&(_, count)| count > 0).collect(),
            sum: self.sum - earlier.sum,
        }
    }
}
