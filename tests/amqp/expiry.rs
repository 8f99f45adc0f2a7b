//! Messages and queues that expire.
//!
//! A slow machine only makes more time pass, so each test waits for something to expire, and what
//! must survive has either a far longer life or a reason not to expire at all.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

broker_tests!(
    messages_expire_in_order_with_nobody_asking,
    message_does_not_expire_early,
    expired_message_is_never_delivered,
    lifetime_beyond_32_bits_does_not_wrap,
    zero_lifetime_reaches_only_a_waiting_consumer,
    held_message_expires_only_when_requeued,
    dead_letter_starts_a_new_life,
    messages_of_every_priority_expire,
    invalid_expiration_is_refused,
    unused_queue_expires_with_its_messages_and_bindings,
    consumer_keeps_its_queue_from_expiring,
    declare_and_get_renew_a_queue,
    publishing_does_not_renew_a_queue,
);

const SHORT_MS: i64 = 50;

/// Returns once a lifetime of [`SHORT_MS`] that began before the call has run out.
fn outlive_short() {
    thread::sleep(Duration::from_millis(3 * SHORT_MS as u64));
}

fn messages_expire_in_order_with_nobody_asking(broker: &Broker) {
    let mut raw = broker.raw();
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(SHORT_MS)]);
        raw.subscribe(consume_no_ack(&dead));
        assert_eq!(raw.publish_numbered("", &queue, 0..100).bodies(100), numbered(0..100));
        raw.assert_holds(&queue, &[]);
    }
}

fn message_does_not_expire_early(broker: &Broker) {
    let mut raw = broker.raw();
    for kind in queue_types() {
        for (ttl, expiration) in [(200, "600000"), (600_000, "200")] {
            let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(ttl)]);
            raw.subscribe(consume_no_ack(&dead));
            let start = Instant::now();
            raw.send(publish("", &queue, "").with_expiration(expiration)).delivery();
            // The margin is for a broker's coarse clock.
            assert!(start.elapsed() >= Duration::from_millis(180), "{:?}", start.elapsed());
        }
    }
}

fn expired_message_is_never_delivered(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let queues = [(); 2].map(|()| broker.queue_with(&mut raw, kind, &[]));
        for queue in &queues {
            for (body, expiration) in [("a", "1"), ("b", "600000"), ("c", "1"), ("d", "600000")] {
                raw.put(publish("", queue, body).with_expiration(expiration));
            }
        }
        outlive_short();
        assert_eq!(raw.drain(&queues[0]), ["b", "d"]);
        raw.subscribe(consume_no_ack(&queues[1]));
        assert_eq!(raw.bodies(2), ["b", "d"]);
    }
}

fn lifetime_beyond_32_bits_does_not_wrap(broker: &Broker) {
    let mut raw = broker.confirming();
    let lifetime = (1_i64 << 32) + 1;
    for kind in queue_types() {
        let arguments = [message_ttl(lifetime), ("x-expires", lifetime.into())];
        let queue = broker.queue_with(&mut raw, kind, &arguments);
        raw.fill(&queue, &["a"])
            .put(publish("", &queue, "b").with_expiration(&lifetime.to_string()));
        outlive_short();
        assert_eq!(raw.drain(&queue), ["a", "b"]);
    }
}

fn zero_lifetime_reaches_only_a_waiting_consumer(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        for (ttl, expiration) in [(0, "600000"), (600_000, "0")] {
            let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(ttl)]);
            let message = |body| publish("", &queue, body).with_expiration(expiration);
            raw.put(message("no consumer")).assert_holds(&dead, &["no consumer"]);
            raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
            assert_eq!(raw.put(message("taken")).bodies(1), ["taken"]);
            raw.put(message("busy consumer")).assert_holds(&dead, &["busy consumer"]);
        }
    }
}

fn held_message_expires_only_when_requeued(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(SHORT_MS)]);
        raw.subscribe(consume(&queue));
        raw.fill(&queue, &["acked", "requeued"]);
        let [acked, requeued] = [(); 2].map(|()| raw.delivery().method.delivery_tag);
        outlive_short();
        raw.assert_holds(&dead, &[]).send((ack(acked), requeue(requeued)));
        // A new deadline would have let the consumer have it again.
        raw.assert_holds(&dead, &["requeued"]).assert_withheld(&queue, 0);
    }
}

fn dead_letter_starts_a_new_life(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(SHORT_MS)]);
        raw.put(publish("", &queue, "own").with_expiration("1")).fill(&queue, &["queue's"]);
        raw.await_ready(&dead, 2);
        outlive_short();
        assert_eq!(raw.drain(&dead), ["own", "queue's"]);
    }
}

fn messages_of_every_priority_expire(broker: &Broker) {
    let mut raw = broker.confirming();
    let arguments = [message_ttl(SHORT_MS), ("x-max-priority", 3.into())];
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Classic, &arguments);
    for priority in [1, 3, 0, 2] {
        raw.put(publish("", &queue, "").with_priority(priority));
    }
    raw.await_ready(&dead, 4).assert_holds(&queue, &[]);
}

fn invalid_expiration_is_refused(broker: &Broker) {
    let message = |expiration| publish("", "nowhere", "").with_expiration(expiration);
    for invalid in ["", "soon", "-1", "1.5", " 5", "5 ", "315360000001", "99999999999999999999"] {
        let refusal = precondition_failed("60.40", &format!("invalid expiration '{invalid}': ..."));
        broker.raw().send(message(invalid)).expect_close(&refusal);
    }
    for valid in ["+5", "007", "315360000000"] {
        broker.confirming().put(message(valid));
    }
}

/// Long enough for the steps that set a test up, even on a busy machine.
const QUEUE_LIFE: Duration = Duration::from_secs(2);

fn expires() -> Argument {
    ("x-expires", (QUEUE_LIFE.as_millis() as i64).into())
}

/// Polls with a bind, since a passive declare would renew the queue.
#[track_caller]
fn await_expiry(broker: &Broker, queue: &str, mut meanwhile: impl FnMut()) {
    let mut raw = broker.raw();
    eventually("the queue expires", || {
        meanwhile();
        let answer = raw.send(bind(queue, "amq.direct", queue)).reply::<queue::BindOk>();
        answer.is_err_and(|close| close.starts_with("channel 404"))
    });
}

fn unused_queue_expires_with_its_messages_and_bindings(broker: &Broker) {
    let mut raw = broker.confirming();
    let exchange = broker.exchange(&mut raw, "fanout");
    let pairs = [Classic, Quorum].map(|kind| {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[expires()]);
        raw.fill(&queue, &["dropped"]).bind(&queue, &exchange, "");
        (queue, dead)
    });
    for (queue, dead) in pairs {
        await_expiry(broker, &queue, || ());
        raw.assert_holds(&dead, &[]);
    }
    raw.send(publish(&exchange, "", "").mandatory()).expect::<basic::Return>();
}

fn consumer_keeps_its_queue_from_expiring(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[expires()]);
    let tag = raw.subscribe(consume_no_ack(&queue));
    thread::sleep(QUEUE_LIFE * 5 / 4);
    assert_eq!(raw.fill(&queue, &["alive"]).bodies(1), ["alive"]);
    let cancelled = Instant::now();
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();
    await_expiry(broker, &queue, || ());
    assert!(cancelled.elapsed() > QUEUE_LIFE * 9 / 10, "the time did not start at the cancel");
}

fn declare_and_get_renew_a_queue(broker: &Broker) {
    let mut raw = broker.confirming();
    let queues = [(); 3].map(|()| broker.queue_with(&mut raw, Classic, &[expires()]));
    let [declared, inspected, polled] = &queues;
    raw.fill(declared, &["kept"]);
    let start = Instant::now();
    while start.elapsed() < QUEUE_LIFE * 5 / 4 {
        thread::sleep(QUEUE_LIFE / 20);
        raw.declare(Classic.declare(declared, &[expires()]));
        raw.inspect(inspected);
        raw.drain(polled);
    }
    assert_eq!(raw.drain(declared), ["kept"]);
}

fn publishing_does_not_renew_a_queue(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue_with(&mut raw, Classic, &[("x-expires", 500.into())]);
    await_expiry(broker, &queue, || {
        raw.send(publish("", &queue, "")).flush();
    });
}
