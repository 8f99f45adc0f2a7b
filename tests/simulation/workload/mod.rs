//! Clients that do anything the protocol allows, at random, and check all that they are told.
//!
//! Every message in the lasting queues is accounted for. The fleeting queues and exchanges come
//! and go under their users, so what passes through them is checked only for being intact.

mod actions;
mod channel;
mod churn;
mod ledger;
mod session;

use rand::prelude::*;

use crate::{
    in_process::{
        methods::{self, Declare},
        world::ClientId,
    },
    seeded::{Dice, Simulation, pick, simulate},
};
use ledger::Ledger;
use session::Session;

const LASTING_QUEUES: [&str; 4] = ["lasting-0", "lasting-1", "lasting-2", "lasting-3"];
const FLEETING_QUEUES: [&str; 2] = ["fleeting-0", "fleeting-1"];
const SEED_COUNT: u64 = 60;
const PHASES: usize = 4;
const ACTIONS_PER_PHASE: usize = 200;

/// What the clients share.
struct Stage<'a> {
    world: &'a mut Simulation,
    dice: &'a mut Dice,
    ledger: Ledger,
}

#[test]
fn a_mixed_workload_keeps_every_promise() {
    simulate(SEED_COUNT, |world, dice| {
        let auditor = world.connect_anywhere(dice);
        for queue in LASTING_QUEUES {
            world.call(auditor, methods::declare(queue, Declare::Shared));
            world.call(auditor, methods::bind(queue, "amq.fanout", ""));
        }
        let (session_count, most_steps) = (dice.random_range(1..=5), pick(dice, &[2, 10, 40]));
        let stage = &mut Stage { world, dice, ledger: Ledger::default() };
        let mut sessions = Vec::new();
        for _ in 0..PHASES {
            for _ in 0..ACTIONS_PER_PHASE {
                sessions.resize_with(session_count, || Session::open(stage));
                sessions.choose_mut(stage.dice).expect("one or more").act(stage);
                for _ in 0..stage.dice.random_range(0..most_steps) {
                    stage.world.step();
                }
                sessions.retain_mut(|session| session.react(stage));
            }
            come_to_rest(&mut sessions, stage);
            check_at_rest(&sessions, stage.world, auditor);
        }
        sessions.iter_mut().for_each(|session| session.leave(stage));
        come_to_rest(&mut sessions, stage);
        check_at_rest(&sessions, stage.world, auditor);
        check_what_remains(stage, auditor);
    });
}

fn come_to_rest(sessions: &mut Vec<Session>, stage: &mut Stage) {
    loop {
        sessions.retain_mut(|session| session.react(stage));
        sessions.iter_mut().for_each(|session| session.flush(stage));
        if !stage.world.step() {
            return;
        }
        stage.world.settle();
    }
}

/// With nothing left to happen, nobody may be waiting for an answer or for a message.
fn check_at_rest(sessions: &[Session], world: &mut Simulation, auditor: ClientId) {
    sessions.iter().for_each(Session::check_all_answered);
    assert_eq!(world.connection_count(), sessions.len() + 1, "connections");
    for queue in LASTING_QUEUES {
        let channels = sessions.iter().flat_map(|session| &session.channels);
        let has_room: Vec<_> = channels.flat_map(|channel| channel.room_for(queue)).collect();
        let (messages, consumers) = world.counts(auditor, queue);
        assert_eq!(consumers, has_room.len(), "consumers of {queue}");
        assert!(messages == 0 || !has_room.contains(&true), "{queue} keeps a consumer waiting");
    }
}

fn check_what_remains(Stage { world, ledger, .. }: &mut Stage, auditor: ClientId) {
    for queue in LASTING_QUEUES {
        ledger.record_remainder(queue, &world.drain(auditor, queue));
    }
    ledger.audit();
    // This fails on an exclusive queue that has outlived its connection.
    for queue in LASTING_QUEUES.into_iter().chain(FLEETING_QUEUES) {
        world.call(auditor, methods::delete(queue));
    }
    world.hang_up(auditor);
    world.settle();
    for shard in &world.shards {
        let metrics = shard.metrics();
        assert_eq!((metrics.connections, metrics.queues, shard.next_timer()), (0, 0, None));
    }
}
