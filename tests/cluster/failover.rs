//! Quorum queues through the loss of nodes.

use crate::api::{assert_has, column, json};
use crate::harness::*;
use crate::queues::*;
use crate::support::*;

#[test]
fn clients_on_other_nodes_carry_on_when_the_leader_dies() {
    let mut cluster = Cluster::start(3);
    cluster[0].raw().declare(led_here("jobs", &[]));
    let (mut publisher, mut consumer) = (cluster[1].confirming(), cluster[2].raw());
    consumer.qos(consumer_prefetch(2)).subscribe(consume("jobs"));
    publisher.fill("jobs", &["0", "1", "2"]);
    assert_eq!(consumer.bodies(2), ["0", "1"]);
    assert_eq!(consumer.send(ack(1)).bodies(1), ["2"]);
    publisher.put(publish("", "jobs", "3"));

    publisher.publish_numbered("", "jobs", 4..2000).flush();
    cluster.kill(0);
    publisher.publish_numbered("", "jobs", 2000..3000).await_confirms(5..=3000);
    for body in numbered(1..3000) {
        let delivery = consumer.delivery();
        assert_eq!(delivery.text(), body);
        assert!(delivery.method.redelivered || delivery.method.delivery_tag > 5);
        consumer.send(ack(delivery.method.delivery_tag));
    }
    consumer.assert_withheld("jobs", 0);
}

#[test]
fn leader_that_is_cut_off_confirms_nothing_until_it_is_back() {
    let cluster = Cluster::start(3);
    let mut stranded = cluster[0].confirming();
    stranded.declare(led_here("jobs", &[]));
    stranded.put(publish("", "jobs", "before"));
    cluster.isolate(0);
    stranded.send(publish("", "jobs", "stranded")).flush();
    cluster[1].confirming().put(publish("", "jobs", "during"));
    assert_eq!(cluster[2].raw().inspect("jobs").message_count, 2);
    cluster.heal();
    stranded.await_confirms([2]);
    assert_eq!(cluster[0].take_all("jobs"), ["before", "during", "stranded"]);
}

#[test]
fn without_a_majority_publishes_are_nacked_and_consumers_wait() {
    let cluster = Cluster::start(3);
    let (mut raw, mut consumer) = (cluster[0].confirming(), cluster[0].raw());
    raw.declare(led_here("jobs", &[]));
    let mut trader = cluster[0].raw();
    raw.put(publish("", "jobs", "traded"));
    trader.hold("jobs", 1).send(tx::Select {}).expect::<tx::SelectOk>();
    consumer.subscribe(consume_no_ack("jobs"));
    [1, 2].into_iter().for_each(|node| cluster.pause(node));
    trader.send((publish("", "jobs", "bought"), ack(1))).send(tx::Commit {}).flush();
    [1, 2].into_iter().for_each(|node| cluster.await_down(0, node));
    assert!(!raw.offer(publish("", "jobs", "refused")));
    trader.expect_close("channel 406 90.20 PRECONDITION_FAILED - partial tx completion");
    raw.send(get("jobs")).expect_close("connection 541 60.70 INTERNAL_ERROR - queue 'jobs' in...");
    [1, 2].into_iter().for_each(|node| cluster.resume(node));
    cluster.await_whole();
    cluster[1].confirming().put(publish("", "jobs", "taken"));
    assert!(std::iter::repeat_with(|| consumer.delivery().text()).take(4).any(|it| it == "taken"));
}

#[test]
fn commit_fails_if_a_failover_has_voided_its_acks() {
    let mut cluster = Cluster::start(3);
    cluster[0].raw().declare(led_here("jobs", &[]));
    cluster[0].store_numbered("jobs", 0..2);
    let [mut early, mut late] = [1, 1].map(|node| cluster[node].raw());
    for raw in [&mut early, &mut late] {
        raw.hold("jobs", 1).send(tx::Select {}).expect::<tx::SelectOk>();
    }
    cluster.kill(0);
    cluster.await_down(1, 0);
    cluster[1].raw().await_ready("jobs", 2);

    early.send((ack(1), tx::Commit {}));
    early.expect_close("channel 406 90.20 PRECONDITION_FAILED - partial tx completion");
    late.hold("jobs", 1).send((requeue(1), ack(2), tx::Commit {})).expect::<tx::CommitOk>();
    assert_eq!(late.drain("jobs"), ["1*"]);
}

#[test]
fn many_queues_fail_over_at_once_and_that_is_no_churn() {
    let mut cluster = Cluster::start(3);
    let queues = numbered(0..100);
    let declare = |name| {
        let arguments = json!({"x-queue-type": "quorum", "x-queue-leader-locator": "client-local"});
        json!({"vhost": "/", "name": name, "durable": true, "arguments": arguments})
    };
    let definitions = json!({"queues": Vec::from_iter(queues.iter().map(declare))});
    cluster.api(0).post("definitions", definitions).is(204);
    let publish_to_all = |broker: &Broker, body: &str| {
        broker.confirm_all(queues.iter().map(|queue| persistent(queue, body)));
    };
    publish_to_all(&cluster[1], "before");
    cluster.kill(0);
    publish_to_all(&cluster[2], "after");

    let (listed, mut raw) = (cluster.api(1).read("queues"), cluster[1].raw());
    for node in [1, 2] {
        let led = listed.as_array().unwrap().iter().filter(|it| it["leader"] == name(node));
        assert!(led.count() > 0);
    }
    assert_eq!(column(&listed, "messages"), json!(vec![2; queues.len()]));
    assert_eq!(raw.drain("57"), ["before*", "after"]);
    let churn = &cluster.api(1).read("overview")["churn_rates"];
    assert_has(churn, json!({"queue_created": 0, "queue_deleted": 0}));
}

#[test]
fn features_hold_across_a_failover() {
    let mut cluster = Cluster::start(3);
    let mut raw = cluster[1].confirming();
    raw.declare(Classic.declare("dead", &[]));
    for (queue, argument) in [
        ("limited", ("x-delivery-limit", 2.into())),
        ("short", max_length(2)),
        ("timed", message_ttl(1500)),
    ] {
        cluster[0].raw().declare(led_here(queue, &dead_letters_to("dead", &[argument])));
    }
    raw.fill("limited", &["poison"]).fill("short", &["oldest", "older"]);
    for tag in 1..=2 {
        raw.hold("limited", 1).send(requeue(tag));
    }
    raw.await_ready("limited", 1).fill("timed", &["stale"]);

    cluster.kill(0);
    raw.await_ready("dead", 1);
    assert_eq!(raw.await_message("limited").field("x-delivery-count"), Some(2i64.into()));
    raw.send(requeue(3)).await_ready("dead", 2).fill("short", &["new"]);
    raw.assert_holds("dead", &["stale", "poison", "oldest"]);
    assert_eq!(cluster[2].take_all("short"), ["older", "new"]);
}

#[test]
fn backlog_beyond_memory_survives_restarts_and_a_wiped_replica() {
    const COUNT: usize = 700;
    let mut cluster = Cluster::start(3);
    let mut raw = cluster[0].confirming();
    raw.declare(led_here("deep", &[]));
    let body = |number: usize| format!("{number:060000}");
    (0..COUNT).for_each(|number| _ = raw.send(publish("", "deep", body(number))).flush());
    raw.await_confirms(1..=COUNT as u64);
    assert!(cluster.api(0).read("queues/%2F/deep")["memory"].as_u64() < Some(36 << 20));

    cluster.kill(1);
    cluster.wipe(1);
    cluster.start_all();
    cluster.await_replicas(1, "deep", 3);
    (0..3).for_each(|node| cluster.kill(node));
    [1, 2].into_iter().for_each(|node| cluster.start_node(node));
    assert!(cluster[1].take_all("deep") == Vec::from_iter((0..COUNT).map(body)));
}

#[test]
fn leaders_are_spread_and_groups_have_the_size_asked_for() {
    let cluster = Cluster::start(3);
    let mut raw = cluster[0].confirming();
    let mut leaders = ["a", "b", "c"].map(|queue| {
        raw.declare(Quorum.declare(queue, &[]));
        raw.put(publish("", queue, "x"));
        cluster.await_replicas(0, queue, 3)["leader"].as_str().unwrap().to_owned()
    });
    leaders.sort();
    assert_eq!(leaders, [0, 1, 2].map(name));
    raw.declare(Quorum.declare("alone", &[("x-quorum-initial-group-size", 1.into())]));
    cluster.await_replicas(2, "alone", 1);
}

#[test]
fn single_node_takes_its_messages_into_a_cluster() {
    let mut cluster = Cluster::unlisted(3);
    let mut single = leveret_on_free_ports();
    let broker = Broker::launch(single.arg("--data-dir").arg(cluster.data_dir(0)));
    for (kind, queue) in [(Quorum, "safe"), (Classic, "plain")] {
        broker.raw().declare(kind.declare(queue, &[]));
        broker.store_numbered(queue, 0..500);
    }
    broker.stop(rustix::process::Signal::KILL, || {});

    cluster.start_node(0);
    cluster.config = format!("cluster_formation.classic_config.nodes.1 = {}\n", cluster.address(0));
    cluster.start_all();
    assert_eq!(cluster[1].take_all("plain"), numbered(0..500));
    cluster.await_replicas(2, "safe", 3);
    cluster.kill(0);
    assert_eq!(cluster[2].take_all("safe"), numbered(0..500));
}
