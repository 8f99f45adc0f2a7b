//! Runs the real `leveretctl`.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::Broker;

pub const LEVERETCTL: &str = env!("CARGO_BIN_EXE_leveretctl");

/// The program, shielded from the settings of whoever runs the tests.
pub fn leveretctl(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, input: &str) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that fails early need not read its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|it| it.try_into().unwrap());
        Self { code: output.status.code().expect("an exit, not a signal"), stdout, stderr }
    }

    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (0, ""), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, complaint: &str) {
        assert!(self.code == code && self.stderr.contains(complaint), "{self:?}");
    }
}

impl Broker {
    /// Aimed at the data folder, or at `LEVERET_TEST_API` for a broker that was running already.
    pub fn leveretctl(&self) -> Command {
        let mut command = leveretctl(LEVERETCTL);
        match env::var("LEVERET_TEST_API") {
            Ok(url) if !self.is_own() => command.args(["--url", &url]),
            _ => command.args(["--data-dir", self.banner("data")]),
        };
        command
    }

    pub fn try_ctl(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.leveretctl().args(arguments), "")
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ctl(&self, arguments: &[&str]) -> String {
        self.try_ctl(arguments).success()
    }

    /// The sorted rows of a listing.
    #[track_caller]
    pub fn rows(&self, arguments: &[&str]) -> Vec<String> {
        let listing = self.ctl(&[arguments, &["--silent"]].concat());
        let mut rows: Vec<_> = listing.lines().map(str::to_owned).collect();
        rows.sort();
        rows
    }

    #[track_caller]
    pub fn ctl_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ctl(&[arguments, &["--formatter", "json"]].concat())).unwrap()
    }
}
