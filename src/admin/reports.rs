//! What the shards know, as it is at the moment of asking.

use std::{collections::HashSet, sync::Arc};

use super::Admin;
use crate::{
    connection::{ConnectionReport, ExchangeCounters, Profile},
    metrics::Metrics,
    queue::{ConnectionId, QueueReport},
    routing::{ExchangeKey, HashMap, QueueId},
    shard::LiveShard,
};

impl Admin {
    /// Returns once every shard has answered.
    pub async fn ping(&self) {
        self.on_every_shard(|_| {}).await;
    }

    /// Of each shard, in order.
    pub async fn metrics(&self) -> Vec<Metrics> {
        self.on_every_shard(|shard| shard.metrics()).await
    }

    /// In no order. Waiting rooms and the queues of direct replies are among them, and a queue may
    /// have come or gone since the topology was read.
    pub async fn queues(&self) -> Vec<QueueReport> {
        self.on_every_shard(|shard| shard.desk().queues()).await.concat()
    }

    /// Both from the same moment, so that no queue counts as live and as deleted.
    pub async fn metrics_and_queues(&self) -> (Vec<Metrics>, Vec<QueueReport>) {
        let both = self.on_every_shard(|shard| (shard.metrics(), shard.desk().queues())).await;
        let (metrics, queues): (_, Vec<_>) = both.into_iter().unzip();
        (metrics, queues.concat())
    }

    pub async fn queue(&self, id: QueueId) -> Option<QueueReport> {
        self.on_shard(id.shard, move |shard| shard.desk().queue(id)).await
    }

    /// An exchange that has had no message is missing.
    pub async fn exchanges(&self) -> HashMap<ExchangeKey, ExchangeCounters> {
        let mut totals = HashMap::<_, ExchangeCounters>::default();
        for (key, counters) in self.on_every_shard(|shard| shard.exchanges()).await.concat() {
            let total = totals.entry(key).or_default();
            total.published += counters.published;
            total.routed += counters.routed;
        }
        totals
    }

    /// The open ones, in no order.
    pub async fn connections(&self, with_channels: bool) -> Vec<ConnectionReport> {
        let report = move |shard: &mut LiveShard| shard.connections(with_channels);
        self.on_every_shard(report).await.into_iter().flatten().collect()
    }

    /// Those that consume from a queue, with their channels. No other is looked at.
    pub async fn connections_of(&self, queue: QueueId) -> Vec<ConnectionReport> {
        let channels =
            self.on_shard(queue.shard, move |it| it.desk().consuming_channels(queue)).await;
        self.connections_among(channels.iter().map(|it| it.connection).collect()).await
    }

    /// Those of them that are open, with their channels.
    pub async fn connections_among(&self, ids: HashSet<ConnectionId>) -> Vec<ConnectionReport> {
        if ids.is_empty() {
            return Vec::new();
        }
        let ids = Arc::new(ids);
        let report = move |shard: &mut LiveShard| {
            Vec::from_iter(ids.iter().filter_map(|&id| shard.connection(id)))
        };
        self.on_every_shard(report).await.into_iter().flatten().collect()
    }

    /// Closes them with 320, and returns how many they were.
    pub async fn close_connections(
        &self,
        is_chosen: impl Fn(&Profile) -> bool + Send + Sync + 'static,
        reason: &str,
    ) -> usize {
        let (is_chosen, reason) = (Arc::new(is_chosen), Arc::<str>::from(reason));
        let close = move |shard: &mut LiveShard| shard.force_close(&*is_chosen, &reason);
        self.on_every_shard(close).await.into_iter().sum()
    }
}
