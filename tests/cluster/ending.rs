//! Queues that end before the cluster can agree to remove them.

use crate::harness::*;
use crate::queues::*;
use crate::support::*;

fn auto_deleted(declare: queue::Declare) -> queue::Declare {
    queue::Declare { auto_delete: true, ..declare }
}

/// Has a consumer come and go on a connection of its own.
fn abandon(broker: &Broker, queue: &str) {
    broker.raw().subscribe(consume(queue));
}

/// All at once, since each verdict takes a while.
#[track_caller]
fn assert_refused(brokers: &[&Broker], queues: &[&str]) {
    let mut publishers = Vec::new();
    for (broker, queue) in brokers.iter().flat_map(|it| queues.iter().map(move |q| (it, q))) {
        let mut publisher = broker.confirming();
        eventually(&format!("{queue} has ended"), || {
            let refusal = broker.raw().send(inspect_queue(queue)).reply::<queue::DeclareOk>().err();
            refusal.is_some_and(|it| it.starts_with("channel 404"))
        });
        publisher.send(persistent(queue, "late")).flush();
        publishers.push(publisher);
    }
    publishers.iter_mut().for_each(|it| _ = it.expect::<basic::Nack>());
}

#[test]
fn queue_that_ends_in_a_minority_confirms_nothing_and_survives_a_restart_whole() {
    let mut cluster = Cluster::start(3);
    let (mut owner, mut lessee) = (cluster[0].raw(), cluster[0].raw());
    owner.declare(auto_deleted(Classic.declare("left", &[])));
    owner.declare(declare_queue("transient"));
    owner.declare(declare_exclusive("private"));
    lessee.declare(Classic.declare("leased", &[("x-expires", 500.into())]));
    lessee.subscribe(consume("leased"));
    cluster[0].store_numbered("left", 0..3);
    [1, 2].into_iter().for_each(|node| cluster.kill(node));
    [1, 2].into_iter().for_each(|node| cluster.await_down(0, node));

    drop((owner, lessee));
    abandon(&cluster[0], "left");
    // Asking for it would renew its lease.
    eventually("all but one have ended", || Scrape::of(&cluster[0]).total("queues") == 1.0);
    let mut publisher = cluster[0].confirming();
    publisher.send(publish("", "private", "late")).flush();
    assert_refused(&[&cluster[0]], &["left", "leased"]);
    publisher.expect::<basic::Nack>();

    cluster.restart(0);
    assert_eq!(cluster[0].raw().inspect("left").message_count, 3);
    assert_refused(&[&cluster[0]], &["transient"]);
}

#[test]
fn end_of_a_replicated_queue_outlasts_its_leader() {
    let mut cluster = Cluster::start(5);
    let pair = serde_json::json!({"ha-mode": "nodes", "ha-params": [name(0), name(1)]});
    cluster[0].ctl(&["set_policy", "pair", "^mirrored", &pair.to_string()]);
    for queue in ["mirrored", "plain"] {
        cluster[0].raw().declare(auto_deleted(Classic.declare(queue, &[])));
        cluster[1].store_numbered(queue, 0..3);
    }
    (2..5).for_each(|node| cluster.kill(node));
    (2..5).for_each(|node| cluster.await_down(0, node));

    ["mirrored", "plain"].into_iter().for_each(|queue| abandon(&cluster[0], queue));
    assert_refused(&[&cluster[0], &cluster[1]], &["mirrored", "plain"]);
    (0..2).for_each(|node| cluster.kill(node));
    cluster.start_all();
    eventually("only the plain one is back", || {
        cluster.api(2).column("queues", "name") == serde_json::json!(["plain"])
    });
    assert_eq!(cluster[2].take_all("plain"), numbered(0..3));
}

#[test]
fn publishes_that_race_with_a_queues_end_are_confirmed() {
    let cluster = Cluster::start(3);
    let mut publishers = [0, 1].map(|node| cluster[node].confirming());
    for (round, kind) in (0..6).zip([Classic, Quorum].into_iter().cycle()) {
        let mut owner = cluster[0].raw();
        owner.declare(kind.declare("brief", &[]));
        publishers.iter_mut().for_each(|it| _ = it.put(publish("", "brief", "early")));
        owner.send(delete_queue("brief")).flush();
        for publisher in publishers.iter_mut() {
            (0..50).for_each(|_| _ = publisher.send(publish("", "brief", "racing")).flush());
        }
        owner.expect::<queue::DeleteOk>();
        publishers.iter_mut().for_each(|it| it.await_confirms(round * 51 + 2..=round * 51 + 51));
    }
}
