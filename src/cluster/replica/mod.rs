//! A replicated queue's Raft group, which is the disk of the ordinary queue on its leader.
//!
//! The log is the only copy of the messages. Every replica keeps an index of the live ones, and
//! drops the entries before the oldest. A snapshot therefore has no messages: replaying the log
//! from it gives the right state, since releasing an unknown position does nothing, and no node
//! leads without all the committed entries.

mod command;
mod draft;
mod index;
mod leader;
mod machine;
mod members;
mod reading;
mod report;
mod state;
mod trimming;

use std::{collections::BTreeSet, sync::Arc};

pub use command::runs;
pub use machine::Machine;
use openraft::{ServerState, async_runtime::WatchReceiver};
pub use report::{ReplicaReport, Role};
use tokio::sync::{mpsc, watch};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
pub use trimming::Trimming;

use self::leader::Leader;
use super::raft::{Group, GroupId, Groups, Member};
use crate::{
    remote::replication::{Progress, Work},
    routing::NodeId,
};

/// One queue's group on this node.
pub struct Replica {
    group: Group,
    inbox: mpsc::UnboundedSender<Work>,
    wanted: watch::Sender<BTreeSet<NodeId>>,
    tasks: TaskTracker,
    stopping: DropGuard,
}

impl Replica {
    /// A blank group is founded with the `founders` as its voters, or without any waits to be
    /// contacted. `tell` is called under a lock, so it must not block.
    pub async fn start(
        groups: &Groups,
        id: GroupId,
        founders: Option<BTreeSet<NodeId>>,
        first_leader: NodeId,
        tell: impl Fn(Progress) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        Self::start_with(groups, id, founders, first_leader, tell, Trimming::default()).await
    }

    pub async fn start_with(
        groups: &Groups,
        id: GroupId,
        founders: Option<BTreeSet<NodeId>>,
        first_leader: NodeId,
        tell: impl Fn(Progress) + Send + Sync + 'static,
        trimming: Trimming,
    ) -> anyhow::Result<Self> {
        let log = groups.log().group(id);
        let machine = Machine::open(log.clone(), trimming)?;
        let shared = machine.shared.clone();
        let group = groups.start(id, machine).await?;
        if let Some(founders) = founders {
            let voters = founders.into_iter().map(|node| (node, Member::default())).collect();
            group.found(voters, first_leader).await;
        }

        let ((inbox, works), (wanted, wants)) =
            (mpsc::unbounded_channel(), watch::channel(BTreeSet::new()));
        let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
        let trimming = trimming::run(group.clone(), shared.clone());
        tasks.spawn(stopping.clone().run_until_cancelled_owned(trimming));
        let (mesh, tell) = (groups.mesh().clone(), Arc::new(tell));
        let leader = Leader { group: group.clone(), mesh, log, shared: shared.clone(), tell };
        let leading = stopping.clone().run_until_cancelled_owned(leader.run(works, wants));
        tasks.spawn(async move {
            leading.await;
            shared.state().end_reign();
        });
        tasks.close();
        Ok(Self { group, inbox, wanted, tasks, stopping: stopping.drop_guard() })
    }

    /// Never blocks. The work of an ended reign is dropped.
    pub fn submit(&self, work: Work) {
        let _ = self.inbox.send(work);
    }

    /// Whenever this node leads, it moves the membership to these voters, however long that takes.
    /// If it is not among them, it hands the lead to one that is.
    pub fn want(&self, voters: BTreeSet<NodeId>) {
        self.wanted.send_replace(voters);
    }

    /// Resolves when this node leads and the committed membership is `voters`, with no learners.
    pub async fn settled(&self, voters: &BTreeSet<NodeId>) {
        let mut metrics = self.group.raft().server_metrics();
        loop {
            let now = metrics.borrow_and_update().clone();
            if now.state == ServerState::Leader
                && now.membership_config == now.committed_membership_config
                && members::is_exactly(now.membership_config.membership(), voters)
            {
                return;
            }
            if metrics.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    pub async fn stop(&self) {
        self.stopping.token().cancel();
        self.tasks.wait().await;
        self.group.stop().await;
    }
}
