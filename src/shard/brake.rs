//! Holds back requests for credit while the shard's paged queues owe too many reads, so that
//! messages are published no faster than expired and overflowing ones leave the disk.

use std::collections::VecDeque;

use crate::connection::{Fence, limits::INPUT_CREDIT_BYTES};

/// However much is owed, one publisher goes on for this much that is repaid. Dead letters can
/// keep a queue in arrears for good, and must not shut publishers out.
const PRICE_BYTES: usize = 4 * INPUT_CREDIT_BYTES;

/// Whom the arrears are too high for.
#[derive(Clone, Copy)]
pub(super) struct Overdrawn {
    pub for_publishers: bool,
    /// A forwarder never waits for a queue that waits for a forwarder.
    pub for_forwarders: bool,
}

#[derive(Default)]
pub(super) struct Brake {
    publishers: VecDeque<Fence>,
    forwarders: VecDeque<Fence>,
    /// Since a publisher was last let through.
    pub repaid_bytes: usize,
}

impl Brake {
    /// Keeps the fence if it has to wait.
    #[inline]
    pub fn holds(&mut self, fence: Fence, overdrawn: Overdrawn) -> bool {
        match fence.0.connection.is_own() {
            true if overdrawn.for_forwarders => self.forwarders.push_back(fence),
            false if overdrawn.for_publishers => self.publishers.push_back(fence),
            _ => return false,
        }
        true
    }

    /// The next that need wait no longer.
    #[inline]
    pub fn release(&mut self, overdrawn: Overdrawn) -> Option<Fence> {
        self.forwarders.pop_front_if(|_| !overdrawn.for_forwarders).or_else(|| {
            let may_go = !overdrawn.for_publishers || self.repaid_bytes >= PRICE_BYTES;
            self.publishers.pop_front_if(|_| may_go).inspect(|_| self.repaid_bytes = 0)
        })
    }
}
