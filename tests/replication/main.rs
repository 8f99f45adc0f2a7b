//! The Raft log, and replicated queues' groups on it, in one process and on a disk that can lose
//! power. `LEVERET_SEEDS` chooses the seeds, as it does for the simulation.

mod files;
#[path = "../in_process/mod.rs"]
mod in_process;
mod model;
mod nodes;
mod power_loss;
mod replicas;
mod suite;

use std::time::Duration;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn block_on<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

#[track_caller]
fn soon<T>(outcome: impl Future<Output = T>) -> impl Future<Output = T> {
    let caller = std::panic::Location::caller();
    async move {
        let outcome = tokio::time::timeout(PATIENCE, outcome).await;
        outcome.unwrap_or_else(|_| panic!("what {caller} waits for never happened"))
    }
}

#[track_caller]
fn until(mut is_so: impl FnMut() -> bool) -> impl Future<Output = ()> {
    soon(async move {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
}
