//! The leader's side of a change to the roster: whether it may be made, and the steps that make it.

use std::{collections::BTreeSet, sync::Arc};

use openraft::{
    ChangeMembers, async_runtime::WatchReceiver, type_config::alias::StoredMembershipOf,
};

use super::{
    Membership,
    protocol::{Change, Outcome},
};
use crate::{
    cluster::raft::{Member, Types},
    routing::NodeId,
};

pub(super) type Roster = Arc<StoredMembershipOf<Types>>;

enum Step {
    Done,
    Edit(ChangeMembers<NodeId, Member>),
    /// Another leader is to make the change.
    HandOver,
}

impl Membership {
    /// `None` if this node does not lead, or not to the end. Making a change again does no harm.
    pub(super) async fn change_as_leader(&self, change: &Change) -> Option<Outcome> {
        let (_one_at_a_time, raft) = (self.0.changing.lock().await, self.0.metadata.raft());
        raft.as_leader().ok()?;
        if let Change::Admit(..) = change {
            self.hide_first_entries().await?;
        }
        loop {
            let rosters = raft.with_raft_state(|state| {
                let rosters = &state.membership_state;
                (rosters.committed().clone(), rosters.effective().clone())
            });
            let (roster, latest) = rosters.await.ok()?;
            if roster.log_id() != latest.log_id() {
                return None;
            }
            match self.next_step(&roster, change) {
                Err(reason) => return Some(Err(reason)),
                Ok(Step::Done) => return self.directory_of(&roster).map(Ok),
                Ok(Step::Edit(edit)) => {
                    raft.change_membership(edit, matches!(change, Change::Demote(_))).await.ok()?;
                }
                Ok(Step::HandOver) => {
                    self.0.metadata.hand_over().await;
                    return None;
                }
            }
        }
    }

    /// What the founder had before it founded is in no entry, so a joiner must get a snapshot.
    async fn hide_first_entries(&self) -> Option<()> {
        let raft = self.0.metadata.raft();
        let mut metrics = raft.data_metrics();
        if metrics.borrow_watched().purged.is_none() {
            metrics.wait_until(|it| it.last_applied.is_some()).await.ok()?;
            raft.trigger().snapshot().await.ok()?;
            let snapshot = metrics.wait_until(|it| it.snapshot.is_some()).await.ok()?.snapshot?;
            raft.trigger().purge_log(snapshot.index).await.ok()?;
            metrics.wait_until(|it| it.purged.is_some()).await.ok()?;
        }
        Some(())
    }

    fn next_step(&self, roster: &Roster, change: &Change) -> Result<Step, String> {
        let is_voter = |id| roster.voter_ids().any(|voter| voter == id);
        let member = |id| roster.get_node(&id).ok_or("the node is no longer a member");
        let namesake = |id, name: &str| {
            roster.nodes().find(|(other, it)| **other != id && it.name == name).map(|(id, _)| *id)
        };
        match *change {
            Change::Admit(id, ref new) if roster.get_node(&id) == Some(new) => Ok(Step::Done),
            Change::Admit(id, ref new) => match namesake(id, &new.name) {
                Some(other) if self.mesh().is_up(other) || member(id).is_ok() => {
                    Err(format!("the cluster already has a node named {}", new.name))
                }
                _ => Ok(Step::Edit(ChangeMembers::SetNodes([(id, new.clone())].into()))),
            },
            Change::Settle { id, is_ram } => match namesake(id, &member(id)?.name) {
                Some(other) if self.mesh().is_up(other) => {
                    Err(format!("another node named {} is running", member(id)?.name))
                }
                Some(other) => self.next_step(roster, &Change::Remove(other)),
                None if is_ram => Ok(Step::Done),
                None => self.next_step(roster, &Change::Promote(id)),
            },
            Change::Promote(id) if is_voter(id) => Ok(Step::Done),
            Change::Promote(id) => {
                member(id)?;
                self.check_majority(roster.voter_ids().chain([id]).collect())?;
                Ok(Step::Edit(ChangeMembers::AddVoterIds([id].into())))
            }
            Change::Demote(id) | Change::Remove(id) if is_voter(id) => {
                let rest: BTreeSet<_> = roster.voter_ids().filter(|&it| it != id).collect();
                if rest.is_empty() {
                    return Err(format!("{} is the only disc node", member(id)?.name));
                }
                if let Change::Demote(_) = change {
                    check_tolerance(rest.len())?;
                    (self.0.check_demotion)(id)?;
                }
                self.check_majority(rest)?;
                let removal = Step::Edit(ChangeMembers::RemoveVoters([id].into()));
                Ok(if id == self.mesh().me() { Step::HandOver } else { removal })
            }
            Change::Remove(id) if member(id).is_ok() => {
                Ok(Step::Edit(ChangeMembers::RemoveNodes([id].into())))
            }
            Change::Demote(_) | Change::Remove(_) => Ok(Step::Done),
        }
    }

    /// A change takes effect before it is committed, so without this one could never be undone.
    fn check_majority(&self, voters: BTreeSet<NodeId>) -> Result<(), String> {
        let (up, all) = (voters.iter().filter(|&&it| self.mesh().is_up(it)).count(), voters.len());
        if 2 * up > all {
            return Ok(());
        }
        Err(format!("only {up} of the {all} disc nodes would be running, which is no majority"))
    }
}

fn check_tolerance(voters_after: usize) -> Result<(), String> {
    let (before, after) = (voters_after / 2, (voters_after - 1) / 2);
    if after == before {
        return Ok(());
    }
    Err(format!(
        "with {voters_after} disc nodes the metadata would survive the failure of {after}, where it \
         now survives that of {before}; add a disc node first"
    ))
}
