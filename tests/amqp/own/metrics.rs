//! The Prometheus endpoint.

use std::collections::BTreeSet;

use crate::support::*;

broker_tests!(own: every_shard_has_every_series, traffic_is_counted);

const COUNTERS: [&str; 7] =
    ["published", "delivered", "acked", "confirmed", "returned", "requeued", "crossed"];

const HISTOGRAMS: [&str; 7] = [
    "publish_to_deliver_seconds",
    "deliver_to_ack_seconds",
    "turn_seconds",
    "handoff_seconds",
    "read_batch_messages",
    "write_batch_messages",
    "handoff_batch_messages",
];

fn shard_count(broker: &Broker) -> usize {
    broker.banner("shards").parse().unwrap()
}

fn every_shard_has_every_series(broker: &Broker) {
    let scrape = Scrape::of(broker);
    let assert_on_every_shard = |series: &str| {
        let shards: BTreeSet<_> = scrape.samples(series).iter().map(|&(shard, _)| shard).collect();
        assert_eq!(shards, (0..shard_count(broker)).collect(), "{series}");
    };
    for counter in COUNTERS {
        assert_on_every_shard(&format!("messages_{counter}_total"));
        assert_eq!(scrape.messages(counter), 0.0, "{counter}");
    }
    for histogram in HISTOGRAMS {
        assert!(scrape.0.contains(&format!("# TYPE leveret_{histogram} histogram")), "{histogram}");
        for part in ["bucket", "sum", "count"] {
            assert_on_every_shard(&format!("{histogram}_{part}"));
        }
    }
}

fn traffic_is_counted(broker: &Broker) {
    let (mut publisher, mut consumer) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut publisher);
    consumer.subscribe(consume(&queue));
    publisher.enable_confirms().publish_numbered("", &queue, 0..10).await_confirms(1..=10);
    publisher.send(publish("", "", "").mandatory()).expect::<basic::Return>();
    publisher.await_confirms([11]);
    consumer.bodies(10);
    consumer.send(requeue_through(2)).bodies(2);
    consumer.send(ack_through(12)).round_trip();

    let crosses = shard_count(broker) > 1;
    for (counter, expected) in [
        ("published", 11.0),
        ("confirmed", 11.0),
        ("returned", 1.0),
        ("delivered", 12.0),
        ("requeued", 2.0),
        ("acked", 10.0),
    ] {
        eventually(&format!("{counter} is {expected}"), || {
            Scrape::of(broker).messages(counter) == expected
        });
    }
    // The two connections are on different shards, so one of them is away from the queue.
    eventually("crossings are counted", || {
        (Scrape::of(broker).messages("crossed") > 0.0) == crosses
    });
    for histogram in HISTOGRAMS.iter().filter(|name| crosses || !name.starts_with("handoff")) {
        eventually(&format!("{histogram} has samples"), || {
            Scrape::of(broker).total(&format!("{histogram}_count")) > 0.0
        });
    }
}
