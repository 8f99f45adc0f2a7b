//! What an operator learns of this node's replicas, and does to them.

use std::sync::Arc;

use super::{Broker, keeper::Inbox, lock};
use crate::{
    cluster::replica::{Replica, ReplicaReport},
    routing::NodeId,
};

impl Broker {
    /// By serial.
    pub fn replica_reports(&self, only: Option<u64>) -> Vec<(u64, ReplicaReport)> {
        let serials =
            only.map_or_else(|| lock(&self.0.replicas).keys().copied().collect(), |it| vec![it]);
        let report = |serial| Some((serial, self.replica(serial)?.report(self.groups().mesh())));
        serials.into_iter().filter_map(report).collect()
    }

    /// Only begins it, and does nothing unless this node leads.
    pub async fn hand_over(&self, serial: u64, heir: NodeId) {
        if let Some(replica) = self.replica(serial) {
            drop(replica.group().raft().trigger().transfer_leader(heir).await);
        }
    }

    fn replica(&self, serial: u64) -> Option<Arc<Replica>> {
        match lock(&self.0.replicas).get(&serial)? {
            Inbox::Open(replica) => Some(replica.clone()),
            Inbox::Starting(_) => None,
        }
    }
}
