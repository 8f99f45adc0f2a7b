//! An operator's commands for the replicas of queues.

use crate::{
    api::*,
    harness::*,
    view::{await_field, declare_quorum, names},
};

#[test]
fn members_come_and_go_one_by_one_and_by_node() {
    let cluster = Cluster::start(3);
    let (api, ctl) = (cluster.api(0), &cluster[1]);
    for queue in ["a", "b"] {
        declare_quorum(&api, queue, json!({"x-quorum-initial-group-size": 1}));
    }
    api.create("queues/%2F/classic");
    cluster[2].confirming().fill("a", &["one", "two"]);
    let members = || ["a", "b"].map(|it| api.read(&format!("queues/%2F/{it}"))["members"].take());

    ctl.try_ctl(&["delete_member", "a", "n0@test"]).assert_fails(69, "last replica");
    ctl.try_ctl(&["add_member", "a", "n7@test"]).assert_fails(69, "no node 'n7@test'");
    ctl.try_ctl(&["add_member", "classic", "n1@test"]).assert_fails(69, "not a quorum queue");
    ctl.try_ctl(&["add_member", "missing", "n1@test"]).assert_fails(65, "No such queue");

    ctl.ctl(&["add_member", "a", "n1@test"]);
    let status = json!([
        {"Node Name": name(0), "Raft State": "leader", "Synchronised": true},
        {"Node Name": name(1), "Raft State": "follower", "Membership": "voter", "Synchronised": true},
    ]);
    assert_has(&ctl.ctl_json(&["quorum_status", "a"]), status);
    assert_eq!(ctl.rows(&["grow", "n2@test", "even"]), ["/\ta\t3\tok"]);
    assert_eq!(members(), [names(&[0, 1, 2]), names(&[0])]);

    let refused = "/\tb\t1\terror: the last replica cannot be removed";
    assert_eq!(ctl.rows(&["shrink", "n0@test"]), ["/\ta\t2\tok", refused]);
    assert_eq!(ctl.rows(&["grow", "n2@test", "all", "--queue-pattern", "^b"]), ["/\tb\t2\tok"]);
    ctl.ctl(&["delete_member", "a", "n1@test"]);
    assert_eq!(members(), [names(&[2]), names(&[0, 2])]);
    assert_eq!(cluster[0].raw().drain("a"), ["one*", "two*"]);
}

#[test]
fn rebalance_spreads_the_leaders() {
    let cluster = Cluster::start(3);
    let api = cluster.api(0);
    for queue in numbered(0..6) {
        declare_quorum(&api, &queue, json!({}));
        cluster[1].confirming().fill(&queue, &["kept"]);
        let status = format!("queues/quorum/%2F/{queue}/status");
        eventually("all are in step", || {
            api.column(&status, "Synchronised") == json!(vec![true; 3])
        });
    }
    assert_eq!(cluster[1].rows(&["rebalance", "classic"]), ["n0@test\t6"]);
    assert_eq!(cluster[1].rows(&["rebalance"]), ["n0@test\t2", "n1@test\t2", "n2@test\t2"]);
    assert_eq!(api.column("queues", "messages"), json!(vec![1; 6]));
}

#[test]
fn sync_queue_returns_once_the_mirrors_have_the_messages() {
    let mut cluster = Cluster::start(3);
    let (api, path) = (cluster.api(1), "queues/%2F/q");
    cluster.api(0).put(path, json!({"durable": true})).is(201);
    cluster[0].confirming().fill("q", &["one", "two"]);
    assert_eq!(api.read(path).get("slave_nodes"), None);
    cluster[0].ctl(&["set_policy", "ha", "^", r#"{"ha-mode":"all","ha-sync-mode":"manual"}"#]);
    let mirrors = |cluster: &Cluster| {
        cluster[2].rows(&["list_queues", "leader", "slave_pids", "synchronised_slave_nodes"])
    };
    assert_eq!(mirrors(&cluster), ["n0@test\t[<n1@test>, <n2@test>]\t[]"]);

    cluster[2].ctl(&["sync_queue", "q"]);
    assert_eq!(mirrors(&cluster), ["n0@test\t[<n1@test>, <n2@test>]\t[n1@test, n2@test]"]);
    cluster.kill(0);
    await_field(&api, path, "/messages", json!(2));
    assert_eq!(api.read(path)["slave_nodes"].as_array().unwrap().len(), 1);
}
