//! Declaring and deleting exchanges.

use crate::support::*;

broker_tests!(
    standard_exchanges_exist_with_their_types,
    redeclare_keeps_the_bindings,
    passive_declare_ignores_type_and_flags,
    inequivalent_redeclare_is_refused,
    reserved_and_missing_exchanges_are_refused,
    delete_is_idempotent_and_drops_the_bindings,
    delete_if_unused_counts_only_outgoing_bindings,
    auto_delete_exchange_goes_with_its_last_binding,
    auto_delete_cascades_from_a_deleted_queue,
    internal_exchange_is_reached_only_through_another,
    alternate_exchange_argument_is_accepted,
);

fn standard_exchanges_exist_with_their_types(broker: &Broker) {
    let mut raw = broker.raw();
    for (name, kind) in [
        ("amq.direct", "direct"),
        ("amq.fanout", "fanout"),
        ("amq.topic", "topic"),
        ("amq.headers", "headers"),
        ("amq.match", "headers"),
    ] {
        assert!(raw.has_exchange(name), "{name}");
        // The reserved prefix forbids creating these, not redeclaring them.
        raw.send(exchange::Declare { durable: true, ..declare_exchange(name, kind) });
        raw.expect::<exchange::DeclareOk>();
    }
}

fn redeclare_keeps_the_bindings(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queues) = broker.fanout(&mut raw);
    let arguments = table(&[("not-compared", 1.into())]);
    raw.send(exchange::Declare { arguments, ..declare_exchange(&exchange, "fanout") });
    raw.expect::<exchange::DeclareOk>();
    assert_eq!(raw.send(publish(&exchange, "", "routed")).drain(&queues[0]), ["routed"]);
}

fn passive_declare_ignores_type_and_flags(broker: &Broker) {
    let mut raw = broker.raw();
    let name = broker.exchange(&mut raw, "topic");
    raw.send(exchange::Declare { passive: true, durable: true, ..declare_exchange(&name, "odd") });
    raw.expect::<exchange::DeclareOk>();
}

fn inequivalent_redeclare_is_refused(broker: &Broker) {
    let name = broker.exchange(&mut broker.raw(), "direct");
    let same = || declare_exchange(&name, "direct");
    let refusal = |argument, received, current| {
        format!(
            "channel 406 40.10 PRECONDITION_FAILED - inequivalent arg '{argument}' for exchange \
             '{name}' in vhost '/': received '{received}' but current is '{current}'"
        )
    };
    let flag_refusal = |flag| refusal(flag, "true", "false");
    broker.assert_refuses(&[
        (&declare_exchange(&name, "topic"), &refusal("type", "topic", "direct")),
        (&exchange::Declare { durable: true, ..same() }, &flag_refusal("durable")),
        (&exchange::Declare { auto_delete: true, ..same() }, &flag_refusal("auto_delete")),
        (&exchange::Declare { internal: true, ..same() }, &flag_refusal("internal")),
    ]);
}

fn reserved_and_missing_exchanges_are_refused(broker: &Broker) {
    let absent = broker.name();
    let not_found = format!("NOT_FOUND - no exchange '{absent}' in vhost '/'");
    let default = "ACCESS_REFUSED - operation not permitted on the default exchange";
    broker.assert_refuses(&[
        (&inspect_exchange(&absent), &format!("channel 404 40.10 {not_found}")),
        (&publish(&absent, "", "lost"), &format!("channel 404 60.40 {not_found}")),
        (&declare_exchange("", "direct"), &format!("channel 403 40.10 {default}")),
        (&inspect_exchange(""), &format!("channel 403 40.10 {default}")),
        (&delete_exchange(""), &format!("channel 403 40.20 {default}")),
        (
            &declare_exchange("amq.mine", "direct"),
            "channel 403 40.10 ACCESS_REFUSED - exchange name 'amq.mine' contains reserved \
             prefix 'amq.*'",
        ),
        (
            &delete_exchange("amq.direct"),
            "channel 403 40.20 ACCESS_REFUSED - deletion of system exchange 'amq.direct' in \
             vhost '/' not allowed",
        ),
        (
            &declare_exchange(&absent, "x-unheard-of"),
            "channel 406 40.10 PRECONDITION_FAILED - unknown exchange type 'x-unheard-of'",
        ),
    ]);
}

fn delete_is_idempotent_and_drops_the_bindings(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queues) = broker.fanout(&mut raw);
    let upstream = broker.exchange(&mut raw, "fanout");
    raw.send(bind_exchange(&exchange, &upstream, "")).expect::<exchange::BindOk>();
    for _ in 0..2 {
        raw.send(delete_exchange(&exchange)).expect::<exchange::DeleteOk>();
    }
    assert!(!raw.has_exchange(&exchange));

    raw.send(declare_exchange(&exchange, "fanout")).expect::<exchange::DeclareOk>();
    raw.bind(&queues[0], &exchange, "");
    raw.send((publish(&upstream, "", "relayed"), publish(&exchange, "", "direct")));
    assert_eq!(raw.drain(&queues[0]), ["direct"]);
    assert!(raw.drain(&queues[1]).is_empty());
}

fn delete_if_unused_counts_only_outgoing_bindings(broker: &Broker) {
    let mut raw = broker.raw();
    let [source, destination] = [(); 2].map(|()| broker.exchange(&mut raw, "fanout"));
    raw.send(bind_exchange(&destination, &source, "")).expect::<exchange::BindOk>();
    let if_unused = |name| exchange::Delete { if_unused: true, ..delete_exchange(name) };
    raw.send(if_unused(&source)).expect_close(&format!(
        "channel 406 40.20 PRECONDITION_FAILED - exchange '{source}' in vhost '/' in use"
    ));
    raw.open_channel(1).send(if_unused(&destination)).expect::<exchange::DeleteOk>();
    raw.send(if_unused(&source)).expect::<exchange::DeleteOk>();
}

fn auto_delete_exchange(broker: &Broker, raw: &mut Raw) -> String {
    let name = broker.name();
    raw.send(exchange::Declare { auto_delete: true, ..declare_exchange(&name, "direct") });
    raw.expect::<exchange::DeclareOk>();
    name
}

fn auto_delete_exchange_goes_with_its_last_binding(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queue) = (auto_delete_exchange(broker, &mut raw), broker.queue(&mut raw));
    raw.bind(&queue, &exchange, "first");
    raw.bind(&queue, &exchange, "last");
    for (key, survives) in [("first", true), ("last", false)] {
        raw.send(unbind(&queue, &exchange, key)).expect::<queue::UnbindOk>();
        assert_eq!(raw.has_exchange(&exchange), survives, "after unbinding {key}");
    }
}

fn auto_delete_cascades_from_a_deleted_queue(broker: &Broker) {
    let mut raw = broker.raw();
    let [outer, inner, never_bound] = [(); 3].map(|()| auto_delete_exchange(broker, &mut raw));
    let queue = broker.queue(&mut raw);
    raw.send(bind_exchange(&inner, &outer, "")).expect::<exchange::BindOk>();
    raw.bind(&queue, &inner, "");
    raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    assert!(!raw.has_exchange(&inner));
    assert!(!raw.has_exchange(&outer));
    assert!(raw.has_exchange(&never_bound));
}

fn internal_exchange_is_reached_only_through_another(broker: &Broker) {
    let mut raw = broker.raw();
    let (front, queue) = (broker.exchange(&mut raw, "fanout"), broker.queue(&mut raw));
    let internal = broker.name();
    raw.send(exchange::Declare { internal: true, ..declare_exchange(&internal, "fanout") });
    raw.expect::<exchange::DeclareOk>();
    raw.send(bind_exchange(&internal, &front, "")).expect::<exchange::BindOk>();
    raw.bind(&queue, &internal, "");
    raw.send((publish(&front, "", "relayed"), publish(&internal, "", "refused")));
    raw.expect_close(&format!(
        "channel 403 60.40 ACCESS_REFUSED - cannot publish to internal exchange '{internal}' in \
         vhost '/'"
    ));
    assert_eq!(raw.open_channel(1).drain(&queue), ["relayed"]);
}

fn alternate_exchange_argument_is_accepted(broker: &Broker) {
    let arguments = table(&[("alternate-exchange", string("amq.fanout"))]);
    let declare = exchange::Declare { arguments, ..declare_exchange(&broker.name(), "direct") };
    broker.raw().send(declare).expect::<exchange::DeclareOk>();
}
