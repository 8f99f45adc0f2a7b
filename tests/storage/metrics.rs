//! The histograms of syncs.

use crate::fixture::*;

const SHARDS: usize = 2;
const SYNC_COUNTS: [&str; 2] = ["sync_seconds_count", "sync_batch_messages_count"];

/// The sum of `leveret_{series}`, which every shard must report.
fn total(broker: &Broker, series: &str) -> f64 {
    let request = ureq::get(format!("http://{}/metrics", broker.banner("metrics")));
    let request = request.config().proxy(None).timeout_global(Some(PATIENCE)).build();
    let scrape = request.call().unwrap().body_mut().read_to_string().unwrap();
    let of_shard = |shard| {
        let prefix = format!("leveret_{series}{{shard=\"{shard}\"}} ");
        let value = scrape.lines().find_map(|line| line.strip_prefix(&prefix));
        value.unwrap_or_else(|| panic!("{prefix}is missing")).parse::<f64>().unwrap()
    };
    (0..SHARDS).map(of_shard).sum()
}

#[test]
fn only_persistent_traffic_is_synced() {
    let broker = Broker::start(SHARDS);
    let sync_counts = || SYNC_COUNTS.map(|series| total(&broker, series));
    let at_start = sync_counts();

    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    broker.confirm_all(numbered(0..100).into_iter().map(|body| publish("", &queue, body)));
    assert_eq!(raw.drain(&queue), numbered(0..100));
    eventually("the traffic is counted", || total(&broker, "messages_delivered_total") == 100.0);
    assert_eq!(sync_counts(), at_start);

    broker.store("jobs", &["one", "two", "three"]);
    eventually("a sync is counted for each confirm", || {
        sync_counts().iter().zip(at_start).all(|(now, before)| now - before >= 3.0)
    });
}
