//! Three nodes behind HAProxy, under clients, through a seeded schedule of faults.
//!
//! `LEVERET_SEEDS=0..20` tries more schedules, and `LEVERET_ROUNDS=5` makes each longer. A seed
//! fixes the faults and their order, not the timing.

mod checker;
mod haproxy;
mod planted;
mod workload;

use std::{
    env, thread,
    time::{Duration, Instant},
};

use rand::prelude::*;

use self::{checker::Event, haproxy::Haproxy, workload::Workload};
use crate::{
    harness::Cluster,
    seeds::{Dice, each_seed, magnitude},
};

const NODES: usize = 3;
/// A client may well try the node that is out several times over, and wait for it each time.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Pause,
    Isolate,
    /// Two nodes lose each other, and both still have the third.
    CutOneLink,
    KillAll,
    RollingRestart,
    Wipe,
}

struct Trial {
    cluster: Cluster,
    workload: Workload,
}

impl Trial {
    fn inflict(&mut self, fault: Fault, dice: &mut Dice) {
        let node = dice.random_range(0..NODES);
        eprintln!("== {fault:?}, node {node}");
        match fault {
            Fault::Kill | Fault::Wipe => {
                self.cluster.kill(node);
                self.await_publishers();
                if let Fault::Wipe = fault {
                    self.cluster.wipe(node);
                }
            }
            Fault::Pause => {
                self.cluster.pause(node);
                self.await_publishers();
                self.cluster.resume(node);
            }
            Fault::Isolate => {
                self.cluster.isolate(node);
                self.await_publishers();
            }
            Fault::CutOneLink => {
                self.cluster.cut(node, (node + 1) % NODES);
                self.await_publishers();
            }
            Fault::KillAll => (0..NODES).for_each(|it| self.cluster.kill((node + it) % NODES)),
            Fault::RollingRestart => {
                for it in 0..NODES {
                    self.cluster.restart((node + it) % NODES);
                    self.cluster.await_whole();
                }
            }
        }
        self.cluster.heal();
        self.cluster.start_all();
        self.await_all_clients();
        // The next fault would otherwise be a second one.
        for (node, queue) in (0..NODES).zip(workload::queue_names()) {
            self.cluster.await_replicas(node, &queue, NODES);
        }
        thread::sleep(Duration::from_millis(magnitude(dice, 500) as u64));
    }

    /// A majority is enough for them.
    #[track_caller]
    fn await_publishers(&self) {
        self.await_progress("each publisher is confirmed", workload::PUBLISHERS);
    }

    #[track_caller]
    fn await_all_clients(&self) {
        self.await_progress("each client is served", usize::MAX);
    }

    /// More than can have been on its way before.
    #[track_caller]
    fn await_progress(&self, what: &str, clients: usize) {
        let goals = self.workload.progress().into_iter().map(|it| it + workload::STRIDE);
        let goals: Vec<_> = goals.take(clients).collect();
        let is_reached = || goals.iter().zip(self.workload.progress()).all(|(it, now)| now >= *it);
        let started = Instant::now();
        while !is_reached() {
            let now = self.workload.progress();
            assert!(started.elapsed() < PATIENCE, "not {what}: {now:?} is short of {goals:?}");
            thread::sleep(Duration::from_millis(10));
        }
        eprintln!("== {what} after {:.1?}", started.elapsed());
    }

    /// Whatever does not come about in time is left for the checker to name.
    fn finish(self) -> Vec<Event> {
        self.workload.drain();
        let export = |node| self.cluster.api(node).read("definitions");
        let mut history = Vec::new();
        for _ in 0..100 {
            thread::sleep(Duration::from_millis(200));
            history = self.workload.history().clone();
            history.extend((0..NODES).map(export).map(Event::Exported));
            if checker::check(&history).is_empty() {
                return history;
            }
        }
        self.explain(&history);
        history
    }

    /// Tells a message that is gone from one that is stuck.
    fn explain(&self, history: &[Event]) {
        let columns = "name,leader,messages_ready,messages_unacknowledged,consumers";
        eprintln!(
            "== {}",
            self.cluster.api(0).read(&format!("queues?name=queue&columns={columns}"))
        );
        let columns = "name,node,state,consumer_count,messages_unacknowledged";
        eprintln!("== {}", self.cluster.api(0).read(&format!("channels?columns={columns}")));
        if let Some(checker::Violation::Lost(first)) = checker::check(history).first() {
            let events = history.iter().map(|event| format!("{event:?}"));
            events
                .filter(|it| it.contains(&format!("{first:?}")))
                .for_each(|it| eprintln!("== {it}"));
        }
    }
}

#[test]
#[ignore = "needs haproxy"]
fn no_promise_is_broken() {
    use Fault::*;
    let rounds = env::var("LEVERET_ROUNDS").map_or(1, |it| it.parse().expect("a number"));
    each_seed(1, |dice| {
        let mut cluster = haproxy::cluster();
        cluster.shards = dice.random_range(1..=2);
        cluster.start_all();
        let proxy = Haproxy::start(&cluster);
        let mut trial = Trial { cluster, workload: Workload::start(proxy.uri(), dice) };
        trial.await_all_clients();
        for _ in 0..rounds {
            let mut faults = [Kill, Pause, Isolate, CutOneLink, KillAll, RollingRestart, Wipe];
            faults.shuffle(dice);
            faults.into_iter().for_each(|fault| trial.inflict(fault, dice));
        }
        let history = trial.finish();
        eprintln!("== {}", checker::summary(&history));
        assert_eq!(checker::check(&history), []);
        planted::assert_each_fault_is_found(&history);
    });
}
