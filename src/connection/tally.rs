//! What connections count. Their shard turns it into metrics.

use serde::{Deserialize, Serialize};

use super::timings::Timings;
use crate::{queue::Nanos, routing::ExchangeKey};

/// Totals since the start, in messages.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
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
    /// Of the published, those whose publishers want confirms, and the copies that queues got.
    pub published_for_confirm: u64,
    pub routed: u64,
}

/// How many have been opened and closed since the start.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Churn {
    pub connections_opened: u64,
    pub connections_closed: u64,
    pub channels_opened: u64,
    pub channels_closed: u64,
    pub queues_declared: u64,
}

pub const BODY_SIZE_BOUNDS: [u64; 8] =
    [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000];

/// How many bodies were of up to each bound's size, and how many were larger than all.
#[derive(Clone, Copy, Debug, Default)]
pub struct BodySizes {
    pub counts: [u64; BODY_SIZE_BOUNDS.len() + 1],
    pub total_bytes: u64,
}

impl BodySizes {
    #[inline(always)]
    pub(super) fn add(&mut self, size: u64, count: u32) {
        let bucket = BODY_SIZE_BOUNDS.iter().take_while(|&&bound| bound < size).count();
        self.counts[bucket] += u64::from(count);
        self.total_bytes += size * u64::from(count);
    }

    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        let counts = std::array::from_fn(|bucket| self.counts[bucket] + other.counts[bucket]);
        Self { counts, total_bytes: self.total_bytes + other.total_bytes }
    }
}

/// Messages that clients have published to an exchange, and the copies that queues got of them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ExchangeCounters {
    pub published: u64,
    pub routed: u64,
}

#[derive(Default)]
pub struct Tally {
    pub counters: Counters,
    pub churn: Churn,
    pub timings: Timings,
    pub body_sizes: BodySizes,
    /// By slot.
    exchanges: Vec<(ExchangeKey, ExchangeCounters)>,
    /// When the messages that await the next write were published.
    pub delivered: Stamps,
    /// When the messages just acknowledged were delivered.
    pub acked: Stamps,
}

impl Tally {
    #[inline(always)]
    pub(super) fn count_publishes(&mut self, key: ExchangeKey, count: u64, queue_count: u64) {
        self.counters.published += count;
        self.counters.routed += count * queue_count;
        if queue_count == 0 {
            self.counters.unroutable += count;
        }
        let counters = match self.exchanges.get_mut(key.slot as usize) {
            Some((known, counters)) if *known == key => counters,
            _ => self.start_exchange(key),
        };
        counters.published += count;
        counters.routed += count * queue_count;
    }

    /// Some may have been deleted since.
    pub fn exchanges(&self) -> Vec<(ExchangeKey, ExchangeCounters)> {
        self.exchanges.iter().filter(|(_, counters)| counters.published > 0).copied().collect()
    }

    #[cold]
    fn start_exchange(&mut self, key: ExchangeKey) -> &mut ExchangeCounters {
        let slot = key.slot as usize;
        self.exchanges.resize(self.exchanges.len().max(slot + 1), Default::default());
        self.exchanges[slot] = (key, ExchangeCounters::default());
        &mut self.exchanges[slot].1
    }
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
