//! A replica as operators see it.

use std::collections::BTreeSet;

use openraft::{LogIdOptionExt, ServerState, async_runtime::WatchReceiver};
use serde::{Deserialize, Serialize};

use super::{Replica, members};
use crate::{cluster::link::Mesh, routing::NodeId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// With the voters that are in step with it, itself among them.
    Leader(BTreeSet<NodeId>),
    Candidate,
    Follower,
    Learner,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicaReport {
    pub role: Role,
    pub term: u64,
    pub last_index: Option<u64>,
    pub applied_index: Option<u64>,
    pub snapshot_index: Option<u64>,
}

impl Replica {
    pub fn report(&self, mesh: &Mesh) -> ReplicaReport {
        let metrics = self.group.raft().metrics().borrow_watched().clone();
        let membership = &metrics.membership_config;
        // One that has the entry which made it a voter has all that the queue had until then.
        let is_in_step = |&voter: &NodeId| {
            let has_joined = members::matched(&metrics, voter) >= membership.log_id().next_index();
            // Halfway through a change, the old voters are still needed.
            let is_settled = membership.membership().get_joint_config().len() == 1;
            voter == metrics.id
                || is_settled && has_joined && members::is_current(&metrics, voter, mesh)
        };
        let role = match metrics.state {
            ServerState::Leader => {
                Role::Leader(membership.voter_ids().filter(is_in_step).collect())
            }
            ServerState::Candidate => Role::Candidate,
            ServerState::Follower => Role::Follower,
            ServerState::Learner | ServerState::Shutdown => Role::Learner,
        };
        ReplicaReport {
            role,
            term: metrics.current_term,
            last_index: metrics.last_log_index,
            applied_index: metrics.last_applied.index(),
            snapshot_index: metrics.snapshot.index(),
        }
    }
}
