//! Publish to deliver through real shards, without the kernel. Rates are in messages.

use std::{
    slice,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use leveret::queue::Nanos;

use crate::in_process::{
    Shard,
    flow::{Flow, Traffic},
    world::World,
};

const BATCHED: Traffic = Traffic { burst: 1000, body_len: 16, is_acked: false };
const WARM_UP_BURSTS: u64 = 100;

/// One thread turns both shards, so the difference between `local` and `crossing` is the work
/// of a handoff, without the wake-up and the cache misses of a second core.
pub fn handoff(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("handoff");
    for traffic in [Traffic { burst: 1, ..BATCHED }, BATCHED] {
        group.throughput(Throughput::Elements(traffic.burst as u64));
        for (name, last) in [("local", 0), ("crossing", 1)] {
            let (mut world, turn) = (World::new(2), turn_by_real_clock());
            let mut flow = Flow::open(&mut world, 0..=last, traffic);
            group.bench_function(BenchmarkId::new(name, traffic.burst), |bencher| {
                bencher.iter(|| flow.run_burst(&mut world.shards[..=last], &turn));
            });
        }
    }
}

/// Each shard has a thread and a flow of its own. The rate is that of all of them together.
pub fn scaling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("scaling");
    group.sampling_mode(SamplingMode::Flat).measurement_time(Duration::from_secs(8));
    for shard_count in [1, 2] {
        group.throughput(Throughput::Elements((shard_count * BATCHED.burst) as u64));
        group.bench_function(BenchmarkId::from_parameter(shard_count), |bencher| {
            bencher.iter_custom(|bursts| time_independent_flows(shard_count, bursts));
        });
    }
}

/// How long the slowest shard takes.
fn time_independent_flows(shard_count: usize, bursts: u64) -> Duration {
    let mut world = World::new(shard_count);
    let flows: Vec<_> =
        (0..shard_count).map(|at| Flow::open(&mut world, at..=at, BATCHED)).collect();
    let (cores, start) =
        (core_affinity::get_core_ids().unwrap_or_default(), Barrier::new(shard_count));
    let drive = |at: usize, mut shard: Shard, mut flow: Flow| {
        if let Some(&core) = cores.get(at) {
            core_affinity::set_for_current(core);
        }
        let turn = turn_by_real_clock();
        let mut run =
            |bursts| (0..bursts).for_each(|_| flow.run_burst(slice::from_mut(&mut shard), &turn));
        run(WARM_UP_BURSTS);
        start.wait();
        let started = Instant::now();
        run(bursts);
        started.elapsed()
    };
    thread::scope(|scope| {
        let parts = world.shards.into_iter().zip(flows).enumerate();
        let threads: Vec<_> =
            parts.map(|(at, (shard, flow))| scope.spawn(move || drive(at, shard, flow))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).max().expect("one shard or more")
    })
}

/// Reading the clock is part of a turn's cost.
fn turn_by_real_clock() -> impl Fn(&mut Shard) {
    let epoch = Instant::now();
    move |shard| _ = shard.turn(&|| epoch.elapsed().as_nanos() as Nanos)
}
