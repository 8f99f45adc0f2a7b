//! Which messages outlive a broker, and how they come back.

use crate::fixture::*;

#[test]
fn order_survives_every_change_of_shards() {
    const EACH_RUN: usize = 50;
    for signal in STOPS {
        let folder = Folder::new();
        // Enough to reach every shard.
        let queues = numbered(0..8);
        for (run, shards) in [4, 1, 3].into_iter().enumerate() {
            let (broker, mut raw) = folder.start(shards);
            for queue in &queues {
                raw.declare(durable_queue(queue));
            }
            let bodies = numbered(run * EACH_RUN..(run + 1) * EACH_RUN);
            broker.confirm_all(
                bodies.iter().flat_map(|body| queues.iter().map(move |it| persistent(it, body))),
            );
            stop(broker, raw, signal);
        }
        let (_broker, mut raw) = folder.start(2);
        for queue in &queues {
            assert_eq!(raw.drain_unflagged(queue), numbered(0..3 * EACH_RUN), "queue {queue}");
        }
    }
}

#[test]
fn route_properties_and_body_survive_in_every_queue() {
    let properties = every_property("guest");
    let bodies = [0, 1, 3 * MIB].map(patterned);
    let queues = ["left", "right"];
    for signal in STOPS {
        let folder = Folder::new();
        let (broker, mut raw) = folder.start(2);
        for queue in queues {
            raw.declare(durable_queue(queue));
            raw.bind(queue, "amq.topic", "#");
        }
        let message = |body| publish("amq.topic", "a.b", body).with(properties.clone());
        broker.confirm_all(bodies.iter().map(message));
        stop(broker, raw, signal);

        let (broker, _) = folder.start(1);
        let client = broker.client();
        for queue in queues {
            for body in &bodies {
                let got = client.get(queue).expect("a message");
                assert_eq!((got.exchange.as_str(), got.routing_key.as_str()), ("amq.topic", "a.b"));
                assert_eq!(got.properties, properties);
                assert!(got.data == *body, "the body of {} bytes changed", body.len());
            }
        }
    }
}

#[test]
fn transient_messages_leave_a_durable_queue() {
    for signal in STOPS {
        let folder = Folder::new();
        let (broker, mut raw) = folder.start(2);
        raw.declare(durable_queue("jobs"));
        let mode_one = BasicProperties::default().with_delivery_mode(1);
        broker.confirm_all([
            publish("", "jobs", "no mode"),
            persistent("jobs", "first"),
            publish("", "jobs", "mode 1").with(mode_one),
            persistent("jobs", "second"),
        ]);
        stop(broker, raw, signal);

        let (_broker, mut raw) = folder.start(2);
        assert_eq!(raw.drain_unflagged("jobs"), ["first", "second"]);
    }
}

#[test]
fn purge_survives() {
    for signal in STOPS {
        let folder = Folder::new();
        let (broker, mut raw) = folder.start(2);
        for queue in ["refilled", "emptied"] {
            broker.store(queue, &["purged", "purged too"]);
        }
        raw.send(purge("refilled")).expect::<queue::PurgeOk>();
        broker.store("refilled", &["later"]);
        // Last, so that no later sync covers for this one.
        raw.send(purge("emptied")).expect::<queue::PurgeOk>();
        stop(broker, raw, signal);

        let (_broker, mut raw) = folder.start(3);
        assert_eq!(raw.drain_unflagged("refilled"), ["later"]);
        assert_eq!(raw.drain("emptied"), [""; 0]);
    }
}

#[test]
fn committed_publishes_and_acks_survive_a_crash() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(4);
    broker.store("jobs", &["ack uncommitted", "ack committed"]);
    raw.send(tx::Select {}).expect::<tx::SelectOk>();
    raw.hold("jobs", 2).send((persistent("jobs", "committed"), tx::Commit {}));
    raw.expect::<tx::CommitOk>();
    raw.send((ack(2), tx::Commit {})).expect::<tx::CommitOk>();
    raw.send((ack(1), persistent("jobs", "uncommitted"))).round_trip();
    stop(broker, raw, Signal::KILL);

    let (_broker, mut raw) = folder.start(1);
    assert_eq!(raw.drain("jobs"), ["ack uncommitted*", "committed*"]);
}

#[test]
fn clean_stop_keeps_unconfirmed_messages() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(4);
    raw.declare(durable_queue("jobs"));
    for body in numbered(0..500) {
        raw.send(persistent("jobs", body));
    }
    // The broker has read them all, though they may not have reached their queue.
    raw.round_trip();
    stop(broker, raw, Signal::TERM);

    let (_broker, mut raw) = folder.start(2);
    assert_eq!(raw.drain("jobs"), numbered(0..500));
}

#[test]
fn clean_stop_remembers_what_became_of_each_message() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(4);
    broker.store("jobs", &["held", "acked", "rejected", "requeued", "auto-acked", "waiting"]);
    broker.store("streamed", &["one", "two"]);
    raw.hold("jobs", 4).send(basic::Get { no_ack: true, ..get("jobs") }).expect::<basic::GetOk>();
    raw.send((ack(2), basic::Reject { delivery_tag: 3, requeue: false }, requeue(4)));
    raw.await_ready("jobs", 2).subscribe(consume_no_ack("streamed"));
    assert_eq!(raw.bodies(2), ["one", "two"]);
    stop(broker, raw, Signal::TERM);

    // A run that reads nothing must pass all of this on.
    let (broker, raw) = folder.start(1);
    stop(broker, raw, Signal::TERM);

    let (_broker, mut raw) = folder.start(2);
    assert_eq!(raw.drain("jobs"), ["held*", "requeued*", "waiting"]);
    assert_eq!(raw.drain("streamed"), [""; 0]);
}

#[test]
fn crash_flags_every_message_even_after_an_earlier_clean_stop() {
    let folder = Folder::new();
    let (broker, raw) = folder.start(1);
    broker.store("jobs", &["held", "old"]);
    stop(broker, raw, Signal::TERM);

    let (broker, mut raw) = folder.start(1);
    broker.store("jobs", &["new"]);
    raw.hold("jobs", 1);
    stop(broker, raw, Signal::KILL);

    let (_broker, mut raw) = folder.start(1);
    assert_eq!(raw.drain("jobs"), ["held*", "old*", "new*"]);
}

#[test]
fn clean_stop_keeps_an_auto_delete_queue_that_has_a_consumer() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(2);
    raw.declare(queue::Declare { auto_delete: true, ..durable_queue("jobs") });
    broker.confirm_all([persistent("jobs", "held")]);
    raw.hold("jobs", 1).send(purge("jobs")).expect::<queue::PurgeOk>();
    assert_eq!(broker.stop(Signal::TERM, || raw.expect_close("connection 320 ...")), Some(0));
    assert_eq!(folder.start(2).1.drain("jobs"), ["held*"]);
}
