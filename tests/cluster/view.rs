//! The whole cluster, as the HTTP API and `leveretctl` show it from any node.

use std::{thread, time::Duration};

use crate::{api::*, harness::*};

pub fn names(nodes: &[usize]) -> Value {
    nodes.iter().map(|&node| name(node)).collect()
}

/// A quorum queue that the node leads.
pub fn declare_quorum(api: &Api, queue: &str, mut arguments: Value) {
    arguments["x-queue-type"] = "quorum".into();
    arguments["x-queue-leader-locator"] = "client-local".into();
    let path = format!("queues/%2F/{queue}");
    api.put(&path, json!({"durable": true, "arguments": arguments})).is(201);
    await_field(api, &path, "/state", json!("running"));
}

#[track_caller]
pub fn await_field(api: &Api, path: &str, pointer: &str, expected: Value) {
    eventually(&format!("{pointer} of {path} is {expected}"), || {
        api.read(path).pointer(pointer) == Some(&expected)
    });
}

fn connection_name(raw: &Raw) -> String {
    format!("{} -> {}", raw.socket().local_addr().unwrap(), raw.socket().peer_addr().unwrap())
}

/// No two nodes have a queue on the same shard throughout.
fn uneven_cluster() -> Cluster {
    let mut cluster = Cluster::listed(3);
    let programs = [3, 1, 2].into_iter().enumerate().map(|(node, shards)| {
        cluster.shards = shards;
        cluster.spawn(node, &mut cluster.command(node))
    });
    for (node, program) in Vec::from_iter(programs).into_iter().enumerate() {
        cluster.adopt(node, program);
    }
    cluster.await_whole();
    cluster
}

#[test]
fn every_node_shows_the_same_queues_clients_and_totals() {
    let cluster = uneven_cluster();
    let single = json!({"x-single-active-consumer": true});
    cluster.api(0).put("queues/%2F/classic", json!({"durable": true})).is(201);
    declare_quorum(&cluster.api(1), "quorum", single);
    let [mut first, mut second, mut third] = [0, 1, 2].map(|node| cluster[node].confirming());
    third.declare(declare_exclusive("own"));
    first.fill("classic", &["a"]).fill("quorum", &["a", "b"]);
    second.fill("classic", &["b", "c"]);
    second.subscribe(basic::Consume { exclusive: true, ..consume_as("classic", "only") });
    third.qos(consumer_prefetch(1)).subscribe(consume_as("quorum", "active"));
    first.subscribe(consume_as("quorum", "next"));
    assert_eq!((second.bodies(3).len(), third.bodies(1).len()), (3, 1));

    let queues = json!([
        {
            "name": "classic", "node": name(0), "state": "running", "messages_unacknowledged": 3,
            "exclusive_consumer_tag": "only", "message_stats": {"publish": 3},
        },
        {"name": "own", "node": name(2), "owner_pid_details": {"name": connection_name(&third)}},
        {
            "name": "quorum", "node": name(1), "leader": name(1), "messages": 2, "consumers": 2,
            "members": names(&[0, 1, 2]), "online": names(&[0, 1, 2]),
            "single_active_consumer_tag": "active",
        },
    ]);
    let consumers = json!([
        {"consumer_tag": "only", "activity_status": "up", "channel_details": {"node": name(1)}},
        {"consumer_tag": "active", "active": true, "channel_details": {"node": name(2)}},
        {"consumer_tag": "next", "active": false, "channel_details": {"node": name(0)}},
    ]);
    for node in 0..3 {
        let api = cluster.api(node);
        assert_has(&api.read("queues"), queues.clone());
        assert_has(&api.read("consumers"), consumers.clone());
        for (queue, consumer_count) in queues.as_array().unwrap().iter().zip([1, 0, 2]) {
            let shown = api.read(&format!("queues/%2F/{}", queue["name"].as_str().unwrap()));
            assert_has(&shown, queue.clone());
            assert_eq!(shown["consumer_details"].as_array().unwrap().len(), consumer_count);
        }
        for list in ["connections?sort=node", "channels?sort=node"] {
            assert_eq!(api.column(list, "node"), names(&[0, 1, 2]));
        }
        let overview = api.read("overview");
        let totals = json!({
            "node": name(node), "queue_totals": {"messages": 5},
            "object_totals": {"connections": 3, "queues": 3, "consumers": 3},
            "message_stats": {"publish": 5, "deliver": 4},
        });
        assert_has(&overview, totals);
        let amqp = overview["listeners"].as_array().unwrap().iter();
        let amqp = amqp.filter(|it| it["protocol"] == "amqp").map(|it| it["node"].clone());
        assert_eq!(Value::from_iter(amqp), names(&[0, 1, 2]));
        assert_eq!(api.read("exchanges/%2F/amq.default")["message_stats"]["publish_in"], 5);
        assert_eq!(api.column("nodes", "processors"), json!([3, 1, 2]));
        let latency = json!({"confirm": {"count": 3}, "wait": {"count": 3}});
        assert_has(&api.read("latency/%2F/classic?seconds=60"), latency);
        assert_eq!(api.column("advice", "name"), json!(["classic", "quorum"]));
    }
    assert_eq!(cluster[2].rows(&["list_queues", "--local", "name"]), ["own"]);

    let api = cluster.api(0);
    let stranger = api.add_user("stranger", "management");
    for list in ["queues", "connections", "channels", "consumers", "latency"] {
        assert_eq!(stranger.read(list), json!([]), "{list}");
    }
    let path = format!("connections/{}", escape(&connection_name(&third)));
    stranger.delete(&path).is(401);
    api.with("x-reason", "enough").delete(&path).is(204);
    assert!(third.next_close().contains("enough"));
    await_field(&api, "queues/%2F/quorum", "/single_active_consumer_tag", json!("next"));
    api.delete("connections/username/guest").is(204);
    assert!(second.next_close().contains("320"));
}

#[test]
fn nodes_that_are_paused_or_dead_are_shown_as_down() {
    let mut cluster = Cluster::start(3);
    let api = cluster.api(0);
    cluster.api(2).put("queues/%2F/classic", json!({"durable": true})).is(201);
    declare_quorum(&cluster.api(2), "quorum", json!({}));
    cluster[0].confirming().fill("classic", &["a"]).fill("quorum", &["a", "b"]);
    api.get("health/checks/node-is-quorum-critical").is(200);

    cluster.pause(2);
    assert_eq!(api.column("nodes", "running"), json!([true, true, false]));
    cluster.kill(2);
    await_field(&api, "queues/%2F/quorum", "/messages", json!(2));
    let [classic, quorum] = ["classic", "quorum"].map(|it| api.read(&format!("queues/%2F/{it}")));
    assert_has(&classic, json!({"node": name(2), "state": "down"}));
    assert_eq!(classic.get("messages"), None);
    assert_has(&quorum, json!({"members": names(&[0, 1, 2]), "online": names(&[0, 1])}));
    assert!(quorum["leader"] == name(0) || quorum["leader"] == name(1), "{quorum}");
    assert_has(&api.read("nodes/n2@test"), json!({"type": "disc", "running": false}));
    let states = json!({name(0): "running", name(1): "running", name(2): "nodedown"});
    assert_eq!(api.column("vhosts", "cluster_state"), json!([states]));
    api.get("advice/%2F/classic").refuses(503, "serves");
    api.get("healthchecks/node/n2@test").is(503);
    assert_eq!(cluster[1].rows(&["list_queues", "--offline", "name"]), ["classic"]);
    assert_eq!(cluster[1].rows(&["list_queues", "--online", "name"]), ["quorum"]);

    let critical = |api: &Api| api.get("health/checks/node-is-quorum-critical").is(503);
    assert_eq!(column(&critical(&api)["queues"], "name"), json!(["quorum"]));
    assert_eq!(critical(&api.add_user("stranger", "management"))["queues"], json!([]));
    cluster[0].try_ctl(&["check_if_node_is_quorum_critical"]).assert_fails(69, "lose their quorum");

    cluster.kill(1);
    await_field(&api, "queues/%2F/quorum", "/state", json!("minority"));
    assert_has(&api.read("queues/%2F/quorum"), json!({"leader": null, "online": names(&[0])}));
}

#[test]
fn traffic_from_before_a_node_has_started_is_not_taken_for_a_rate() {
    let mut cluster = Cluster::start(3);
    cluster.stop(2);
    let mut raw = cluster[0].raw();
    let queue = cluster[0].filled_queue(&mut raw, 500);
    cluster.start_all();
    let none = json!({"message_stats": {"publish": 500, "publish_details": {"rate": 0.0}}});
    for path in ["overview", "vhosts/%2F", &format!("queues/%2F/{queue}")] {
        assert_has(&cluster.api(2).read(path), none.clone());
    }
}

#[test]
fn an_alarm_shows_on_every_node_and_refuses_their_publishes() {
    let cluster = Cluster::start(2);
    let api = cluster.api(0);
    cluster.api(1).put("node/memory-limit", json!({"absolute": 1})).is(204);
    eventually("publishes are refused", || api.publish("amq.default", "none", "").status == 503);
    let alarms = json!([{"node": name(1), "resource": "memory"}]);
    assert_eq!(api.get("health/checks/alarms").is(503)["alarms"], alarms);
    assert_eq!(api.column("nodes", "mem_alarm"), json!([false, true]));
    api.get("health/checks/local-alarms").is(200);
    cluster.api(1).get("health/checks/local-alarms").is(503);
}

#[test]
fn a_third_node_names_the_bottleneck_of_a_queue_whose_consumer_is_on_a_second() {
    let cluster = uneven_cluster();
    let mut raw = cluster[0].raw();
    let queue = cluster[0].filled_queue(&mut raw, 2000);
    let mut consumer = cluster[2].raw();
    consumer.qos(consumer_prefetch(4)).subscribe(consume(&queue));
    let (api, path) = (cluster.api(1), format!("advice/%2F/{queue}?seconds=1"));
    eventually("the consumer is said to be slow, by its acks", || {
        let tag = consumer.delivery().method.delivery_tag;
        thread::sleep(Duration::from_millis(30));
        consumer.send(ack(tag)).flush();
        let advice = api.read(&path);
        advice["bottleneck"] == "slow_consumers" && advice["prefetch"].is_u64()
    });
    eventually("the timeline has the acks", || {
        let intervals = api.read("latency-timeline?seconds=60");
        intervals.as_array().unwrap().iter().any(|it| it["ack"]["count"] != 0)
    });
}
