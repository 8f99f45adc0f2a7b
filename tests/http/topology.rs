//! Queues, exchanges and bindings.

use crate::api::*;

#[test]
fn a_queue_is_declared_read_back_and_deleted() {
    let (broker, api) = start();
    let queue =
        json!({"durable": true, "arguments": {"x-queue-type": "quorum", "x-max-length": 5}});
    api.put("queues/%2F/q", queue.clone()).is(201);
    api.put("queues/%2F/q", queue.clone()).is(204);
    api.put("queues/%2F/q", json!({"durable": true})).refuses(400, "inequivalent arg");
    let shown = api.read("queues/%2F/q");
    assert_has(&shown, queue);
    assert_has(
        &shown,
        json!({
            "name": "q", "vhost": "/", "type": "quorum", "auto_delete": false, "exclusive": false,
            "state": "running", "delivery_limit": 20, "messages": 0, "consumers": 0,
            "message_stats": {"publish": 0, "deliver_get_details": {"rate": 0.0}},
        }),
    );
    assert!(broker.raw().has_queue("q"));
    api.delete("queues/%2F/q").is(204);
    api.delete("queues/%2F/q").is(404);
    api.get("queues/%2F/q").is(404);
    api.put("queues/absent/q", json!({})).is(404);
    api.put("queues/%2F/amq.q", json!({})).is(401);
}

#[test]
fn counts_are_current() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 5);
    raw.hold(&queue, 3).send(ack(1)).inspect(&queue);
    let counts = json!({"messages": 4, "messages_ready": 2, "messages_unacknowledged": 2});
    let stats = json!({"publish": 5, "get": 3, "deliver_get": 3, "ack": 1});
    for shown in [api.read("queues")[0].take(), api.read("vhosts/%2F")] {
        assert_has(&shown, counts.clone());
        assert_has(&shown["message_stats"], stats.clone());
    }
    assert_has(&api.read("overview"), json!({"queue_totals": counts, "message_stats": stats}));
    api.delete(&format!("queues/%2F/{queue}")).is(204);
    assert_has(&api.read("overview")["message_stats"], stats);
}

#[test]
fn a_delete_or_purge_respects_its_conditions_and_exclusive_owners() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 2);
    let path = format!("queues/%2F/{queue}");
    api.delete(&format!("{path}?if-empty=true")).refuses(400, "not empty");
    api.delete(&format!("{path}?if-empty=yes")).refuses(400, "if-empty");
    api.delete(&format!("{path}/contents")).is(204);
    assert_eq!(api.read(&path)["messages"], 0);
    raw.subscribe(consume(&queue));
    api.delete(&format!("{path}?if-unused=true")).refuses(400, "in use");
    api.delete(&path).is(204);
    raw.expect::<basic::Cancel>();

    raw.declare(declare_exclusive("owned"));
    assert_eq!(api.read("queues/%2F/owned")["exclusive"], true);
    api.delete("queues/%2F/owned").refuses(400, "exclusive");
    api.delete("queues/%2F/owned/contents").refuses(400, "exclusive");
    api.fetch("owned", 1, "ack_requeue_false").refuses(400, "exclusive");
    api.get("queues/%2F/owned/messages").refuses(400, "exclusive");
}

#[test]
fn an_exchange_is_declared_read_back_and_deleted() {
    let (_broker, api) = start();
    let exchange =
        json!({"type": "topic", "durable": true, "auto_delete": false, "internal": false});
    api.put("exchanges/%2F/x", exchange.clone()).is(201);
    api.put("exchanges/%2F/x", exchange.clone()).is(204);
    api.put("exchanges/%2F/x", json!({"type": "fanout"})).refuses(400, "inequivalent arg");
    api.post("bindings/%2F/e/x/e/amq.fanout", json!({})).is(201);
    assert_has(&api.read("exchanges/%2F/x"), exchange);
    assert_has(&api.read("exchanges/%2F/amq.default"), json!({"name": "", "type": "direct"}));
    api.delete("exchanges/%2F/x?if-unused=true").refuses(400, "in use");
    api.delete("exchanges/%2F/x").is(204);
    api.delete("exchanges/%2F/x").is(404);
    api.delete("exchanges/%2F/amq.direct").is(401);
    api.delete("exchanges/%2F/amq.default").is(401);
}

#[test]
fn a_binding_is_found_again_by_its_location() {
    let (_broker, api) = start();
    api.create("queues/%2F/q");
    let between = "bindings/%2F/e/amq.topic/q/q";
    for (binding, start_of_key) in [
        (json!({"routing_key": "", "arguments": {}}), "~"),
        (json!({"routing_key": "a.#", "arguments": {}}), "a.%23"),
        (json!({"routing_key": "~ +", "arguments": {}}), "%7E+%2B"),
        (json!({"routing_key": "a.#", "arguments": {"z": 1, "a": [true]}}), "a.%23~"),
    ] {
        let created = api.post(between, binding.clone());
        let location = created.headers["location"].to_str().unwrap();
        let path = format!("bindings/%2F/e/amq.topic/q/{location}");
        created.is(201);
        let shown = api.read(&path);
        assert_has(&shown, binding);
        assert!(shown["properties_key"].as_str().unwrap().starts_with(start_of_key), "{shown}");
        assert_eq!(api.read(between), json!([shown]));
        api.delete(&path).is(204);
        api.delete(&path).is(404);
    }
    api.post("bindings/%2F/e/amq.topic/q/absent", json!({})).is(404);
    api.post("bindings/%2F/e/amq.default/q/q", json!({})).is(401);
}

#[test]
fn bindings_are_listed_from_either_end() {
    let (_broker, api) = start();
    api.create("queues/%2F/q");
    api.post("bindings/%2F/e/amq.direct/q/q", json!({"routing_key": "k"})).is(201);
    api.post("bindings/%2F/e/amq.topic/e/amq.direct", json!({})).is(201);
    assert_eq!(api.column("bindings", "source"), json!(["", "amq.direct", "amq.topic"]));
    assert_eq!(api.column("queues/%2F/q/bindings", "routing_key"), json!(["q", "k"]));
    let ends = |path: &str| api.column(&format!("exchanges/%2F/{path}"), "destination_type");
    assert_eq!(ends("amq.direct/bindings/source"), json!(["queue"]));
    assert_eq!(ends("amq.direct/bindings/destination"), json!(["exchange"]));
    assert_eq!(ends("amq.default/bindings/source"), json!(["queue"]));
}

#[test]
fn the_bindings_between_two_ends_leave_out_their_neighbours() {
    let (_broker, api) = start();
    for name in ["a", "b", "c"] {
        api.create(&format!("queues/%2F/{name}"));
        api.create(&format!("exchanges/%2F/{name}"));
        for (kind, key) in [("q", ""), ("q", name), ("e", "onward")] {
            let path = format!("bindings/%2F/e/amq.direct/{kind}/{name}");
            api.post(&path, json!({"routing_key": key})).is(201);
        }
    }
    let keys = |ends: &str| api.column(&format!("bindings/%2F/e/{ends}"), "routing_key");
    assert_eq!(keys("amq.direct/q/b"), json!(["", "b"]));
    assert_eq!(keys("amq.direct/e/b"), json!(["onward"]));
    assert_eq!(keys("amq.default/q/b"), json!(["b"]));
    assert_eq!(keys("amq.direct/q/absent"), json!([]));
}
