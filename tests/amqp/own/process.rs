//! Flags, the start-up report, signals and exit codes.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::thread;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

#[test]
fn start_reports_the_bound_addresses_and_shards() {
    let broker = Broker::start(3);
    assert_eq!(broker.banner("shards"), "3");
    for key in ["amqp", "http", "metrics"] {
        let address: SocketAddr = broker.banner(key).parse().unwrap();
        assert!(address.ip().is_loopback() && address.port() != 0, "{key} is {address}");
    }
    broker.raw().assert_served();
}

#[test]
fn default_is_one_shard_for_each_usable_cpu() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::launch(leveret_on_free_ports().arg("--data-dir").arg(folder.path()));
    assert_eq!(broker.banner("shards"), thread::available_parallelism().unwrap().to_string());
}

#[test]
fn data_folder_comes_from_the_flag_then_the_environment_then_xdg() {
    let root = TempDir::new().unwrap();
    let path = |name| root.path().join(name);
    let assert_folder = |command: &mut Command, expected| {
        assert_eq!(Path::new(Broker::launch(command).banner("data")), path(expected));
    };
    // Each step adds a setting that outranks those before it.
    let mut command = leveret_on_free_ports();
    assert_folder(command.env("HOME", path("home")), "home/.local/share/leveret");
    assert_folder(command.env("XDG_DATA_HOME", path("xdg")), "xdg/leveret");
    assert_folder(command.env("RABBITMQ_MNESIA_BASE", path("mnesia")), "mnesia/leveret");
    assert_folder(command.env("LEVERET_DATA_DIR", path("variable")), "variable");
    assert_folder(command.arg("--data-dir").arg(path("flag")), "flag");
}

#[test]
fn signals_close_connections_with_320_and_exit_cleanly() {
    for (signal, shards) in
        [(Signal::INT, 1), (Signal::TERM, 1), (Signal::INT, 4), (Signal::TERM, 4)]
    {
        let broker = Broker::start(shards);
        let mut connections = [(); 4].map(|()| broker.raw());
        let exit_code = broker.stop(signal, || {
            for raw in &mut connections {
                raw.expect_close("connection 320 0.0 CONNECTION_FORCED - ...");
            }
        });
        assert_eq!(exit_code, Some(0), "{signal:?} at {shards} shards");
    }
}

#[test]
fn unresponsive_clients_do_not_hold_up_the_exit() {
    let broker = Broker::start(4);
    let _never_answering = [broker.raw(), broker.greeted(), broker.dial()];
    assert_eq!(broker.stop(Signal::TERM, || ()), Some(0));
}

#[test]
fn taken_port_gives_one_line_and_exit_code_1() {
    let folder = TempDir::new().unwrap();
    let holder = TcpListener::bind(ANY_PORT).unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    for clashing_flag in LISTEN_FLAGS {
        let mut command = leveret();
        for flag in LISTEN_FLAGS {
            command.args([flag, if flag == clashing_flag { &taken } else { ANY_PORT }]);
        }
        let mut program = Program::spawn(command.arg("--data-dir").arg(folder.path()));
        assert_eq!(program.exit_code(), Some(1), "{clashing_flag}");
        let errors = program.stderr.rest();
        assert!(matches!(&errors[..], [line] if line.contains(&taken)), "{errors:?}");
        assert!(!program.stdout.rest().iter().any(|line| line == "ready"));
    }
}

#[test]
fn bad_flags_are_named_and_stop_the_start() {
    let folder = TempDir::new().unwrap();
    for [flag, value] in [["--shards", "0"], ["--shards", "many"], ["--unheard-of", "1"]] {
        let mut command = leveret_on_free_ports();
        let mut program = Program::spawn(command.env("HOME", folder.path()).args([flag, value]));
        assert!(matches!(program.exit_code(), Some(1 | 2)), "{flag} {value}");
        assert!(program.stderr.rest().concat().contains(flag), "{flag} {value}");
    }
}

#[test]
fn unread_log_holds_nobody_up() {
    let folder = TempDir::new().unwrap();
    let mut inner = leveret_on_free_ports();
    inner.arg("--data-dir").arg(folder.path().join("data"));
    // First the log is a pipe that the broker holds open and never reads, then a full device.
    for script in [r#"mkfifo "$0/log"; exec "$@" 2<>"$0/log""#, r#"exec "$@" 2>/dev/full"#] {
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(folder.path());
        let broker = Broker::launch(command.arg(inner.get_program()).args(inner.get_args()));
        for _ in 0..400 {
            broker.greeted().send(plain_login(&"x".repeat(200), "wrong")).next_close();
        }
        broker.raw().assert_served();
    }
}
