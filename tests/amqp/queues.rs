//! Declaring, purging and deleting queues.

use crate::support::*;

broker_tests!(
    redeclare_reports_ready_messages_and_consumers,
    server_names_are_distinct,
    missing_and_reserved_queues_are_refused,
    inequivalent_flags_are_refused,
    inequivalent_arguments_are_refused,
    harmless_differences_are_equivalent,
    well_known_arguments_are_accepted,
    exclusive_queue_is_locked_to_its_connection,
    exclusive_queue_outlives_its_channel_but_not_its_socket,
    auto_delete_queue_goes_with_its_last_consumer,
    auto_delete_queue_goes_when_its_consumer_vanishes,
    purge_spares_unacknowledged_messages,
    delete_reports_ready_messages_and_is_idempotent,
    conditional_delete_waits_for_its_condition,
    empty_name_means_the_last_declared_queue,
    empty_name_needs_a_declare_on_the_same_channel,
);

fn redeclare_reports_ready_messages_and_consumers(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 5);
    raw.qos(consumer_prefetch(2)).subscribe(consume(&queue));
    raw.bodies(2);
    for declare in [declare_queue(&queue), inspect_queue(&queue)] {
        let ok: queue::DeclareOk = broker.raw().send(declare).expect();
        assert_eq!((ok.queue.as_str(), ok.message_count, ok.consumer_count), (&*queue, 3, 1));
    }
}

fn server_names_are_distinct(broker: &Broker) {
    let mut connections = [(); 4].map(|()| broker.raw());
    let mut names = std::collections::HashSet::new();
    for raw in &mut connections {
        for _ in 0..3 {
            let name = raw.declare(declare_exclusive(""));
            assert!(name.starts_with("amq.gen-"), "{name}");
            assert!(raw.has_queue(&name));
            assert!(names.insert(name));
        }
    }
}

fn missing_and_reserved_queues_are_refused(broker: &Broker) {
    let absent = broker.name();
    let not_found = |ids| format!("channel 404 {ids} NOT_FOUND - no queue '{absent}' in vhost '/'");
    broker.assert_refuses(&[
        (&inspect_queue(&absent), &not_found("50.10")),
        (&purge(&absent), &not_found("50.30")),
        (&consume(&absent), &not_found("60.20")),
        (&get(&absent), &not_found("60.70")),
        (
            &declare_queue("amq.mine"),
            "channel 403 50.10 ACCESS_REFUSED - queue name 'amq.mine' contains reserved prefix \
             'amq.*'",
        ),
    ]);
}

fn locked(queue: &str, ids: &str) -> String {
    format!(
        "channel 405 {ids} RESOURCE_LOCKED - cannot obtain exclusive access to locked queue \
         '{queue}' in vhost '/'..."
    )
}

fn declare_with(queue: &str, arguments: &[(&str, AMQPValue)]) -> queue::Declare {
    queue::Declare { arguments: table(arguments), ..declare_queue(queue) }
}

fn inequivalent_flags_are_refused(broker: &Broker) {
    let queue = broker.queue(&mut broker.raw());
    let refusal = |flag| inequivalent(&queue, flag, "'true' but current is 'false'");
    broker.assert_refuses(&[
        (&queue::Declare { durable: true, ..declare_queue(&queue) }, &refusal("durable")),
        (&queue::Declare { auto_delete: true, ..declare_queue(&queue) }, &refusal("auto_delete")),
        (&declare_exclusive(&queue), &locked(&queue, "50.10")),
    ]);
}

fn inequivalent_arguments_are_refused(broker: &Broker) {
    let ttl = |milliseconds: i32| ("x-message-ttl", milliseconds.into());
    let queue = broker.raw().declare(declare_with(&broker.name(), &[ttl(1000)]));
    broker.assert_refuses(&[
        (
            &declare_with(&queue, &[ttl(2000)]),
            &inequivalent(&queue, "x-message-ttl", "'2000' but current is '1000'"),
        ),
        (&declare_queue(&queue), &inequivalent(&queue, "x-message-ttl", "none but current is ...")),
        (
            &declare_with(&queue, &[ttl(1000), ("x-max-length", 5.into())]),
            &inequivalent(&queue, "x-max-length", "the value '5' of type ..."),
        ),
    ]);
}

fn harmless_differences_are_equivalent(broker: &Broker) {
    let mut raw = broker.raw();
    let limit = || ("x-max-length", 5_i32.into());
    let queue = raw.declare(declare_with(&broker.name(), &[limit()]));
    for declare in [
        declare_with(&queue, &[("x-max-length", 5_i64.into())]),
        declare_with(&queue, &[limit(), ("x-unheard-of", 1.into())]),
        declare_with(&queue, &[limit(), ("x-queue-type", string("classic"))]),
        queue::Declare { durable: true, auto_delete: true, ..inspect_queue(&queue) },
    ] {
        assert_eq!(raw.declare(declare), queue);
    }
}

fn well_known_arguments_are_accepted(broker: &Broker) {
    let mut raw = broker.raw();
    let arguments = [
        ("x-message-ttl", 60_000.into()),
        ("x-expires", 60_000.into()),
        ("x-dead-letter-exchange", string("")),
        ("x-dead-letter-routing-key", string("dead")),
        ("x-max-length", 10.into()),
        ("x-max-length-bytes", 1000.into()),
        ("x-overflow", string("reject-publish")),
        ("x-max-priority", 5.into()),
        ("x-queue-mode", string("lazy")),
        ("x-single-active-consumer", true.into()),
    ];
    let queue =
        raw.declare(queue::Declare { durable: true, ..declare_with(&broker.name(), &arguments) });
    assert_eq!(raw.send(publish("", &queue, "kept")).drain(&queue), ["kept"]);
}

fn exclusive_queue_is_locked_to_its_connection(broker: &Broker) {
    let mut owner = broker.raw();
    let queue = owner.declare(declare_exclusive(&broker.name()));
    broker.assert_refuses(&[
        (&declare_exclusive(&queue), &locked(&queue, "50.10")),
        (&declare_queue(&queue), &locked(&queue, "50.10")),
        (&inspect_queue(&queue), &locked(&queue, "50.10")),
        (&bind(&queue, "amq.direct", "key"), &locked(&queue, "50.20")),
        (&purge(&queue), &locked(&queue, "50.30")),
        (&delete_queue(&queue), &locked(&queue, "50.40")),
        (&consume(&queue), &locked(&queue, "60.20")),
        (&get(&queue), &locked(&queue, "60.70")),
    ]);
    broker.raw().enable_confirms().send(publish("", &queue, "from anyone")).await_confirms([1]);
    owner.open_channel(2).declare(declare_exclusive(&queue));
    assert_eq!(owner.drain(&queue), ["from anyone"]);
}

fn exclusive_queue_outlives_its_channel_but_not_its_socket(broker: &Broker) {
    let (mut owner, mut observer) = (broker.raw(), broker.raw());
    let queue = owner.declare(declare_exclusive(""));
    assert!(owner.reopen_channel().has_queue(&queue));
    drop(owner);
    eventually("the queue is gone", || !observer.has_queue(&queue));
}

fn auto_delete_queue(broker: &Broker, raw: &mut Raw) -> String {
    raw.declare(queue::Declare { auto_delete: true, ..declare_queue(&broker.name()) })
}

fn auto_delete_queue_goes_with_its_last_consumer(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = auto_delete_queue(broker, &mut raw);
    // Neither a get nor a closing channel counts as a consumer leaving.
    raw.send(publish("", &queue, "")).hold(&queue, 1).reopen_channel();
    let [first, last] = [(); 2].map(|()| raw.subscribe(consume(&queue)));
    raw.send(cancel(&first)).expect::<basic::CancelOk>();
    assert!(raw.has_queue(&queue));
    raw.send(cancel(&last)).expect::<basic::CancelOk>();
    eventually("the queue is gone", || !raw.has_queue(&queue));
}

fn auto_delete_queue_goes_when_its_consumer_vanishes(broker: &Broker) {
    let mut observer = broker.raw();
    let queue = auto_delete_queue(broker, &mut observer);
    broker.raw().subscribe(consume(&queue));
    eventually("the queue is gone", || !observer.has_queue(&queue));
}

fn purge_spares_unacknowledged_messages(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 5);
    raw.hold(&queue, 2).send(purge(&queue));
    assert_eq!(raw.expect::<queue::PurgeOk>().message_count, 3);
    assert_eq!(raw.reopen_channel().drain(&queue), ["0*", "1*"]);
}

fn delete_reports_ready_messages_and_is_idempotent(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.hold(&queue, 1);
    for count in [2, 0] {
        assert_eq!(raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>().message_count, count);
    }
    assert!(!raw.has_queue(&queue));
}

fn conditional_delete_waits_for_its_condition(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 2);
    let tag = raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    let refusal = |reason| {
        format!("channel 406 50.40 PRECONDITION_FAILED - queue '{queue}' in vhost '/' {reason}")
    };
    broker.assert_refuses(&[
        (&queue::Delete { if_unused: true, ..delete_queue(&queue) }, &refusal("in use")),
        (&queue::Delete { if_empty: true, ..delete_queue(&queue) }, &refusal("not empty")),
    ]);
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();
    // The unacknowledged message does not count.
    assert_eq!(raw.drain(&queue), ["1"]);
    raw.send(queue::Delete { if_unused: true, if_empty: true, ..delete_queue(&queue) });
    raw.expect::<queue::DeleteOk>();
}

fn empty_name_means_the_last_declared_queue(broker: &Broker) {
    let mut raw = broker.raw();
    let exchange = broker.exchange(&mut raw, "direct");
    let [earlier, last] = [(); 2].map(|()| broker.queue(&mut raw));
    // With the key empty too, the queue's name is the key.
    raw.bind("", &exchange, "");
    raw.publish_numbered(&exchange, &last, 0..2).send(get(""));
    assert_eq!(raw.expect_message::<basic::GetOk>().text(), "0");
    assert_eq!(raw.send(purge("")).expect::<queue::PurgeOk>().message_count, 1);

    raw.send(unbind("", &exchange, "")).expect::<queue::UnbindOk>();
    raw.send((publish(&exchange, &last, "unbound"), publish("", &last, "consumed")));
    let tag = raw.subscribe(consume(""));
    assert_eq!(raw.bodies(1), ["consumed"]);
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();

    raw.send(delete_queue("")).expect::<queue::DeleteOk>();
    assert!(!raw.has_queue(&last));
    assert!(raw.has_queue(&earlier));
}

fn empty_name_needs_a_declare_on_the_same_channel(broker: &Broker) {
    let refusal = |ids| format!("channel 404 {ids} NOT_FOUND - no previously declared queue");
    let elsewhere = (channel::Open {}, declare_exclusive("")).encode(2);
    broker.assert_refuses(&[
        (&bind("", "amq.direct", ""), &refusal("50.20")),
        (&purge(""), &refusal("50.30")),
        (&delete_queue(""), &refusal("50.40")),
        (&consume(""), &refusal("60.20")),
        (&(elsewhere, get("")), &refusal("60.70")),
    ]);
}
