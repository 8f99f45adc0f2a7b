//! The log as Raft sees it: with every change, written or not, and the latest entries in memory.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::{
    change::{Change, Entry, Head, Kind, LogId},
    window::Window,
};
use crate::cluster::raft::GroupId;

/// About the memory that an entry takes beside its payload.
const ENTRY_BYTES: usize = 160;

pub(super) fn weight_of(payload: &[u8]) -> usize {
    payload.len() + ENTRY_BYTES
}

/// One call's changes, which are numbered in the order in which they are written.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub group: GroupId,
    number: u64,
    weight: usize,
}

struct Cached {
    number: u64,
    id: LogId,
    kind: Kind,
    payload: Bytes,
}

#[derive(Default)]
struct Group {
    head: Head,
    /// Any earlier entries are in the files.
    tail: Window<Cached>,
    owes_commit: bool,
}

pub(super) struct Recent {
    groups: BTreeMap<GroupId, Group>,
    next_number: u64,
    /// What may be dropped from memory, oldest first.
    written: VecDeque<Receipt>,
    written_weight: usize,
    budget: usize,
}

impl Recent {
    pub fn new(heads: Vec<(GroupId, Head)>, budget: usize) -> Self {
        let group = |(id, head)| (id, Group { head, ..Group::default() });
        let groups = heads.into_iter().map(group).collect();
        Self { groups, next_number: 0, written: VecDeque::new(), written_weight: 0, budget }
    }

    pub fn groups(&self) -> Vec<GroupId> {
        self.groups.keys().copied().collect()
    }

    pub fn head(&self, group: GroupId) -> Option<&Head> {
        self.groups.get(&group).map(|group| &group.head)
    }

    /// An entry that is in memory, and its weight.
    pub fn entry(&self, group: GroupId, index: u64) -> Option<(Entry, usize)> {
        let Cached { id, kind, payload, .. } = self.groups.get(&group)?.tail.get(index)?;
        Some((kind.clone().entry(*id, payload.clone()), weight_of(payload)))
    }

    /// This is written only with the group's next change, since Raft can do without it.
    pub fn commit(&mut self, group: GroupId, id: Option<LogId>) {
        let group = self.groups.entry(group).or_default();
        (group.head.committed, group.owes_commit) = (id, true);
    }

    /// Also adds to `changes` the commit that the group owes.
    pub fn apply(&mut self, id: GroupId, changes: &mut Vec<(Change, Bytes)>) -> Receipt {
        let (group, number) = (self.groups.entry(id).or_default(), self.next_number);
        self.next_number += 1;
        if std::mem::take(&mut group.owes_commit) {
            changes.insert(0, (Change::Commit(group.head.committed), Bytes::new()));
        }
        let mut weight = 0;
        for (change, payload) in &*changes {
            group.head.apply(change);
            if let Change::Append(id, kind) = change {
                group.tail.keep(group.head.indexes().start..id.index, drop);
                let cached =
                    Cached { number, id: *id, kind: kind.clone(), payload: payload.clone() };
                group.tail.push(id.index, cached);
                weight += weight_of(payload);
            } else {
                group.tail.keep(group.head.indexes(), drop);
            }
        }
        if matches!(changes.last(), Some((Change::Remove, _))) {
            self.groups.remove(&id);
        }
        Receipt { group: id, number, weight }
    }

    /// To be called in order, once the changes can be read from the files.
    pub fn note_written(&mut self, receipt: Receipt) {
        if receipt.weight > 0 {
            self.written.push_back(receipt);
            self.written_weight += receipt.weight;
            self.shrink_to(self.budget);
        }
    }

    pub fn shrink_to(&mut self, budget: usize) {
        while let Some(oldest) = self.written.pop_front_if(|_| self.written_weight > budget) {
            self.written_weight -= oldest.weight;
            if let Some(group) = self.groups.get_mut(&oldest.group) {
                group.tail.drop_first_while(|cached| cached.number <= oldest.number);
            }
        }
    }
}
