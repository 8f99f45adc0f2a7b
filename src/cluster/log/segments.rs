//! Keeps the files in proportion to the entries: starts new segments, retires those without
//! entries, and copies the entries out of those that have few.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Settings, Shared,
    change::{Head, Item},
    holdings::Place,
    recovery,
};
use crate::{
    cluster::raft::GroupId,
    store::{
        Disk,
        failure::{Doing, Result},
        names::{self, FileId},
        writer::{Writer, replace_value},
    },
};

pub const MANIFEST: &str = "manifest";
/// Groups are trimmed in bursts, so one would often be missing when it is needed.
const MAX_SPARES: usize = 2;

/// The log as it was when the active segment began.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Oldest first.
    pub sealed: Vec<Sealed>,
    pub active: FileId,
    pub heads: Vec<(GroupId, Head)>,
}

impl Manifest {
    pub fn is_sound(&self) -> bool {
        let mut ids = BTreeSet::from([self.active]);
        self.sealed.iter().all(|it| ids.insert(it.id))
            && self.heads.iter().all(|it| it.1.is_sound())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sealed {
    pub id: FileId,
    pub len: u64,
    /// Padding or an earlier use makes this more than its records' length.
    pub size: u64,
}

pub(super) struct Segments {
    disk: Arc<dyn Disk>,
    pub segment_bytes: u64,
    pub active: Writer,
    sealed: Vec<Sealed>,
    /// Files that wait to be written over, which syncs faster than appending.
    spares: Vec<FileId>,
}

impl Segments {
    pub fn start(
        disk: Arc<dyn Disk>,
        Settings { segment_bytes, .. }: Settings,
        sealed: Vec<Sealed>,
        heads: Vec<(GroupId, Head)>,
    ) -> Result<Self> {
        let found = disk.list().doing("list", "the folder")?;
        let id = disk.random_id();
        let active = Writer::create(&*disk, id, names::log(id))?;
        replace_value(&*disk, MANIFEST, &Manifest { sealed: sealed.clone(), active: id, heads })?;
        let is_stray = |id: &FileId| sealed.iter().all(|segment| segment.id != *id);
        let spares = found.iter().filter_map(|it| names::parse_log(it)).filter(is_stray).collect();
        let mut segments = Self { disk, segment_bytes, active, sealed, spares };
        segments.drop_spares(0).map(|()| segments)
    }

    /// To be called between rounds. `has_freed` says whether entries have gone since the last.
    pub fn keep_up(&mut self, shared: &Shared, has_freed: bool) -> Result<()> {
        let is_full = self.active.len() >= self.segment_bytes;
        if is_full || has_freed {
            self.retire_dead(shared)?;
            self.copy_from_emptiest(shared, 2 * self.segment_bytes)?;
        }
        if is_full { self.seal(shared) } else { Ok(()) }
    }

    /// To be called when there is nothing else to do. Returns whether to call it again.
    pub fn tidy(&mut self, shared: &Shared) -> Result<bool> {
        let (slack, live) =
            (self.segment_bytes / 32, shared.views().holdings.live_bytes(self.active.id));
        // A spare must not become the new active segment, or its size would stay.
        self.drop_spares(0)?;
        if self.active.size > slack + 2 * live || self.active.len() >= self.segment_bytes {
            self.seal(shared)?;
        }
        self.retire_dead(shared)?;
        let has_copied = self.copy_from_emptiest(shared, slack)?;
        self.drop_spares(0)?;
        self.active.sync()?;
        self.active.buffer = Vec::new();
        Ok(has_copied)
    }

    pub fn drop_spares(&mut self, kept: usize) -> Result<()> {
        while self.spares.len() > kept {
            self.spares.pop().map_or(Ok(()), |id| self.delete(id))?;
        }
        Ok(())
    }

    /// If it fails, the active segment simply goes on.
    pub fn seal(&mut self, shared: &Shared) -> Result<()> {
        self.active.sync()?;
        let (disk, id) = (&*self.disk, self.disk.random_id());
        let name = names::log(id);
        match self.spares.last() {
            Some(&spare) => disk.rename(&names::log(spare), &name).doing("reuse", &name)?,
            None => drop(disk.create(&name).doing("create", &name)?),
        }
        // The new file counts as a spare until the manifest has put it to use.
        self.spares.pop();
        self.spares.push(id);
        let file = disk.open(&name).doing("open", &name)?;
        let mut next = Writer::new(id, name, file)?;

        let closing = Sealed { id: self.active.id, len: self.active.len(), size: self.active.size };
        let sealed = self.sealed.iter().copied().chain([closing]).collect();
        let manifest = Manifest { sealed, active: id, heads: shared.views().holdings.heads() };
        replace_value(disk, MANIFEST, &manifest)?;
        self.spares.pop();
        next.buffer = std::mem::take(&mut self.active.buffer);
        (self.active, self.sealed) = (next, manifest.sealed);
        Ok(())
    }

    fn retire_dead(&mut self, shared: &Shared) -> Result<()> {
        let views = shared.views();
        let (dead, live): (Vec<Sealed>, _) =
            self.sealed.iter().partition(|segment| views.holdings.live_bytes(segment.id) == 0);
        drop(views);
        if dead.is_empty() {
            return Ok(());
        }
        // After a failure the buffer keeps its records, and must not grow with each attempt.
        self.active.flush()?;
        for segment in &dead {
            Item::Retired(segment.id).put(&[], &mut self.active);
        }
        self.active.sync()?;
        self.sealed = live;
        for segment in dead {
            if segment.size >= self.segment_bytes && self.spares.len() < MAX_SPARES {
                self.spares.push(segment.id);
            } else {
                self.delete(segment.id)?;
            }
        }
        Ok(())
    }

    /// Acts if the waste exceeds both `slack` and the entries, so that a copy is always paid for
    /// by the space that it frees.
    fn copy_from_emptiest(&mut self, shared: &Shared, slack: u64) -> Result<bool> {
        let views = shared.views();
        let live = |segment: &Sealed| views.holdings.live_bytes(segment.id);
        let (live_bytes, size) =
            self.sealed.iter().fold((0, 0), |sums, it| (sums.0 + live(it), sums.1 + it.size));
        let emptiest = self.sealed.iter().min_by_key(|it| live(it) * 1024 / it.size.max(1));
        let Some(&from) = emptiest.filter(|_| size - live_bytes > slack.max(live_bytes)) else {
            return Ok(false);
        };
        drop(views);

        self.active.flush()?;
        let (active, mut moves) = (&mut self.active, Vec::new());
        recovery::scan(&*self.disk, from.id, from.len, |item, payload, place| {
            if let Some((group, id, kind)) = item.into_entry()
                && shared.views().holdings.place(group, id.index) == Some(place)
            {
                let extent = Item::Copy(group, id, kind).put(payload, active);
                moves.push((group, id.index, Place::new(active.id, extent)));
            }
        })?;
        // Readers are sent to the copies only once those can be read.
        active.flush()?;
        let mut views = shared.views();
        moves.into_iter().for_each(|(group, index, to)| views.holdings.relocate(group, index, to));
        drop(views);
        self.retire_dead(shared).map(|()| true)
    }

    fn delete(&self, id: FileId) -> Result<()> {
        let name = names::log(id);
        self.disk.remove(&name).doing("delete", &name)
    }
}
