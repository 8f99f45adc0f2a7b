//! The memory that a shard's queues share, and which of them are paged out when it runs short.

use std::{cmp::Reverse, mem::replace};

use super::{Queues, Slot};
use crate::{
    queue::{LEAST_PAGE_BYTES, PageSizes},
    shard::brake::Overdrawn,
};

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    weight: usize,
    /// The part of that which is next in line for consumers.
    passing_weight: usize,
    paged_lanes: usize,
    arrears: usize,
    /// Those of queues that wait for the disk alone.
    unheld_arrears: usize,
}

impl Usage {
    /// The weight that counts against the shard's memory.
    #[inline]
    fn burden(&self, allowance: usize) -> usize {
        self.weight - self.passing_weight.min(allowance)
    }

    #[inline]
    pub fn replace(&mut self, old: Self, new: Self) {
        self.weight = self.weight + new.weight - old.weight;
        self.passing_weight = self.passing_weight + new.passing_weight - old.passing_weight;
        self.paged_lanes = self.paged_lanes + new.paged_lanes - old.paged_lanes;
        self.arrears = self.arrears + new.arrears - old.arrears;
        self.unheld_arrears = self.unheld_arrears + new.unheld_arrears - old.unheld_arrears;
    }
}

impl Slot {
    #[inline]
    pub fn count(&mut self, total: &mut Usage) {
        let (queue, arrears) = (&self.queue, self.queue.arrears());
        let usage = Usage {
            weight: queue.weight(),
            passing_weight: if queue.is_passing_on() { queue.weight() } else { 0 },
            paged_lanes: queue.paged_lanes(),
            arrears,
            unheld_arrears: if queue.is_held() { 0 } else { arrears },
        };
        total.replace(replace(&mut self.counted, usage), usage);
    }
}

impl Queues {
    #[inline]
    pub fn overdrawn(&self) -> Overdrawn {
        let most = self.memory_bytes / 4;
        Overdrawn {
            for_publishers: self.usage.arrears > most,
            for_forwarders: self.usage.unheld_arrears > most,
        }
    }

    pub fn set_short_of_memory(&mut self, is_short: bool) {
        self.is_short_of_memory = is_short;
        // Some may have held back a load.
        for slot in self.slots.iter_mut().flatten().filter(|slot| slot.queue.paged_lanes() > 0) {
            slot.list_in(&mut self.changed);
        }
        self.dispatch();
        self.keep_within_memory();
    }

    #[inline]
    pub(super) fn page_sizes(&self) -> PageSizes {
        let tail = self.memory_bytes / 32;
        let share = self.memory_bytes / 4 / self.usage.paged_lanes.max(1);
        PageSizes {
            head: share.max(LEAST_PAGE_BYTES).min(tail),
            tail,
            is_short_of_memory: self.is_short_of_memory,
        }
    }

    #[inline]
    pub(super) fn keep_within_memory(&mut self) {
        if self.usage.burden(self.allowance()) > self.page_out_at {
            self.page_out();
        }
    }

    /// For what is about to be delivered. Two of the largest messages would fill the memory, and
    /// go by way of the disk although their consumer keeps up.
    #[inline]
    fn allowance(&self) -> usize {
        if self.is_short_of_memory { 0 } else { 2 * self.memory_bytes }
    }

    /// Frees half the memory, from the largest queues first.
    #[cold]
    fn page_out(&mut self) {
        let allowance = self.allowance();
        let mut holders: Vec<_> =
            self.slots.iter_mut().flatten().filter(|it| it.counted.weight > 0).collect();
        let spares = self.usage.passing_weight <= allowance;
        holders.retain(|it| !spares || it.counted.passing_weight == 0);
        holders.sort_by_key(|slot| Reverse(slot.counted.weight));
        for slot in holders {
            if self.usage.burden(allowance) <= self.memory_bytes / 2 {
                break;
            }
            slot.queue.page_out(&mut self.outbox);
            slot.count(&mut self.usage);
        }
        // Should some of it be impossible to free, trying again at once would be in vain.
        self.page_out_at =
            self.memory_bytes.max(self.usage.burden(allowance) + self.memory_bytes / 4);
    }
}
