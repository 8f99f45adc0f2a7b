//! Every queue, as the node that serves it sees it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Admin, Question};
use crate::{
    metrics::Totals,
    queue::{QueueReport, Server},
    routing::{HashMap, NodeId, QueueId},
    shard::{LiveShard, Relays},
    topology::Topology,
};

/// What one shard or one node has, or all of them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Served {
    totals: Vec<Totals>,
    queues: Vec<QueueReport>,
    relays: Relays,
}

impl Admin {
    /// In no order. Waiting rooms and the queues of direct replies are among them, and a queue may
    /// have come or gone since the topology was read.
    pub async fn queues(&self) -> Vec<QueueReport> {
        self.served(None, false).await.queues
    }

    /// A shard gives both from the same moment, so that no queue counts as live and as deleted.
    pub async fn totals_and_queues(&self) -> (Vec<Totals>, Vec<QueueReport>) {
        let Served { totals, queues, .. } = self.served(None, true).await;
        (totals, queues)
    }

    pub async fn queue(&self, id: QueueId) -> Option<QueueReport> {
        self.served(Some(id), false).await.queues.pop()
    }

    pub(super) async fn queues_for_peer(
        &self,
        only: Option<u64>,
        with_totals: bool,
    ) -> Option<Served> {
        let mut served = match only.map(|serial| self.local_id(serial)) {
            Some(None) => Served::default(),
            only => self.served_here(only.flatten(), with_totals).await,
        };
        let alias = self.read(|topology| topology.cluster().map(|it| it.alias()))?;
        let sole = served.queues.iter_mut().filter_map(|it| it.sole_consumer.as_mut());
        for (channel, _) in sole.chain(served.relays.candidates.iter_mut().map(|(_, it)| it)) {
            channel.connection = alias(channel.connection);
        }
        Some(served)
    }

    async fn served(&self, only: Option<QueueId>, with_totals: bool) -> Served {
        let question = Question::Queues { only: only.map(|it| it.serial), with_totals };
        let (mut all, peers) = self.survey(question, self.served_here(only, with_totals)).await;
        if self.broker.is_some() {
            self.read(|topology| all.add_peers(peers, topology, only));
            all.name_sole_consumers();
        }
        all
    }

    async fn served_here(&self, only: Option<QueueId>, with_totals: bool) -> Served {
        let is_clustered = self.broker.is_some();
        let report = move |shard: &mut LiveShard| {
            let totals = Vec::from_iter(with_totals.then(|| shard.metrics().totals()));
            let queues = match only {
                Some(id) => Vec::from_iter(shard.desk().queue(id)),
                None => shard.desk().queues(),
            };
            let relays = if is_clustered { shard.relays(&queues, only) } else { Relays::default() };
            Served { totals, queues, relays }
        };
        if let Some(id) = only {
            return self.on_shard(id.shard, report).await;
        }
        let mut all = Served::default();
        self.on_every_shard(report).await.into_iter().for_each(|served| all.add(served));
        all
    }
}

impl Served {
    fn add(&mut self, other: Self) {
        self.totals.extend(other.totals);
        self.queues.extend(other.queues);
        self.relays.sole.extend(other.relays.sole);
        self.relays.candidates.extend(other.relays.candidates);
    }

    fn add_peers(
        &mut self,
        peers: Vec<(NodeId, Self)>,
        topology: &Topology,
        only: Option<QueueId>,
    ) {
        // While the lead passes, two nodes may claim a queue.
        let mut seen: HashSet<_> = self.queues.iter().map(|it| it.id).collect();
        for (node, mut served) in peers {
            served.queues.retain_mut(|report| {
                let Some(queue) = topology.queue_by_serial(report.id.serial) else { return false };
                (report.server, report.id) = (Server::Peer(node, report.id.shard), queue.id);
                seen.insert(queue.id)
            });
            self.add(served);
        }
        let asked: Vec<_> = match only {
            Some(id) => topology.queue(id).into_iter().collect(),
            None => topology.queues().collect(),
        };
        let unserved = asked.into_iter().filter(|queue| !seen.contains(&queue.id));
        self.queues.extend(unserved.map(|it| QueueReport::unserved(it.id, it.settings.kind)));
    }

    fn name_sole_consumers(&mut self) {
        let candidates = HashMap::from_iter(self.relays.candidates.drain(..));
        let consumers = self.relays.sole.iter().map(|it| (it.0, candidates.get(it).copied()));
        let consumers = HashMap::from_iter(consumers);
        for report in &mut self.queues {
            if let Some(&consumer) = consumers.get(&report.id.serial) {
                report.sole_consumer = consumer;
            }
        }
    }
}
