//! Each format, with names that try to be more than names.

use std::fs::File;
use std::io;

use serde_json::json;

use crate::{fixture::*, operator::*};

#[test]
fn names_stay_text() {
    let broker = Broker::start(1);
    for (name, in_table, in_csv) in [
        ("42", "42", r#""42""#),
        ("kö/%2F?a#b+c d", "kö/%2F?a#b+c d", r#""kö/%2F?a#b+c d""#),
        ("..", "..", r#""..""#),
        ("a\tb\u{1b}[2J\u{9b}", r"a\011b\033[2J\233", r#""a\011b\033[2J\233""#),
        (r#"a","b"#, r#"a","b"#, r#""a"",""b""#),
        ("=1+1", "=1+1", r#""'=1+1""#),
    ] {
        broker.raw().declare(declare_queue(name));
        assert_eq!(broker.rows(&["list_queues"]), [format!("{in_table}\t0")]);
        let csv = broker.ctl(&["list_queues", "--formatter", "csv"]);
        assert_eq!(csv, format!("\"name\",\"messages\"\n{in_csv},\"0\"\n"));
        assert_eq!(broker.ctl_json(&["list_queues"]), json!([{ "name": name, "messages": 0 }]));
        assert!(broker.ctl(&["delete_queue", name]).contains(&format!("'{in_table}'")));
    }
    broker.try_ctl(&["purge_queue", ""]).assert_fails(64, "cannot be empty");
}

#[test]
fn json_has_the_shapes_of_rabbitmqctl() {
    let broker = Broker::start(1);
    let mut raw = broker.raw();
    raw.declare(Quorum.declare("jobs", &[]));
    broker.replay(
        r#"
        $ list_users --formatter=json
        [
        {"user":"guest","tags":["administrator"]}
        ]
        $ list_queues durable policy arguments --formatter json
        [
        {"durable":true,"policy":"","arguments":[["x-queue-type","longstr","quorum"]]}
        ]
        $ list_connections peer_host protocol --formatter json
        [
        {"peer_host":[127,0,0,1],"protocol":[0,9,1]}
        ]
        $ list_policies --formatter json
        [
        ]
        $ add_user guest again --formatter json
        exit 70: {"result":"error","message":
        "#,
    );
    assert_eq!(broker.ctl_json(&["add_vhost", "shop"])["result"], "ok");
}

#[test]
fn headers_and_banners_can_be_left_out() {
    Broker::start(1).replay(
        "
        $ list_vhosts --no-table-headers
        Listing vhosts ...
        /
        $ list_vhosts -q --formatter pretty_table
        ┌──────┐
        │ name │
        ├──────┤
        │ /    │
        └──────┘
        ",
    );
}

#[test]
fn closed_pipe_is_no_failure_but_a_full_disk_is() {
    let broker = Broker::start(1);
    for arguments in [&["add_vhost", "shop"][..], &["status"], &["--help"]] {
        let (_, unread) = io::pipe().unwrap();
        let output = broker.leveretctl().args(arguments).stdout(unread).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    assert_eq!(broker.rows(&["list_vhosts"]), ["/", "shop"]);

    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = broker.leveretctl().args(["export_definitions", "-"]).stdout(full).output();
    assert_eq!(output.unwrap().status.code(), Some(74));
}

#[test]
fn bad_usage_exits_with_64() {
    for arguments in [&[][..], &["hop"], &["add_user"], &["list_users", "--hop"]] {
        Outcome::of(leveretctl(LEVERETCTL).args(arguments), "").assert_fails(64, "Usage");
    }
}

#[test]
fn forms_that_older_scripts_use() {
    let broker = Broker::start(1);
    broker.ctl(&[
        "-q",
        "-q",
        "-s",
        "-s",
        "list_queues",
        "--timeout",
        "infinity",
        "-p",
        "a",
        "-p",
        "/",
    ]);
    assert!(broker.ctl(&["-q", "list_users", "--table-headers"]).starts_with("user\ttags"));
    broker.ctl(&["node_health_check"]);
    broker.ctl(&["await_startup", "-t", "infinity"]);
    assert_eq!(broker.rows(&["list", "-m", "prom.*s$"]), ["rabbitmq_prometheus"]);
    broker.ctl(&["stop", "rabbitmq.pid"]);
    assert_eq!(broker.stop(rustix::process::Signal::TERM, || ()), Some(0));
}
