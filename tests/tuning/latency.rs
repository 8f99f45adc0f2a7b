//! The times that the broker reports, against those that the test imposes and measures itself.

use std::time::Instant;

use base64::{Engine, prelude::BASE64_STANDARD};
use hdrhistogram::{
    Histogram,
    serialization::{
        Deserializer,
        interval_log::{IntervalLogIterator, LogEntry},
    },
};
use serde_json::Value;

use crate::{situation::*, support::*};

/// That of a histogram with one digit.
const ERROR: f64 = 0.04;

fn row(broker: &Broker, queue: &str, stage: &str) -> Value {
    let rows = broker.ctl_json(&["latency", queue, "--seconds", "60"]);
    let row = rows.as_array().unwrap().iter().find(|row| row["stage"] == stage);
    row.unwrap_or_else(|| panic!("no {stage} in {rows}")).clone()
}

/// It can be no less than what was imposed, and no more than the test saw pass.
#[track_caller]
fn assert_between(millis: &Value, imposed: u64, since: Instant, until: Instant) {
    let bounds =
        imposed as f64 * (1.0 - ERROR)..=(until - since).as_secs_f64() * 1e3 * (1.0 + ERROR);
    assert!(bounds.contains(&millis.as_f64().unwrap()), "{millis} is not in {bounds:?}");
}

#[test]
fn each_stage_is_timed_for_its_own_queue() {
    let broker = Broker::start(2);
    let (mut publisher, mut consumer) = (broker.confirming(), broker.raw());
    let (queue, other) = (broker.queue(&mut publisher), broker.queue(&mut publisher));
    let published = Instant::now();
    publisher.fill(&queue, &["a", "b", "c"]).fill(&other, &["d"]);
    let confirmed = Instant::now();
    pause(300);
    assert_between(&row(&broker, &queue, "oldest")["max_ms"], 300, published, Instant::now());

    let asked = Instant::now();
    consumer.subscribe(consume(&queue));
    consumer.bodies(3);
    let delivered = Instant::now();
    pause(100);
    consumer.send(ack_through(2)).round_trip();
    let first_acked = Instant::now();
    pause(400);
    consumer.send(ack(3)).round_trip();
    let last_acked = Instant::now();

    let [wait, acks, confirms] = ["wait", "ack", "confirm"].map(|it| row(&broker, &queue, it));
    assert_eq!([&wait["count"], &acks["count"], &confirms["count"]], [3; 3]);
    assert_between(&wait["p50_ms"], 300, published, delivered);
    assert_between(&acks["p50_ms"], 100, asked, first_acked);
    assert_between(&acks["max_ms"], 500, asked, last_acked);
    assert_between(&confirms["max_ms"], 0, published, confirmed);
    assert_eq!(row(&broker, &other, "confirm")["count"], 1);
}

#[test]
fn only_the_per_object_page_grows_with_busy_queues() {
    let broker = Broker::start(2);
    let mut raw = broker.raw();
    let (busy, idle) = (broker.filled_queue(&mut raw, 2), broker.queue(&mut raw));
    raw.drain(&busy);
    let (summed, each) = (Scrape::of(&broker).0, Scrape::at(&broker, "/per-object").0);
    assert!(summed.contains("leveret_queue_wait_seconds_count 2\n") && !summed.contains(&busy));
    let series =
        |queue| format!(r#"leveret_queue_wait_seconds_count{{vhost="/",queue="{queue}"}}"#);
    assert!(each.contains(&format!("{} 2\n", series(&busy))) && !each.contains(&series(&idle)));
    let shards = broker.ctl_json(&["shard_latency"]);
    let reads =
        shards.as_array().unwrap().iter().filter(|it| it["measure"] == "read_batch_messages");
    assert!(reads.map(|it| it["count"].as_u64().unwrap()).sum::<u64>() > 0, "{shards}");
}

#[test]
fn age_and_prefetch_wait_are_scraped() {
    let broker = Broker::start(2);
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 2);
    raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    pause(200);
    let each = Scrape::at(&broker, "/per-object").0;
    for name in ["oldest_message_age_seconds", "prefetch_wait_seconds_total"] {
        let series = format!(r#"leveret_queue_{name}{{vhost="/",queue="{queue}"}} "#);
        let value = each.lines().find_map(|line| line.strip_prefix(&series)).expect(name);
        assert!(value.parse::<f64>().unwrap() >= 0.2, "{name}: {value}");
    }
}

#[test]
fn interval_log_is_read_by_the_standard_parser() {
    let broker = Broker::start(1);
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 5);
    pause(200);
    raw.drain(&queue);
    let mut total = Histogram::<u64>::new(2).unwrap();
    // Two looks at the broker, whose intervals overlap.
    for _ in 0..10 {
        let log = broker.ctl(&["latency_log", &queue, "wait", "--follow", "2"]);
        for entry in IntervalLogIterator::new(log.as_bytes()) {
            let LogEntry::Interval(interval) = entry.unwrap() else { continue };
            let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
            total += Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap();
        }
        if !total.is_empty() {
            break;
        }
    }
    assert_eq!(total.len(), 5);
    assert!(total.min() as f64 >= 200e6 * (1.0 - ERROR), "{}", total.min());
}
