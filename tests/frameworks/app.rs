//! An application of a task framework, whose script plays the worker and the callers.

use std::ffi::OsString;
use std::process::Command;

use crate::stage::{Stage, assert_prints, run, source};
use crate::support::{Program, delete_exchange, delete_queue, exchange, queue};

#[derive(Clone, Copy, PartialEq)]
pub enum QueueType {
    Classic,
    Quorum,
}

pub struct App {
    pub stage: Stage,
    pub queue_type: QueueType,
    pub python: OsString,
    pub script: &'static str,
    /// The queues and exchanges that the framework names after the stage, which `{}` stands for.
    pub derived: &'static [&'static str],
}

impl App {
    pub fn run(&self, arguments: &[&str]) -> Vec<String> {
        run(&mut self.command(arguments))
    }

    /// Waits until it says that it is ready.
    #[track_caller]
    pub fn worker(&self) -> Program {
        let worker = Program::spawn(&mut self.command(&["work"]));
        assert_prints(&worker, &["ready"]);
        worker
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.stage.command(&self.python);
        command.arg(source(self.script)).args(arguments);
        command.env(
            "QUEUE_TYPE",
            match self.queue_type {
                QueueType::Classic => "classic",
                QueueType::Quorum => "quorum",
            },
        );
        command
    }
}

impl Drop for App {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let mut raw = self.stage.broker.raw();
        for name in self.derived.iter().map(|it| it.replace("{}", &self.stage.name)) {
            raw.send(delete_exchange(&name)).expect::<exchange::DeleteOk>();
            raw.send(delete_queue(&name)).expect::<queue::DeleteOk>();
        }
    }
}

/// A scenario that is the same for every framework.
pub fn priorities(app: &App) {
    app.run(&["announce", "first:1", "second:1", "raised:5", "urgent:9"]);
    let order = match app.queue_type {
        QueueType::Classic => ["urgent", "raised", "first", "second"],
        // A quorum queue has two levels: above 4, and the rest.
        QueueType::Quorum => ["raised", "urgent", "first", "second"],
    };
    assert_prints(&app.worker(), &order);
}
