//! That the batching settings act, from the file and at run time.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::api::*;
use crate::fixture::*;

const PATH: &str = "node/batching";
/// The longest that may be set.
const DELAY: Duration = Duration::from_millis(100);

/// A broker that has the setting from its file, and then one that is given it while it runs.
fn with_setting(shards: usize, key: &str, value: &str, check: impl Fn(&Broker)) {
    let shards = format!("leveret.shards = {shards}");
    check(&Site::with(&format!("{shards}\n{key} = {value}")).start());
    let site = Site::with(&shards);
    let broker = site.start();
    Api::of(&broker).put(PATH, json!({ key: value })).is(204);
    check(&broker);
}

#[track_caller]
fn assert_delayed<T>(step: impl FnOnce() -> T) {
    let started = Instant::now();
    step();
    assert!(started.elapsed() >= DELAY, "it took only {:?}", started.elapsed());
}

fn durable_queue(name: &str) -> queue::Declare {
    queue::Declare { durable: true, ..declare_queue(name) }
}

fn persistent(queue: &str, body: &str) -> Message {
    publish("", queue, body).with(BasicProperties::default().with_delivery_mode(2))
}

/// Whatever `send` sends is there all at once when the shards next look.
fn while_frozen(broker: &Broker, send: impl FnOnce()) {
    broker.program().signal(Signal::STOP);
    eventually("every thread has stopped", || {
        let mut threads = fs::read_dir(broker.proc_path("task")).unwrap();
        threads.all(|it| {
            let status = fs::read_to_string(it.unwrap().path().join("status"));
            status.is_ok_and(|it| it.contains("State:\tT"))
        })
    });
    send();
    broker.program().signal(Signal::CONT);
}

#[test]
fn the_read_batch_bounds_a_read() {
    with_setting(1, "leveret.read_batch_size", "32KiB", |broker| {
        let mut raw = broker.raw();
        for _ in 0..256 {
            raw.send(publish("", "nowhere", [0; 8192]));
        }
        raw.round_trip();
        assert!(Scrape::of(broker).total("read_batch_messages_count") >= 64.0);
    });
}

#[test]
fn the_handoff_batch_splits_a_turn() {
    // Four of the eight publishers are on the other shard than the queue.
    for (value, batches) in [("infinity", 1.0), ("6", 2.0), ("1", 4.0)] {
        with_setting(2, "leveret.handoff_batch_messages", value, |broker| {
            let mut publishers: Vec<_> = (0..8).map(|_| broker.raw()).collect();
            publishers[0].declare(declare_queue("jobs"));
            while_frozen(broker, || {
                for raw in &mut publishers {
                    raw.publish_numbered("", "jobs", 0..3).flush();
                }
            });
            publishers[0].await_ready("jobs", 24);
            let scrape = Scrape::of(broker);
            assert_eq!(scrape.total("handoff_batch_messages_count"), batches, "{value}");
            assert!(scrape.total("handoff_seconds_count") >= batches);
            assert!(scrape.total("handoff_seconds_sum") > 0.0);
        });
    }
}

#[test]
fn the_flush_delay_holds_output_and_keeps_its_order() {
    with_setting(2, "leveret.flush_delay_us", "100000", |broker| {
        let (mut publisher, mut consumer) = (broker.raw(), broker.raw());
        assert_delayed(|| consumer.declare(declare_queue("jobs")));
        consumer.subscribe(consume_no_ack("jobs"));
        assert_delayed(|| {
            publisher.send(publish("", "jobs", "alone")).flush();
            consumer.delivery()
        });
        // Enough for several early writes, and a rest that only the timer sends.
        publisher.publish_numbered("", "jobs", 0..5000).flush();
        assert_eq!(consumer.bodies(5000), numbered(0..5000));
        consumer.close();
    });
}

#[test]
fn held_output_outlives_its_setting() {
    let site = Site::with("leveret.flush_delay_us = 100000");
    let broker = site.start();
    let mut raw = broker.raw();
    raw.send(declare_queue("jobs")).flush();
    Api::of(&broker).put(PATH, json!({"flush_delay_us": 0})).is(204);
    raw.expect::<queue::DeclareOk>();
}

#[test]
fn the_sync_delay_holds_confirms() {
    with_setting(2, "leveret.sync_delay_us", "100000", |broker| {
        let mut raw = broker.confirming();
        raw.declare(durable_queue("jobs"));
        for tag in 1..=2 {
            assert_delayed(|| raw.send(persistent("jobs", "")).await_confirms([tag]));
        }
    });
}

#[test]
fn a_stop_writes_what_the_delays_hold() {
    let site = Site::with("leveret.sync_delay_us = 100000\nleveret.flush_delay_us = 100000");
    let broker = site.start();
    let mut raw = broker.raw();
    raw.declare(durable_queue("jobs"));
    raw.send(persistent("jobs", "kept")).flush();
    assert_eq!(broker.stop(Signal::TERM, move || raw.expect_close("connection 320 ...")), Some(0));
    assert_eq!(site.start().raw().drain("jobs"), ["kept"]);
}

#[test]
fn busy_polling_starts_and_ends_at_run_time() {
    let broker = Broker::start(1);
    let api = Api::of(&broker);
    let state = || crate::settings::shard_status(&broker, "State:").remove(0);
    api.put(PATH, json!({"busy_poll_us": 60_000_000})).is(204);
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(2));
        assert!(!state().starts_with('S'));
    }
    api.put(PATH, json!({"busy_poll_us": 0})).is(204);
    eventually("it sleeps again", || state().starts_with('S'));
}

#[test]
fn what_is_read_can_be_put_back() {
    let site = Site::with("leveret.read_batch_size = 64KiB");
    let broker = site.start();
    let api = Api::of(&broker);
    let mut expected = json!({
        "leveret.read_batch_size": 65536,
        "leveret.handoff_batch_messages": "infinity",
        "leveret.flush_delay_us": 0,
        "leveret.sync_delay_us": 0,
        "leveret.busy_poll_us": 0,
    });
    assert_eq!(api.read(PATH), expected);
    expected["leveret.sync_delay_us"] = json!(250);
    api.put(PATH, expected.clone()).is(204);
    assert_eq!(api.read(PATH), expected);
}

#[test]
fn bad_values_are_refused_by_name_and_change_nothing() {
    let (_broker, api) = start();
    let before = api.read(PATH);
    for (key, value, expected) in [
        ("leveret.read_batch_size", "1KiB", "32768 to 524288 bytes"),
        ("leveret.handoff_batch_messages", "0", "a number from 1 to 1000000, or infinity"),
        ("leveret.flush_delay_us", "100001", "a number from 0 to 100000"),
        ("leveret.sync_delay_us", "-1", "a number from 0 to 100000"),
        ("leveret.busy_poll_us", "1ms", "a number from 0 to 60000000"),
    ] {
        let reason = format!("{key}: expected {expected}");
        assert!(Site::with(&format!("{key} = {value}")).refusal().contains(&reason), "{reason}");
        api.put(PATH, json!({"flush_delay_us": 5, key: value})).refuses(400, &reason);
    }
    api.put(PATH, json!({"leveret.shards": 2})).refuses(400, "leveret.shards: expected one of");
    api.put(PATH, json!({"sync_delay_us": null})).refuses(400, "sync_delay_us: expected");
    assert_eq!(api.read(PATH), before);
}
