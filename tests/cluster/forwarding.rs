//! Classic queues through other nodes than their own.

use serde_json::json;

use crate::harness::*;
use crate::queues::*;
use crate::support::*;

fn two_shards_each(size: usize) -> Cluster {
    let mut cluster = Cluster::listed(size);
    cluster.shards = 2;
    cluster.start_all();
    cluster
}

#[test]
fn messages_keep_their_order_and_their_place() {
    let cluster = two_shards_each(3);
    cluster[0].raw().declare(Classic.declare("jobs", &[]));
    cluster[1].store_numbered("jobs", 0..3000);
    let mut raw = cluster[2].raw();
    raw.qos(consumer_prefetch(10)).subscribe(consume("jobs"));
    assert_eq!(raw.bodies(10), numbered(0..10));
    raw.assert_withheld("jobs", 2990);
    assert_eq!(raw.send((ack(2), ack(5))).bodies(2), ["10", "11"]);
    raw.close();
    let mut raw = cluster[1].raw();
    let first = ["0*", "2*", "3*", "5*", "6*", "7*", "8*", "9*", "10*", "11*", "12"];
    assert_eq!(raw.await_ready("jobs", 2998).drain("jobs")[..first.len()], first);

    let body = patterned(3 << 20);
    cluster[1].confirming().put(persistent("jobs", &body));
    let shown = cluster.api(2).read("queues/%2F/jobs/messages?truncate=1");
    assert_eq!(shown[0]["payload_bytes"], body.len());
    assert!(cluster[2].raw().await_message("jobs").body == body);
}

#[test]
fn channel_wide_prefetch_covers_queues_on_all_nodes() {
    let cluster = two_shards_each(2);
    for (node, queue) in ["near", "far"].into_iter().enumerate() {
        cluster[node].raw().declare(declare_queue(queue));
        cluster[node].store_numbered(queue, 0..20);
    }
    let mut raw = cluster[0].raw();
    raw.qos(channel_prefetch(3)).subscribe(consume("far"));
    assert_eq!(raw.bodies(3), numbered(0..3));
    raw.subscribe(consume("near"));
    raw.assert_withheld("near", 20);
    raw.qos(channel_prefetch(5)).bodies(2);
    raw.round_trip();
    assert!(raw.set_aside.is_empty());
    for tag in 1..=35 {
        raw.send(ack(tag)).delivery();
    }
    raw.send(ack_through(40)).close();
    cluster[1].raw().await_ready("far", 0).await_ready("near", 0);
}

#[test]
fn exclusivity_and_lifetimes_hold_across_nodes() {
    let cluster = two_shards_each(2);
    let (mut here, mut there) = (cluster[0].informed(), cluster[1].informed());
    here.declare(declare_exclusive("mine"));
    there.send(declare_exclusive("mine")).expect_close("channel 405 50.10 ...");
    there.open_channel(1).enable_confirms().put(publish("", "mine", "hello"));
    assert_eq!(here.drain("mine"), ["hello"]);

    here.declare(queue::Declare { auto_delete: true, ..declare_queue("brief") });
    let tag = there.subscribe(basic::Consume { exclusive: true, ..consume("brief") });
    here.send(consume("brief")).expect_close("channel 403 60.20 ...");
    there.send(cancel(&tag)).expect::<basic::CancelOk>();
    assert!(!here.open_channel(1).has_queue("brief"));

    here.declare(declare_queue("doomed"));
    let tag = there.subscribe(consume("doomed"));
    here.send(delete_queue("doomed")).expect::<queue::DeleteOk>();
    assert_eq!(there.expect::<basic::Cancel>().consumer_tag.as_str(), tag);
    here.close();
    assert!(!there.has_queue("mine"));
}

#[test]
fn direct_replies_dead_letters_and_refusals_cross_nodes() {
    const REPLIES: &str = "amq.rabbitmq.reply-to";
    let cluster = two_shards_each(3);
    let [mut first, mut second, mut third] = [0, 1, 2].map(|node| cluster[node].confirming());
    second.declare(declare_queue("requests"));
    first.subscribe(consume_no_ack(REPLIES));
    let properties = BasicProperties::default().with_reply_to(REPLIES.into());
    first.put(publish("", "requests", "question").with(properties));
    let address = third.await_message("requests").properties().reply_to().clone().unwrap();
    third.put(publish("", address.as_str(), "answer"));
    assert_eq!(first.bodies(1), ["answer"]);

    third.declare(Classic.declare("dead", &[]));
    let limit = [max_length(1), overflow("reject-publish")];
    second.declare(Classic.declare("small", &dead_letters_to("dead", &limit)));
    assert_eq!(["fits", "spills"].map(|it| first.offer(persistent("small", it))), [true, false]);
    first.discard_next("small").assert_holds("dead", &["fits"]);
}

#[test]
fn queue_is_unavailable_while_its_node_is_down() {
    let mut cluster = Cluster::start(3);
    let mut owner = cluster[0].raw();
    owner.declare(Classic.declare("jobs", &[]));
    owner.declare(declare_queue("transient"));
    owner.declare(declare_queue("left-over"));
    owner.declare(declare_exclusive("private"));
    cluster[1].store_numbered("jobs", 0..3);
    let (mut consumer, mut raw) = (cluster[2].informed(), cluster[1].confirming());
    consumer.qos(consumer_prefetch(2)).subscribe(consume("jobs"));
    consumer.bodies(2);

    cluster.kill(0);
    consumer.expect::<basic::Cancel>();
    assert!(!raw.offer(persistent("jobs", "lost")));
    assert_eq!(cluster.api(1).publish("amq.default", "jobs", "lost").status, 400);
    raw.send(get("jobs")).expect_close(
        "channel 404 60.70 NOT_FOUND - home node 'n0@test' of durable queue 'jobs' in vhost '/' \
         is down or inaccessible",
    );
    raw.open_channel(1).send(delete_queue("jobs")).expect_close("channel 404 50.40 ...");
    // Only a declare takes its place.
    assert!(!raw.open_channel(1).has_queue("transient"));
    cluster.api(1).get("queues/%2F/transient").is(200);
    raw.enable_confirms().declare(declare_queue("transient"));
    raw.put(publish("", "transient", "anew"));
    eventually("the exclusive queue has gone", || !raw.has_queue("private"));

    cluster.start_all();
    // It is for a session that has ended, and must settle nothing of the next.
    consumer.subscribe(consume("jobs"));
    assert_eq!(consumer.bodies(2), ["0", "1"]);
    consumer.send(ack_through(2)).close();
    assert_eq!(cluster[1].take_all("jobs"), numbered(0..3));
    assert_eq!(cluster[0].take_all("transient"), ["anew"]);
    assert!(!cluster[0].raw().has_queue("left-over"));
}

#[test]
fn silent_partition_confirms_nothing_and_loses_nothing() {
    let cluster = Cluster::start(3);
    cluster[0].raw().declare(Classic.declare("jobs", &[]));
    cluster[1].raw().declare(Classic.declare("source", &dead_letters_to("jobs", &[])));
    let mut raw = cluster[1].confirming();
    raw.put(persistent("jobs", "held")).put(persistent("source", "dead")).hold("jobs", 1);

    cluster.cut(0, 1);
    raw.discard_next("source");
    assert!(!raw.offer(persistent("jobs", "unheard")));
    cluster[2].raw().await_ready("jobs", 1);
    cluster.heal();
    cluster[2].raw().assert_holds("jobs", &["held*", "dead"]);
}

#[test]
fn locator_spreads_durable_queues() {
    let mut cluster = Cluster::start(2);
    let definition = json!({"queue-master-locator": "min-masters"});
    cluster
        .api(0)
        .put("policies/%2F/spread", json!({"pattern": "", "definition": definition}))
        .is(201);
    let mut raw = cluster[0].confirming();
    let queues = ["a", "b", "c", "d"].map(|name| raw.declare(Classic.declare(name, &[])));
    cluster.kill(1);
    assert_eq!(queues.map(|queue| raw.offer(persistent(&queue, "x"))), [true, false, true, false]);
}

#[test]
fn alarm_on_one_node_blocks_the_publishers_of_another() {
    let cluster = Cluster::start(2);
    cluster[0].raw().declare(declare_queue("jobs"));
    let mut raw = cluster[1].informed();
    cluster.api(0).put("node/memory-limit", json!({"absolute": 1})).is(204);
    let mut sent = 0;
    let blocked = loop {
        sent += 1;
        let answer = raw.send(publish("", "jobs", "x")).next_incoming().unwrap();
        if answer.channel == 0 {
            break answer.method;
        }
        assert!(sent < 100_000, "the publisher is never blocked");
    };
    assert!(format!("{blocked:?}").contains("low on memory"), "{blocked:?}");
    cluster.api(0).put("node/memory-limit", json!({"relative": 0.9})).is(204);
    raw.switch_to(0).expect::<connection::Unblocked>();
    raw.switch_to(1).await_confirms([sent]);
}
