//! Several real shards on one thread, where a seed decides what happens next.
//!
//! A failure names its seed. `LEVERET_SEEDS=17` replays that one, and `LEVERET_SEEDS=0..5000`
//! runs a range in place of each test's usual few.

mod crashes;
mod features;
#[path = "../in_process/mod.rs"]
mod in_process;
mod lifetime;
mod ordering;
mod seeded;
mod workload;
