//! What the log's records say, and what a group's add up to.

use std::ops::Range;

use bytes::Bytes;
use openraft::{
    EntryPayload, LogIdOptionExt,
    type_config::alias::{EntryOf, LogIdOf, VoteOf},
};
use serde::{Deserialize, Serialize};

use crate::{
    cluster::raft::{GroupId, Member, Payload, Types, is_reachable},
    routing::NodeId,
    store::{names::FileId, writer::Writer},
};

pub(super) type LogId = LogIdOf<Types>;
pub(super) type Entry = EntryOf<Types>;

/// The start of a record. What follows it is the payload of an entry.
#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    Change(GroupId, Change),
    /// An entry from an older segment, which is about to be retired.
    Copy(GroupId, LogId, Kind),
    /// This segment is needed no more, although the manifest lists it.
    Retired(FileId),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Change {
    Append(LogId, Kind),
    TruncateAfter(Option<LogId>),
    Purge(LogId),
    Vote(VoteOf<Types>),
    Commit(Option<LogId>),
    Snapshot(Bytes),
    Remove,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Kind {
    Blank,
    Normal,
    Membership(Box<openraft::Membership<NodeId, Member>>),
}

impl Item {
    pub fn parse(record: &[u8]) -> Option<(Self, &[u8])> {
        let (item, payload) = postcard::take_from_bytes(record).ok()?;
        let id = match item {
            Self::Change(_, Change::Append(id, _) | Change::Purge(id)) => Some(id),
            Self::Change(_, Change::TruncateAfter(id) | Change::Commit(id)) => id,
            _ => None,
        };
        id.iter().all(is_reachable).then_some((item, payload))
    }

    /// Returns the record's extent in the file.
    pub fn put(&self, payload: &[u8], writer: &mut Writer) -> Range<u64> {
        let offset = writer.begin();
        postcard::to_io(self, &mut writer.buffer).expect("writing to memory cannot fail");
        writer.buffer.extend_from_slice(payload);
        writer.end(offset);
        offset..writer.len()
    }

    pub fn into_entry(self) -> Option<(GroupId, LogId, Kind)> {
        match self {
            Self::Change(group, Change::Append(id, kind)) | Self::Copy(group, id, kind) => {
                Some((group, id, kind))
            }
            _ => None,
        }
    }
}

impl Change {
    pub fn appending(entry: Entry) -> (Self, Bytes) {
        let (kind, payload) = match entry.payload {
            EntryPayload::Blank => (Kind::Blank, Bytes::new()),
            EntryPayload::Normal(Payload(bytes)) => (Kind::Normal, bytes),
            EntryPayload::Membership(it) => (Kind::Membership(Box::new(it)), Bytes::new()),
        };
        (Self::Append(entry.log_id, kind), payload)
    }
}

impl Kind {
    pub fn entry(self, log_id: LogId, payload: Bytes) -> Entry {
        let payload = match self {
            Self::Blank => EntryPayload::Blank,
            Self::Normal => EntryPayload::Normal(Payload(payload)),
            Self::Membership(membership) => EntryPayload::Membership(*membership),
        };
        Entry { log_id, payload }
    }
}

/// All of a group but its entries.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub vote: Option<VoteOf<Types>>,
    pub committed: Option<LogId>,
    pub purged: Option<LogId>,
    /// That of the last entry, or without entries the last that was purged.
    pub last: Option<LogId>,
    pub snapshot: Option<Bytes>,
    count: u64,
}

impl Head {
    pub fn is_sound(&self) -> bool {
        [self.committed, self.purged, self.last].iter().flatten().all(is_reachable)
            && self.count <= self.last.next_index()
    }

    pub fn indexes(&self) -> Range<u64> {
        self.last.next_index() - self.count..self.last.next_index()
    }

    pub fn apply(&mut self, change: &Change) {
        let Range { start, end } = self.indexes();
        match *change {
            Change::Append(id, _) => {
                let kept = if id.index > end { 0 } else { id.index.saturating_sub(start) };
                (self.last, self.count) = (Some(id), kept + 1);
            }
            Change::TruncateAfter(id) if id.next_index() < end => {
                self.count = id.next_index().saturating_sub(start);
                self.last = if self.count == 0 { self.purged } else { id };
            }
            Change::TruncateAfter(_) => {}
            Change::Purge(id) => {
                self.count = self.count.min(end.saturating_sub(id.index + 1));
                self.purged = Some(id);
                self.last = if self.count == 0 { self.purged } else { self.last };
            }
            Change::Vote(vote) => self.vote = Some(vote),
            Change::Commit(id) => self.committed = id,
            Change::Snapshot(ref blob) => self.snapshot = Some(blob.clone()),
            Change::Remove => *self = Self::default(),
        }
    }
}
