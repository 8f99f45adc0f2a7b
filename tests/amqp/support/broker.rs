//! Starts the real binary, or stands for the broker at `LEVERET_TEST_URI`.

use std::collections::HashMap;
use std::process::{self, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use amq_protocol::uri::AMQPUri;
use rustix::process::Signal;
use tempfile::TempDir;

use super::*;

pub const LISTEN_FLAGS: [&str; 3] = ["--amqp-listen", "--http-listen", "--metrics-listen"];
pub const ANY_PORT: &str = "127.0.0.1:0";

/// The binary with no flags, shielded from the data folder and the settings of whoever runs the tests.
pub fn leveret() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_leveret"));
    command.env_remove("LEVERET_DATA_DIR").env_remove("XDG_DATA_HOME");
    command.env_remove("LEVERET_CLUSTER_SECRET");
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RABBITMQ_"))
    {
        command.env_remove(name);
    }
    command
}

pub fn leveret_on_free_ports() -> Command {
    let mut command = leveret();
    for flag in LISTEN_FLAGS {
        command.args([flag, ANY_PORT]);
    }
    command
}

pub struct Broker {
    pub uri: AMQPUri,
    /// `None` for a broker that was running already.
    program: Option<Program>,
    banner: HashMap<String, String>,
    names: Mutex<Vec<String>>,
    data_dir: Option<TempDir>,
}

impl Broker {
    pub fn under_test(shards: usize) -> Self {
        match env::var("LEVERET_TEST_URI") {
            Ok(uri) => Self::at(&uri),
            Err(_) => Self::start(shards),
        }
    }

    pub fn start(shards: usize) -> Self {
        let data_dir = TempDir::new().unwrap();
        let mut command = leveret_on_free_ports();
        command.args(["--shards", &shards.to_string()]).arg("--data-dir").arg(data_dir.path());
        let mut broker = Self::launch(&mut command);
        broker.data_dir = Some(data_dir);
        broker
    }

    /// Runs `command` and waits until it says that it accepts connections.
    pub fn launch(command: &mut Command) -> Self {
        Self::once_ready(Program::spawn(command))
    }

    pub fn once_ready(program: Program) -> Self {
        let banner: HashMap<_, _> = std::iter::repeat_with(|| program.stdout.line())
            .skip(1) // The title.
            .take_while(|line| line.trim() != "ready")
            .filter_map(|line| {
                let (key, value) = line.trim().split_once(' ')?;
                Some((key.to_owned(), value.trim().to_owned()))
            })
            .collect();
        let mut broker = Self::at(&format!("amqp://guest:guest@{}/%2f", banner["amqp"]));
        broker.program = Some(program);
        broker.banner = banner;
        broker
    }

    fn at(uri: &str) -> Self {
        Self {
            uri: uri.parse().expect("an AMQP URI"),
            program: None,
            banner: HashMap::new(),
            names: Mutex::default(),
            data_dir: None,
        }
    }

    /// The value printed beside `key` at start.
    pub fn banner(&self, key: &str) -> &str {
        &self.banner[key]
    }

    /// Whether this test started the broker.
    pub fn is_own(&self) -> bool {
        !self.banner.is_empty()
    }

    pub fn program(&self) -> &Program {
        self.program.as_ref().expect("a broker that this test started")
    }

    /// Sends `signal` and returns the exit code that follows, running `meanwhile` in between.
    pub fn stop(mut self, signal: Signal, meanwhile: impl FnOnce()) -> Option<i32> {
        self.program().signal(signal);
        meanwhile();
        self.program.take()?.exit_code()
    }

    /// A queue or exchange name that no other test uses, even on a shared broker.
    pub fn name(&self) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}-{}", process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        self.names.lock().unwrap().push(name.clone());
        name
    }

    /// Sends each case on channel 1 of a connection of its own, and compares the close that it
    /// provokes as [`Raw::expect_close`] does. Reports every mismatch, not just the first.
    #[track_caller]
    pub fn assert_refuses(&self, cases: &[(&dyn Encode, &str)]) {
        let mut bystander = self.raw();
        let mismatches: Vec<_> = (cases.iter().enumerate())
            .filter_map(|(index, (frames, expected))| {
                let actual = self.raw().send(frames.encode(1)).next_close();
                (!close_matches(&actual, expected))
                    .then(|| format!("case {index}\n  expected {expected}\n  received {actual}"))
            })
            .collect();
        assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
        bystander.assert_served();
    }

    fn delete_named_objects(&self) {
        let mut raw = self.raw();
        for name in self.names.lock().unwrap().iter() {
            // An exclusive queue is refused while its owner's exit is still under way.
            raw.send(delete_exchange(name)).expect::<exchange::DeleteOk>();
            if raw.send(delete_queue(name)).reply::<queue::DeleteOk>().is_err() {
                raw.open_channel(1);
            }
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if thread::panicking() {
            return;
        }
        let is_own = self.is_own();
        match &mut self.program {
            Some(program) => {
                assert_eq!(program.exit_status(), None, "the broker exited during the test");
                program.kill();
                let log = program.stderr.rest().join("\n");
                assert!(!log.contains("panicked"), "a thread of the broker panicked");
            }
            None if !is_own => self.delete_named_objects(),
            // Stopped by the test.
            None => {}
        }
    }
}
