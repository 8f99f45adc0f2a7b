//! The real store on a disk that loses power, fills up and fails, at points that the seed picks.

mod life;
mod promises;

use std::panic;

use leveret::{
    store::{Failure, Settings},
    wire::Method,
};
use rand::prelude::*;

use crate::{
    in_process::{
        disk::MemoryDisk,
        methods::{self, Declare},
        world::{Prompt, World},
    },
    seeded::{Dice, Simulation, each_seed, magnitude, simulate},
};
use life::{History, Life, QUEUES};

const LIVES: usize = 5;

/// Runs the broker several times on one disk. Most runs end in a crash, some of them during
/// recovery or a stop, and after each a copy of the disk must keep every promise made so far.
fn crash_and_recover(dice: &mut Dice, ignored_sync: Option<&'static str>) {
    let (mut disk, mut history) = (MemoryDisk::new(dice.random()), History::default());
    disk.state().ignored_sync = ignored_sync;
    for _ in 0..LIVES {
        let changes =
            if dice.random_ratio(1, 4) { magnitude(dice, 40) } else { dice.random_range(0..500) };
        disk.state().changes_until_crash = Some(changes);
        let world = Simulation::seeded(disk.clone(), dice);
        if !disk.has_crashed() {
            let (actions, stops) = (dice.random_range(0..60), dice.random_bool(0.5));
            let mut life = Life::new(world, &mut history, dice);
            if life.live(actions).is_ok() && stops {
                let _maybe_crashed = life.stop();
            }
        }
        // What a killed process had not synced is still at risk when the power fails later.
        disk = if dice.random_ratio(1, 4) { disk.after_kill() } else { disk.after_power_loss() };
        audit(Simulation::seeded(disk.after_kill(), dice), &history);
    }
}

fn audit(mut world: Simulation, history: &History) {
    for (queue, promises) in QUEUES.into_iter().zip(&history.queues) {
        let client = world.connect(0);
        world[client].send(1, methods::declare(queue, Declare::Passive));
        let exists = matches!(world.receive(client).method(), Method::QueueDeclareOk { .. });
        promises.check(queue, exists.then(|| world.drain(client, queue)).as_deref());
    }
}

#[test]
fn every_promise_survives_crashes() {
    each_seed(60, |dice| crash_and_recover(dice, None));
}

/// What a killed start had renamed is visible to the next, but not yet safe from power loss.
#[test]
fn start_may_be_killed_anywhere_and_the_next_lose_power() {
    let start =
        |disk: &MemoryDisk| World::open(1, Prompt::default(), disk.clone(), Settings::default());
    each_seed(12, |dice| {
        let first = MemoryDisk::new(dice.random());
        start(&first);
        for (kill_at, loss_at) in (0..25).flat_map(|kill| (0..6).map(move |loss| (kill, loss))) {
            let mut disk = first.clone();
            for changes in [kill_at, loss_at] {
                disk = disk.after_kill();
                disk.state().changes_until_crash = Some(changes);
                start(&disk);
            }
            assert_eq!(start(&disk.after_power_loss()).shards.len(), 1);
        }
    });
}

#[test]
fn missing_sync_is_noticed() {
    for name in [".log", ".index", ".manifest", "definitions", "current", "/"] {
        let fails = |seed| {
            panic::catch_unwind(|| crash_and_recover(&mut Dice::seed_from_u64(seed), Some(name)))
                .is_err()
        };
        assert!((0..100).any(fails), "nothing depends on syncing {name}");
    }
}

#[test]
fn failed_sync_is_fatal_and_confirms_nothing() {
    simulate(10, |world, dice| {
        let client = world.connect_anywhere(dice);
        world.call(client, methods::declare("jobs", Declare::Shared));
        world.call(client, methods::SELECT_CONFIRMS);
        world.settle();
        world.disk.state().fails_syncs = true;
        world[client].send_persistent(1, methods::publish("", "jobs"), b"job");
        world.settle();
        assert!(matches!(world.failure.take(), Some(Failure::Fatal(_))));
        assert_eq!(world[client].inbox.pop_front(), None);
    });
}

#[test]
fn full_disk_holds_confirms_while_acks_free_its_space() {
    simulate(10, |world, dice| {
        let (publisher, consumer) = (world.connect_anywhere(dice), world.connect_anywhere(dice));
        world.call(publisher, methods::declare("jobs", Declare::Shared));
        world.call(publisher, methods::SELECT_CONFIRMS);
        for _ in 0..12 {
            world[publisher].send_persistent(1, methods::publish("", "jobs"), &[0; 100_000]);
            world.expect(publisher, "basic.ack");
        }
        world.settle();
        let used = world.disk.used_bytes();
        world.disk.state().is_full = true;
        world[publisher].send_persistent(1, methods::publish("", "jobs"), &[1; 400_000]);
        world.settle();
        for _ in 0..12 {
            assert_eq!(world.call(consumer, methods::get("jobs", true)).body, [0; 100_000]);
        }
        world.settle();
        assert_eq!(world[publisher].inbox.pop_front(), None);
        assert!(world.disk.used_bytes() < used / 2);

        // The files that went are still in the manifest, and must not count as lost.
        let mut restarted = Simulation::seeded(world.disk.after_power_loss(), dice);
        let auditor = restarted.connect(0);
        assert!(restarted.counts(auditor, "jobs").0 <= 1);

        world.disk.state().is_full = false;
        world.expect(publisher, "basic.ack");
        assert_eq!(world.call(consumer, methods::get("jobs", true)).body, [1; 400_000]);
    });
}
