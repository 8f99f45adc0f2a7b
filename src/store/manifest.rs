//! A checkpoint of one shard's log: its files, and which of their messages still count. With the
//! sealed files' indexes and a replay of the active file, that gives the whole state.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::{
    Disk,
    failure::Result,
    index::{Index, Place, Serial},
    names::{self, FileId},
    writer::write_value,
};
use crate::{connection::MAX_SHARDS, queue::are_positions};

/// Names the manifests that count. Each start writes a new generation, one for each shard.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Current {
    pub generation: u64,
    pub shard_count: usize,
}

impl Current {
    pub fn is_sound(&self) -> bool {
        self.generation < u32::MAX.into() && self.shard_count <= MAX_SHARDS
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub active: FileId,
    pub sealed: Vec<Sealed>,
    /// The positions of each queue's persistent messages.
    pub live: BTreeMap<Serial, Vec<Range<u64>>>,
    pub position_limit: u64,
    /// Only after a clean stop.
    pub delivered_below: Option<Delivered>,
}

impl Manifest {
    pub fn is_sound(&self) -> bool {
        let mut ids = BTreeSet::from([self.active]);
        let are_in_order = |ranges: &Vec<Range<u64>>| {
            ranges.iter().all(|it| !it.is_empty()) && ranges.is_sorted_by(|a, b| a.end <= b.start)
        };
        self.sealed.iter().all(|file| ids.insert(file.id) && file.len <= u32::MAX.into())
            && self.live.values().all(are_in_order)
            && are_positions(0, self.position_limit.max(1))
    }
}

/// For each lane of each queue, the position of the first message never delivered.
pub(super) type Delivered = BTreeSet<(Serial, u64)>;

/// A file that is no longer written.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sealed {
    pub id: FileId,
    pub len: u64,
    /// How often its messages have been merged into longer records.
    pub level: u8,
    #[serde(skip)]
    pub has_index: bool,
    /// Its messages have been copied, so having none does not mean that they were settled.
    #[serde(skip)]
    pub is_copied: bool,
    #[serde(skip)]
    pub is_damaged: bool,
}

impl Sealed {
    pub fn new(id: FileId, len: u64, level: u8) -> Self {
        Self { id, len, level, has_index: false, is_copied: false, is_damaged: false }
    }
}

/// What an index file holds.
pub(super) type Places = Vec<(Serial, Place)>;

/// A log's files and messages.
#[derive(Default)]
pub(super) struct Holdings {
    pub index: Index,
    pub sealed: Vec<Sealed>,
    /// No lane has got this far into its range. Positions go on from here after a
    /// restart, so that a settled message in an old file is never taken for a new one.
    pub position_limit: u64,
}

impl Holdings {
    pub fn is_dead(&self, file: &Sealed) -> bool {
        self.index.live_bytes(file.id) == 0
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let ids = |it: &Self| BTreeSet::from_iter(it.sealed.iter().map(|file| file.id));
        !ids(self).is_disjoint(&ids(other))
            || !self.index.serials().is_disjoint(&other.index.serials())
    }

    /// Writes the indexes that are missing, and returns a manifest of the files that have
    /// messages. `closing` is the active file, if there is one, which must have been synced.
    pub fn prepare_manifest(
        &mut self,
        disk: &dyn Disk,
        closing: Option<Sealed>,
        active: FileId,
    ) -> Result<Manifest> {
        let all = self.sealed.iter().copied().chain(closing);
        let sealed: Vec<_> = all.filter(|file| !self.is_dead(file)).collect();
        let unindexed = sealed.iter().filter(|file| !file.has_index);
        let mut indexes: BTreeMap<_, _> = unindexed.map(|file| (file.id, Places::new())).collect();
        let mut live = BTreeMap::<_, Vec<Range<u64>>>::new();
        for (queue, positions, place) in self.index.iter().filter(|it| it.2.persistent) {
            if let Some(places) = indexes.get_mut(&place.file)
                && places.last() != Some(&(queue, place))
            {
                places.push((queue, place));
            }
            let ranges = live.entry(queue).or_default();
            match ranges.last_mut() {
                Some(last) if last.end == positions.start => last.end = positions.end,
                _ => ranges.push(positions),
            }
        }
        for (id, places) in indexes {
            write_value(disk, names::index(id), &places)?;
        }
        self.sealed.iter_mut().for_each(|file| file.has_index = true);
        let position_limit = self.position_limit;
        Ok(Manifest { active, sealed, live, position_limit, delivered_below: None })
    }
}
