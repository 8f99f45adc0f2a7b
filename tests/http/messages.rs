//! Publishing, getting, browsing and asking for a route.

use crate::api::*;

#[test]
fn every_property_survives_the_way_there_and_back() {
    let (broker, api) = start();
    api.create("queues/%2F/q");
    let mut raw = broker.raw();
    let message = Message { properties: every_property("guest"), ..publish("", "q", [0xff, 0]) };
    raw.send(message).await_ready("q", 1);
    let mut got = api.fetch("q", 1, "ack_requeue_false").is(200)[0].take();
    assert_has(
        &got,
        json!({
            "payload": "/wA=", "payload_encoding": "base64", "payload_bytes": 2, "exchange": "",
            "routing_key": "q", "redelivered": false, "message_count": 0,
        }),
    );
    assert_eq!(got["properties"].as_object().unwrap().len(), 14);
    got["properties"]["headers"] = json!({"a": [1, 2.5, null, {"b": true}], "c": "värde"});
    assert_eq!(api.post("exchanges/%2F/amq.default/publish", got.clone()).is(200)["routed"], true);
    assert_eq!(api.fetch("q", 9, "ack_requeue_false").is(200), json!([got]));
}

#[test]
fn a_publish_says_whether_it_was_routed() {
    let (broker, api) = start();
    api.create("queues/%2F/q");
    assert_eq!(api.publish("amq.default", "absent", "").is(200), json!({"routed": false}));
    let large = "x".repeat(2_000_000);
    assert_eq!(api.publish("amq.default", "q", &large).is(200), json!({"routed": true}));
    assert!(broker.raw().drain("q") == [large]);
    api.publish("absent", "q", "").is(404);
    api.publish("amq.rabbitmq.trace", "q", "").refuses(401, "internal");
    let path = "exchanges/%2F/amq.default/publish";
    let garbled = json!({"routing_key": "q", "payload": "!", "payload_encoding": "base64"});
    api.post(path, garbled).refuses(400, "base64");
    let expiring = json!({"routing_key": "q", "payload": "", "properties": {"expiration": "soon"}});
    api.post(path, expiring).refuses(400, "expiration");
}

#[test]
fn each_ackmode_settles_as_it_says() {
    let (broker, api) = start();
    api.create("queues/%2F/dead");
    let arguments = json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"});
    api.put("queues/%2F/q", json!({"arguments": arguments})).is(201);
    let mut raw = broker.raw();
    raw.publish_numbered("", "q", 0..5).await_ready("q", 5);
    let payloads = |count, ackmode| column(&api.fetch("q", count, ackmode).is(200), "payload");
    assert_eq!(payloads(2, "ack_requeue_true"), json!(["0", "1"]));
    assert_eq!(payloads(3, "reject_requeue_true"), json!(["0", "1", "2"]));
    assert_eq!(payloads(1, "ack_requeue_false"), json!(["0"]));
    assert_eq!(payloads(1, "reject_requeue_false"), json!(["1"]));
    assert_eq!(raw.drain("q"), ["2*", "3", "4"]);
    assert_eq!(raw.await_ready("dead", 1).drain("dead"), ["1"]);
    api.fetch("q", 1, "keep").refuses(400, "ackmode");
    api.fetch("absent", 1, "ack_requeue_true").is(404);
}

#[test]
fn browsing_leaves_a_queue_as_it_was() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 12);
    let path = |query| format!("queues/%2F/{queue}/messages?{query}");
    assert_eq!(api.column(&path("offset=2&count=3"), "payload"), json!(["2", "3", "4"]));
    let cut = json!([{"payload": "MQ==", "payload_bytes": 2}]);
    assert_has(&api.read(&path("offset=11&truncate=1&encoding=base64")), cut);
    assert_eq!(api.read(&path("offset=12")), json!([]));
    assert_eq!(raw.drain(&queue), numbered(0..12));
}

#[test]
fn a_route_is_told_without_a_publish() {
    let (_broker, api) = start();
    for queue in ["a", "b", "c"] {
        api.create(&format!("queues/%2F/{queue}"));
    }
    api.post("bindings/%2F/e/amq.topic/q/a", json!({"routing_key": "order.*"})).is(201);
    api.post("bindings/%2F/e/amq.topic/e/amq.headers", json!({"routing_key": "#"})).is(201);
    api.post("bindings/%2F/e/amq.headers/q/b", json!({"arguments": {"region": "eu"}})).is(201);
    let route = |question| api.post("exchanges/%2F/amq.topic/route", question).is(200);
    let both = json!({"routing_key": "order.new", "headers": {"region": "eu"}});
    assert_eq!(route(both), json!({"queues": ["a", "b"]}));
    assert_eq!(route(json!({"routing_key": "other"})), json!({"queues": []}));
    assert_eq!(api.column("queues", "messages"), json!([0, 0, 0]));
}

#[test]
fn browsing_shows_priorities_and_returns_as_a_get_would() {
    let (broker, api) = start();
    let mut raw = broker.confirming();
    raw.declare(Classic.declare("ranked", &[("x-max-priority", AMQPValue::LongInt(9))]));
    raw.declare(Quorum.declare("quorum", &[]));
    for queue in ["ranked", "quorum"] {
        for (body, priority) in [("low", 0), ("high", 7), ("last", 0), ("next", 7)] {
            raw.put(publish("", queue, body).with_priority(priority));
        }
        api.fetch(queue, 1, "reject_requeue_true").is(200);
        let browsed = api.read(&format!("queues/%2F/{queue}/messages"));
        assert_eq!(column(&browsed, "redelivered"), json!([true, false, false, false]), "{queue}");
        assert_eq!(column(&browsed, "payload"), json!(["high", "next", "low", "last"]));
        assert_eq!(browsed[0], api.fetch(queue, 1, "ack_requeue_false").is(200)[0]);
    }
}

#[test]
fn browsing_pages_through_a_backlog_on_disk() {
    const BACKLOG: usize = 1500;
    let (broker, api) = start();
    let mut raw = broker.confirming();
    raw.declare(declare_queue("q"));
    for number in 0..BACKLOG {
        raw.put(publish("", "q", format!("{number:04}").repeat(16 << 10)));
    }
    api.post("queues/%2F/q/get", json!({"count": 3, "ackmode": "ack_requeue_true"})).is(200);
    let page = |offset: usize| {
        let path = format!("queues/%2F/q/messages?offset={offset}&count=9999&truncate=4");
        api.column(&path, "payload").as_array().unwrap().clone()
    };
    let first = page(0);
    assert!((1000..=1024).contains(&first.len()), "{} are not 64 MiB", first.len());
    let all = [page(first.len()), first].into_iter().rev().flatten();
    assert!(all.eq((0..BACKLOG).map(|number| json!(format!("{number:04}")))));
    assert_eq!(api.read("queues/%2F/q")["message_bytes"], BACKLOG << 16);
}
