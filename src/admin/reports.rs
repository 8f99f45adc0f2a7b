//! What this node's shards know, as it is at the moment of asking.

use super::Admin;
use crate::{metrics::Metrics, queue::QueueReport};

impl Admin {
    /// Returns once every shard has answered.
    pub async fn ping(&self) {
        self.on_every_shard(|_| {}).await;
    }

    /// Of each shard, in order.
    pub async fn metrics(&self) -> Vec<Metrics> {
        self.on_every_shard(|shard| shard.metrics()).await
    }

    /// Both from the same moment, so that no queue counts as live and as deleted.
    pub async fn metrics_and_queues(&self) -> (Vec<Metrics>, Vec<QueueReport>) {
        let both = self.on_every_shard(|shard| (shard.metrics(), shard.desk().queues())).await;
        let (metrics, queues): (_, Vec<_>) = both.into_iter().unzip();
        (metrics, queues.concat())
    }
}
