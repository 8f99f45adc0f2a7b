//! A folder with a configuration file, and the broker that starts from it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

pub const REFUSED: &str = "connection 403 0.0 ACCESS_REFUSED - ...";

/// The broker runs in the folder, so that settings can name its files.
pub struct Site(TempDir);

impl Site {
    pub fn with(config: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("rabbitmq.conf", config);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Runs `command` here, with this folder's file.
    pub fn prepare(&self, mut command: Command) -> Command {
        command.current_dir(self.0.path()).env("RABBITMQ_CONFIG_FILE", "rabbitmq.conf");
        command.args(["--data-dir", "data"]);
        command
    }

    pub fn command(&self) -> Command {
        self.prepare(leveret_on_free_ports())
    }

    pub fn start(&self) -> Broker {
        Broker::launch(&mut self.command())
    }

    /// The one line with which the broker refuses to start.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let mut program = Program::spawn(&mut self.command());
        assert_eq!(program.exit_code(), Some(1));
        let lines = program.stderr.rest();
        let [line] = &lines[..] else { panic!("expected one line: {lines:?}") };
        line.clone()
    }
}

impl Broker {
    /// Skips the log up to a line that contains `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        let mut lines = std::iter::repeat_with(|| self.program().stderr.line());
        lines.find(|line| line.contains(text)).unwrap()
    }

    /// The limits that the broker proposes after a login.
    pub fn tune(&self) -> connection::Tune {
        self.greeted().send(self.login()).expect()
    }
}

impl Raw {
    /// Takes a connection from its first byte to an open channel.
    #[track_caller]
    pub fn enter(&mut self, login: connection::StartOk, vhost: &str) -> &mut Self {
        self.greet();
        let connection::Tune { channel_max, frame_max, .. } = self.send(login).expect();
        self.send((connection::TuneOk { channel_max, frame_max, heartbeat: 0 }, open_vhost(vhost)));
        self.expect::<connection::OpenOk>();
        self.open_channel(1)
    }

    #[track_caller]
    pub fn expect_refusal(&mut self, login: connection::StartOk) {
        self.greet();
        self.send(login).expect_close(REFUSED);
    }
}

pub fn guest() -> connection::StartOk {
    plain_login("guest", "guest")
}

/// As `>` writes it in Windows PowerShell.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
