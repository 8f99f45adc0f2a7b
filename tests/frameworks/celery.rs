//! Celery workers with the default prefork pool, one process and a prefetch of one.

use std::env;

use rustix::process::Signal;

use crate::app::QueueType::{self, Classic, Quorum};
use crate::app::{App, priorities};
use crate::stage::{Stage, assert_prints};
use crate::support::Broker;

const V5_5: &str = "CELERY_5_5_PYTHON";
const V5_7: &str = "CELERY_5_7_PYTHON";

macro_rules! celery_tests {
    ($module:ident, $version:expr, $queue_type:expr, $($extra:ident),*) => {
        scenarios!(
            $module,
            "needs Python with Celery",
            |stage| celery(stage, $version, $queue_type),
            [results, retries, delays, priorities, inspect, lost_worker, $($extra),*]
        );
    };
}

celery_tests!(v5_5_classic, V5_5, Classic, distant_tasks_block_nothing);
celery_tests!(v5_5_quorum, V5_5, Quorum, distant_tasks_block_nothing, poison_task);
celery_tests!(v5_7_classic, V5_7, Classic,);
celery_tests!(v5_7_quorum, V5_7, Quorum, distant_tasks_block_nothing, poison_task);

mod own {
    use super::*;

    /// RabbitMQ stalls here: 5.7 raises its prefetch with global=false, which there reaches only
    /// consumers that start later.
    #[test]
    #[ignore = "needs Python with Celery"]
    fn v5_7_classic_distant_tasks_block_nothing() {
        for shards in [1, 4] {
            let stage = Stage::new(Broker::start(shards));
            distant_tasks_block_nothing(&celery(stage, V5_7, Classic));
        }
    }
}

/// `version` is the environment variable that names the interpreter. Celery has the kernel end a
/// pool process when its parent dies, so killing a worker leaves none.
fn celery(stage: Stage, version: &str, queue_type: QueueType) -> App {
    let python = env::var_os(version).unwrap_or_else(|| panic!("set {version}"));
    let derived = &["{}.pidbox", "reply.{}.pidbox", "{}.events"];
    App { stage, queue_type, python, script: "celery_app.py", derived }
}

fn results(celery: &App) {
    let mut worker = celery.worker();
    assert_eq!(celery.run(&["results"]), ["5", "10", "[0, 2, 4, 6, 8]", "TypeError"]);
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code(), Some(0));
}

fn retries(celery: &App) {
    let _worker = celery.worker();
    assert_eq!(celery.run(&["retries"]), ["succeeded after 2 retries", "gave up after 2 retries"]);
}

fn delays(celery: &App) {
    let _worker = celery.worker();
    assert_eq!(celery.run(&["delays"]), ["countdown was not early", "eta was not early"]);
}

/// The prefetch trap: more waiting tasks than the worker's prefetch, ahead of one that is due.
fn distant_tasks_block_nothing(celery: &App) {
    let _worker = celery.worker();
    let held = match celery.queue_type {
        Classic => "the worker holds 5",
        // They wait in the broker, in a chain of queues with TTLs.
        Quorum => "the worker holds 0",
    };
    assert_eq!(celery.run(&["distant"]), ["5", held]);
}

fn inspect(celery: &App) {
    let _worker = celery.worker();
    let name = &celery.stage.name;
    let ask = |question| -> serde_json::Value {
        let node = format!("worker@{name}");
        // With a destination it returns on that worker's answer, so the timeout can be long.
        let flags = ["--json", "--timeout", "15", "--destination", &node];
        let answer = celery.run(&[&["celery", "inspect", question], &flags[..]].concat());
        serde_json::from_str::<serde_json::Value>(&answer[0]).unwrap()[&node].take()
    };
    assert_eq!(ask("ping")["ok"], "pong");
    assert_eq!(ask("active_queues")[0]["name"], **name);
}

fn lost_worker(celery: &App) {
    let mut doomed = celery.worker();
    celery.run(&["send", "stall_once"]);
    assert_prints(&doomed, &["stalled"]);
    doomed.kill();
    assert_prints(&celery.worker(), &["redelivered"]);
}

/// The default delivery limit of 20 drops a task that always asks to be requeued.
fn poison_task(celery: &App) {
    let worker = celery.worker();
    celery.run(&["send", "poison"]);
    assert_prints(&worker, &["requeued"; 21]);
    celery.run(&["announce", "next:0"]);
    assert_prints(&worker, &["next"]);
}
