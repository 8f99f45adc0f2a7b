//! Founding a cluster and joining one.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;
use crate::operator::{LEVERETCTL, Outcome};
use crate::support::*;

fn started_apart(size: usize) -> Cluster {
    let mut cluster = Cluster::unlisted(size);
    (0..size).for_each(|node| cluster.start_node(node));
    cluster
}

#[test]
fn the_walk_through_in_the_docs_works() {
    let page = include_str!("../../docs/clustering.md");
    let mut script = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap().to_owned();
    let ports = [":5672", ":15672", ":15692", ":25672"].map(|usual| (usual, Port::reserve()));
    for (usual, port) in &ports {
        script = script.replace(&format!("{usual} "), &format!(":{} ", port.address().port()));
        script = script.replace(&format!("{usual}\n"), &format!(":{}\n", port.address().port()));
    }
    let (folder, programs) = (TempDir::new().unwrap(), Path::new(LEVERETCTL).parent().unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-ec", &format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}")]);
    shell.env_clear().env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    let Outcome { code, stdout, stderr } = Outcome::of(shell.current_dir(&folder), "");
    assert_eq!(code, 0, "{stdout}{stderr}");
    let running = stdout.split("Running Nodes\n\n").nth(1).unwrap().lines();
    let names = running.map_while(|line| Some(line.split_once('@')?.0));
    assert_eq!(names.collect::<Vec<_>>(), ["node1", "node2", "node3"]);
}

#[test]
fn listed_nodes_form_one_cluster_whichever_starts_last() {
    let mut cluster = Cluster::listed(3);
    let early = [2, 0].map(|node| (node, cluster.spawn(node, &mut cluster.command(node))));
    for (_, program) in &early {
        await_log(program, &format!("cannot talk to the node at {}", cluster.address(1)));
    }
    cluster.start_node(1);
    early.into_iter().for_each(|(node, program)| cluster.adopt(node, program));
    cluster.await_whole();
    let status = cluster[2].ctl_json(&["cluster_status"]);
    assert_eq!(status["running_nodes"], json!([name(0), name(1), name(2)]));
}

#[test]
fn a_wiped_founder_waits_for_its_cluster_and_takes_its_old_place() {
    let mut cluster = Cluster::start(3);
    cluster[1].ctl(&["add_vhost", "kept"]);
    (0..3).for_each(|node| cluster.kill(node));
    cluster.wipe(0);
    let mut alone = cluster.spawn(0, &mut cluster.command(0));
    await_log(&alone, "waiting for the listed peers");
    alone.signal(Signal::TERM);
    assert_eq!(alone.exit_code(), Some(0));

    cluster.start_all();
    assert_eq!(cluster[0].rows(&["list_vhosts"]), ["/", "kept"]);
    // The two that are left are a majority only if the new one votes and the old one does not.
    cluster.kill(1);
    cluster[0].ctl(&["add_vhost", "more"]);
}

#[test]
fn a_single_node_grows_into_a_cluster_and_keeps_its_data() {
    let mut cluster = Cluster::unlisted(2);
    let single = |cluster: &Cluster| {
        let mut command = leveret_on_free_ports();
        command.arg("--data-dir").arg(cluster.data_dir(0));
        command
    };
    cluster.launch(0, &mut single(&cluster));
    cluster.api(0).put("queues/%2F/kept", json!({"durable": true})).is(201);
    let message = json!({
        "properties": {"delivery_mode": 2}, "routing_key": "kept",
        "payload": "old", "payload_encoding": "string",
    });
    cluster.api(0).post("exchanges/%2F/amq.default/publish", message).is(200);
    cluster[0].ctl(&["stop_app"]);
    cluster[0].try_ctl(&["join_cluster", &cluster.address(1)]).assert_fails(69, "--cluster-listen");
    cluster.stop(0);

    (0..2).for_each(|node| cluster.start_node(node));
    cluster.join(1, 0);
    cluster.await_whole();
    assert_eq!(cluster.api(1).fetch("kept", 1, "ack_requeue_false").is(200)[0]["payload"], "old");

    cluster.stop(0);
    Outcome::of(&mut single(&cluster), "").assert_fails(1, "belongs to a member of a cluster");
}

#[test]
fn a_join_that_cannot_work_or_would_lose_data_changes_nothing() {
    let mut cluster = started_apart(2);
    let (join, nowhere) = (["join_cluster", &cluster.address(0)], Port::reserve());
    cluster[1].try_ctl(&join).assert_fails(69, "run stop_app first");
    cluster[1].ctl(&["stop_app"]);
    cluster[1].ctl(&["change_password", "guest", "chosen"]);
    cluster[1].try_ctl(&join).assert_fails(69, "run reset first");
    cluster[1].ctl(&["change_password", "guest", "guest"]);
    cluster[1].ctl(&["add_vhost", "precious"]);
    cluster[1].try_ctl(&join).assert_fails(69, "run reset first");
    for (peer, code, complaint) in [
        (nowhere.address().to_string(), 69, "cannot talk to the node"),
        (cluster.address(1), 69, "with itself"),
        ("host:port".into(), 64, "expected HOST:PORT"),
    ] {
        cluster[1].try_ctl(&["join_cluster", &peer]).assert_fails(code, complaint);
    }
    for (variable, value, complaint) in [
        ("LEVERET_CLUSTER_SECRET", "another", "its cluster secret differs"),
        ("RABBITMQ_NODENAME", &name(1), "already has a node named n1@test"),
    ] {
        cluster.stop(0);
        cluster.launch(0, cluster.command(0).env(variable, value));
        cluster[1].try_ctl(&join).assert_fails(69, complaint);
    }
    assert_eq!(cluster[1].rows(&["list_vhosts"]), ["/", "precious"]);

    cluster.restart(0);
    let pid = cluster.api(1).column("nodes", "os_pid");
    cluster[1].ctl(&["reset"]);
    assert_eq!(cluster.api(1).column("nodes", "os_pid"), pid);
    cluster[1].ctl(&join);
    assert!(cluster[1].ctl(&join).contains("already a member"));
    cluster.await_whole();
    assert_eq!(cluster[1].rows(&["list_vhosts"]), ["/"]);
}

#[test]
fn the_secret_is_needed_and_may_be_in_a_file_as_editors_save_it() {
    let (mut cluster, home) = (Cluster::listed(3), TempDir::new().unwrap());
    let without_secret = |cluster: &Cluster, node| {
        let mut command = cluster.command(node);
        command.env_remove("LEVERET_CLUSTER_SECRET").env("HOME", home.path());
        command
    };
    Outcome::of(&mut without_secret(&cluster, 1), "").assert_fails(1, "needs the cluster's secret");
    let (usual, other) = (home.path().join(".erlang.cookie"), home.path().join("other"));
    fs::write(&usual, "\n").unwrap();
    Outcome::of(&mut without_secret(&cluster, 1), "").assert_fails(1, "secret is empty");

    fs::write(usual, format!("{SECRET}\n")).unwrap();
    fs::write(&other, format!("\u{feff}{SECRET}\r\n")).unwrap();
    let one = cluster.spawn(1, &mut without_secret(&cluster, 1));
    let two = cluster.spawn(2, without_secret(&cluster, 2).arg("--cookie-file").arg(other));
    cluster.start_node(0);
    cluster.adopt(1, one);
    cluster.adopt(2, two);
    cluster.await_whole();
}

#[test]
fn a_wrong_secret_is_logged_once_and_probes_not_at_all() {
    let mut cluster = started_apart(1);
    let mut stranger = Cluster::unlisted(1);
    stranger.launch(0, stranger.command(0).env("LEVERET_CLUSTER_SECRET", "guess"));
    stranger[0].ctl(&["stop_app"]);
    for _ in 0..3 {
        drop(std::net::TcpStream::connect(cluster[0].banner("cluster")).unwrap());
        stranger[0].try_ctl(&["join_cluster", &cluster.address(0)]).assert_fails(69, "secret");
    }
    cluster[0].program().signal(Signal::TERM);
    let log = cluster[0].program().stderr.rest();
    cluster.stop(0);
    assert!(matches!(&log[..], [line] if line.contains("secret differs")), "{log:?}");
}

#[test]
fn nodes_on_one_host_differ_in_name_and_a_member_may_move() {
    let mut cluster = Cluster::start(2);
    cluster.stop(1);
    let (mut command, port) = (leveret_on_free_ports(), Port::reserve());
    command.args(["--cluster-listen", &port.address().to_string()]);
    command.env("LEVERET_CLUSTER_SECRET", SECRET).arg("--data-dir").arg(cluster.data_dir(1));
    cluster.launch(1, &mut command);
    let name = cluster[1].banner("node");
    assert!(name.starts_with(&format!("leveret-{}@", port.address().port())), "{name}");
    let moved = json!({"name": name, "address": port.address(), "type": "disc", "up": true});
    eventually("the move is known", || cluster.api(0).read("cluster")["nodes"][0] == moved);
}
