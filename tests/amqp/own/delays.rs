//! The `x-delayed-message` exchange, which RabbitMQ has only with a plugin that is archived.

use std::time::{Duration, Instant};

use crate::support::*;

broker_tests!(own:
    type_argument_is_checked,
    message_waits_and_shows_its_delay_negated,
    message_without_a_delay_goes_at_once,
    bindings_count_when_the_message_is_due,
    only_an_undelayed_message_is_returned,
    deleting_the_exchange_drops_what_waits,
);

/// The exchange `later`, and a queue that is bound to it by `key`.
fn delaying(broker: &Broker) -> (Raw, String) {
    let mut raw = broker.confirming();
    raw.send(delaying_exchange("later", "direct")).expect::<exchange::DeclareOk>();
    let queue = broker.bound_queue(&mut raw, "later", "key");
    (raw, queue)
}

fn type_argument_is_checked(broker: &Broker) {
    delaying(broker);
    let invalid = precondition_failed(
        "40.10",
        "Invalid argument, 'x-delayed-type' must be an existing exchange type",
    );
    let arguments = table(&[("x-delayed-type", 1.into())]);
    broker.assert_refuses(&[
        (&declare_exchange("new", "x-delayed-message"), &invalid),
        (&delaying_exchange("new", "unknown"), &invalid),
        (&delaying_exchange("new", "x-delayed-message"), &invalid),
        (&exchange::Declare { arguments, ..delaying_exchange("new", "") }, &invalid),
        (
            &delaying_exchange("later", "topic"),
            &precondition_failed("40.10", "inequivalent arg 'x-delayed-type'..."),
        ),
    ]);
}

fn message_waits_and_shows_its_delay_negated(broker: &Broker) {
    let (mut raw, queue) = delaying(broker);
    raw.subscribe(consume_no_ack(&queue));
    for delay in [100_i16.into(), 100_i64.into(), 100.0_f64.into(), string("100")] {
        let started = Instant::now();
        let message = publish("later", "key", "").with_headers(&[("x-delay", delay)]);
        let delivery = raw.put(message).delivery();
        assert!(started.elapsed() >= Duration::from_millis(100));
        assert_eq!(delivery.field("x-delay"), Some((-100).into()));
        assert_eq!(delivery.method.exchange.as_str(), "later");
    }
}

fn message_without_a_delay_goes_at_once(broker: &Broker) {
    let (mut raw, queue) = delaying(broker);
    raw.put(publish("later", "key", "waits").with_delay(600_000));
    raw.put(publish("later", "key", "none"));
    raw.put(publish("later", "key", "zero").with_delay(0));
    raw.put(publish("later", "key", "negative").with_delay(-600_000));
    raw.put(publish("later", "key", "word").with_headers(&[("x-delay", string("soon"))]));
    assert_eq!(raw.drain(&queue), ["none", "zero", "negative", "word"]);
}

fn bindings_count_when_the_message_is_due(broker: &Broker) {
    let (mut raw, queue) = delaying(broker);
    raw.put(publish("later", "new", "found").with_delay(500)).bind(&queue, "later", "new");
    raw.assert_holds(&queue, &["found"]);
}

fn only_an_undelayed_message_is_returned(broker: &Broker) {
    let (mut raw, _) = delaying(broker);
    raw.put(publish("later", "unbound", "delayed").with_delay(1).mandatory());
    raw.send(publish("later", "unbound", "prompt").mandatory());
    assert_eq!(raw.expect_message::<basic::Return>().text(), "prompt");
}

fn deleting_the_exchange_drops_what_waits(broker: &Broker) {
    let (mut raw, queue) = delaying(broker);
    raw.put(publish("later", "key", "old").with_delay(500));
    raw.send(delete_exchange("later")).expect::<exchange::DeleteOk>();
    raw.send(delaying_exchange("later", "direct")).expect::<exchange::DeclareOk>();
    raw.bind(&queue, "later", "key");
    raw.put(publish("later", "key", "new").with_delay(500));
    assert_eq!(raw.await_message(&queue).text(), "new");
}
