//! The members of the cluster, with what each says of its process.

use std::{net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Admin, Question};
use crate::{
    admin::Resources,
    cluster::broker::Broker,
    routing::{HashMap, NodeId},
    topology::Topology,
};

#[derive(Serialize, Deserialize)]
pub struct NodeReport {
    pub resources: Resources,
    /// How many are open, and how many may be.
    pub descriptors: (u64, u64),
    pub process_id: u32,
    pub uptime: Duration,
    pub shard_count: usize,
    pub data_dir: String,
    /// Each with its protocol.
    pub listeners: Vec<(String, SocketAddr)>,
}

pub struct Member {
    pub name: String,
    pub is_voter: bool,
    /// `None` if it is down.
    pub report: Option<NodeReport>,
}

impl Member {
    pub fn is_running(&self) -> bool {
        self.report.as_ref().is_some_and(|it| !it.resources.is_app_stopped)
    }
}

impl Admin {
    /// In order of name.
    pub async fn members(&self) -> Vec<Member> {
        let ((), peers) = self.survey::<_, NodeReport>(Question::Node, async {}).await;
        let (mut reports, mut members) = (HashMap::from_iter(peers), vec![self.own_member()]);
        self.read(|topology| {
            let roster = topology.cluster().into_iter().flat_map(|it| &it.standing.roster);
            for (node, (name, is_voter)) in roster.filter(|(node, _)| **node != self.me()) {
                let (name, report) = (name.clone(), reports.remove(node));
                members.push(Member { name, is_voter: *is_voter, report });
            }
        });
        members.sort_by(|one, other| one.name.cmp(&other.name));
        members
    }

    pub fn own_member(&self) -> Member {
        let is_voter = self.read(|topology| {
            topology.cluster().is_none_or(|it| it.voters().any(|voter| voter == self.me()))
        });
        Member { name: self.node.name.clone(), is_voter, report: Some(self.own_report()) }
    }

    /// An alarm on any node blocks the publishers of all.
    pub fn has_alarm(&self) -> bool {
        let Resources { memory_alarm, disk_alarm, .. } = self.node.resources();
        memory_alarm || disk_alarm || self.broker.as_ref().is_some_and(Broker::has_peer_with_alarm)
    }

    /// A single node has an id that no member of a cluster has.
    pub fn me(&self) -> NodeId {
        self.broker.as_ref().map_or(0, Broker::me)
    }

    pub fn name_of<'a>(&'a self, topology: &'a Topology, node: NodeId) -> &'a str {
        let cluster = topology.cluster().filter(|_| node != self.me());
        cluster.map_or(&self.node.name, |cluster| cluster.name_of(node))
    }

    pub(super) fn own_report(&self) -> NodeReport {
        let node = &self.node;
        NodeReport {
            resources: node.resources(),
            descriptors: node.descriptors(),
            process_id: std::process::id(),
            uptime: node.started.elapsed().unwrap_or_default(),
            shard_count: self.shard_count(),
            data_dir: node.data_dir.to_string_lossy().into(),
            listeners: node.listeners.iter().map(|it| (it.protocol.into(), it.address)).collect(),
        }
    }
}
