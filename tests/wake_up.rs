//! Checks the real doorbell under the interleavings and reorderings that loom produces.
//! A lost wake-up leaves the owner waiting for ever, which loom reports as a deadlock.

#[path = "../src/shard/doorbell.rs"]
mod doorbell;

use std::sync::Arc;

use doorbell::Doorbell;
use loom::{
    sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
    thread,
};

/// Without a bound, two senders take many seconds. `LOOM_MAX_PREEMPTIONS` sets another.
const USUAL_MAX_PREEMPTIONS: usize = 4;

/// What the doorbell takes for `std::sync::atomic`.
mod atomic {
    pub use loom::sync::atomic::{Ordering, fence};

    pub struct AtomicBool(loom::sync::atomic::AtomicBool);

    impl AtomicBool {
        pub fn new(value: bool) -> Self {
            Self(value.into())
        }

        pub fn load(&self, order: Ordering) -> bool {
            self.0.load(order)
        }

        pub fn swap(&self, value: bool, order: Ordering) -> bool {
            self.0.swap(value, order)
        }

        /// Loom leaves a store unordered with another thread's earlier swap, so that one sender
        /// could read the other's swap long after the owner overwrote it. The memory model puts
        /// a swap directly after the store that it read, and among swaps loom does too.
        pub fn store(&self, value: bool, order: Ordering) {
            self.swap(value, order);
        }
    }
}

fn owner_gets_the_work_of(sender_count: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(USUAL_MAX_PREEMPTIONS);
    model.check(move || {
        // Like a poll's waker, an unpark ends the current wait or else the next one.
        let owner = thread::current();
        let doorbell = Arc::new(Doorbell::new(move || owner.unpark()));
        // Each stands for a sender's ring, and is ordered no more strongly than one.
        let mut awaited: Vec<_> =
            (0..sender_count).map(|_| Arc::new(AtomicBool::new(false))).collect();
        for ring in &awaited {
            let (ring, doorbell) = (ring.clone(), doorbell.clone());
            thread::spawn(move || {
                ring.store(true, Release);
                doorbell.ring();
            });
        }
        while !awaited.is_empty() {
            let has_work = || awaited.iter().any(|ring| ring.load(Acquire));
            doorbell.wait(has_work, |may_block| may_block.then(thread::park));
            awaited.retain(|ring| !ring.load(Acquire));
        }
    });
}

#[test]
fn no_wake_up_is_lost_with_one_sender() {
    owner_gets_the_work_of(1);
}

#[test]
fn no_wake_up_is_lost_with_two_senders() {
    owner_gets_the_work_of(2);
}
