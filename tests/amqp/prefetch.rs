//! Per-consumer and channel-wide limits on unacknowledged deliveries.

use crate::support::*;

broker_tests!(
    each_settlement_admits_one_more,
    consumer_limit_applies_to_each_consumer,
    each_consumer_keeps_the_limit_it_began_with,
    full_consumer_is_skipped,
    channel_limit_is_shared_across_queues,
    channel_limit_changes_act_at_once,
    both_limits_apply_together,
    no_ack_consumers_and_gets_ignore_the_limits,
);

fn each_settlement_admits_one_more(broker: &Broker) {
    for limit in [consumer_prefetch(3), channel_prefetch(3)] {
        let mut raw = broker.raw();
        let queue = broker.filled_queue(&mut raw, 10);
        raw.qos(limit).subscribe(consume(&queue));
        assert_eq!(raw.bodies(3), numbered(0..3));
        raw.assert_withheld(&queue, 7);
        assert_eq!(raw.send(ack_through(2)).bodies(2), numbered(3..5));
        raw.assert_withheld(&queue, 5);
        assert_eq!(raw.send(basic::Reject { delivery_tag: 4, requeue: false }).bodies(1), ["5"]);
        raw.assert_withheld(&queue, 4);
    }
}

fn consumer_limit_applies_to_each_consumer(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 10);
    raw.qos(consumer_prefetch(2));
    for (tag, ready) in [("first", 8), ("second", 6)] {
        raw.subscribe(consume_as(&queue, tag));
        for _ in 0..2 {
            assert_eq!(raw.delivery().method.consumer_tag.as_str(), tag);
        }
        raw.assert_withheld(&queue, ready);
    }
}

fn each_consumer_keeps_the_limit_it_began_with(broker: &Broker) {
    let mut raw = broker.raw();
    let queues = [10, 15].map(|limit| (broker.filled_queue(&mut raw, 20), limit));
    for (queue, limit) in &queues {
        raw.qos(consumer_prefetch(*limit as u16)).subscribe(consume(queue));
        assert_eq!(raw.bodies(*limit), numbered(0..*limit));
    }
    assert_eq!(raw.send(ack(1)).bodies(1), ["10"]);
    raw.assert_withheld(&queues[0].0, 9);
    raw.assert_withheld(&queues[1].0, 5);
}

fn full_consumer_is_skipped(broker: &Broker) {
    let (mut busy, mut free) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut free);
    busy.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    free.subscribe(consume(&queue));
    assert_eq!(free.publish_numbered("", &queue, 0..10).bodies(9), numbered(1..10));
    assert_eq!(busy.bodies(1), ["0"]);
}

fn channel_limit_is_shared_across_queues(broker: &Broker) {
    let mut raw = broker.raw();
    let queues = [(); 8].map(|()| broker.filled_queue(&mut raw, 6));
    raw.qos(channel_prefetch(3));
    for queue in &queues {
        raw.subscribe(consume(queue));
    }
    // Each ack must wake whichever queues still have messages, and admit no more than it frees.
    for delivered in (3..=48).step_by(3) {
        raw.bodies(3);
        let ready: u32 = queues.iter().map(|queue| raw.inspect(queue).message_count).sum();
        assert_eq!(ready, 48 - delivered);
        raw.send(ack_through(delivered.into()));
    }
}

fn channel_limit_changes_act_at_once(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 10);
    raw.qos(channel_prefetch(1)).subscribe(consume(&queue));
    assert_eq!(raw.qos(channel_prefetch(4)).bodies(4), numbered(0..4));
    raw.assert_withheld(&queue, 6);
    raw.qos(channel_prefetch(2)).send(ack_through(2)).assert_withheld(&queue, 6);
    assert_eq!(raw.qos(channel_prefetch(0)).bodies(6), numbered(4..10));
}

fn both_limits_apply_together(broker: &Broker) {
    let mut raw = broker.raw();
    let [first, second] = [(); 2].map(|()| broker.filled_queue(&mut raw, 5));
    raw.qos(consumer_prefetch(2)).qos(channel_prefetch(3));
    for (queue, admitted) in [(&first, 2), (&second, 1)] {
        raw.subscribe(consume(queue));
        raw.bodies(admitted);
        raw.assert_withheld(queue, 5 - admitted);
    }
}

fn no_ack_consumers_and_gets_ignore_the_limits(broker: &Broker) {
    for limit in [consumer_prefetch(1), channel_prefetch(1)] {
        let mut raw = broker.raw();
        let queue = broker.filled_queue(&mut raw, 6);
        raw.qos(limit).hold(&queue, 3).subscribe(consume_no_ack(&queue));
        assert_eq!(raw.bodies(3), numbered(3..6));
    }
}
