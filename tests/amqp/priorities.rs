//! Which message goes first, and to which consumer.

use crate::support::*;

broker_tests!(
    higher_priority_goes_first_and_equals_keep_their_order,
    priority_is_capped_and_defaults_to_zero,
    plain_queue_ignores_priority,
    urgent_message_overtakes_a_backlog,
    requeued_message_keeps_its_priority_and_place,
    counts_and_limits_span_all_priorities,
    dead_letter_keeps_its_priority,
    consumer_priority_must_be_an_integer,
    lower_consumers_get_only_what_higher_ones_cannot_take,
    consumers_of_equal_priority_share,
    lower_consumer_takes_over_after_a_cancel,
    single_active_consumer_gets_everything,
    waiting_consumer_does_not_relieve_a_busy_one,
    waiting_consumer_inherits_what_the_active_one_held,
    single_active_consumer_cannot_be_exclusive,
    deleting_the_queue_cancels_waiting_consumers_too,
);

fn max_priority(top: i32) -> Argument {
    ("x-max-priority", top.into())
}

/// Publishes each body at the priority that its digits spell, or with none if it has no digits.
fn fill_ranked(raw: &mut Raw, queue: &str, bodies: &[&str]) {
    for body in bodies {
        let message = publish("", queue, body);
        raw.put(match body.trim_matches(char::is_alphabetic).parse() {
            Ok(priority) => message.with_priority(priority),
            Err(_) => message,
        });
    }
}

fn higher_priority_goes_first_and_equals_keep_their_order(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[max_priority(255)]);
    let published = ["1a", "255a", "0a", "64a", "1b", "255b", "63a", "64b"];
    let expected = ["255a", "255b", "64a", "64b", "63a", "1a", "1b", "0a"];
    fill_ranked(&mut raw, &queue, &published);
    assert_eq!(raw.drain(&queue), expected);
    fill_ranked(&mut raw, &queue, &published);
    raw.subscribe(consume(&queue));
    assert_eq!(raw.bodies(8), expected);
}

fn priority_is_capped_and_defaults_to_zero(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[max_priority(5)]);
    fill_ranked(&mut raw, &queue, &["0a", "none", "0b", "1a", "9a", "5a", "200a"]);
    assert_eq!(raw.await_message(&queue).properties().priority(), &Some(9));
    assert_eq!(raw.drain(&queue), ["5a", "200a", "1a", "0a", "none", "0b"]);
}

fn plain_queue_ignores_priority(broker: &Broker) {
    let mut raw = broker.confirming();
    for arguments in [&[][..], &[max_priority(0)]] {
        let queue = broker.queue_with(&mut raw, Classic, arguments);
        fill_ranked(&mut raw, &queue, &["1", "9", "5"]);
        assert_eq!(raw.drain(&queue), ["1", "9", "5"]);
    }
}

fn urgent_message_overtakes_a_backlog(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[max_priority(5)]);
    fill_ranked(&mut raw, &queue, &["1a", "1b", "1c"]);
    raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    assert_eq!(raw.bodies(1), ["1a"]);
    fill_ranked(&mut raw, &queue, &["5a"]);
    assert_eq!(raw.send(ack(1)).bodies(1), ["5a"]);
    assert_eq!(raw.send(ack(2)).bodies(1), ["1b"]);
}

fn requeued_message_keeps_its_priority_and_place(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[max_priority(5)]);
    fill_ranked(&mut raw, &queue, &["1a", "1b", "3a"]);
    fill_ranked(raw.hold(&queue, 2), &queue, &["2a", "3b", "5a"]);
    raw.send(requeue_through(2)).assert_holds(&queue, &["5a", "3a*", "3b", "2a", "1a*", "1b"]);
}

fn counts_and_limits_span_all_priorities(broker: &Broker) {
    let mut raw = broker.confirming();
    let arguments = [max_priority(5), max_length(3), overflow("reject-publish")];
    let queue = broker.queue_with(&mut raw, Classic, &arguments);
    fill_ranked(&mut raw, &queue, &["0", "2", "4"]);
    assert!(!raw.offer(publish("", &queue, "").with_priority(5)));
    assert_eq!(raw.await_message(&queue).method.message_count, 2);
    assert_eq!(raw.send(purge(&queue)).expect::<queue::PurgeOk>().message_count, 2);
    raw.assert_holds(&queue, &[]);
}

fn dead_letter_keeps_its_priority(broker: &Broker) {
    let mut raw = broker.confirming();
    let dead = broker.queue_with(&mut raw, Classic, &[max_priority(5)]);
    let queue = broker.queue_with(&mut raw, Classic, &dead_letters_to(&dead, &[message_ttl(0)]));
    fill_ranked(&mut raw, &queue, &["1", "5", "3"]);
    raw.assert_holds(&dead, &["5", "3", "1"]);
}

fn consume_at(queue: &str, tag: &str, priority: impl Into<AMQPValue>) -> basic::Consume {
    let arguments = table(&[("x-priority", priority.into())]);
    basic::Consume { arguments, ..consume_as(queue, tag) }
}

/// Publishes `count` messages one at a time, and returns the tag of the consumer that got each.
fn receivers(raw: &mut Raw, queue: &str, count: usize) -> Vec<String> {
    (0..count).map(|_| raw.fill(queue, &[""]).delivery().method.consumer_tag.into()).collect()
}

fn consumer_priority_must_be_an_integer(broker: &Broker) {
    for kind in queue_types() {
        let queue = broker.queue_with(&mut broker.raw(), kind, &[]);
        let text = format!("invalid arg 'x-priority' for queue '{queue}' in vhost '/'...");
        let refusal = precondition_failed("60.20", &text);
        broker.assert_refuses(&[
            (&consume_at(&queue, "", string("5")), &refusal),
            (&consume_at(&queue, "", 5.0_f64), &refusal),
        ]);
    }
}

fn lower_consumers_get_only_what_higher_ones_cannot_take(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &[]);
        raw.qos(consumer_prefetch(2)).subscribe(consume_at(&queue, "low", -1));
        raw.subscribe(consume_as(&queue, "default"));
        raw.subscribe(consume_at(&queue, "high", 1));
        assert_eq!(receivers(&mut raw, &queue, 5), ["high", "high", "default", "default", "low"]);
        // The get makes sure that the ack has reached the queue.
        raw.send(ack(1)).drain(&queue);
        assert_eq!(receivers(&mut raw, &queue, 2), ["high", "low"]);
    }
}

fn consumers_of_equal_priority_share(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &[]);
        for (tag, priority) in [("a", 5), ("low", 4), ("b", 5)] {
            raw.subscribe(consume_at(&queue, tag, priority));
        }
        let mut tags = receivers(&mut raw, &queue, 4);
        tags.sort();
        assert_eq!(tags, ["a", "a", "b", "b"]);
    }
}

fn lower_consumer_takes_over_after_a_cancel(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &[]);
        raw.subscribe(consume_at(&queue, "low", 1));
        raw.subscribe(consume_at(&queue, "high", 2));
        assert_eq!(receivers(&mut raw, &queue, 2), ["high", "high"]);
        raw.send(cancel("high")).expect::<basic::CancelOk>();
        assert_eq!(receivers(&mut raw, &queue, 2), ["low", "low"]);
    }
}

fn single_active_consumer_gets_everything(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &[single_active_consumer()]);
        for tag in ["first", "leaver", "second", "third"] {
            raw.subscribe(consume_as(&queue, tag));
        }
        raw.send(cancel("leaver")).expect::<basic::CancelOk>();
        for tag in ["first", "second", "third"] {
            assert_eq!(receivers(&mut raw, &queue, 3), [tag; 3]);
            raw.send((ack_through(0), cancel(tag))).expect::<basic::CancelOk>();
        }
        raw.subscribe(consume_as(&queue, "newcomer"));
        assert_eq!(receivers(&mut raw, &queue, 1), ["newcomer"]);
    }
}

fn waiting_consumer_does_not_relieve_a_busy_one(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &[single_active_consumer()]);
        raw.qos(consumer_prefetch(1)).subscribe(consume_as(&queue, "active"));
        raw.subscribe(consume_as(&queue, "waiting"));
        assert_eq!(raw.fill(&queue, &["a", "b", "c"]).bodies(1), ["a"]);
        raw.assert_withheld(&queue, 2);
        assert_eq!(raw.send(ack(1)).delivery().method.consumer_tag.as_str(), "active");
    }
}

fn waiting_consumer_inherits_what_the_active_one_held(broker: &Broker) {
    for kind in queue_types() {
        let (mut active, mut waiting) = (broker.confirming(), broker.raw());
        let queue = broker.queue_with(&mut active, kind, &[single_active_consumer()]);
        active.qos(consumer_prefetch(2)).subscribe(consume(&queue));
        waiting.subscribe(consume(&queue));
        assert_eq!(active.fill(&queue, &["a", "b", "c"]).bodies(2), ["a", "b"]);
        drop(active);
        assert_eq!(waiting.bodies(3), ["a", "b", "c"]);
    }
}

fn single_active_consumer_cannot_be_exclusive(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue_with(&mut raw, Classic, &[single_active_consumer()]);
    raw.send(basic::Consume { exclusive: true, ..consume(&queue) }).expect_close(&format!(
        "channel 403 60.20 ACCESS_REFUSED - queue '{queue}' in vhost '/' in exclusive use"
    ));
}

fn deleting_the_queue_cancels_waiting_consumers_too(broker: &Broker) {
    let mut raw = broker.raw();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[single_active_consumer()]);
        let mut consumers = [(); 2].map(|()| broker.raw());
        for consumer in &mut consumers {
            consumer.subscribe(consume(&queue));
        }
        raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
        for consumer in &mut consumers {
            consumer.expect::<basic::Cancel>();
        }
    }
}
