//! Properties of the codec, the routers and whole byte streams, on generated input.
//!
//! The seed is fixed, so every run tries the same cases. `PROPTEST_RNG_SEED` picks others, and
//! `PROPTEST_CASES` says how many.

mod codec;
mod decoders;
mod fuzzing;
#[path = "../in_process/mod.rs"]
mod in_process;
mod methods;
mod mutation;
mod oracle;
mod routing;
mod senseless;
mod streams;
#[path = "../fuzz/targets/mod.rs"]
mod targets;

use proptest::test_runner::{Config, RngSeed};

/// `proptest!` lays the environment's settings over these.
fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
