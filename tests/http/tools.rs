//! Other projects' clients of the API, unchanged.

use std::env;
use std::process::Command;

use tempfile::TempDir;

use crate::api::*;

fn python() -> Command {
    Command::new(env::var_os("PYTHON").unwrap_or("python3".into()))
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let mut program = Program::spawn(command);
    let output = program.stdout.rest().join("\n");
    assert_eq!(program.exit_code(), Some(0), "{command:?} failed");
    output
}

#[test]
#[ignore = "needs Python with AMQPStorm"]
fn amqpstorm() {
    let (broker, api) = start();
    let _connection = broker.raw();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/http/amqpstorm_client.py");
    assert_eq!(run(python().arg(script).arg(format!("http://{}", api.address))), "done");
}

#[test]
#[ignore = "needs rabbitmqadmin"]
fn rabbitmqadmin() {
    let (_broker, api) = start();
    let folder = TempDir::new().unwrap();
    let script = env::var_os("RABBITMQADMIN").expect("RABBITMQADMIN names the script");
    let (host, port) = api.address.split_once(':').unwrap();
    let admin = |line: &str| {
        let flags = ["--host", host, "--port", port, "--format", "tsv", "--quiet"];
        run(python().current_dir(&folder).arg(&script).args(flags).args(line.split(' ')))
    };
    for line in [
        "declare vhost name=shop",
        "declare user name=app password=secret tags=management",
        "declare permission vhost=shop user=app configure=.* write=.* read=.*",
        "declare exchange name=events type=topic",
        "declare queue name=orders queue_type=quorum",
        "declare binding source=events destination=orders routing_key=order.#",
        r#"declare policy name=cap pattern=^orders definition={"max-length":9}"#,
        "declare vhost_limit vhost=shop name=max-queues value=5",
        "publish exchange=events routing_key=order.new payload=hello",
        "export saved.json",
    ] {
        admin(line);
    }
    assert_eq!(admin("list queues name messages policy"), "orders\t1\tcap");
    assert!(admin("get queue=orders").contains("hello"));
    assert_eq!(admin("show overview queue_totals.messages"), "1");
    for kind in ["bindings", "exchanges", "nodes", "permissions", "policies", "users", "vhosts"] {
        assert!(admin(&format!("list {kind}")).lines().count() > 0, "{kind}");
    }
    admin("purge queue name=orders");
    admin("delete queue name=orders");
    admin("import saved.json");
    assert_eq!(
        api.column("queues/%2F/orders/bindings", "routing_key"),
        json!(["orders", "order.#"])
    );
}
