//! What connections count. Their shard turns it into metrics.

use crate::queue::Nanos;

/// Totals since the start, in messages.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub published: u64,
    pub unroutable: u64,
    pub returned: u64,
    pub confirmed: u64,
    pub refused: u64,
    pub delivered: u64,
    pub acked: u64,
    pub rejected: u64,
    pub requeued: u64,
    pub dead_lettered: u64,
}

#[derive(Default)]
pub struct Tally {
    pub counters: Counters,
    /// When the messages that await the next write were published.
    pub delivered: Stamps,
    /// When the messages just acknowledged were delivered.
    pub acked: Stamps,
}

/// Times with how many messages share each.
#[derive(Default)]
pub struct Stamps(Vec<(Nanos, u64)>);

impl Stamps {
    #[inline]
    pub(super) fn add(&mut self, time: Nanos, count: u32) {
        match self.0.last_mut() {
            Some((last, total)) if *last == time => *total += u64::from(count),
            _ => self.0.push((time, count.into())),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Nanos, u64)> {
        self.0.drain(..)
    }
}
