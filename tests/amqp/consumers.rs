//! Consume, cancel and get.

use crate::support::*;

broker_tests!(
    own_delete_is_answered_before_the_cancel_it_causes,
    consume_ok_precedes_the_backlog,
    generated_tags_are_distinct,
    tag_is_unique_within_its_channel,
    delivery_tags_count_up_across_consumers_and_gets,
    consumers_take_turns,
    exclusive_consumer_shuts_others_out,
    exclusive_consume_needs_an_unused_queue,
    cancel_keeps_unacknowledged_messages_held,
    cancel_of_an_unknown_tag_succeeds,
    deleting_a_queue_notifies_its_consumers,
    client_without_the_capability_is_not_notified,
    no_ack_deliveries_are_never_requeued,
    get_reports_the_origin_and_what_is_left,
);

fn consume_ok_precedes_the_backlog(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    assert_eq!(raw.subscribe(consume_as(&queue, "mine")), "mine");
    assert!(raw.set_aside.is_empty(), "a delivery overtook consume-ok");
    let expected = basic::Deliver {
        consumer_tag: "mine".into(),
        delivery_tag: 1,
        redelivered: false,
        exchange: "".into(),
        routing_key: queue.into(),
    };
    assert_eq!(raw.delivery().method, expected);
    assert_eq!(raw.bodies(2), ["1", "2"]);
}

fn generated_tags_are_distinct(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    let [first, second] = [(); 2].map(|()| raw.subscribe(consume(&queue)));
    assert!(first.starts_with("amq.ctag-"), "{first}");
    assert_ne!(first, second);
}

fn tag_is_unique_within_its_channel(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    let consume = || consume_as(&queue, "twin");
    raw.subscribe(consume());
    raw.open_channel(2).subscribe(consume());
    raw.send(cancel("twin")).expect::<basic::CancelOk>();
    raw.subscribe(consume());
    raw.send(consume());
    raw.expect_close("connection 530 60.20 NOT_ALLOWED - attempt to reuse consumer tag 'twin'");
}

fn delivery_tags_count_up_across_consumers_and_gets(broker: &Broker) {
    let mut raw = broker.raw();
    let [first, second, third] = [(); 3].map(|()| broker.filled_queue(&mut raw, 2));
    raw.subscribe(consume(&first));
    raw.subscribe(consume_no_ack(&second));
    assert_eq!([(); 4].map(|()| raw.delivery().method.delivery_tag), [1, 2, 3, 4]);
    assert_eq!(raw.send(get(&third)).expect::<basic::GetOk>().delivery_tag, 5);
    assert_eq!(raw.open_channel(2).send(get(&third)).expect::<basic::GetOk>().delivery_tag, 1);
}

fn consumers_take_turns(broker: &Broker) {
    let mut publisher = broker.raw();
    let queue = broker.queue(&mut publisher);
    let mut consumers = [(); 3].map(|()| broker.raw());
    for consumer in &mut consumers {
        consumer.subscribe(consume(&queue));
    }
    publisher.publish_numbered("", &queue, 0..30).flush();
    for (turn, consumer) in consumers.iter_mut().enumerate() {
        let share: Vec<_> = numbered(turn..30).into_iter().step_by(3).collect();
        assert_eq!(consumer.bodies(10), share);
    }
}

fn consume_exclusively(queue: &str) -> basic::Consume {
    basic::Consume { exclusive: true, ..consume(queue) }
}

fn in_exclusive_use(queue: &str) -> String {
    format!("channel 403 60.20 ACCESS_REFUSED - queue '{queue}' in vhost '/' in exclusive use")
}

fn exclusive_consumer_shuts_others_out(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    let tag = raw.subscribe(consume_exclusively(&queue));
    let refusal = in_exclusive_use(&queue);
    broker
        .assert_refuses(&[(&consume(&queue), &refusal), (&consume_exclusively(&queue), &refusal)]);
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();
    broker.raw().subscribe(consume_exclusively(&queue));
}

fn exclusive_consume_needs_an_unused_queue(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    raw.subscribe(consume(&queue));
    broker.assert_refuses(&[(&consume_exclusively(&queue), &in_exclusive_use(&queue))]);
}

fn cancel_keeps_unacknowledged_messages_held(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 2);
    let tag = raw.subscribe(consume(&queue));
    raw.bodies(2);
    assert_eq!(raw.send(cancel(&tag)).expect::<basic::CancelOk>().consumer_tag.as_str(), tag);
    assert_eq!(raw.inspect(&queue).consumer_count, 0);
    assert!(raw.drain(&queue).is_empty());
    assert_eq!(raw.send(ack(1)).reopen_channel().drain(&queue), ["1*"]);
}

fn cancel_of_an_unknown_tag_succeeds(broker: &Broker) {
    let ok: basic::CancelOk = broker.raw().send(cancel("unknown")).expect();
    assert_eq!(ok.consumer_tag.as_str(), "unknown");
}

fn deleting_a_queue_notifies_its_consumers(broker: &Broker) {
    let mut deleter = broker.raw();
    let queue = broker.queue(&mut deleter);
    let mut consumers = [(); 4].map(|()| broker.raw());
    for consumer in &mut consumers {
        consumer.subscribe(consume_as(&queue, "tag"));
    }
    deleter.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    for consumer in &mut consumers {
        assert_eq!(
            consumer.expect::<basic::Cancel>(),
            basic::Cancel { nowait: true, ..cancel("tag") }
        );
        let other = broker.queue(consumer);
        consumer.subscribe(consume_as(&other, "tag"));
    }
}

fn client_without_the_capability_is_not_notified(broker: &Broker) {
    let mut raw = broker.greeted();
    raw.send(connection::StartOk { client_properties: table(&[]), ..broker.login() });
    raw.expect::<connection::Tune>();
    raw.open(default_tuning());
    let queue = broker.queue(&mut raw);
    raw.subscribe(consume(&queue));
    raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    raw.assert_served();
}

fn no_ack_deliveries_are_never_requeued(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.send(basic::Get { no_ack: true, ..get(&queue) }).expect::<basic::GetOk>();
    raw.subscribe(consume_no_ack(&queue));
    assert_eq!(raw.bodies(2), ["1", "2"]);
    assert!(raw.reopen_channel().drain(&queue).is_empty());
}

fn get_reports_the_origin_and_what_is_left(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queues) = broker.fanout(&mut raw);
    raw.publish_numbered(&exchange, "key", 0..2);
    for (delivery_tag, message_count) in [(1, 1), (2, 0)] {
        let expected = basic::GetOk {
            delivery_tag,
            redelivered: false,
            exchange: exchange.as_str().into(),
            routing_key: "key".into(),
            message_count,
        };
        assert_eq!(raw.send(get(&queues[0])).expect::<basic::GetOk>(), expected);
    }
    raw.send(get(&queues[0])).expect::<basic::GetEmpty>();
}

fn own_delete_is_answered_before_the_cancel_it_causes(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    let tag = raw.subscribe(consume(&queue));
    raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    assert_eq!(raw.expect::<basic::Cancel>().consumer_tag.as_str(), tag);
}
