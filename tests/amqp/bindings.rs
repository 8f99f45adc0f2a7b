//! Binding and unbinding.

use crate::support::*;

broker_tests!(
    repeated_bind_makes_one_binding,
    unbind_of_what_is_not_bound_succeeds,
    arguments_tell_bindings_apart,
    exchange_unbind_stops_the_relay,
    redeclared_queue_has_no_old_bindings,
    impossible_bindings_are_refused,
);

fn repeated_bind_makes_one_binding(broker: &Broker) {
    let mut raw = broker.raw();
    for kind in ["direct", "fanout", "topic", "headers"] {
        let (exchange, queue) = (broker.exchange(&mut raw, kind), broker.queue(&mut raw));
        raw.bind(&queue, &exchange, "key");
        raw.bind(&queue, &exchange, "key");
        raw.send((publish(&exchange, "key", "bound"), unbind(&queue, &exchange, "key")));
        raw.expect::<queue::UnbindOk>();
        raw.send(publish(&exchange, "key", "unbound"));
        assert_eq!(raw.drain(&queue), ["bound"], "{kind}");
    }
}

fn unbind_of_what_is_not_bound_succeeds(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queue) = (broker.exchange(&mut raw, "direct"), broker.queue(&mut raw));
    let absent = broker.name();
    for (queue, exchange) in [(&queue, &exchange), (&absent, &exchange), (&queue, &absent)] {
        raw.send(unbind(queue, exchange, "key")).expect::<queue::UnbindOk>();
    }
    for (destination, source) in
        [(&exchange, &exchange), (&absent, &exchange), (&exchange, &absent)]
    {
        raw.send(unbind_exchange(destination, source, "key")).expect::<exchange::UnbindOk>();
    }
}

fn arguments_tell_bindings_apart(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queue) = (broker.exchange(&mut raw, "direct"), broker.queue(&mut raw));
    let variants = [1, 2].map(|variant| table(&[("variant", variant.into())]));
    for arguments in variants.clone() {
        raw.send(queue::Bind { arguments, ..bind(&queue, &exchange, "key") });
        raw.expect::<queue::BindOk>();
    }
    for (arguments, copies) in variants.into_iter().zip([1, 0]) {
        raw.send(queue::Unbind { arguments, ..unbind(&queue, &exchange, "key") });
        raw.expect::<queue::UnbindOk>();
        assert_eq!(raw.send(publish(&exchange, "key", "")).drain(&queue).len(), copies);
    }
}

fn exchange_unbind_stops_the_relay(broker: &Broker) {
    let mut raw = broker.raw();
    let (destination, queues) = broker.fanout(&mut raw);
    let source = broker.exchange(&mut raw, "topic");
    raw.send(bind_exchange(&destination, &source, "#")).expect::<exchange::BindOk>();
    raw.send((publish(&source, "key", "bound"), unbind_exchange(&destination, &source, "#")));
    raw.expect::<exchange::UnbindOk>();
    assert_eq!(raw.send(publish(&source, "key", "unbound")).drain(&queues[0]), ["bound"]);
}

fn redeclared_queue_has_no_old_bindings(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queues) = broker.fanout(&mut raw);
    raw.send(delete_queue(&queues[0])).expect::<queue::DeleteOk>();
    raw.declare(declare_queue(&queues[0]));
    raw.send(publish(&exchange, "", "routed"));
    assert!(raw.drain(&queues[0]).is_empty());
    assert_eq!(raw.drain(&queues[1]), ["routed"]);
}

fn impossible_bindings_are_refused(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queue) = (broker.exchange(&mut raw, "headers"), broker.queue(&mut raw));
    let absent = broker.name();
    let no_queue = format!("NOT_FOUND - no queue '{absent}' in vhost '/'");
    let no_exchange = format!("NOT_FOUND - no exchange '{absent}' in vhost '/'");
    let default = "ACCESS_REFUSED - operation not permitted on the default exchange";
    let matching = |mode| queue::Bind {
        arguments: table(&[("x-match", mode)]),
        ..bind(&queue, &exchange, "")
    };
    let invalid_mode = "channel 406 50.20 PRECONDITION_FAILED - Invalid x-match field";
    broker.assert_refuses(&[
        (&bind(&absent, &exchange, ""), &format!("channel 404 50.20 {no_queue}")),
        (&bind(&queue, &absent, ""), &format!("channel 404 50.20 {no_exchange}")),
        (&bind_exchange(&absent, &exchange, ""), &format!("channel 404 40.30 {no_exchange}")),
        (&bind_exchange(&exchange, &absent, ""), &format!("channel 404 40.30 {no_exchange}")),
        (&bind(&queue, "", "key"), &format!("channel 403 50.20 {default}")),
        (&unbind(&queue, "", &queue), &format!("channel 403 50.50 {default}")),
        (&bind_exchange("", &exchange, ""), &format!("channel 403 40.30 {default}")),
        (&bind_exchange(&exchange, "", ""), &format!("channel 403 40.30 {default}")),
        (&matching(string("most")), &format!("{invalid_mode} value ...")),
        (&matching(1.into()), &format!("{invalid_mode} type ...")),
    ]);
}
