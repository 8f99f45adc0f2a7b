//! What every measurement needs besides the load.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// From this share of a core, the load cannot be said to keep ahead of the broker.
pub const SATURATED: f64 = 0.95;

pub fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
