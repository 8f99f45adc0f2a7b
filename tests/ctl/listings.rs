//! Queues, exchanges, bindings, connections, channels and consumers: listing and ending them.

use crate::fixture::*;

/// Leaves `jobs` with one message unacknowledged and two ready.
fn work(broker: &Broker) -> Raw {
    let mut raw = broker.confirming();
    raw.declare(Classic.declare("jobs", &[max_length(9)]));
    raw.fill("jobs", &["a", "b", "c"]).qos(consumer_prefetch(1));
    raw.subscribe(consume_as("jobs", "worker"));
    raw.delivery();
    raw
}

#[test]
fn queues() {
    let broker = Broker::start(4);
    let _worker = work(&broker);
    broker.replay(
        r#"
        $ list_queues
        Timeout: 60.0 seconds ...
        Listing queues for vhost / ...
        name→messages
        jobs→3
        $ -q set_policy brief ^jobs$ {"message-ttl":600000}
        $ -s list_queues name messages_ready,messages_unacknowledged consumers durable type state policy
        jobs→2→1→1→true→classic→running→brief
        $ -s list_queues message_bytes arguments effective_policy_definition
        3→[{"x-max-length",9},{"x-queue-type","classic"}]→[{"message-ttl",600000}]
        $ list_queues name colour
        exit 64: Info key(s) colour are not supported
        $ -q list_queues -p none
        $ -q delete_queue jobs --if-empty
        exit 69: not empty
        $ -q delete_queue jobs --if-unused
        exit 69: in use
        $ purge_queue jobs
        Purging queue 'jobs' in vhost '/' ...
        $ -s list_queues
        jobs→1
        $ delete_queue jobs
        Deleting queue 'jobs' on vhost '/' ...
        Queue was successfully deleted with 0 ready messages
        $ -q delete_queue jobs
        exit 64: No such queue was found
        $ -q purge_queue jobs
        exit 65: was not found
        "#,
    );
}

#[test]
fn exchanges_and_bindings() {
    let broker = Broker::start(1);
    let mut raw = work(&broker);
    let arguments = table(&[("kind", strings(&["a", "b"]))]);
    raw.send(queue::Bind { arguments, ..bind("jobs", "amq.topic", "a.#") })
        .expect::<queue::BindOk>();
    let exchanges = broker.rows(&["list_exchanges"]);
    assert_eq!(exchanges[..3], ["\tdirect", "amq.direct\tdirect", "amq.fanout\tfanout"]);
    assert_eq!(
        broker.rows(&["list_bindings"]),
        [
            "\texchange\tjobs\tqueue\tjobs\t[]",
            "amq.topic\texchange\tjobs\tqueue\ta.#\t[{\"kind\",[\"a\",\"b\"]}]"
        ]
    );
}

#[test]
fn connections_channels_and_consumers() {
    let broker = Broker::start(4);
    let worker = work(&broker);
    let client = worker.socket().local_addr().unwrap();
    let (port, pid) = (client.port(), format!("{client}->{}", broker.banner("amqp")));
    broker.replay(&format!(
        "
        $ list_connections
        Listing connections ...
        user→peer_host→peer_port→state
        guest→127.0.0.1→{port}→running
        $ -s list_connections pid vhost channels protocol auth_mechanism ssl
        <{pid}>→/→1→{{0,9,1}}→PLAIN→false
        $ list_channels
        Listing channels ...
        pid→user→consumer_count→messages_unacknowledged
        <{pid}(1)>→guest→1→1
        $ -s list_channels connection number confirm prefetch_count
        <{pid}>→1→true→1
        $ list_consumers
        Listing consumers in vhost / ...
        queue_name→channel_pid→consumer_tag→ack_required→prefetch_count→active→arguments
        jobs→<{pid}(1)>→worker→true→1→true→[]
        "
    ));
}

#[test]
fn connections_are_closed_by_pid_name_or_vhost() {
    let closed = "connection 320 0.0 CONNECTION_FORCED - på återseende";
    for column in ["pid", "name"] {
        let broker = Broker::start(2);
        let mut raw = broker.raw();
        let id = broker.rows(&["list_connections", column]).remove(0);
        broker.ctl(&["close_connection", &id, "på återseende"]);
        raw.expect_close(closed);
    }

    let broker = Broker::start(2);
    broker.ctl(&["add_vhost", "other"]);
    broker.ctl(&["set_permissions_globally", "guest", ".*", ".*", ".*"]);
    let [mut spared, mut raw] =
        ["/", "other"].map(|it| broker.enter("guest", "guest", it).unwrap());
    let output = broker.ctl(&["close_all_connections", "-qp", "other", "på återseende"]);
    assert_eq!(output, "Closed 1 connections\n");
    raw.expect_close(closed);
    spared.assert_served();
}

#[test]
fn the_owner_of_the_data_folder_purges_and_deletes_an_exclusive_queue() {
    let broker = Broker::start(2);
    let mut raw = broker.confirming();
    raw.declare(declare_exclusive("owned"));
    raw.fill("owned", &["a"]);
    broker.ctl(&["purge_queue", "owned"]);
    raw.assert_holds("owned", &[]).subscribe(consume("owned"));
    broker.ctl(&["delete_queue", "owned"]);
    raw.expect::<basic::Cancel>();
    raw.declare(declare_queue("owned"));
    raw.close();
    assert_eq!(broker.rows(&["list_queues"]), ["owned\t0"]);
}
