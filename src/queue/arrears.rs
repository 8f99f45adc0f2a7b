//! A paged queue has to read its first messages to get rid of them, and nothing else would stop
//! publishers from outrunning those reads. So while it is behind, it owes reads for all that it
//! takes in, and the shard slows its publishers when too much is owed.

use super::{PageSizes, Queue};

/// Reading more than it takes in, a queue catches up.
const READ_PER_BYTE_TAKEN: usize = 2;
/// The most pages that one load adds on account of arrears.
const CATCH_UP_PAGES: usize = 3;

/// In bytes. `None` unless the queue is behind.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrears(Option<usize>);

impl Arrears {
    /// All is forgiven once it has caught up.
    #[inline]
    pub fn set_behind(&mut self, is_behind: bool) {
        self.0 = is_behind.then(|| self.0.unwrap_or(0));
    }

    #[inline]
    pub fn incur(&mut self, taken_bytes: usize) {
        if let Some(owed) = &mut self.0 {
            *owed += taken_bytes * READ_PER_BYTE_TAKEN;
        }
    }

    /// Returns how much of it was owed.
    pub fn repay(&mut self, read_bytes: usize) -> usize {
        let Some(owed) = &mut self.0 else { return 0 };
        let repaid = read_bytes.min(*owed);
        *owed -= repaid;
        repaid
    }

    /// A load may have to wait for a sync, so each has to be worth that.
    pub fn enlarge(self, sizes: PageSizes) -> PageSizes {
        let more = self.0.unwrap_or(0).min(CATCH_UP_PAGES * sizes.tail);
        PageSizes { head: sizes.head + more, ..sizes }
    }
}

impl Queue {
    /// How many bytes of reads it owes.
    #[inline]
    pub fn arrears(&self) -> usize {
        self.arrears.0.unwrap_or(0)
    }

    /// Whether it waits for its turn at the forwarder.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.contents.is_held
    }
}
