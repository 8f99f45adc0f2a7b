//! Limits on how many messages are ready, and on the size of their bodies.

use super::Contents;
use crate::queue::{Kind, Overflow, Run};

impl Contents {
    /// The length that it has once it has dropped what it must.
    pub fn trimmed_len(&self) -> u64 {
        let limit = self.settings.max_length.filter(|_| !self.settings.may_refuse());
        self.len.min(limit.unwrap_or(u64::MAX))
    }

    /// How many messages at the start of `run` it takes, and else how many it refuses.
    pub fn fit(&self, run: &Run) -> Result<u32, u32> {
        let settings = &self.settings;
        if !settings.may_refuse() {
            return Ok(run.count);
        }
        // A quorum queue refuses only once it is over a limit.
        let is_lenient = settings.kind == Kind::Quorum;
        let len = self.len + if is_lenient { self.undelivered_len() } else { 0 };
        let places = settings.max_length.map_or(u64::MAX, |most| most + u64::from(is_lenient));
        let count = places.saturating_sub(len).min(run.count.into()) as usize;
        let Some(most) = settings.max_body_bytes.filter(|_| count > 0) else {
            return if count > 0 { Ok(count as u32) } else { Err(run.count) };
        };
        let fits = |total: u64, size: u64| total + if is_lenient { 0 } else { size } <= most;
        let mut total = self.body_bytes();
        let fitting = run.body_sizes().take(count).take_while(|&size| {
            total += size;
            fits(total - size, size)
        });
        match fitting.count() {
            0 => {
                Err(run.body_sizes().take_while(|&it| !fits(self.body_bytes(), it)).count() as u32)
            }
            count => Ok(count as u32),
        }
    }

    /// By how many messages and bytes it is over the limits at which it drops its head.
    pub(super) fn excess(&self) -> (u64, u64) {
        if self.is_plain || self.settings.overflow != Overflow::DropHead {
            return (0, 0);
        }
        let over = |used: u64, most: Option<u64>| used.saturating_sub(most.unwrap_or(u64::MAX));
        (
            over(self.len, self.settings.max_length),
            over(self.body_bytes(), self.settings.max_body_bytes),
        )
    }

    /// How many messages of the next run it has to drop.
    pub(super) fn overflowing(&self) -> u32 {
        let (run, (count, mut bytes)) = (self.front().expect("there is a next run"), self.excess());
        let for_bytes = run.body_sizes().take_while(|&size| {
            let is_over = bytes > 0;
            bytes = bytes.saturating_sub(size);
            is_over
        });
        count.max(for_bytes.count() as u64).min(run.count.into()) as u32
    }
}
