//! The log as the files have it: where each entry is, and how much of each segment still counts.

use std::{collections::BTreeMap, ops::Range};

use super::{
    change::{Change, Head},
    window::Window,
};
use crate::{cluster::raft::GroupId, store::names::FileId};

/// An entry's record.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub file: FileId,
    pub offset: u32,
    /// 0 until a start has found the record.
    pub len: u32,
}

impl Place {
    pub fn new(file: FileId, extent: Range<u64>) -> Self {
        let narrow = |number: u64| number.try_into().expect("a segment is under 4 GiB");
        Self { file, offset: narrow(extent.start), len: narrow(extent.end - extent.start) }
    }
}

#[derive(Default)]
struct Group {
    head: Head,
    places: Window<Place>,
}

#[derive(Default)]
struct Usage(BTreeMap<FileId, u64>);

impl Usage {
    fn add(&mut self, place: Place) {
        *self.0.entry(place.file).or_default() += u64::from(place.len);
    }

    fn remove(&mut self, place: Place) {
        if let Some(bytes) = self.0.get_mut(&place.file) {
            *bytes -= u64::from(place.len);
            if *bytes == 0 {
                self.0.remove(&place.file);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Holdings {
    groups: BTreeMap<GroupId, Group>,
    usage: Usage,
}

impl Holdings {
    /// The entries have yet to be found.
    pub fn new(heads: BTreeMap<GroupId, Head>) -> Self {
        let group = |(id, head): (GroupId, Head)| {
            let mut places = Window::default();
            head.indexes().for_each(|index| places.push(index, Place::default()));
            (id, Group { head, places })
        };
        Self { groups: heads.into_iter().map(group).collect(), usage: Usage::default() }
    }

    pub fn heads(&self) -> Vec<(GroupId, Head)> {
        self.groups.iter().map(|(&id, group)| (id, group.head.clone())).collect()
    }

    pub fn live_bytes(&self, file: FileId) -> u64 {
        self.usage.0.get(&file).copied().unwrap_or(0)
    }

    pub fn place(&self, group: GroupId, index: u64) -> Option<Place> {
        self.groups.get(&group)?.places.get(index).copied()
    }

    pub fn is_complete(&self) -> bool {
        self.groups.values().flat_map(|group| group.places.iter()).all(|place| place.len > 0)
    }

    pub fn apply(&mut self, id: GroupId, change: &Change, record: Place) {
        let Group { head, places } = self.groups.entry(id).or_default();
        head.apply(change);
        if let Change::Append(id, _) = change {
            places.keep(head.indexes().start..id.index, |place| self.usage.remove(place));
            places.push(id.index, record);
            self.usage.add(record);
        } else {
            places.keep(head.indexes(), |place| self.usage.remove(place));
        }
        if let Change::Remove = change {
            self.groups.remove(&id);
        }
    }

    /// Does nothing unless the group has such an entry.
    pub fn relocate(&mut self, group: GroupId, index: u64, to: Place) {
        if let Some(place) = self.groups.get_mut(&group).and_then(|it| it.places.get_mut(index)) {
            self.usage.remove(std::mem::replace(place, to));
            self.usage.add(to);
        }
    }
}
