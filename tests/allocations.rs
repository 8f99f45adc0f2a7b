//! In the steady state, taking a message from publish to deliver allocates at most once.

mod in_process;

use in_process::{
    flow::{Flow, Traffic},
    world::World,
};
use leveret::connection::limits::INPUT_CREDIT_BYTES;

const LEAST_WARM_UP_BURSTS: usize = 20;
const COUNTED_BURSTS: usize = 100;

/// Counts within the shards' turns alone. Growing a block counts as an allocation.
fn allocations_per_message(shard_count: usize, traffic: Traffic) -> f64 {
    let mut world = World::new(shard_count);
    let mut flow = Flow::open(&mut world, 0..=shard_count - 1, traffic);
    let burst_len = flow.burst_len();
    let mut count_in = |bursts| {
        let mut count = 0;
        for _ in 0..bursts {
            flow.run_burst(&mut world.shards, |shard| {
                count += allocation_counter::measure(|| _ = shard.turn(&|| 0)).count_total;
            });
        }
        count
    };
    // Some lists get their room only once the publisher has used up a part of its credit.
    let warm_up = LEAST_WARM_UP_BURSTS.max(INPUT_CREDIT_BYTES / 2 / burst_len);
    assert!(count_in(warm_up) > 0, "the allocator is not counting");
    let count = count_in(COUNTED_BURSTS);
    assert_eq!(world.shards[0].metrics().crossed > 0, shard_count > 1);
    count as f64 / (COUNTED_BURSTS * traffic.burst) as f64
}

fn check(burst: usize, body_len: usize) {
    let mut is_within_bound = true;
    for (shard_count, is_acked) in [(1, false), (1, true), (2, false), (2, true)] {
        let traffic = Traffic { burst, body_len, is_acked };
        let count = allocations_per_message(shard_count, traffic);
        println!("{count:.3} a message on {shard_count} shard(s) with {traffic:?}");
        is_within_bound &= count <= 1.0;
    }
    assert!(is_within_bound, "more than one allocation a message");
}

#[test]
fn small_messages_one_to_a_read() {
    check(1, 16);
}

#[test]
fn small_messages_in_batches() {
    check(200, 16);
}

#[test]
fn kilobyte_messages_one_to_a_read() {
    check(1, 1 << 10);
}

#[test]
fn kilobyte_messages_in_batches() {
    check(200, 1 << 10);
}

#[test]
fn large_messages_one_to_a_read() {
    check(1, 64 << 10);
}

#[test]
fn large_messages_in_batches() {
    check(16, 64 << 10);
}
