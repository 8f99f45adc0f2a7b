//! A data folder that outlives its brokers, and the durable forms of methods.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use rustix::process::Signal;
use tempfile::TempDir;

pub use crate::support::*;

/// A clean stop and a crash.
pub const STOPS: [Signal; 2] = [Signal::TERM, Signal::KILL];

pub struct Folder {
    /// Absent until a broker creates it.
    pub path: PathBuf,
    _parent: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let parent = TempDir::new().unwrap();
        Self { path: parent.path().join("data"), _parent: parent }
    }

    pub fn command(&self, shards: usize) -> Command {
        let mut command = leveret_on_free_ports();
        command.args(["--shards", &shards.to_string()]).arg("--data-dir").arg(&self.path);
        command
    }

    pub fn start(&self, shards: usize) -> (Broker, Raw) {
        connect(&mut self.command(shards))
    }

    /// The one line with which a broker refuses to start here.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let mut program = Program::spawn(&mut self.command(1));
        assert_eq!(program.exit_code(), Some(1));
        let mut errors = program.stderr.rest();
        assert_eq!(errors.len(), 1, "{errors:?}");
        errors.remove(0)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.path).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.is_file()).collect()
    }

    #[track_caller]
    pub fn files_ending(&self, suffix: &str) -> Vec<PathBuf> {
        let mut files = self.files();
        files.retain(|file| name_of(file).ends_with(suffix));
        assert!(!files.is_empty(), "no file ends with {suffix}");
        files
    }
}

pub fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

pub fn connect(command: &mut Command) -> (Broker, Raw) {
    let broker = Broker::launch(command);
    let raw = broker.raw();
    (broker, raw)
}

/// Stops the broker with `raw` still connected, then hangs up so that the exit need not wait.
#[track_caller]
pub fn stop(broker: Broker, raw: Raw, signal: Signal) {
    // Shown if the test fails, to tell the rounds of a loop over `STOPS` apart.
    eprintln!("stopping the broker with {signal:?}");
    assert_eq!(broker.stop(signal, || drop(raw)), (signal != Signal::KILL).then_some(0));
}

pub fn durable_queue(name: &str) -> queue::Declare {
    queue::Declare { durable: true, ..declare_queue(name) }
}

pub fn durable_exchange(name: &str, kind: &str) -> exchange::Declare {
    exchange::Declare { durable: true, ..declare_exchange(name, kind) }
}

pub fn persistent(queue: &str, body: impl AsRef<[u8]>) -> Message {
    persistent_to("", queue, body)
}

pub fn persistent_to(exchange: &str, key: &str, body: impl AsRef<[u8]>) -> Message {
    publish(exchange, key, body).with(BasicProperties::default().with_delivery_mode(2))
}

impl Broker {
    /// A connection in confirm mode that understands `basic.cancel` and `connection.blocked`.
    pub fn informed(&self) -> Raw {
        let understood = ["consumer_cancel_notify", "connection.blocked"];
        let capabilities = table(&understood.map(|it| (it, true.into())));
        let client_properties = table(&[("capabilities", capabilities.into())]);
        let mut raw = self.greeted();
        raw.send(connection::StartOk { client_properties, ..self.login() });
        raw.expect::<connection::Tune>();
        raw.open(default_tuning());
        raw.enable_confirms();
        raw
    }

    /// Publishes without waiting, then waits for every confirm.
    #[track_caller]
    pub fn confirm_all(&self, messages: impl IntoIterator<Item = Message>) {
        let mut raw = self.raw();
        raw.enable_confirms();
        let mut sent = 0;
        for message in messages {
            raw.send(message).flush();
            sent += 1;
        }
        raw.await_confirms(1..=sent);
    }

    /// Declares a durable queue and confirms the bodies one at a time, so that each has a record
    /// of its own.
    #[track_caller]
    pub fn store(&self, queue: &str, bodies: &[&str]) {
        let mut raw = self.raw();
        raw.enable_confirms().declare(durable_queue(queue));
        for (tag, body) in (1..).zip(bodies) {
            raw.send(persistent(queue, body)).await_confirms([tag]);
        }
    }
}

impl Raw {
    /// As [`Raw::drain`], for tests to which `redelivered` makes no difference.
    #[track_caller]
    pub fn drain_unflagged(&mut self, queue: &str) -> Vec<String> {
        self.drain(queue).iter().map(|body| body.trim_end_matches('*').to_owned()).collect()
    }
}
