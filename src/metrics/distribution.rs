//! A histogram with an exact sum.

use hdrhistogram::Histogram;

use super::Spread;

/// Values are kept to within 1%.
const SIGNIFICANT_DIGITS: u8 = 2;
/// About five hours in nanoseconds. Anything larger counts as this.
const HIGHEST: u64 = 1 << 44;

#[derive(Clone, Debug)]
pub struct Distribution {
    histogram: Histogram<u64>,
    sum: u128,
}

impl Default for Distribution {
    fn default() -> Self {
        let histogram = Histogram::new_with_max(HIGHEST, SIGNIFICANT_DIGITS).expect("valid bounds");
        Self { histogram, sum: 0 }
    }
}

impl Distribution {
    #[inline]
    pub fn record(&mut self, value: u64, count: u64) {
        self.histogram.saturating_record_n(value, count);
        self.sum += u128::from(value) * u128::from(count);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn spread(&self) -> Spread {
        Spread::of(&self.histogram, 1, self.sum)
    }

    pub fn quantile(&self, quantile: f64) -> u64 {
        self.histogram.value_at_quantile(quantile)
    }

    pub fn add(&mut self, other: &Self) {
        self.histogram += &other.histogram;
        self.sum += other.sum;
    }
}
