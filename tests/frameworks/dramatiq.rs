//! Dramatiq workers with one thread and a prefetch of one.

use std::env;
use std::process::Command;

use crate::stage::QueueType::{self, Classic, Quorum};
use crate::stage::{Stage, assert_prints, run, source, start_worker};
use crate::support::Program;

macro_rules! dramatiq_tests {
    ($module:ident, $queue_type:expr) => {
        scenarios!(
            $module,
            "needs Python with Dramatiq and pika",
            |stage| Dramatiq { stage, queue_type: $queue_type },
            [tasks, retries, delays, priorities, deleted_queue]
        );
    };
}

dramatiq_tests!(classic, Classic);
dramatiq_tests!(quorum, Quorum);

struct Dramatiq {
    stage: Stage,
    queue_type: QueueType,
}

impl Dramatiq {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.stage.command(env::var_os("PYTHON").unwrap_or("python3".into()));
        command.arg(source("dramatiq_app.py")).args(arguments);
        command.env("QUEUE_TYPE", self.queue_type.name()).env("dramatiq_queue_prefetch", "1");
        command
    }

    fn run(&self, arguments: &[&str]) -> Vec<String> {
        run(&mut self.command(arguments))
    }

    fn worker(&self) -> Program {
        start_worker(&mut self.command(&["work"]))
    }
}

impl Drop for Dramatiq {
    fn drop(&mut self) {
        let name = &self.stage.name;
        self.stage.delete(&[format!("{name}.DQ"), format!("{name}.XQ")]);
    }
}

fn tasks(dramatiq: &Dramatiq) {
    dramatiq.run(&["announce", "before:0"]);
    let worker = dramatiq.worker();
    dramatiq.run(&["announce", "after:0", "last:0"]);
    assert_prints(&worker, &["before", "after", "last"]);
}

fn retries(dramatiq: &Dramatiq) {
    let worker = dramatiq.worker();
    dramatiq.run(&["fail", "2"]);
    assert_prints(&worker, &["failed", "failed", "succeeded"]);
    dramatiq.run(&["fail", "3"]);
    assert_prints(&worker, &["failed"; 3]);
    let obituary = format!("flaky(3) rejected from {}", dramatiq.stage.name);
    assert_eq!(dramatiq.run(&["exhume"]), [obituary]);
}

/// The worker holds the distant task unacknowledged, so it survives the worker.
fn delays(dramatiq: &Dramatiq) {
    let mut doomed = dramatiq.worker();
    dramatiq.run(&["delay", "3600000", "500"]);
    assert_prints(&doomed, &["500 ms was not early"]);
    doomed.kill();
    assert_eq!(dramatiq.run(&["peek_delayed"]), ["wake(3600000) redelivered"]);
}

fn priorities(dramatiq: &Dramatiq) {
    let (tasks, order) = dramatiq.queue_type.priority_case();
    dramatiq.run(&[&["announce"], &tasks[..]].concat());
    assert_prints(&dramatiq.worker(), &order);
}

/// The worker learns of the deletion by `basic.cancel`, and the sender by `basic.return`.
fn deleted_queue(dramatiq: &Dramatiq) {
    let worker = dramatiq.worker();
    dramatiq.run(&["announce", "before:0"]);
    assert_prints(&worker, &["before"]);
    dramatiq.run(&["delete_and_announce", "after:0"]);
    assert_prints(&worker, &["after"]);
}
