//! The six classic messaging patterns, run through pika and php-amqplib.
//!
//! Each library has one program that plays a role named on its command line. A role that receives
//! prints `ready` once it is subscribed, then one line for each message.
//!
//! ```sh
//! PYTHON=venv/bin/python cargo test --test tutorials -- --ignored
//! ```

#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;

use std::env;
use std::path::Path;
use std::process::Command;

use support::{Broker, Program};

macro_rules! tutorials {
    ($($pattern:ident),+) => {$(
        mod $pattern {
            use super::{Library, Stage};

            #[test]
            #[ignore = "needs Python with pika"]
            fn pika() {
                Stage::each(Library::Pika, super::$pattern);
            }

            #[test]
            #[ignore = "needs PHP with php-amqplib"]
            fn php_amqplib() {
                Stage::each(Library::PhpAmqplib, super::$pattern);
            }
        }
    )+};
}

tutorials!(hello_world, work_queue, fanout_logs, direct_routing, topics, rpc);

#[derive(Clone, Copy)]
enum Library {
    Pika,
    PhpAmqplib,
}

/// A broker, and the one queue or exchange name that the roles of a pattern share.
struct Stage {
    library: Library,
    broker: Broker,
    name: String,
}

impl Stage {
    fn each(library: Library, pattern: fn(&Self)) {
        for shards in [1, 4] {
            let broker = Broker::under_test(shards);
            pattern(&Self { library, name: broker.name(), broker });
        }
    }

    fn spawn(&self, role: &str, arguments: &[&str]) -> Program {
        let (interpreter, script) = match self.library {
            Library::Pika => (env::var_os("PYTHON").unwrap_or("python3".into()), "roles.py"),
            Library::PhpAmqplib => ("php".into(), "roles.php"),
        };
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tutorials").join(script);
        let authority = &self.broker.uri.authority;
        let mut command = Command::new(interpreter);
        command.arg(script).args([role, &self.name]).args(arguments);
        command.env("AMQP_HOST", &authority.host).env("AMQP_PORT", authority.port.to_string());
        command.env("AMQP_USER", &authority.userinfo.username);
        command.env("AMQP_PASSWORD", &authority.userinfo.password);
        Program::spawn(&mut command)
    }

    /// Plays a role to its end and returns what it printed.
    fn run(&self, role: &str, arguments: &[&str]) -> Vec<String> {
        let mut program = self.spawn(role, arguments);
        assert_eq!(program.exit_code(), Some(0), "{role} failed");
        program.stdout.rest()
    }

    /// Starts a role that receives, and waits until it is subscribed.
    fn listen(&self, role: &str, arguments: &[&str]) -> Program {
        let program = self.spawn(role, arguments);
        assert_prints(&program, &["ready"]);
        program
    }
}

#[track_caller]
fn assert_prints(program: &Program, lines: &[&str]) {
    for line in lines {
        assert_eq!(program.stdout.line(), *line);
    }
}

fn hello_world(stage: &Stage) {
    stage.run("send", &["sent before"]);
    let receiver = stage.listen("receive", &[]);
    stage.run("send", &["sent after"]);
    assert_prints(&receiver, &["sent before", "sent after"]);
}

fn work_queue(stage: &Stage) {
    let mut doomed = stage.listen("work", &["stall"]);
    stage.run("assign", &["first", "second", "third"]);
    assert_prints(&doomed, &["first new"]);

    // Prefetch 1 has left the other tasks for whoever is free.
    let survivor = stage.listen("work", &["finish"]);
    assert_prints(&survivor, &["second new", "third new"]);
    doomed.kill();
    assert_prints(&survivor, &["first redelivered"]);
}

fn fanout_logs(stage: &Stage) {
    stage.run("emit", &["fanout", "unheard"]);
    let [mut leaving, staying] = [(); 2].map(|()| stage.listen("subscribe", &["fanout", ""]));
    stage.run("emit", &["fanout", "one", "two"]);
    assert_prints(&leaving, &["one", "two"]);
    leaving.kill();
    stage.run("emit", &["fanout", "three"]);
    assert_prints(&staying, &["one", "two", "three"]);
}

// In the next two, the last key reaches every subscriber, which shows that none got too much.

fn direct_routing(stage: &Stage) {
    let pager = stage.listen("subscribe", &["direct", "error"]);
    let console = stage.listen("subscribe", &["direct", "info", "warning", "error"]);
    stage.run("emit", &["direct", "info", "debug", "warning", "error"]);
    assert_prints(&pager, &["error"]);
    assert_prints(&console, &["info", "warning", "error"]);
}

fn topics(stage: &Stage) {
    let everything = stage.listen("subscribe", &["topic", "#"]);
    let disks = stage.listen("subscribe", &["topic", "disk.#"]);
    let alerts = stage.listen("subscribe", &["topic", "*.full", "*.down"]);
    let keys = ["disk", "net.down", "disk.sda.full", "net.up", "disk.full"];
    stage.run("emit", &[&["topic"], &keys[..]].concat());
    assert_prints(&everything, &keys);
    assert_prints(&disks, &["disk", "disk.sda.full", "disk.full"]);
    assert_prints(&alerts, &["net.down", "disk.full"]);
}

fn rpc(stage: &Stage) {
    let _server = stage.listen("serve", &[]);
    assert_eq!(stage.run("call", &["hare", "form"]), ["HARE", "FORM"]);
    assert_eq!(stage.run("call", &["field"]), ["FIELD"]);
}
