//! Opening and closing channels, flow, and the methods that ask for no answer.

use crate::support::*;

broker_tests!(
    channel_number_is_reusable_with_fresh_state,
    every_channel_up_to_the_limit_opens,
    channel_error_spares_the_other_channels,
    failed_channel_ignores_frames_until_close_ok,
    crossing_closes_are_both_answered,
    flow_on_is_confirmed,
    unimplemented_features_close_the_connection,
    nowait_methods_act_without_answering,
    nowait_method_still_reports_its_error,
    pipelined_methods_are_answered_in_order,
);

fn channel_number_is_reusable_with_fresh_state(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 1);
    for _ in 0..20 {
        raw.enable_confirms().send(publish("", "", "unroutable")).await_confirms([1]);
        assert_eq!(raw.send(get(&queue)).expect::<basic::GetOk>().delivery_tag, 1);
        raw.reopen_channel();
    }
}

fn every_channel_up_to_the_limit_opens(broker: &Broker) {
    let mut raw = broker.raw();
    for channel in 2..=2047 {
        raw.open_channel(channel);
    }
    raw.assert_served();
}

fn channel_error_spares_the_other_channels(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    raw.subscribe(consume(&queue));
    raw.open_channel(2).send(get(&broker.name())).expect_close("channel 404 ...");
    raw.open_channel(2).send(publish("", &queue, "after"));
    let delivery = raw.delivery();
    assert_eq!((delivery.channel, delivery.text().as_str()), (1, "after"));
}

fn failed_channel_ignores_frames_until_close_ok(broker: &Broker) {
    let mut raw = broker.raw();
    let (queue, never_declared) = (broker.queue(&mut raw), broker.name());
    raw.send((get(&broker.name()), publish("", &queue, "late"), declare_queue(&never_declared)));
    raw.expect_close("channel 404 60.70 ...");
    assert!(raw.open_channel(1).drain(&queue).is_empty());
    assert!(!raw.has_queue(&never_declared));
}

fn crossing_closes_are_both_answered(broker: &Broker) {
    let mut raw = broker.raw();
    raw.send((get(&broker.name()), close_channel())).expect::<channel::Close>();
    raw.expect::<channel::CloseOk>();
    raw.send(channel::CloseOk {}).open_channel(1).assert_served();
}

fn flow_on_is_confirmed(broker: &Broker) {
    assert!(broker.raw().send(channel::Flow { active: true }).expect::<channel::FlowOk>().active);
}

fn unimplemented_features_close_the_connection(broker: &Broker) {
    let immediate = basic::Publish { immediate: true, ..start_publish("", "") };
    // amq-protocol has no prefetch_size field.
    let sized_prefetch = Frame(METHOD_FRAME, vec![0, 60, 0, 10, 0, 0, 0, 1, 0, 0, 0]);
    broker.assert_refuses(&[
        (&channel::Flow { active: false }, "connection 540 20.20 NOT_IMPLEMENTED - active=false"),
        (&(immediate, header_frame(0)), "connection 540 60.40 NOT_IMPLEMENTED - immediate=true"),
        (&sized_prefetch, "connection 540 60.10 NOT_IMPLEMENTED - prefetch_size!=0 (1)"),
        (
            &basic::Recover { requeue: false },
            "connection 540 60.110 NOT_IMPLEMENTED - requeue=false",
        ),
    ]);
}

fn nowait_methods_act_without_answering(broker: &Broker) {
    let mut raw = broker.raw();
    let [source, relay, queue] = [(); 3].map(|()| broker.name());
    let nowait = true;
    raw.send(exchange::Declare { nowait, ..declare_exchange(&source, "fanout") });
    raw.send(exchange::Declare { nowait, ..declare_exchange(&relay, "fanout") });
    raw.send(exchange::Bind { nowait, ..bind_exchange(&relay, &source, "") });
    raw.send(queue::Declare { nowait, ..declare_queue(&queue) });
    raw.send(queue::Bind { nowait, ..bind(&queue, &relay, "") });
    raw.send((publish(&source, "", "purged"), queue::Purge { nowait, ..purge(&queue) }));
    raw.send(publish(&source, "", "delivered"));
    raw.send(basic::Consume { nowait, ..consume_as(&queue, "tag") });
    assert_eq!(raw.bodies(1), ["delivered"]);

    raw.send(basic::Cancel { nowait, ..cancel("tag") });
    raw.send(exchange::Unbind { nowait, ..unbind_exchange(&relay, &source, "") });
    raw.send((publish(&source, "", "unbound"), publish(&relay, "", "kept")));
    assert_eq!(raw.drain(&queue), ["kept"]);

    raw.send(queue::Delete { nowait, ..delete_queue(&queue) });
    raw.send(exchange::Delete { nowait, ..delete_exchange(&relay) });
    raw.send((confirm::Select { nowait }, publish(&source, "", "confirmed"))).await_confirms([1]);
    assert!(!raw.has_queue(&queue));
    assert!(!raw.has_exchange(&relay));
}

fn nowait_method_still_reports_its_error(broker: &Broker) {
    let absent = broker.name();
    let nowait = true;
    broker.assert_refuses(&[
        (&queue::Declare { nowait, ..inspect_queue(&absent) }, "channel 404 50.10 ..."),
        (&queue::Bind { nowait, ..bind(&absent, "amq.direct", "") }, "channel 404 50.20 ..."),
        (&basic::Consume { nowait, ..consume(&absent) }, "channel 404 60.20 ..."),
    ]);
}

fn pipelined_methods_are_answered_in_order(broker: &Broker) {
    let mut raw = broker.raw();
    let queues: Vec<_> = (0..20).map(|_| broker.name()).collect();
    for queue in &queues {
        raw.send((declare_queue(queue), publish("", queue, queue), get(queue)));
        raw.send((consumer_prefetch(1), delete_queue(queue)));
    }
    for queue in &queues {
        assert_eq!(raw.expect::<queue::DeclareOk>().queue.as_str(), queue);
        assert_eq!(&raw.expect_message::<basic::GetOk>().text(), queue);
        raw.expect::<basic::QosOk>();
        raw.expect::<queue::DeleteOk>();
    }
}
