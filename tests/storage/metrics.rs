//! The histograms of syncs.

use crate::fixture::*;

const SHARDS: usize = 2;
const SYNC_COUNTS: [&str; 2] = ["sync_seconds_count", "sync_batch_messages_count"];

#[test]
fn only_persistent_traffic_is_synced() {
    let broker = Broker::start(SHARDS);
    let sync_counts = || SYNC_COUNTS.map(|series| Scrape::of(&broker).total(series));
    let at_start = sync_counts();

    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    broker.confirm_all(numbered(0..100).into_iter().map(|body| publish("", &queue, body)));
    assert_eq!(raw.drain(&queue), numbered(0..100));
    eventually("the traffic is counted", || Scrape::of(&broker).messages("delivered") == 100.0);
    assert_eq!(sync_counts(), at_start);

    broker.store("jobs", &["one", "two", "three"]);
    eventually("a sync is counted for each confirm", || {
        sync_counts().iter().zip(at_start).all(|(now, before)| now - before >= 3.0)
    });
}
