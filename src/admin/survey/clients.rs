//! The connections of all nodes, with their channels and consumers.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Admin, Question};
use crate::{
    connection::{ConnectionReport, Profile},
    queue::{ConnectionId, Nanos},
    routing::QueueId,
    shard::LiveShard,
    wire::Name,
};

#[derive(Serialize, Deserialize)]
pub(in crate::admin) enum Which {
    All {
        with_channels: bool,
    },
    /// Of the queue with this serial.
    Consumers(u64),
    /// By their aliases.
    Among(Arc<HashSet<ConnectionId>>),
}

/// Connections to be closed.
#[derive(Clone, Serialize, Deserialize)]
pub enum Chosen {
    OfUser(Name),
    /// The time tells it from a later one between the same ports.
    One {
        user: Name,
        name: String,
        connected_at: Nanos,
    },
}

impl Chosen {
    pub fn one(profile: &Profile) -> Self {
        let (user, name) = (profile.user.clone(), profile.origin.to_string());
        Self::One { user, name, connected_at: profile.connected_at }
    }

    pub fn user(&self) -> &Name {
        let (Self::OfUser(user) | Self::One { user, .. }) = self;
        user
    }

    fn includes(&self, profile: &Profile) -> bool {
        profile.user == *self.user()
            && match self {
                Self::OfUser(_) => true,
                Self::One { name, connected_at, .. } => {
                    profile.connected_at == *connected_at && profile.origin.to_string() == *name
                }
            }
    }
}

impl Admin {
    /// The open ones, in no order.
    pub async fn connections(&self, with_channels: bool) -> Vec<ConnectionReport> {
        self.with_peers(Which::All { with_channels }, self.own_connections(with_channels)).await
    }

    /// Those that consume from a queue, with their channels. No other is looked at.
    pub async fn connections_of(&self, queue: QueueId) -> Vec<ConnectionReport> {
        self.with_peers(Which::Consumers(queue.serial), self.own_consumers(queue)).await
    }

    /// Those of them that are open, with their channels.
    pub async fn connections_among(&self, ids: HashSet<ConnectionId>) -> Vec<ConnectionReport> {
        if ids.is_empty() {
            return Vec::new();
        }
        let ids = Arc::new(ids);
        self.with_peers(Which::Among(ids.clone()), self.own_among(ids)).await
    }

    /// Closes them with 320, and returns how many they were.
    pub async fn close_connections(&self, chosen: Chosen, reason: &str) -> usize {
        let question = Question::Close(chosen.clone(), reason.into());
        let (own, peers) = self.survey::<_, usize>(question, self.close_own(chosen, reason)).await;
        own + peers.iter().map(|(_, count)| count).sum::<usize>()
    }

    pub fn node_of<'a>(&'a self, connection: &'a ConnectionReport) -> &'a str {
        connection.node.as_deref().unwrap_or(&self.node.name)
    }

    pub(super) async fn close_own(&self, chosen: Chosen, reason: &str) -> usize {
        let reason = Arc::<str>::from(reason);
        let close =
            move |shard: &mut LiveShard| shard.force_close(|it| chosen.includes(it), &reason);
        self.on_every_shard(close).await.into_iter().sum()
    }

    pub(super) async fn connections_for_peer(&self, which: Which) -> Option<Vec<ConnectionReport>> {
        let alias = self.read(|topology| topology.cluster().map(|it| it.alias()))?;
        let mut reports = match which {
            Which::All { with_channels } => self.own_connections(with_channels).await,
            Which::Consumers(serial) => match self.local_id(serial) {
                Some(queue) => self.own_consumers(queue).await,
                None => Vec::new(),
            },
            Which::Among(aliases) => {
                let report = move |shard: &mut LiveShard| {
                    let ids = shard.connection_ids().filter(|&id| aliases.contains(&alias(id)));
                    ids.filter_map(|id| shard.connection(id)).collect()
                };
                self.of_every_shard(report).await
            }
        };
        for report in &mut reports {
            report.id = alias(report.id);
            report.channels.iter_mut().for_each(|channel| channel.id.connection = report.id);
        }
        Some(reports)
    }

    async fn with_peers(
        &self,
        which: Which,
        own: impl Future<Output = Vec<ConnectionReport>>,
    ) -> Vec<ConnectionReport> {
        let (mut all, peers) =
            self.survey::<_, Vec<ConnectionReport>>(Question::Connections(which), own).await;
        for (node, mut reports) in peers {
            self.read(|topology| {
                let name = Arc::<str>::from(self.name_of(topology, node));
                for report in &mut reports {
                    report.node = Some(name.clone());
                    for consumer in report.channels.iter_mut().flat_map(|it| &mut it.consumers) {
                        let local = topology.queue_by_serial(consumer.queue.serial);
                        consumer.queue = local.map_or(consumer.queue, |queue| queue.id);
                    }
                }
            });
            all.extend(reports);
        }
        all
    }

    async fn own_connections(&self, with_channels: bool) -> Vec<ConnectionReport> {
        self.of_every_shard(move |shard| shard.connections(with_channels)).await
    }

    async fn own_consumers(&self, queue: QueueId) -> Vec<ConnectionReport> {
        let channels =
            self.on_shard(queue.shard, move |it| it.desk().consuming_channels(queue)).await;
        self.own_among(Arc::new(channels.iter().map(|it| it.connection).collect())).await
    }

    async fn own_among(&self, ids: Arc<HashSet<ConnectionId>>) -> Vec<ConnectionReport> {
        self.of_every_shard(move |shard| {
            ids.iter().filter_map(|&id| shard.connection(id)).collect()
        })
        .await
    }

    async fn of_every_shard(
        &self,
        report: impl FnOnce(&mut LiveShard) -> Vec<ConnectionReport> + Clone + Send + 'static,
    ) -> Vec<ConnectionReport> {
        self.on_every_shard(report).await.into_iter().flatten().collect()
    }
}
