//! Lets a shard sleep without missing work, and spares its peers a system call while it is awake.
//!
//! Each side writes, fences, and then reads what the other writes. So either the sleeper sees the
//! work, or the sender sees the sleeper.

use super::atomic::{
    AtomicBool,
    Ordering::{Relaxed, SeqCst},
    fence,
};

/// On a cache line of its own, since every shard reads it.
#[repr(align(128))]
pub struct Doorbell {
    is_asleep: AtomicBool,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Doorbell {
    /// `wake` must end the owner's current wait, or else its next one.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self { is_asleep: AtomicBool::new(false), wake: Box::new(wake) }
    }

    /// For a sender, after it has left its work where the owner looks.
    pub fn ring(&self) {
        fence(SeqCst);
        if self.is_asleep.load(Relaxed) && self.is_asleep.swap(false, Relaxed) {
            (self.wake)();
        }
    }

    /// For the owner: calls `wait` with whether it may block.
    pub fn wait<T>(&self, has_work: impl FnOnce() -> bool, wait: impl FnOnce(bool) -> T) -> T {
        self.is_asleep.store(true, Relaxed);
        fence(SeqCst);
        let result = wait(!has_work());
        self.is_asleep.store(false, Relaxed);
        result
    }
}
