//! The channel-wide prefetch, which queues on several shards draw from.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// The counts guard no other memory, and a queue that finds no room says so in a notice, so
/// relaxed ordering is enough.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChannelPrefetch {
    limit: AtomicU64,
    used: AtomicU64,
}

impl ChannelPrefetch {
    /// Starts without a limit.
    pub fn new(used: u64) -> Self {
        Self { limit: AtomicU64::new(u64::MAX), used: AtomicU64::new(used) }
    }

    /// Until [`Self::release`] makes some.
    pub fn without_room() -> Self {
        Self { limit: AtomicU64::new(u16::MAX.into()), used: AtomicU64::new(u16::MAX.into()) }
    }

    pub fn take_room(&self) {
        self.take(u32::MAX);
    }

    /// 0 is no limit.
    pub fn set_limit(&self, limit: u16) {
        self.limit.store(if limit == 0 { u64::MAX } else { limit.into() }, Relaxed);
    }

    /// 0 is none.
    pub fn limit(&self) -> u16 {
        self.limit.load(Relaxed).try_into().unwrap_or(0)
    }

    pub fn has_room(&self) -> bool {
        self.used.load(Relaxed) < self.limit.load(Relaxed)
    }

    /// Charges as many of `wanted` messages as fit, and returns how many that is.
    pub(super) fn take(&self, wanted: u32) -> u32 {
        let limit = self.limit.load(Relaxed);
        let fit = |used: u64| limit.saturating_sub(used).min(wanted.into());
        fit(self.used.update(Relaxed, Relaxed, |used| used + fit(used))) as u32
    }

    /// Charges messages that were sent before their queue knew of this prefetch.
    pub fn charge(&self, count: u32) {
        self.used.fetch_add(count.into(), Relaxed);
    }

    pub fn release(&self, count: u32) {
        self.used.fetch_sub(count.into(), Relaxed);
    }
}
