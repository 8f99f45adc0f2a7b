//! Ack, nack, reject, recover, and the order of what is requeued.
//!
//! In the expected bodies, `*` marks a redelivery.

use crate::support::*;

broker_tests!(
    settled_messages_leave_and_the_rest_return_in_order,
    requeued_messages_are_ready_at_once_in_their_old_places,
    multiple_ack_spans_queues,
    recover_requeues_everything_held,
    requeued_message_goes_to_a_waiting_consumer,
    every_way_of_leaving_requeues,
    unknown_tags_are_refused,
    tags_of_a_deleted_queue_can_still_be_settled,
);

fn settled_messages_leave_and_the_rest_return_in_order(broker: &Broker) {
    let discard = |delivery_tag, multiple| basic::Nack { delivery_tag, multiple, requeue: false };
    let cases: [(&dyn Encode, &[&str]); 8] = [
        (&ack(2), &["0*", "2*", "3*", "4"]),
        (&(ack(4), ack(1)), &["1*", "2*", "4"]),
        (&ack_through(3), &["3*", "4"]),
        (&(ack(2), ack_through(3)), &["3*", "4"]),
        (&ack_through(0), &["4"]),
        (&discard(2, false), &["0*", "2*", "3*", "4"]),
        (&discard(3, true), &["3*", "4"]),
        (&basic::Reject { delivery_tag: 1, requeue: false }, &["1*", "2*", "3*", "4"]),
    ];
    let mut raw = broker.raw();
    for (index, (settlement, expected)) in cases.into_iter().enumerate() {
        let queue = broker.filled_queue(&mut raw, 5);
        raw.reopen_channel().hold(&queue, 4).send(settlement.encode(1));
        assert_eq!(raw.reopen_channel().drain(&queue), expected, "case {index}");
    }
}

fn requeued_messages_are_ready_at_once_in_their_old_places(broker: &Broker) {
    let cases: [(&dyn Encode, &[&str]); 5] = [
        (&requeue(2), &["1*", "4"]),
        (&basic::Reject { delivery_tag: 3, requeue: true }, &["2*", "4"]),
        (&(requeue(3), requeue(1), requeue(4)), &["0*", "2*", "3*", "4"]),
        (&(ack(2), requeue_through(3)), &["0*", "2*", "4"]),
        (&requeue_through(0), &["0*", "1*", "2*", "3*", "4"]),
    ];
    let mut raw = broker.raw();
    for (index, (settlement, expected)) in cases.into_iter().enumerate() {
        let queue = broker.filled_queue(&mut raw, 5);
        raw.reopen_channel().hold(&queue, 4).send(settlement.encode(1));
        assert_eq!(raw.drain(&queue), expected, "case {index}");
    }
}

fn multiple_ack_spans_queues(broker: &Broker) {
    let mut raw = broker.raw();
    let queues = [(); 8].map(|()| broker.filled_queue(&mut raw, 2));
    for queue in queues.iter().chain(&queues) {
        raw.hold(queue, 1);
    }
    raw.send(ack_through(8)).reopen_channel();
    for queue in &queues {
        assert_eq!(raw.drain(queue), ["1*"]);
    }
}

fn recover_requeues_everything_held(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.hold(&queue, 2).send(basic::Recover { requeue: true }).expect::<basic::RecoverOk>();
    raw.hold(&queue, 1).send(basic::RecoverAsync { requeue: true });
    assert_eq!(raw.drain(&queue), ["0*", "1*", "2"]);
}

fn requeued_message_goes_to_a_waiting_consumer(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 1);
    raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    for tag in 1..=5 {
        let delivery = raw.delivery().method;
        assert_eq!((delivery.delivery_tag, delivery.redelivered), (tag, tag > 1));
        raw.send(requeue(tag));
    }
}

fn every_way_of_leaving_requeues(broker: &Broker) {
    let departures: [fn(Raw) -> Option<Raw>; 5] = [
        |mut raw| {
            raw.reopen_channel();
            Some(raw)
        },
        |mut raw| {
            raw.send(ack(99)).expect_close("channel 406 ...");
            raw.flush();
            Some(raw)
        },
        |mut raw| {
            raw.close();
            Some(raw)
        },
        |mut raw| {
            raw.send(channel::Flow { active: false }).expect_close("connection 540 ...");
            Some(raw)
        },
        |_dropped| None,
    ];
    let mut observer = broker.raw();
    for (index, depart) in departures.into_iter().enumerate() {
        let queue = broker.filled_queue(&mut observer, 3);
        let mut consumer = broker.raw();
        consumer.qos(consumer_prefetch(2)).subscribe(consume(&queue));
        consumer.bodies(2);
        // Only the last case may rely on the socket closing.
        let _socket = depart(consumer);
        assert_eq!(
            observer.await_ready(&queue, 3).drain(&queue),
            ["0*", "1*", "2"],
            "case {index}"
        );
    }
}

fn unknown_tags_are_refused(broker: &Broker) {
    let queue = broker.filled_queue(&mut broker.raw(), 5);
    let refusal =
        |ids, tag| format!("channel 406 {ids} PRECONDITION_FAILED - unknown delivery tag {tag}");
    broker.assert_refuses(&[
        (&ack(1), &refusal("60.80", 1)),
        (&ack(0), &refusal("60.80", 0)),
        (&basic::Reject { delivery_tag: 7, requeue: true }, &refusal("60.90", 7)),
        (&requeue(7), &refusal("60.120", 7)),
        (&(get(&queue), ack(1), ack(1)), &refusal("60.80", 1)),
        (&(get(&queue), ack_through(2)), &refusal("60.80", 2)),
        (&(basic::Get { no_ack: true, ..get(&queue) }, ack(1)), &refusal("60.80", 1)),
        (&(get(&queue), basic::Recover { requeue: true }, ack(1)), &refusal("60.80", 1)),
    ]);
}

fn tags_of_a_deleted_queue_can_still_be_settled(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.hold(&queue, 3).send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    raw.declare(declare_queue(&queue));
    raw.send((ack(1), requeue(2))).round_trip();
    assert!(raw.reopen_channel().drain(&queue).is_empty(), "the new queue inherited messages");
}
