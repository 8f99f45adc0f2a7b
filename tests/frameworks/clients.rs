//! The queue features through Ruby's Bunny and through rabbitmq-c. Both programs print the same.

use std::process::Command;

use tempfile::TempDir;

use crate::stage::{Stage, run, source};

macro_rules! client_tests {
    ($module:ident, $needs:literal, $library:expr) => {
        scenarios!(
            $module,
            $needs,
            |stage| Client { stage, library: $library },
            [confirms, dead_lettering, ttl, priorities, direct_reply_to]
        );
    };
}

client_tests!(bunny, "needs Ruby with Bunny", Library::Bunny);
client_tests!(rabbitmq_c, "needs a C compiler and rabbitmq-c", Library::RabbitmqC);

enum Library {
    Bunny,
    RabbitmqC,
}

struct Client {
    stage: Stage,
    library: Library,
}

impl Client {
    fn run(&self, feature: &str) -> Vec<String> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command;
        match self.library {
            Library::Bunny => {
                command = self.stage.command("ruby");
                command.arg(source("features.rb"));
            }
            Library::RabbitmqC => {
                let binary = folder.path().join("features");
                let flags = ["-Wall", "-Wextra", "-lrabbitmq", "-o"];
                run(Command::new("cc").arg(source("features.c")).args(flags).arg(&binary));
                command = self.stage.command(binary);
            }
        }
        run(command.arg(feature).env("DEAD_QUEUE", self.stage.broker.name()))
    }
}

fn confirms(client: &Client) {
    let expected = ["fits: ack", "overflows: nack", "returned 312", "unroutable: ack"];
    assert_eq!(client.run("confirms"), expected);
}

fn dead_lettering(client: &Client) {
    let queue = &client.stage.name;
    let expected = [format!("oldest: maxlen in {queue}"), format!("refused: rejected in {queue}")];
    assert_eq!(client.run("dead_lettering"), expected);
}

fn ttl(client: &Client) {
    let queue = &client.stage.name;
    let expected = [
        format!("own deadline: expired in {queue}, expiration was 10"),
        format!("queue's deadline: expired in {queue}"),
    ];
    assert_eq!(client.run("ttl"), expected);
}

/// The queue's maximum is 5, so 9 counts as 5.
fn priorities(client: &Client) {
    assert_eq!(client.run("priorities"), ["5", "9", "3", "0"]);
}

fn direct_reply_to(client: &Client) {
    assert_eq!(client.run("direct_reply_to"), ["call-1: pong"]);
}
