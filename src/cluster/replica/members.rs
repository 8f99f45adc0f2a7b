//! The leader moves its group's membership to the one that is wanted, a safe step at a time.

use std::{collections::BTreeSet, time::Duration};

use openraft::{
    ChangeMembers, LogIdOptionExt, Membership, RaftMetrics, async_runtime::WatchReceiver,
};
use tokio::sync::watch;

use crate::{
    cluster::{
        link::Mesh,
        raft::{Group, Member, Types},
    },
    routing::NodeId,
};

const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A replica that lacks no more entries than this holds nobody up as a voter.
const CAUGHT_UP_ENTRIES: u64 = 64;
/// How long a handover is given before it is tried again.
const HANDOVER: Duration = Duration::from_secs(1);

/// Empty until something is wanted.
pub(super) type Wanted = watch::Receiver<BTreeSet<NodeId>>;

enum Step {
    Change(ChangeMembers<NodeId, Member>),
    HandOver(NodeId),
    Wait,
}

pub(super) fn is_exactly(
    membership: &Membership<NodeId, Member>,
    voters: &BTreeSet<NodeId>,
) -> bool {
    membership.get_joint_config().as_slice() == std::slice::from_ref(voters)
        && membership.non_write_voter_ids().next().is_none()
}

pub(super) async fn follow(group: &Group, mesh: &Mesh, wanted: &mut Wanted) {
    let raft = group.raft();
    loop {
        let voters = wanted.borrow_and_update().clone();
        let metrics = raft.metrics().borrow_watched().clone();
        if voters.is_empty() || is_exactly(metrics.membership_config.membership(), &voters) {
            if wanted.changed().await.is_err() {
                return std::future::pending().await;
            }
            continue;
        }
        let pause = match next_step(&metrics, &voters, mesh) {
            Step::Change(change) => {
                raft.change_membership(change, false).await.err().map(|error| {
                    tracing::debug!("a queue's replicas cannot be changed yet: {error}");
                    RETRY_AFTER
                })
            }
            Step::HandOver(to) => raft.trigger().transfer_leader(to).await.ok().and(Some(HANDOVER)),
            Step::Wait => Some(RETRY_AFTER),
        };
        // Even after a success, since the metrics follow a little later.
        tokio::time::sleep(pause.unwrap_or(RETRY_AFTER / 10)).await;
    }
}

/// By the metrics of a leader.
pub(super) fn is_current(metrics: &RaftMetrics<Types>, node: NodeId, mesh: &Mesh) -> bool {
    let matched = matched(metrics, node);
    let is_near = matched + CAUGHT_UP_ENTRIES >= metrics.last_applied.next_index();
    node == metrics.id || mesh.is_up(node) && matched > 0 && is_near
}

/// How many entries a follower is known to have.
pub(super) fn matched(metrics: &RaftMetrics<Types>, node: NodeId) -> u64 {
    metrics.replication.as_ref().and_then(|all| *all.get(&node)?).next_index()
}

fn next_step(metrics: &RaftMetrics<Types>, wanted: &BTreeSet<NodeId>, mesh: &Mesh) -> Step {
    let membership = metrics.membership_config.membership();
    let voters: BTreeSet<_> = membership.voter_ids().collect();
    let is_current = |node: &NodeId| is_current(metrics, *node, mesh);

    // A change that was cut short is finished first.
    if let [_, goal] = membership.get_joint_config().as_slice() {
        return Step::Change(ChangeMembers::ReplaceAllVoters(goal.clone()));
    }
    let strays: BTreeSet<_> =
        membership.non_write_voter_ids().filter(|it| !wanted.contains(it)).collect();
    if !strays.is_empty() {
        return Step::Change(ChangeMembers::RemoveNodes(strays));
    }
    if let Some(&new) = wanted.iter().find(|it| membership.get_node(it).is_none()) {
        return Step::Change(ChangeMembers::AddNodes([(new, Member::default())].into()));
    }
    let has_majority = 2 * wanted.iter().filter(|it| is_current(it)).count() > wanted.len();
    if !has_majority || !wanted.difference(&voters).all(is_current) {
        return Step::Wait;
    }
    if wanted.contains(&metrics.id) {
        return Step::Change(ChangeMembers::ReplaceAllVoters(wanted.clone()));
    }
    match wanted.intersection(&voters).find(|it| is_current(it)) {
        Some(&heir) => Step::HandOver(heir),
        None => Step::Change(ChangeMembers::AddVoterIds(wanted.clone())),
    }
}
