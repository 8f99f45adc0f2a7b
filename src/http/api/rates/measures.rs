//! The values that have rates: their names in the API, and where each comes from.

use std::ops::Range;

use crate::{
    connection::{ChannelReport, ConnectionReport, ExchangeCounters},
    metrics::Totals,
    queue::{QueueCounters, QueueReport},
};

pub struct Measure {
    pub name: &'static str,
    pub details: &'static str,
}

/// Declares the names, and the function that gives the values in the same order.
macro_rules! measures {
    ($names:ident, $read:ident $parameters:tt { $($name:ident: $value:expr,)* }) => {
        pub const $names: &[Measure] = &[$(Measure {
            name: stringify!($name),
            details: concat!(stringify!($name), "_details"),
        }),*];

        pub fn $read $parameters -> [u64; $names.len()] {
            [$($value),*]
        }
    };
}

/// The parts of [`QUEUE`]. The node counts publishes itself, and takes the rest from the queues.
pub const LENGTHS: Range<usize> = 0..3;
pub const TRAFFIC: Range<usize> = LENGTHS.end..QUEUE.len();
pub const DELIVERIES: Range<usize> = TRAFFIC.start + 1..QUEUE.len();

measures!(QUEUE, of_counts(ready: u64, it: &QueueCounters) {
    messages: ready + it.unacked(),
    messages_ready: ready,
    messages_unacknowledged: it.unacked(),
    publish: it.published,
    deliver: it.delivered,
    deliver_no_ack: it.delivered_no_ack,
    get: it.got,
    get_no_ack: it.got_no_ack,
    get_empty: it.got_empty,
    deliver_get: it.delivered + it.delivered_no_ack + it.got + it.got_no_ack,
    redeliver: it.redelivered,
    ack: it.acked,
});

pub fn of_queue(report: &QueueReport) -> [u64; QUEUE.len()] {
    of_counts(report.ready, &report.counters)
}

/// With the deleted ones, so only its [`TRAFFIC`] means anything.
pub fn of_all_queues(shards: &[Totals], live: &[QueueReport]) -> [u64; QUEUE.len()] {
    let deleted = shards.iter().flat_map(|shard| &shard.of_deleted_queues);
    let all = deleted.chain(live.iter().map(|it| &it.counters)).map(|it| of_counts(0, it));
    all.fold([0; _], |total, values| std::array::from_fn(|at| total[at] + values[at]))
}

measures!(EXCHANGE, of_exchange(it: &ExchangeCounters) {
    publish_in: it.published,
    publish_out: it.routed,
});

measures!(CONNECTION, of_connection(it: &ConnectionReport) {
    recv_oct: it.received_bytes,
    send_oct: it.sent_bytes,
});

measures!(CHANNEL, of_channel(it: &ChannelReport) {
    publish: it.counters.published,
    confirm: it.counters.confirmed,
    deliver_get: it.counters.delivered,
    ack: it.counters.acked,
});

/// The parts of [`NODE`].
pub const PUBLISHES: Range<usize> = 0..4;
pub const CHURN: Range<usize> = PUBLISHES.end..NODE.len();

measures!(NODE, of_node(shards: &[Totals]) {
    publish: sum(shards, |it| it.messages.published),
    confirm: sum(shards, |it| it.messages.confirmed),
    return_unroutable: sum(shards, |it| it.messages.returned),
    drop_unroutable: sum(shards, |it| it.messages.unroutable.saturating_sub(it.messages.returned)),
    connection_created: sum(shards, |it| it.churn.connections_opened),
    connection_closed: sum(shards, |it| it.churn.connections_closed),
    channel_created: sum(shards, |it| it.churn.channels_opened),
    channel_closed: sum(shards, |it| it.churn.channels_closed),
    queue_declared: sum(shards, |it| it.churn.queues_declared),
    queue_created: sum(shards, |it| it.queues_created),
    queue_deleted: sum(shards, |it| it.queues_deleted),
});

fn sum(shards: &[Totals], value: impl Fn(&Totals) -> u64) -> u64 {
    shards.iter().map(value).sum()
}
