//! Micro-benchmarks. `cargo bench --bench micro -- scaling` runs one group.

#[path = "../../tests/in_process/mod.rs"]
mod in_process;
mod parser;
mod routing;
mod shards;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};

/// The same as the broker's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(2))
        .sample_size(30);
    targets = parser::bench, routing::bench, shards::handoff, shards::scaling
}
criterion_main!(benches);
