//! Which exchanges, queues and bindings outlive a broker.

use crate::fixture::*;

/// Runs `before` and `after` on either side of each kind of stop, with different shard counts.
fn across_restarts(before: impl Fn(&Broker, &mut Raw), after: impl Fn(&Broker, &mut Raw)) {
    for (signal, (old_shards, new_shards)) in STOPS.into_iter().zip([(1, 3), (4, 2)]) {
        let folder = Folder::new();
        let (broker, mut raw) = folder.start(old_shards);
        before(&broker, &mut raw);
        stop(broker, raw, signal);
        let (broker, mut raw) = folder.start(new_shards);
        after(&broker, &mut raw);
    }
}

fn declare_exchanges(raw: &mut Raw, exchanges: impl IntoIterator<Item = exchange::Declare>) {
    for declare in exchanges {
        raw.send(declare).expect::<exchange::DeclareOk>();
    }
}

fn link(raw: &mut Raw, destination: &str, source: &str, key: &str) {
    raw.send(bind_exchange(destination, source, key)).expect::<exchange::BindOk>();
}

/// Publishes a message for each exchange and key, with the key as its body.
fn send_keys(broker: &Broker, routes: &[(&str, &str)]) {
    broker.confirm_all(routes.iter().map(|(exchange, key)| publish(exchange, key, key)));
}

#[test]
fn flags_and_arguments_survive() {
    let arguments = table(&[("x-max-length", 5000.into())]);
    let queue = queue::Declare { arguments, auto_delete: true, ..durable_queue("jobs") };
    let exchange = exchange::Declare { internal: true, ..durable_exchange("events", "topic") };
    let declare_both = |_: &Broker, raw: &mut Raw| {
        raw.declare(queue.clone());
        declare_exchanges(raw, [exchange.clone()]);
    };
    across_restarts(declare_both, |broker, raw| {
        assert!(raw.has_queue("jobs") && raw.has_exchange("events"));
        // Any difference from the first declares would be refused.
        declare_both(broker, raw);
    });
}

#[test]
fn bindings_between_durable_ends_survive() {
    let headers = |colour| table(&[("colour", string(colour))]);
    across_restarts(
        |_, raw| {
            let kinds = [("front", "direct"), ("events", "topic")];
            declare_exchanges(raw, kinds.map(|(name, kind)| durable_exchange(name, kind)));
            raw.declare(durable_queue("jobs"));
            raw.bind("jobs", "events", "a.*");
            raw.bind("jobs", "amq.direct", "built-in");
            link(raw, "events", "front", "a.linked");
            raw.send(queue::Bind { arguments: headers("red"), ..bind("jobs", "amq.headers", "") });
            raw.expect::<queue::BindOk>();
        },
        |broker, raw| {
            send_keys(broker, &[("events", "a.b"), ("events", "b.b"), ("amq.direct", "built-in")]);
            send_keys(broker, &[("front", "a.linked"), ("front", "a.unlinked")]);
            broker.confirm_all(["red", "blue"].map(|colour| {
                let properties = BasicProperties::default().with_headers(headers(colour));
                publish("amq.headers", "", colour).with(properties)
            }));
            assert_eq!(raw.drain("jobs"), ["a.b", "built-in", "a.linked", "red"]);
        },
    );
}

#[test]
fn transient_and_exclusive_things_vanish_with_their_bindings() {
    across_restarts(
        |broker, raw| {
            declare_exchanges(raw, [declare_exchange("passing", "direct")]);
            raw.declare(durable_queue("jobs"));
            raw.declare(declare_queue("scratch"));
            raw.declare(queue::Declare { exclusive: true, ..durable_queue("mine") });
            raw.bind("jobs", "passing", "key");
            raw.bind("scratch", "amq.direct", "key");
            raw.bind("mine", "amq.direct", "key");
            link(raw, "passing", "amq.direct", "inward");
            link(raw, "amq.direct", "passing", "key");
            broker.confirm_all([persistent("scratch", "old"), persistent("mine", "old")]);
        },
        |broker, raw| {
            assert!(!raw.has_exchange("passing"));
            declare_exchanges(raw, [durable_exchange("passing", "direct")]);
            for queue in ["scratch", "mine"] {
                assert!(!raw.has_queue(queue), "{queue}");
                raw.declare(durable_queue(queue));
            }
            // The new bindings would catch whatever those between the exchanges still carried.
            raw.bind("jobs", "passing", "inward");
            send_keys(broker, &[("amq.direct", "key"), ("amq.direct", "inward")]);
            raw.bind("jobs", "amq.direct", "key");
            send_keys(broker, &[("passing", "key")]);
            for queue in ["jobs", "scratch", "mine"] {
                assert_eq!(raw.drain(queue), [""; 0], "{queue}");
            }
        },
    );
}

#[test]
fn deletes_and_unbinds_survive() {
    across_restarts(
        |broker, raw| {
            declare_exchanges(raw, ["kept", "gone"].map(|name| durable_exchange(name, "direct")));
            broker.store("deleted", &["old"]);
            raw.declare(durable_queue("jobs"));
            raw.bind("jobs", "kept", "bound");
            raw.bind("jobs", "kept", "unbound");
            link(raw, "kept", "amq.direct", "bound");
            raw.send(unbind("jobs", "kept", "unbound")).expect::<queue::UnbindOk>();
            raw.send(unbind_exchange("kept", "amq.direct", "bound")).expect::<exchange::UnbindOk>();
            raw.send(delete_exchange("gone")).expect::<exchange::DeleteOk>();
            raw.send(delete_queue("deleted")).expect::<queue::DeleteOk>();
        },
        |broker, raw| {
            assert!(!raw.has_queue("deleted") && !raw.has_exchange("gone"));
            send_keys(broker, &[("kept", "bound"), ("kept", "unbound"), ("amq.direct", "bound")]);
            assert_eq!(raw.drain("jobs"), ["bound"]);
        },
    );
}

#[test]
fn redeclaring_a_deleted_name_revives_nothing() {
    across_restarts(
        |broker, raw| {
            broker.store("jobs", &["old"]);
            raw.bind("jobs", "amq.direct", "to the old queue");
            raw.send(delete_queue("jobs")).expect::<queue::DeleteOk>();
            broker.store("jobs", &["new"]);

            declare_exchanges(raw, [durable_exchange("events", "fanout")]);
            raw.bind("jobs", "events", "");
            raw.send(delete_exchange("events")).expect::<exchange::DeleteOk>();
            declare_exchanges(raw, [durable_exchange("events", "fanout")]);
        },
        |broker, raw| {
            send_keys(broker, &[("amq.direct", "to the old queue"), ("events", "old exchange")]);
            assert_eq!(raw.drain_unflagged("jobs"), ["new"]);
        },
    );
}
