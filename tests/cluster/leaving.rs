//! Resetting, forgetting and demoting members, and losing touch with them.

use std::fs;
use std::net::TcpStream;

use serde_json::json;

use crate::harness::*;
use crate::operator::{LEVERETCTL, Outcome, leveretctl};
use crate::support::*;

const FORGOTTEN: &str = "was removed from its cluster";

#[test]
fn a_reset_wipes_a_single_node_but_not_the_files_of_others() {
    let broker = Broker::start(1);
    let stranger = format!("{}/notes.txt", broker.banner("data"));
    fs::write(&stranger, "mine").unwrap();
    broker.ctl(&["add_vhost", "gone"]);
    broker.try_ctl(&["reset"]).assert_fails(69, "run stop_app first");
    broker.ctl(&["stop_app"]);
    broker.ctl(&["reset"]);
    assert_eq!(broker.try_ctl(&["check_running"]).code, 69);
    broker.ctl(&["start_app"]);
    assert_eq!(broker.rows(&["list_vhosts"]), ["/"]);
    assert_eq!(fs::read_to_string(stranger).unwrap(), "mine");
}

#[test]
fn members_leave_one_by_one_starting_with_the_leader() {
    let cluster = Cluster::start(3);
    cluster[0].ctl(&["add_vhost", "shared"]);
    for node in 0..2 {
        cluster[node].ctl(&["stop_app"]);
        cluster[node].ctl(&["reset"]);
        assert_eq!(cluster.roster(node), [format!("{} disc up", name(node))]);
        assert_eq!(cluster[node].rows(&["list_vhosts"]), ["/"]);
    }
    eventually("the last is alone", || cluster.roster(2) == ["n2@test disc up"]);
    cluster[2].ctl(&["delete_vhost", "shared"]);
}

#[test]
fn a_forgotten_node_that_comes_back_serves_nobody_until_it_is_reset() {
    let mut cluster = Cluster::start(3);
    let forget = |cluster: &Cluster, name| cluster[0].try_ctl(&["forget_cluster_node", name]);
    forget(&cluster, "n2@test").assert_fails(69, "is running");
    forget(&cluster, "n0@test").assert_fails(69, "cannot forget itself");
    forget(&cluster, "n7@test").assert_fails(69, "not a member");
    cluster.kill(2);
    forget(&cluster, "n2").success();
    assert_eq!(cluster.roster(0), ["n0@test disc up", "n1@test disc up"]);

    let mut returned = cluster.spawn(2, &mut cluster.command(2));
    await_log(&returned, FORGOTTEN);
    let dir = cluster.data_dir(2);
    let ctl = |arguments: &[&str]| {
        let mut command = leveretctl(LEVERETCTL);
        Outcome::of(command.arg("--data-dir").arg(&dir).args(arguments), "")
    };
    eventually("it answers", || ctl(&["status"]).code == 0);
    ctl(&["start_app"]).assert_fails(69, FORGOTTEN);
    assert!(TcpStream::connect(cluster.amqp_address(2)).is_err());
    ctl(&["reset"]).success();
    ctl(&["join_cluster", &cluster.address(1)]).success();
    returned.kill();
    cluster.start_all();
}

#[test]
fn a_node_with_its_app_stopped_can_be_forgotten_unless_that_loses_the_majority() {
    let mut cluster = Cluster::start(3);
    cluster[1].ctl(&["stop_app"]);
    cluster.kill(2);
    eventually("it is missed", || cluster.roster(0)[2] == "n2@test disc down");
    cluster[0].try_ctl(&["forget_cluster_node", "n1"]).assert_fails(69, "no majority");
    cluster.start_all();
    cluster[0].ctl(&["forget_cluster_node", "n1"]);
    await_log(cluster[1].program(), FORGOTTEN);
}

#[test]
fn a_minority_refuses_changes_and_heals_or_is_reset_by_force() {
    let cluster = Cluster::start(3);
    cluster.isolate(0);
    eventually("it is alone", || cluster.roster(0)[1..].iter().all(|it| it.ends_with("down")));
    cluster[0].try_ctl(&["add_vhost", "refused"]).assert_fails(69, "majority");
    cluster[0].ctl(&["stop_app"]);
    cluster[0].try_ctl(&["reset"]).assert_fails(69, "force_reset");
    cluster[1].ctl(&["add_vhost", "meanwhile"]);
    cluster.heal();
    eventually("it has caught up", || cluster[0].rows(&["list_vhosts"]) == ["/", "meanwhile"]);

    cluster[0].ctl(&["force_reset"]);
    eventually("it is missed", || cluster.roster(1)[0] == "n0@test disc down");
    cluster.join(0, 1);
    cluster.await_whole();
}

#[test]
fn a_node_becomes_a_ram_node_only_where_no_failure_is_survived_the_less() {
    let mut cluster = Cluster::unlisted(4);
    (0..4).for_each(|node| cluster.start_node(node));
    let change = |node: usize, kind| cluster[node].try_ctl(&["change_cluster_node_type", kind]);
    change(0, "ram").assert_fails(69, "the only disc node");
    (1..3).for_each(|node| cluster.join(node, 0));
    cluster[3].ctl(&["stop_app"]);
    cluster[3].ctl(&["join_cluster", "--ram", &cluster.address(2)]);
    cluster[3].ctl(&["add_vhost", "through-a-ram-node"]);
    assert_eq!(cluster[3].ctl_json(&["cluster_status"])["ram_nodes"], json!([name(3)]));
    change(0, "ram").assert_fails(69, "add a disc node first");

    change(3, "disc").success();
    change(0, "ram").success();
    assert!(cluster[0].ctl(&["cluster_status"]).contains("RAM Nodes\n\nn0@test\n"));
    cluster.kill(0);
    cluster.kill(1);
    cluster[3].ctl(&["add_vhost", "with-two-of-three"]);
}
