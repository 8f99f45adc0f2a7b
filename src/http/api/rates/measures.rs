//! The values that have rates: their names in the API, and where each comes from.

use std::ops::Range;

use crate::{
    connection::{ChannelReport, ConnectionReport, ExchangeCounters},
    metrics::Metrics,
    queue::QueueReport,
};

pub struct Measure {
    pub name: &'static str,
    pub details: &'static str,
}

/// Declares the names, and the function that gives the values in the same order.
macro_rules! measures {
    ($names:ident, $read:ident($it:ident: $source:ty) { $($name:ident: $value:expr,)* }) => {
        pub const $names: &[Measure] = &[$(Measure {
            name: stringify!($name),
            details: concat!(stringify!($name), "_details"),
        }),*];

        pub fn $read($it: &$source) -> [u64; $names.len()] {
            [$($value),*]
        }
    };
}

/// The parts of [`QUEUE`]. The node counts publishes itself, and takes the rest from the queues.
pub const LENGTHS: Range<usize> = 0..3;
pub const TRAFFIC: Range<usize> = LENGTHS.end..QUEUE.len();
pub const DELIVERIES: Range<usize> = TRAFFIC.start + 1..QUEUE.len();

measures!(QUEUE, of_queue(it: QueueReport) {
    messages: it.ready + it.counters.unacked(),
    messages_ready: it.ready,
    messages_unacknowledged: it.counters.unacked(),
    publish: it.counters.published,
    deliver: it.counters.delivered,
    deliver_no_ack: it.counters.delivered_no_ack,
    get: it.counters.got,
    get_no_ack: it.counters.got_no_ack,
    get_empty: it.counters.got_empty,
    deliver_get: it.counters.delivered + it.counters.delivered_no_ack
        + it.counters.got + it.counters.got_no_ack,
    redeliver: it.counters.redelivered,
    ack: it.counters.acked(),
});

measures!(EXCHANGE, of_exchange(it: ExchangeCounters) {
    publish_in: it.published,
    publish_out: it.routed,
});

measures!(CONNECTION, of_connection(it: ConnectionReport) {
    recv_oct: it.received_bytes,
    send_oct: it.sent_bytes,
});

measures!(CHANNEL, of_channel(it: ChannelReport) {
    publish: it.counters.published,
    confirm: it.counters.confirmed,
    deliver_get: it.counters.delivered,
    ack: it.counters.acked,
});

/// The parts of [`NODE`].
pub const PUBLISHES: Range<usize> = 0..4;
pub const CHURN: Range<usize> = PUBLISHES.end..NODE.len();

measures!(NODE, of_node(shards: [Metrics]) {
    publish: sum(shards, |it| it.messages.published),
    confirm: sum(shards, |it| it.messages.confirmed),
    return_unroutable: sum(shards, |it| it.messages.returned),
    drop_unroutable: sum(shards, |it| it.messages.unroutable.saturating_sub(it.messages.returned)),
    connection_created: sum(shards, |it| it.churn.connections_opened),
    connection_closed: sum(shards, |it| it.churn.connections_closed),
    channel_created: sum(shards, |it| it.churn.channels_opened),
    channel_closed: sum(shards, |it| it.churn.channels_closed),
    queue_declared: sum(shards, |it| it.churn.queues_declared),
    queue_created: sum(shards, |it| it.queues + it.queues_deleted),
    queue_deleted: sum(shards, |it| it.queues_deleted),
});

fn sum(shards: &[Metrics], value: impl Fn(&Metrics) -> u64) -> u64 {
    shards.iter().map(value).sum()
}
