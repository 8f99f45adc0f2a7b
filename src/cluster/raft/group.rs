//! This node's member of one group.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use openraft::{Snapshot, async_runtime::WatchReceiver, metrics::RaftServerMetrics};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{GroupId, Payload, Raft, Types, network::Network, signs::Signs, wire::Call};
use crate::{
    cluster::link::{Mesh, encode},
    routing::NodeId,
};

const PROPOSAL_TIMEOUT: Duration = Duration::from_secs(10);
const PROPOSAL_RETRY: Duration = Duration::from_millis(10);
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);

/// Also says that the outcome is unknown, if the majority was lost while the entry was on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMajority;

impl fmt::Display for NoMajority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this node cannot reach a majority of the cluster")
    }
}

impl std::error::Error for NoMajority {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// One that this node is in touch with. Raft's own metrics go on naming a dead one.
    pub leader: Option<NodeId>,
    pub has_majority: bool,
}

#[derive(Clone)]
pub struct Group(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub raft: Raft,
    pub network: Network,
    pub status: watch::Sender<Status>,
    /// It is about to stop, and stands for no election.
    pub is_retiring: AtomicBool,
}

impl Group {
    pub fn id(&self) -> GroupId {
        self.0.network.group
    }

    /// A leader takes writes from when its first entry is committed until it steps down, which it
    /// does as soon as it is cut off from the majority.
    pub fn raft(&self) -> &Raft {
        &self.0.raft
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.status.subscribe()
    }

    /// By the links that are up.
    pub fn has_majority(&self) -> bool {
        let membership = self.server_metrics().membership_config;
        let voter_sets = membership.membership().get_joint_config();
        let up = |voter: &&NodeId| self.mesh().is_up(**voter);
        !voter_sets.is_empty()
            && voter_sets.iter().all(|it| 2 * it.iter().filter(up).count() > it.len())
    }

    /// Gives the entry's index once the leader has applied it. If a leader fails meanwhile, the
    /// entry is proposed again, so the log may come to hold it twice.
    pub async fn propose(&self, payload: Payload) -> Result<u64, NoMajority> {
        let me = self.mesh().me();
        self.at_leader(async |leader| {
            if leader == me {
                return self.write(payload.clone()).await;
            }
            self.0.network.call(leader, Call::Propose(payload.clone())).await.ok()?
        })
        .await
    }

    /// Makes `attempt` with whoever leads, again and again through a failover, until it gives something.
    pub async fn at_leader<T, F: Future<Output = Option<T>>>(
        &self,
        attempt: impl Fn(NodeId) -> F,
    ) -> Result<T, NoMajority> {
        let keep_trying = async {
            loop {
                let leader = self.0.status.borrow().leader;
                if let Some(leader) = leader
                    && let Some(outcome) = attempt(leader).await
                {
                    return outcome;
                }
                sleep(PROPOSAL_RETRY).await;
            }
        };
        let mut status = self.status();
        tokio::select! {
            biased;
            _ = status.wait_for(|_| !self.has_majority()) => Err(NoMajority),
            outcome = timeout(PROPOSAL_TIMEOUT, keep_trying) => outcome.or(Err(NoMajority)),
        }
    }

    async fn write(&self, payload: Payload) -> Option<u64> {
        Some(self.raft().client_write(payload).await.ok()?.log_id.index)
    }

    /// If this member leads, it has the voter that is furthest along take over, and waits for that.
    pub async fn hand_over(&self) {
        let (me, metrics) = (self.mesh().me(), self.raft().metrics().borrow_watched().clone());
        let Some(matched) = metrics.replication else { return };
        let heir = (metrics.membership_config.voter_ids())
            .filter(|&voter| voter != me && self.mesh().is_up(voter))
            .max_by_key(|voter| (matched.get(voter), self.rank_of(*voter)));
        let Some(heir) = heir else { return };
        drop(self.raft().trigger().transfer_leader(heir).await);
        let mut status = self.status();
        let is_over = |it: &Status| !it.has_majority || it.leader.is_some_and(|it| it != me);
        drop(timeout(HANDOVER_TIMEOUT, status.wait_for(is_over)).await);
    }

    /// Hands over, and never stands again.
    pub(super) async fn retire(&self) {
        self.0.is_retiring.store(true, Relaxed);
        self.hand_over().await;
    }

    pub async fn stop(&self) {
        drop(self.raft().shutdown().await);
    }

    /// `None` if the group has stopped.
    pub(super) async fn answer(&self, call: Call) -> Option<Bytes> {
        Some(match call {
            Call::PreVote(request) => encode(&self.answer_pre_vote(request).await?),
            Call::Vote(request) => encode(&self.answer_vote(request).await?),
            Call::Transfer(it) => encode(&self.raft().handle_transfer_leader(it).await.ok()?),
            Call::Snapshot(vote, meta, snapshot) => {
                let snapshot = Snapshot { meta, snapshot };
                encode(&self.raft().install_full_snapshot(vote, snapshot).await.ok()?)
            }
            Call::Propose(payload) => encode(&self.write(payload).await),
        })
    }

    /// An order of the members that all agree on, and that differs from group to group.
    pub(super) fn rank_of(&self, member: NodeId) -> u64 {
        xxh3_64_with_seed(&member.to_le_bytes(), self.id())
    }

    pub(super) fn publish(&self, status: Status) {
        self.0.status.send_if_modified(|old| std::mem::replace(old, status) != status);
    }

    pub(super) fn server_metrics(&self) -> RaftServerMetrics<Types> {
        self.raft().server_metrics().borrow_watched().clone()
    }

    pub(super) fn mesh(&self) -> &Mesh {
        &self.0.network.mesh
    }

    pub(super) fn signs(&self) -> &Signs {
        &self.0.network.signs
    }
}
