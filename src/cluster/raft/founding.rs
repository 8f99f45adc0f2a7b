//! A group's first entry, which names its voters.

use std::{collections::BTreeMap, time::Duration};

use openraft::{
    Entry, EntryPayload, LogId,
    async_runtime::WatchReceiver,
    raft::{AppendEntriesRequest, VoteRequest},
};
use tokio::time::sleep;

use super::{Group, Member, NOBODY, wire::Vote};
use crate::routing::NodeId;

/// The other founders wait one step for a first leader that is down, and all for one that is up.
const STEP: Duration = Duration::from_millis(200);
const STEPS: u32 = 150;

impl Group {
    /// Does nothing unless the group is blank. Every founder calls it.
    pub async fn found(&self, voters: BTreeMap<NodeId, Member>, first_leader: NodeId) {
        if first_leader == self.mesh().me() && self.raft().initialize(voters.clone()).await.is_ok()
        {
            // So that `has_majority` counts them.
            let mut metrics = self.raft().server_metrics();
            drop(metrics.wait_until(|it| it.membership_config.log_id().is_some()).await);
        } else if self.is_blank() {
            self.mesh().spawn(self.clone().found_unless_contacted(voters, first_leader));
        }
    }

    fn is_blank(&self) -> bool {
        self.server_metrics().membership_config.log_id().is_none()
    }

    async fn found_unless_contacted(self, voters: BTreeMap<NodeId, Member>, first_leader: NodeId) {
        for step in 0.. {
            sleep(STEP).await;
            let is_due = step >= STEPS || !self.mesh().is_up(first_leader);
            let is_led = self.0.status.borrow().leader.is_some();
            if !self.is_blank() || is_due && !is_led && self.begin_log(&voters).await.is_none() {
                return;
            }
        }
    }

    /// `Raft::initialize` would stand without a pre-vote, and it refuses a member that has voted,
    /// even for a first leader that died before it sent anything. `None` if the group has stopped.
    async fn begin_log(&self, voters: &BTreeMap<NodeId, Member>) -> Option<()> {
        let old = self.server_metrics().vote;
        self.end_lease(old).await;
        // Granted only while the log is empty. Whoever writes to it afterwards has a later term,
        // and then the append is refused.
        let vote = Vote::new(old.leader_id.term, NOBODY);
        if self.raft().vote(VoteRequest::new(vote, None)).await.ok()?.vote_granted {
            let vote = Vote::new_committed(old.leader_id.term, NOBODY);
            let log_id = LogId::new(Vote::new(0, self.mesh().me()).leader_id, 0);
            let entry = Entry { log_id, payload: EntryPayload::Membership(voters.clone().into()) };
            let entries = vec![entry];
            let first =
                AppendEntriesRequest { vote, prev_log_id: None, entries, leader_commit: None };
            drop(self.raft().append_entries(first).await.ok()?);
        }
        Some(())
    }
}
