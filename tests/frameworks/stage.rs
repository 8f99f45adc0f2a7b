//! A broker, and the means to run programs against it.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Broker, Program};

pub struct Stage {
    pub broker: Broker,
    /// The queue or exchange name that the roles of a scenario share.
    pub name: String,
}

impl Stage {
    pub fn new(broker: Broker) -> Self {
        Self { name: broker.name(), broker }
    }

    /// Plays a scenario at one and at four shards, or once on the broker at `LEVERET_TEST_URI`.
    pub fn each(scenario: impl Fn(Self)) {
        let outside = env::var_os("LEVERET_TEST_URI").is_some();
        for &shards in if outside { &[1][..] } else { &[1, 4] } {
            scenario(Self::new(Broker::under_test(shards)));
        }
    }

    /// A command whose environment names the broker.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let authority = &self.broker.uri.authority;
        let (user, password) = (&authority.userinfo.username, &authority.userinfo.password);
        let url = format!("amqp://{user}:{password}@{}:{}", authority.host, authority.port);
        let mut command = Command::new(program);
        command.env("AMQP_URL", url).env("QUEUE", &self.name);
        command
    }
}

pub fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frameworks").join(file)
}

/// Runs a command to its end and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> Vec<String> {
    let mut program = Program::spawn(command);
    let lines = program.stdout.rest();
    assert_eq!(program.exit_code(), Some(0), "{command:?} failed");
    lines
}

#[track_caller]
pub fn assert_prints(program: &Program, lines: &[&str]) {
    for line in lines {
        assert_eq!(program.stdout.line(), *line);
    }
}
