//! Connections, channels and consumers.

use crate::api::*;

#[test]
fn a_connection_is_shown_with_its_channels_and_consumers() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.qos(consumer_prefetch(2)).subscribe(consume_as(&queue, "worker"));
    raw.bodies(2);
    raw.open_channel(2).enable_confirms();
    let (peer, local) = (raw.socket().local_addr().unwrap(), raw.socket().peer_addr().unwrap());
    let name = format!("{peer} -> {local}");
    let connection = json!({
        "name": name, "user": "guest", "vhost": "/", "state": "running", "channels": 2,
        "peer_host": "127.0.0.1", "peer_port": peer.port(), "protocol": "AMQP 0-9-1", "ssl": false,
        "client_properties": {"capabilities": {"consumer_cancel_notify": true}},
    });
    assert_has(&api.read(&format!("connections/{}", escape(&name))), connection.clone());
    for list in ["connections", "vhosts/%2F/connections", "connections/username/guest"] {
        assert_has(&api.read(list), json!([connection]));
    }
    let first = format!("{name} (1)");
    let channels = json!([
        {
            "name": first, "number": 1, "prefetch_count": 2, "messages_unacknowledged": 2,
            "consumer_count": 1, "confirm": false, "connection_details": {"name": name},
            "message_stats": {"publish": 3, "deliver_get": 2},
        },
        {"number": 2, "confirm": true, "consumer_count": 0},
    ]);
    assert_has(&api.read("channels"), channels.clone());
    assert_has(&api.read(&format!("connections/{}/channels", escape(&name))), channels);
    let consumers = json!([{
        "consumer_tag": "worker", "ack_required": true, "active": true, "prefetch_count": 2,
        "queue": {"name": queue, "vhost": "/"}, "channel_details": {"name": first},
    }]);
    assert_has(&api.read("consumers/%2F"), consumers.clone());
    for path in [format!("queues/%2F/{queue}"), format!("channels/{}", escape(&first))] {
        assert_has(&api.read(&path)["consumer_details"], consumers.clone());
    }
}

#[test]
fn only_the_single_active_consumer_is_shown_as_active() {
    let (broker, api) = start();
    api.put("queues/%2F/q", json!({"arguments": {"x-single-active-consumer": true}})).is(201);
    let _connections = ["first", "second"].map(|tag| {
        let mut raw = broker.raw();
        raw.subscribe(consume_as("q", tag));
        raw
    });
    assert_eq!(api.column("consumers", "activity_status"), json!(["single_active", "waiting"]));
    let queue = api.read("queues/%2F/q");
    assert_eq!(queue["single_active_consumer_tag"], "first");
    assert_eq!(queue["consumer_details"].as_array().unwrap().len(), 2);
}

#[test]
fn a_connection_is_closed_with_a_reason() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let path =
        format!("connections/{}", escape(api.read("connections")[0]["name"].as_str().unwrap()));
    api.with("x-reason", "maintenance").delete(&path).is(204);
    raw.expect_close("connection 320 0.0 CONNECTION_FORCED - maintenance");
    eventually("the connection is gone", || api.get(&path).status == 404);
    api.delete(&path).is(404);
}

#[test]
fn a_queue_names_its_owner_and_its_exclusive_consumer() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    raw.declare(declare_exclusive("owned"));
    raw.subscribe(basic::Consume { exclusive: true, ..consume_as("owned", "alone") });
    api.create("queues/%2F/shared");
    let (peer, local) = (raw.socket().local_addr().unwrap(), raw.socket().peer_addr().unwrap());
    let owner = json!({
        "name": format!("{peer} -> {local}"), "peer_host": "127.0.0.1", "peer_port": peer.port(),
    });
    let owned = json!({"owner_pid_details": owner, "exclusive_consumer_tag": "alone"});
    assert_has(&api.read("queues/%2F/owned"), owned.clone());
    let list = api.read("queues?columns=owner_pid_details,exclusive_consumer_tag");
    assert_eq!(list, json!([owned, {"exclusive_consumer_tag": null}]));
    api.delete("queues/%2F/owned").refuses(400, "exclusive");
}
