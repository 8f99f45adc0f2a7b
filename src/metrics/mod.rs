//! What each shard measures, and its exposition. A shard records into its own [`Metrics`] with
//! plain writes, and hands out a copy when it is asked.

mod distribution;
mod prometheus;
mod spread;

use serde::{Deserialize, Serialize};

use crate::{
    connection::{BodySizes, Churn, Counters},
    queue::QueueCounters,
};
pub use distribution::Distribution;
pub use prometheus::{DISTRIBUTIONS, Scale, Shards};
pub use spread::Spread;

/// Totals since the start. Times are in nanoseconds, and batch sizes in messages.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub messages: Counters,
    /// Messages handed to another shard, whether to a queue or to a consumer.
    pub crossed: u64,
    pub connections: u64,
    /// Connections that have published.
    pub publishers: u64,
    pub consumers: u64,
    pub queues: u64,
    pub queues_created: u64,
    pub queues_deleted: u64,
    /// By their `Kind`.
    pub of_deleted_queues: [QueueCounters; 3],
    pub churn: Churn,
    pub body_sizes: BodySizes,
    pub publish_to_deliver: Distribution,
    pub deliver_to_ack: Distribution,
    pub turn: Distribution,
    pub read_batch: Distribution,
    pub write_batch: Distribution,
    /// From sending a batch to another shard until that takes it, by the one that takes it.
    pub handoff: Distribution,
    pub handoff_batch: Distribution,
    pub sync: Distribution,
    pub sync_batch: Distribution,
}

/// The part of a shard's metrics that is added up over a cluster.
#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub messages: Counters,
    pub churn: Churn,
    pub queues: u64,
    pub queues_created: u64,
    pub queues_deleted: u64,
    pub of_deleted_queues: [QueueCounters; 3],
}

impl Metrics {
    pub fn totals(&self) -> Totals {
        let Self {
            messages, churn, queues, queues_created, queues_deleted, of_deleted_queues, ..
        } = *self;
        Totals { messages, churn, queues, queues_created, queues_deleted, of_deleted_queues }
    }
}
