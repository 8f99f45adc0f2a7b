//! Where each queue's stored messages are. An entry covers a whole record, or what is left of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use rangemap::RangeMap;
use serde::{Deserialize, Serialize};

use super::names::FileId;
use crate::queue::{are_positions, lane_of, lane_start};

/// A queue's number, which is never used again.
pub(super) type Serial = u64;

/// A record of consecutive messages of one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    #[serde(skip)]
    pub file: FileId,
    pub offset: u32,
    pub len: u32,
    pub position: u64,
    pub count: u32,
    /// The others were only paged out, and are left behind by a restart.
    pub persistent: bool,
}

impl Place {
    pub fn is_sound(&self) -> bool {
        are_positions(self.position, self.count.into()) && self.len >= self.count
    }

    pub fn positions(&self) -> Range<u64> {
        self.position..self.position + u64::from(self.count)
    }

    /// How far into its lane the record ends.
    pub fn lane_end(&self) -> u64 {
        self.positions().end - lane_start(lane_of(self.position))
    }

    /// Roughly the size of these of its messages.
    pub fn bytes_of(&self, positions: &Range<u64>) -> u64 {
        (positions.end - positions.start) * u64::from(self.len / self.count)
    }
}

#[derive(Default)]
pub(super) struct Index {
    queues: BTreeMap<Serial, RangeMap<u64, Place>>,
    /// For each file that has messages, roughly their size.
    live_bytes: BTreeMap<FileId, u64>,
}

impl Index {
    pub fn live_bytes(&self, file: FileId) -> u64 {
        self.live_bytes.get(&file).copied().unwrap_or(0)
    }

    pub fn queue_count(&self) -> usize {
        self.queues.len()
    }

    pub fn serials(&self) -> BTreeSet<Serial> {
        self.queues.keys().copied().collect()
    }

    pub fn has_queue(&self, queue: Serial) -> bool {
        self.queues.contains_key(&queue)
    }

    /// Adds messages that are not in the index.
    pub fn insert(&mut self, queue: Serial, positions: Range<u64>, place: Place) {
        *self.live_bytes.entry(place.file).or_default() += place.bytes_of(&positions);
        self.queues.entry(queue).or_default().insert(positions, place);
    }

    /// Adds a record's messages, wherever they were before.
    pub fn replace(&mut self, queue: Serial, place: Place) {
        self.remove(queue, place.positions());
        self.insert(queue, place.positions(), place);
    }

    /// Returns whether any of them were there.
    pub fn remove(&mut self, queue: Serial, positions: Range<u64>) -> bool {
        let Some(places) = self.queues.get_mut(&queue) else { return false };
        let mut has_found = false;
        for (part, place) in clipped(places, positions.clone()) {
            let live = self.live_bytes.get_mut(&place.file).expect("counted when it was added");
            *live -= place.bytes_of(&part);
            if *live == 0 {
                self.live_bytes.remove(&place.file);
            }
            has_found = true;
        }
        places.remove(positions);
        if places.is_empty() {
            self.queues.remove(&queue);
        }
        has_found
    }

    /// The first stretch of a queue's messages within `positions`.
    pub fn first(&self, queue: Serial, positions: Range<u64>) -> Option<(Range<u64>, Place)> {
        clipped(self.queues.get(&queue)?, positions).next()
    }

    /// Every stretch of messages, by queue and position.
    pub fn iter(&self) -> impl Iterator<Item = (Serial, Range<u64>, Place)> {
        self.queues.iter().flat_map(|(&queue, places)| {
            places.iter().map(move |(positions, &place)| (queue, positions.clone(), place))
        })
    }

    /// Takes in an index of other queues in other files.
    pub fn absorb(&mut self, mut other: Self) {
        self.queues.append(&mut other.queues);
        self.live_bytes.append(&mut other.live_bytes);
    }
}

/// The entries within a range, cut to it.
pub fn clipped<V: Copy + Eq>(
    map: &RangeMap<u64, V>,
    to: Range<u64>,
) -> impl Iterator<Item = (Range<u64>, V)> {
    let Range { start, end } = to;
    let clip = move |(it, &value): (&Range<u64>, _)| (it.start.max(start)..it.end.min(end), value);
    (start < end).then(|| map.overlapping(to)).into_iter().flatten().map(clip)
}
