//! Dramatiq workers with one thread and a prefetch of one.

use std::env;

use crate::app::QueueType::{self, Classic, Quorum};
use crate::app::{App, priorities};
use crate::stage::{Stage, assert_prints};

macro_rules! dramatiq_tests {
    ($module:ident, $queue_type:expr) => {
        scenarios!(
            $module,
            "needs Python with Dramatiq and pika",
            |stage| dramatiq(stage, $queue_type),
            [tasks, retries, delays, priorities, deleted_queue]
        );
    };
}

dramatiq_tests!(classic, Classic);
dramatiq_tests!(quorum, Quorum);

fn dramatiq(stage: Stage, queue_type: QueueType) -> App {
    let python = env::var_os("PYTHON").unwrap_or("python3".into());
    App { stage, queue_type, python, script: "dramatiq_app.py", derived: &["{}.DQ", "{}.XQ"] }
}

fn tasks(dramatiq: &App) {
    dramatiq.run(&["announce", "before:0"]);
    let worker = dramatiq.worker();
    dramatiq.run(&["announce", "after:0", "last:0"]);
    assert_prints(&worker, &["before", "after", "last"]);
}

fn retries(dramatiq: &App) {
    let worker = dramatiq.worker();
    dramatiq.run(&["fail", "2"]);
    assert_prints(&worker, &["failed", "failed", "succeeded"]);
    dramatiq.run(&["fail", "3"]);
    assert_prints(&worker, &["failed"; 3]);
    let obituary = format!("flaky(3) rejected from {}", dramatiq.stage.name);
    assert_eq!(dramatiq.run(&["exhume"]), [obituary]);
}

/// The worker holds the distant task unacknowledged, so it survives the worker.
fn delays(dramatiq: &App) {
    let mut doomed = dramatiq.worker();
    dramatiq.run(&["delay", "3600000", "500"]);
    assert_prints(&doomed, &["500 ms was not early"]);
    doomed.kill();
    assert_eq!(dramatiq.run(&["peek_delayed"]), ["wake(3600000) redelivered"]);
}

/// The worker learns of the deletion by `basic.cancel`, and the sender by `basic.return`.
fn deleted_queue(dramatiq: &App) {
    let worker = dramatiq.worker();
    dramatiq.run(&["announce", "before:0"]);
    assert_prints(&worker, &["before"]);
    dramatiq.run(&["delete_and_announce", "after:0"]);
    assert_prints(&worker, &["after"]);
}
