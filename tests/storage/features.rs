//! Queue and exchange features across a stop or a kill, and a change in the number of shards.

use std::time::{Duration, Instant};

use crate::fixture::*;

const WAIT: Duration = Duration::from_millis(1500);

/// Runs `before` and `after` around each kind of stop, the one with fewer shards after it and the
/// other with more. Both clients are in confirm mode.
fn across_restart<T>(before: impl Fn(&mut Raw) -> T, after: impl Fn(&mut Raw, T)) {
    for (signal, (first, second)) in STOPS.into_iter().zip([(3, 2), (1, 4)]) {
        let folder = Folder::new();
        let (broker, mut raw) = folder.start(first);
        let noted = before(raw.enable_confirms());
        stop(broker, raw, signal);
        let (_broker, mut raw) = folder.start(second);
        after(raw.enable_confirms(), noted);
    }
}

/// What a quorum queue needs to keep its dead letters until they have arrived.
fn at_least_once() -> [Argument; 2] {
    [("x-dead-letter-strategy", string("at-least-once")), overflow("reject-publish")]
}

/// Adds the message `last`, whose commit follows a sync of all that the queue has done.
fn sync(raw: &mut Raw, queue: &str) {
    raw.open_channel(2).send(tx::Select {}).expect::<tx::SelectOk>();
    raw.send(persistent(queue, "last")).send(tx::Commit {}).expect::<tx::CommitOk>();
}

#[test]
fn priorities_keep_their_order() {
    across_restart(
        |raw| {
            raw.declare(Classic.declare("jobs", &[("x-max-priority", 5.into())]));
            for (body, priority) in [("low", 0), ("high", 5), ("middle", 2), ("capped", 9)] {
                raw.put(persistent("jobs", body).with_priority(priority));
            }
        },
        |raw, ()| {
            raw.put(persistent("jobs", "new").with_priority(2));
            assert_eq!(raw.drain_unflagged("jobs"), ["high", "capped", "middle", "new", "low"]);
        },
    );
}

#[test]
fn deadlines_and_delays_go_on() {
    let millis = WAIT.as_millis() as i64;
    across_restart(
        |raw| {
            raw.declare(durable_queue("due"));
            raw.declare(Quorum.declare("ttl", &dead_letters_to("due", &[message_ttl(millis)])));
            raw.declare(Classic.declare("own", &dead_letters_to("due", &[])));
            raw.send(delaying_exchange("later", "direct")).expect::<exchange::DeclareOk>();
            raw.bind("due", "later", "due");
            let started = Instant::now();
            raw.put(persistent("ttl", "by queue"));
            raw.put(persistent("own", "by message").with_expiration(&millis.to_string()));
            raw.put(persistent("own", "stays").with_expiration("600000"));
            raw.put(persistent_to("later", "due", "delayed").with_delay(millis));
            raw.put(persistent_to("later", "due", "waits").with_delay(600_000));
            started
        },
        |raw, started| {
            raw.await_message("due");
            assert!(started.elapsed() >= WAIT);
            let mut bodies = raw.reopen_channel().await_ready("due", 3).drain_unflagged("due");
            bodies.sort();
            assert_eq!(bodies, ["by message", "by queue", "delayed"]);
            assert_eq!(raw.drain_unflagged("own"), ["stays"]);
        },
    );
}

#[test]
fn limits_count_what_was_stored() {
    let bytes = ("x-max-length-bytes", 5.into());
    across_restart(
        |raw| {
            raw.declare(durable_queue("dead"));
            raw.declare(Classic.declare("short", &dead_letters_to("dead", &[max_length(1)])));
            raw.declare(Classic.declare("small", &[bytes.clone(), overflow("reject-publish")]));
            raw.put(persistent("short", "old")).put(persistent("small", "aaa"));
        },
        |raw, ()| {
            assert!(!raw.offer(persistent("small", "bbb")));
            raw.put(persistent("small", "cc")).put(persistent("short", "new"));
            assert_eq!(raw.await_message("dead").deaths(), ["short maxlen 1"]);
            assert_eq!(raw.drain("short"), ["new"]);
        },
    );
}

#[test]
fn quorum_queue_keeps_transient_messages_and_their_counts() {
    across_restart(
        |raw| {
            raw.declare(Quorum.declare("jobs", &[("x-delivery-limit", 2.into())]));
            raw.put(publish("", "jobs", "failing"));
            raw.hold("jobs", 1).send(requeue(1)).hold("jobs", 1).send(requeue(2));
            sync(raw, "jobs");
        },
        |raw, ()| {
            assert_eq!(raw.await_message("jobs").field("x-delivery-count"), Some(2_i64.into()));
            assert_eq!(raw.send(requeue(1)).drain_unflagged("jobs"), ["last"]);
        },
    );
}

#[test]
fn dead_letter_without_a_route_is_kept() {
    across_restart(
        |raw| {
            raw.declare(Quorum.declare("jobs", &dead_letters_to("dead", &at_least_once())));
            raw.put(persistent("jobs", "failing")).discard_next("jobs").await_ready("jobs", 0);
            sync(raw, "jobs");
        },
        |raw, ()| {
            raw.declare(durable_queue("dead"));
            assert_eq!(raw.await_message("dead").deaths(), ["jobs rejected 1"]);
            assert_eq!(raw.drain_unflagged("jobs"), ["last"]);
        },
    );
}

#[test]
fn leases_and_single_consumers_still_apply() {
    across_restart(
        |raw| {
            raw.declare(Classic.declare("single", &[single_active_consumer()]));
            let lease = ("x-expires", (WAIT.as_millis() as i64).into());
            raw.declare(Classic.declare("leased", &[lease]));
            raw.subscribe(consume("leased"));
            raw.bind("leased", "amq.fanout", "");
        },
        |raw, ()| {
            let active = raw.subscribe(consume_no_ack("single"));
            raw.subscribe(consume_no_ack("single"));
            for _ in 0..2 {
                let delivery = raw.put(publish("", "single", "")).delivery();
                assert_eq!(delivery.method.consumer_tag.as_str(), active);
            }
            // Unlike a declare, a bind does not renew the lease.
            let mut is_gone =
                || raw.send(bind("leased", "amq.fanout", "")).reply::<queue::BindOk>().is_err();
            eventually("the queue has expired", &mut is_gone);
        },
    );
}

#[test]
fn exchanges_route_as_before() {
    let spread = |raw: &mut Raw| {
        for key in numbered(0..20) {
            raw.put(publish("front", &key, &key));
        }
        ["left", "right"].map(|queue| raw.drain(queue))
    };
    across_restart(
        |raw| {
            let arguments = table(&[("alternate-exchange", string("hash"))]);
            let front = exchange::Declare { arguments, ..durable_exchange("front", "direct") };
            for declare in [front, durable_exchange("hash", "x-consistent-hash")] {
                raw.send(declare).expect::<exchange::DeclareOk>();
            }
            for queue in ["right", "left"] {
                raw.declare(durable_queue(queue));
                raw.bind(queue, "hash", "3");
            }
            spread(raw)
        },
        |raw, before| {
            assert_eq!(before.concat().len(), 20);
            assert_eq!(spread(raw), before);
        },
    );
}
