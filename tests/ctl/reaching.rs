//! Finding the broker, logging in to it, and running under RabbitMQ's names.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::{fixture::*, operator::*};

#[test]
fn data_folder_is_found_as_the_broker_finds_it() {
    let home = TempDir::new().unwrap();
    // Too long for the address of a socket.
    let data_home = home.path().join("long".repeat(40));
    let _broker = Broker::launch(leveret_on_free_ports().env("XDG_DATA_HOME", &data_home));
    let folder = data_home.join("leveret");
    for (variable, value) in [("XDG_DATA_HOME", &data_home), ("LEVERET_DATA_DIR", &folder)] {
        Outcome::of(leveretctl(LEVERETCTL).env(variable, value).arg("ping"), "").success();
    }
}

#[test]
fn deleting_guest_locks_nobody_out() {
    let broker = Broker::start(1);
    broker.ctl(&["delete_user", "guest"]);
    broker.ctl(&["add_user", "ann", "secret"]);
    assert_eq!(broker.rows(&["list_users"]), ["ann\t[]"]);
}

#[test]
fn url_takes_a_login_and_its_rights() {
    let broker = Broker::start(1);
    broker.ctl(&["add_user", "ann", "s:e/c@ret"]);
    broker.ctl(&["set_user_tags", "ann", "monitoring"]);
    let remote = |login: &str, arguments: &[&str]| {
        let url = format!("http://{login}{}/", broker.banner("http"));
        Outcome::of(leveretctl(LEVERETCTL).args(["--url", &url]).args(arguments), "")
    };
    remote("", &["list_users"]).success();
    remote("", &["--username", "ann", "--password", "s:e/c@ret", "status"]).success();
    remote("ann:s%3Ae%2Fc%40ret@", &["status"]).success();
    remote("ann:wrong@", &["status"]).assert_fails(77, "access refused");
    for command in ["list_users", "stop_app", "shutdown"] {
        remote("ann:s%3Ae%2Fc%40ret@", &[command]).assert_fails(77, "access refused");
    }

    let malformed = remote("ann:sec ret@", &["status"]);
    malformed.assert_fails(64, "--url must look like");
    assert!(!malformed.stderr.contains("ret"), "{malformed:?}");
}

#[test]
fn another_nodes_name_is_refused() {
    let broker = Broker::start(1);
    let nodes = broker.ctl_json(&["cluster_status"]);
    for node in [nodes["running_nodes"][0].as_str().unwrap(), "rabbit", "rabbit@localhost"] {
        broker.ctl(&["-n", node, "ping"]);
    }
    broker
        .try_ctl(&["-n", "rabbit@elsewhere", "stop_app"])
        .assert_fails(69, "not 'rabbit@elsewhere'");
    broker.raw().assert_served();
}

#[test]
fn stalled_broker_times_out() {
    let broker = Broker::start(1);
    broker.program().signal(Signal::STOP);
    broker.try_ctl(&["ping", "--timeout", "1"]).assert_fails(75, "no answer");
}

#[test]
fn links_answer_to_rabbitmqs_names() {
    let broker = Broker::start(1);
    let bin = TempDir::new().unwrap();
    for name in ["rabbitmqctl", "rabbitmq-diagnostics", "rabbitmq-plugins"] {
        symlink(LEVERETCTL, bin.path().join(name)).unwrap();
    }
    let run = |line: &str| {
        let (name, arguments) = line.split_once(' ').unwrap();
        let mut command = leveretctl(bin.path().join(name));
        command.env("LEVERET_DATA_DIR", broker.banner("data")).args(arguments.split(' '));
        Outcome::of(&mut command, "")
    };
    assert_eq!(run("rabbitmqctl -s list_vhosts").success(), "/\n");
    assert_eq!(run("rabbitmq-diagnostics -q ping").success(), "Ping succeeded\n");
    for plugin in ["rabbitmq_management", "rabbitmq-management", "--offline rabbitmq_prometheus"] {
        assert!(run(&format!("rabbitmq-plugins enable {plugin}")).success().contains("built in"));
    }
    run("rabbitmq-plugins enable rabbitmq_delayed_message_exchange").success();
    run("rabbitmq-plugins enable rabbitmq_mqtt").assert_fails(70, "rabbitmq_mqtt is not built in");
    assert!(run("rabbitmq-plugins list -e -m").success().contains("\nrabbitmq_management\n"));
}

#[test]
fn unescaped_password_does_not_change_the_host() {
    let broker = Broker::start(1);
    let address = broker.banner("http");
    for mark in ['/', '?', '#'] {
        let url = format!("http://{address}{mark}rest@{address}");
        let outcome = Outcome::of(leveretctl(LEVERETCTL).args(["--url", &url, "ping"]), "");
        outcome.assert_fails(64, "%23");
    }
}
