//! What sets quorum queues apart. The tests of each shared feature cover both types.

use crate::support::*;

broker_tests!(
    queue_must_be_durable_shared_and_named,
    channel_wide_prefetch_is_refused,
    get_is_refused_with_a_single_active_consumer,
    ordinary_operations_work,
    every_kind_of_return_raises_the_delivery_count,
    classic_queue_counts_no_deliveries,
    delivery_limit_dead_letters_a_poison_message,
    default_delivery_limit_is_twenty,
    negative_delivery_limit_means_none,
    message_that_kills_its_consumers_reaches_the_limit,
    high_priority_overtakes_normal_without_starving_it,
    higher_consumer_becomes_the_single_active_one,
    at_least_once_dead_letters_arrive,
);

fn delivery_limit(returns: i32) -> Argument {
    ("x-delivery-limit", returns.into())
}

fn queue_must_be_durable_shared_and_named(broker: &Broker) {
    let queue = broker.name();
    let declare = || Quorum.declare(&queue, &[]);
    let refusal = |property| {
        let text = format!("invalid property '{property}' for queue '{queue}' in vhost '/'");
        precondition_failed("50.10", &text)
    };
    let unnamed = precondition_failed("50.10", "Cannot declare a server-named queue...");
    broker.assert_refuses(&[
        (&queue::Declare { durable: false, ..declare() }, &refusal("non-durable")),
        (&queue::Declare { exclusive: true, ..declare() }, &refusal("exclusive-owner")),
        (&queue::Declare { auto_delete: true, ..declare() }, &refusal("auto-delete")),
        (&Quorum.declare("", &[]), &unnamed),
    ]);
    assert!(!broker.raw().has_queue(&queue));
}

fn channel_wide_prefetch_is_refused(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue_with(&mut raw, Quorum, &[]);
    let subject = format!("queue '{queue}' in vhost '/'");
    broker.assert_refuses(&[(
        &(channel_prefetch(1), consume(&queue)),
        &format!("connection 540 60.20 NOT_IMPLEMENTED - {subject} does not support global qos"),
    )]);
    assert!(raw.has_queue(&queue));
}

fn get_is_refused_with_a_single_active_consumer(broker: &Broker) {
    let mut raw = broker.confirming();
    let [classic, quorum] = [Classic, Quorum]
        .map(|kind| broker.queue_with(&mut raw, kind, &[single_active_consumer()]));
    raw.fill(&classic, &["a"]).assert_holds(&classic, &["a"]);
    raw.send(get(&quorum)).expect_close(&format!(
        "channel 405 60.70 RESOURCE_LOCKED - cannot obtain access to locked queue '{quorum}'..."
    ));
}

fn ordinary_operations_work(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &[]);
    raw.publish_numbered("", &queue, 0..10).await_confirms(1..=10);
    let tag = raw.qos(consumer_prefetch(3)).subscribe(consume(&queue));
    assert_eq!(raw.bodies(3), numbered(0..3));
    raw.assert_withheld(&queue, 7);
    assert_eq!(raw.send(ack_through(2)).bodies(2), numbered(3..5));
    assert_eq!(raw.inspect(&queue).consumer_count, 1);
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();
    assert_eq!(raw.send(purge(&queue)).expect::<queue::PurgeOk>().message_count, 5);
    raw.reopen_channel().await_ready(&queue, 3);
    assert_eq!(raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>().message_count, 3);
}

fn every_kind_of_return_raises_the_delivery_count(broker: &Broker) {
    let mut publisher = broker.confirming();
    let queue = broker.queue_with(&mut publisher, Quorum, &[]);
    publisher.put(publish("", &queue, "").with_headers(&[("own", string("kept"))]));
    let reject = basic::Reject { delivery_tag: 1, requeue: true };
    let returns: [&dyn Encode; 4] =
        [&requeue(1), &reject, &basic::Recover { requeue: true }, &close_channel()];
    // They stay open, since closing one would return the message as well.
    let mut takers = [(); 4].map(|()| broker.raw());
    for (count, (raw, giving_back)) in (0_i64..).zip(takers.iter_mut().zip(returns)) {
        let got = raw.await_message(&queue);
        assert_eq!(got.field("x-delivery-count"), (count > 0).then(|| count.into()));
        assert_eq!(got.method.redelivered, count > 0);
        raw.send(giving_back.encode(1)).flush();
    }
    let headers = table(&[("own", string("kept")), ("x-delivery-count", 4_i64.into())]);
    assert_eq!(publisher.await_message(&queue).properties().headers(), &Some(headers));
}

fn classic_queue_counts_no_deliveries(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[]);
    requeue_repeatedly(raw.fill(&queue, &["poison"]), &queue, 30);
    assert_eq!(raw.await_message(&queue).field("x-delivery-count"), None);
}

fn requeue_repeatedly(raw: &mut Raw, queue: &str, times: i32) {
    for _ in 0..times {
        let tag = raw.await_message(queue).method.delivery_tag;
        raw.send(requeue(tag));
    }
}

fn delivery_limit_dead_letters_a_poison_message(broker: &Broker) {
    let mut raw = broker.confirming();
    for limit in [0, 1, 3] {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, Quorum, &[delivery_limit(limit)]);
        requeue_repeatedly(raw.fill(&queue, &["poison"]), &queue, limit + 1);
        assert_eq!(raw.await_message(&dead).deaths(), [format!("{queue} delivery_limit 1")]);
        raw.assert_holds(&queue, &[]);
    }
}

fn default_delivery_limit_is_twenty(broker: &Broker) {
    let mut raw = broker.confirming();
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Quorum, &[]);
    raw.fill(&queue, &["poison"]).subscribe(consume(&queue));
    for count in 0..=20_i64 {
        let delivery = raw.delivery();
        assert_eq!(delivery.field("x-delivery-count"), (count > 0).then(|| count.into()));
        raw.send(requeue(delivery.method.delivery_tag));
    }
    raw.assert_holds(&dead, &["poison"]).assert_withheld(&queue, 0);
}

fn negative_delivery_limit_means_none(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &[delivery_limit(-1)]);
    requeue_repeatedly(raw.fill(&queue, &["poison"]), &queue, 30);
    assert_eq!(raw.await_message(&queue).field("x-delivery-count"), Some(30_i64.into()));
}

fn message_that_kills_its_consumers_reaches_the_limit(broker: &Broker) {
    let mut raw = broker.confirming();
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Quorum, &[delivery_limit(1)]);
    raw.fill(&queue, &["poison"]);
    for _ in 0..2 {
        let mut victim = broker.raw();
        victim.subscribe(consume(&queue));
        assert_eq!(victim.bodies(1), ["poison"]);
    }
    raw.assert_holds(&dead, &["poison"]).assert_holds(&queue, &[]);
}

/// There are two levels: priorities above 4, and the rest.
fn high_priority_overtakes_normal_without_starving_it(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &[]);
    let (normal, high) = ([0_u8, 4, 1], [5, 9, 6, 200, 7, 8]);
    for &priority in normal.iter().chain(&high) {
        raw.put(publish("", &queue, priority.to_string()).with_priority(priority));
    }
    let order: Vec<u8> = raw.drain(&queue).iter().map(|body| body.parse().unwrap()).collect();
    assert_eq!(
        order.iter().partition(|&&priority| priority <= 4),
        (normal.to_vec(), high.to_vec())
    );
    assert!(order[0] == high[0] && order[..high.len()] != high, "{order:?}");
}

fn higher_consumer_becomes_the_single_active_one(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &[single_active_consumer()]);
    raw.subscribe(consume_as(&queue, "low"));
    assert_eq!(raw.fill(&queue, &["held"]).bodies(1), ["held"]);
    let arguments = table(&[("x-priority", 5.into())]);
    raw.subscribe(basic::Consume { arguments, ..consume_as(&queue, "high") });
    // The handover waits until the old consumer has settled what it holds.
    raw.fill(&queue, &["next"]).assert_withheld(&queue, 1);
    assert_eq!(raw.send(ack(1)).delivery().method.consumer_tag.as_str(), "high");
}

/// The shape of Celery's delay queues.
fn at_least_once_dead_letters_arrive(broker: &Broker) {
    let mut raw = broker.confirming();
    let exchange = broker.exchange(&mut raw, "topic");
    let key = format!("{}tasks", "0.".repeat(28));
    let target = broker.queue_with(&mut raw, Quorum, &[]);
    raw.bind(&target, &exchange, "#.tasks");
    let arguments = [
        dead_letter_exchange(&exchange),
        ("x-dead-letter-strategy", string("at-least-once")),
        overflow("reject-publish"),
        message_ttl(10),
    ];
    let queue = broker.queue_with(&mut raw, Quorum, &arguments);
    let entrance = broker.exchange(&mut raw, "fanout");
    raw.bind(&queue, &entrance, "");
    let letter = raw.put(publish(&entrance, &key, "task")).await_message(&target);
    assert_eq!(letter.method.routing_key.as_str(), key);
    assert_eq!(letter.deaths(), [format!("{queue} expired 1")]);
}
