//! Where in the log the live messages are. It knows them by the chunk, a stretch of entries that
//! is read as one, so its size does not depend on how many messages came in each entry.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::{Arc, Weak},
};

use openraft::{
    LogIdOptionExt,
    type_config::alias::{LogIdOf, StoredMembershipOf},
};
use rangemap::RangeMap;
use serde::{Deserialize, Serialize};

use super::command::{Turn, Written};
use crate::{
    cluster::raft::Types,
    queue::{Backlog, lane_of},
    store::clipped,
};

/// A chunk takes no further entry once it spans this much.
const CHUNK_BYTES: u64 = 128 << 10;
const CHUNK_ENTRIES: u64 = 128;

/// A place between two entries, with what is needed to replay the log from there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Point {
    pub applied: Option<LogIdOf<Types>>,
    pub membership: Arc<StoredMembershipOf<Types>>,
    pub next_turn: Turn,
    /// The size of the entries before it, from wherever this process began to count.
    #[serde(skip)]
    pub log_bytes: u64,
}

struct Chunk {
    start: Arc<Point>,
    end: u64,
    live_count: u64,
    /// An estimate, once some have been released.
    live_bytes: u64,
}

impl Chunk {
    fn bytes_of(&self, positions: &Range<u64>) -> u64 {
        let share = u128::from(self.live_bytes) * u128::from(positions.end - positions.start);
        (share / u128::from(self.live_count)) as u64
    }
}

/// Consecutive live messages of one chunk.
pub(super) struct Part {
    pub positions: Range<u64>,
    pub entries: Range<u64>,
    /// Roughly.
    pub bytes: u64,
}

/// While it exists, the log keeps the messages that were live when it was made.
pub(super) struct Pin(#[expect(dead_code, reason = "it is only held")] Option<Arc<Point>>);

#[derive(Default)]
pub(super) struct Index {
    /// To the index of their chunk's first entry.
    positions: RangeMap<u64, u64>,
    chunks: BTreeMap<u64, Chunk>,
    /// The chunks before this index take no further entry.
    closed_below: u64,
    live_bytes: u64,
    /// Oldest first.
    pins: VecDeque<Weak<Point>>,
}

impl Index {
    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    /// Enters a run of the entry that follows `before`.
    pub fn write(&mut self, written: &Written, before: &Point) {
        let (positions, index) = (written.positions(), before.applied.next_index());
        self.release(positions.clone());
        let open = self.chunks.last_key_value().filter(|&(&first, chunk)| {
            first >= self.closed_below
                && index - first < CHUNK_ENTRIES
                && before.log_bytes - chunk.start.log_bytes < CHUNK_BYTES
        });
        let first = open.map_or(index, |(&first, _)| first);
        let new = || Chunk { start: before.clone().into(), end: 0, live_count: 0, live_bytes: 0 };
        let chunk = self.chunks.entry(first).or_insert_with(new);
        chunk.end = index + 1;
        chunk.live_count += positions.end - positions.start;
        chunk.live_bytes += written.stored_bytes();
        self.live_bytes += written.stored_bytes();
        self.positions.insert(positions, first);
    }

    pub fn release(&mut self, positions: Range<u64>) {
        let mut has_found = false;
        for (part, first) in clipped(&self.positions, positions.clone()) {
            let chunk = self.chunks.get_mut(&first).expect("a chunk outlasts its messages");
            let bytes = chunk.bytes_of(&part);
            chunk.live_bytes -= bytes;
            chunk.live_count -= part.end - part.start;
            self.live_bytes -= bytes;
            if chunk.live_count == 0 {
                self.chunks.remove(&first);
            }
            has_found = true;
        }
        if has_found {
            self.positions.remove(positions);
        }
    }

    /// Keeps an entry that does not count out of every chunk, where its runs would be read.
    pub fn leave_out(&mut self, index: u64) {
        self.closed_below = index + 1;
    }

    /// The live messages within `positions`, in order.
    pub fn parts(&self, positions: Range<u64>) -> impl Iterator<Item = Part> {
        clipped(&self.positions, positions).map(|(positions, first)| {
            let chunk = &self.chunks[&first];
            Part { bytes: chunk.bytes_of(&positions), positions, entries: first..chunk.end }
        })
    }

    /// The messages of the oldest chunks, chunk by chunk: at least one, and within the limits.
    pub fn oldest_parts(&self, most_chunks: usize, most_bytes: u64) -> Vec<Part> {
        let (mut bytes, mut end) = (0, 0);
        for chunk in self.chunks.values().take(most_chunks) {
            (bytes, end) = (bytes + chunk.live_bytes, chunk.end);
            if bytes >= most_bytes {
                break;
            }
        }
        let old = self.positions.iter().filter(|(_, first)| **first < end);
        let mut parts: Vec<_> = old.flat_map(|(it, _)| self.parts(it.clone())).collect();
        parts.sort_by_key(|part| part.entries.start);
        parts
    }

    pub fn backlogs(&self) -> Vec<Backlog> {
        let mut lanes = Vec::<Backlog>::new();
        for Part { positions, bytes, .. } in self.parts(0..u64::MAX) {
            let lane = lane_of(positions.start);
            if lanes.last().is_none_or(|last| lane_of(last.first_position) != lane) {
                lanes.push(Backlog { first_position: positions.start, ..Backlog::default() });
            }
            let backlog = lanes.last_mut().expect("entered above");
            backlog.count += positions.end - positions.start;
            backlog.stored_bytes += bytes;
            (backlog.end_position, backlog.delivered_below) = (positions.end, positions.end);
        }
        lanes
    }

    /// The point before the oldest live message.
    pub fn start(&self) -> Option<&Arc<Point>> {
        self.chunks.values().next().map(|chunk| &chunk.start)
    }

    /// The point before the oldest entry that is live or pinned.
    pub fn needed_from(&mut self) -> Option<Arc<Point>> {
        while self.pins.pop_front_if(|pin| pin.strong_count() == 0).is_some() {}
        self.pins.iter().find_map(Weak::upgrade).or_else(|| self.start().cloned())
    }

    pub fn pin(&mut self) -> Pin {
        let start = self.start().cloned();
        let pin = start.as_ref().map(Arc::downgrade);
        self.pins.extend(pin.filter(|pin| self.pins.back().is_none_or(|last| !last.ptr_eq(pin))));
        Pin(start)
    }
}
