//! Keeps a log's files in proportion to its messages: starts new ones, deletes those without
//! messages, and copies the messages out of those that have few or have them in tiny records.

use std::{collections::BTreeMap, io::ErrorKind};

use super::{
    Failure,
    entry::Appender,
    failure::{Doing, Result},
    log::{BUFFER_BYTES, Log},
    manifest::{Delivered, Places, Sealed},
    names::{self, FileId},
    writer::{Writer, replace_value},
};

/// A file whose records are smaller than this on average takes too much memory to index.
const FRAGMENT_BYTES: u64 = 16 << 10;
/// Records that stay small after this many merges have gaps between them, and cannot be joined.
const MAX_LEVEL: u8 = 3;
/// A merge waits until it would join this many records of the average queue.
const MERGE_WIDTH: usize = 8;

impl Log {
    /// To be called between batches. It does nothing unless a file's worth of work is due.
    pub fn keep_up(&mut self) -> Result<()> {
        let file_bytes = self.settings.file_bytes;
        if self.active.writer.len() >= file_bytes {
            self.checkpoint(None)?;
            if let Some((files, level)) = self.fragmented_files() {
                self.compact(&files, level + 1)?;
            }
        }
        self.reclaim(2 * file_bytes).map(drop)
    }

    /// To be called when there is nothing else to do. Returns whether it found space to give back.
    pub fn tidy(&mut self) -> Result<bool> {
        self.lacks_room_to_copy = false;
        let (slack, writer) = (self.settings.file_bytes / 32, &self.active.writer);
        let is_wasteful = writer.size > slack + 2 * self.holdings.index.live_bytes(writer.id);
        // A spare must not become the new active file, or its size would stay.
        self.drop_spare()?;
        if is_wasteful {
            self.checkpoint(None)?;
        }
        self.drop_spare()?;
        let has_reclaimed = self.reclaim(slack)?;
        self.drop_spare()?;
        self.stop_reading();
        self.flush_or_sync()?;
        self.active.writer.buffer = Vec::new();
        Ok(has_reclaimed)
    }

    /// Frees space without needing any, so that acks can clear a full disk.
    pub fn make_room(&mut self) -> Result<()> {
        self.drop_spare()?;
        while let Some(at) = self.holdings.sealed.iter().position(|it| {
            self.holdings.is_dead(it) && !it.is_copied && !self.superseded_in.contains(&it.id)
        }) {
            let id = self.holdings.sealed[at].id;
            if self.manifest_name.is_some() {
                self.disk.create(&names::spent(id)).doing("create", &names::spent(id))?;
                self.disk.sync_names().syncing("the folder")?;
                self.spent.push(id);
            }
            self.holdings.sealed.remove(at);
            self.delete(id)?;
        }
        Ok(())
    }

    /// Ends a durable log with a manifest that needs no replay, and deletes any other.
    pub fn close(&mut self, delivered_below: Delivered) -> Result<()> {
        self.drop_spare()?;
        if self.manifest_name.is_some() {
            self.checkpoint(Some(delivered_below))?;
            return self.drop_spare();
        }
        let files: Vec<_> = self.holdings.sealed.iter().map(|file| file.id).collect();
        files.into_iter().chain([self.active.writer.id]).try_for_each(|id| self.delete(id))
    }

    /// Seals the active file, starts another, and lets go of the files without messages. If it
    /// fails, the active file simply goes on.
    fn checkpoint(&mut self, delivered_below: Option<Delivered>) -> Result<()> {
        self.flush_or_sync()?;
        let closing = Sealed::new(self.active.writer.id, self.active.writer.len(), 0);
        let id = self.disk.random_id();
        let mut next = self.start_file(id)?;
        if let Some(name) = &self.manifest_name {
            let mut manifest = self.holdings.prepare_manifest(&*self.disk, Some(closing), id)?;
            manifest.delivered_below = delivered_below;
            replace_value(&*self.disk, name, &manifest)?;
        }
        next.buffer = std::mem::take(&mut self.active.writer.buffer);
        (self.active, self.spare) = (Appender::new(next), None);
        self.lacks_room_to_copy = false;
        self.holdings.sealed.push(Sealed { has_index: true, ..closing });

        let all = std::mem::take(&mut self.holdings.sealed);
        let dead: Vec<_>;
        (dead, self.holdings.sealed) = all.into_iter().partition(|it| self.holdings.is_dead(it));
        for file in dead {
            // Only a file as large as the next will become is worth writing over.
            if self.spare.is_none() && file.level == 0 && file.len >= self.settings.file_bytes {
                self.remove_if_there(&names::index(file.id))?;
                self.spare = Some(file.id);
            } else {
                self.delete(file.id)?;
            }
        }
        std::mem::take(&mut self.spent)
            .iter()
            .try_for_each(|&id| self.remove_if_there(&names::spent(id)))
    }

    /// The new file counts as the spare until a checkpoint has put it to use.
    fn start_file(&mut self, id: FileId) -> Result<Writer> {
        let name = names::log(id);
        self.stop_reading();
        match self.spare {
            Some(spare) => self.disk.rename(&names::log(spare), &name).doing("reuse", &name)?,
            None => drop(self.disk.create(&name).doing("create", &name)?),
        }
        self.spare = Some(id);
        let file = self.disk.open(&name).doing("open", &name)?;
        Writer::new(id, name, file)
    }

    /// Acts if the dead files exceed `slack`, or the waste in the others exceeds both that and
    /// their messages. So a copy is always paid for by the space that it frees.
    fn reclaim(&mut self, slack: u64) -> Result<bool> {
        let live = |file: &Sealed| self.holdings.index.live_bytes(file.id);
        let (mut dead_bytes, mut live_bytes, mut wasted_bytes) = (0, 0, 0);
        for file in self.holdings.sealed.iter().filter(|file| !file.is_damaged || live(file) == 0) {
            live_bytes += live(file);
            let waste = file.len.saturating_sub(live(file));
            *(if live(file) == 0 { &mut dead_bytes } else { &mut wasted_bytes }) += waste;
        }
        if wasted_bytes > slack.max(live_bytes) && !self.lacks_room_to_copy {
            let is_sparse = |it: &&Sealed| (1..it.len / 2).contains(&live(it)) && !it.is_damaged;
            let mut sparse: Vec<_> =
                self.holdings.sealed.iter().filter(is_sparse).copied().collect();
            sparse.sort_by_key(|file| live(file) * 1024 / file.len);
            let files = self.first_files(sparse, self.settings.file_bytes);
            if !files.is_empty() {
                return self.compact(&files, 1).map(|()| true);
            }
        }
        if dead_bytes > slack { self.checkpoint(None).map(|()| true) } else { Ok(false) }
    }

    /// Files of one level that together have too many small records, and that level.
    fn fragmented_files(&self) -> Option<(Vec<FileId>, u8)> {
        let index = &self.holdings.index;
        let mut records = BTreeMap::<FileId, usize>::new();
        index.iter().for_each(|(.., place)| *records.entry(place.file).or_default() += 1);
        let records = |file: &Sealed| records.get(&file.id).copied().unwrap_or(0);
        let most = self.settings.max_small_records.max(MERGE_WIDTH * index.queue_count());
        (0..MAX_LEVEL).rev().find_map(|level| {
            let is_fragmented = |file: &&Sealed| {
                let is_small = index.live_bytes(file.id) < records(file) as u64 * FRAGMENT_BYTES;
                file.level == level && is_small && !file.is_damaged
            };
            let files: Vec<_> =
                self.holdings.sealed.iter().filter(is_fragmented).copied().collect();
            let budget = 2 * MERGE_WIDTH as u64 * self.settings.file_bytes;
            (files.iter().map(records).sum::<usize>() > most)
                .then(|| (self.first_files(files, budget), level))
        })
    }

    /// As many of `files` as it takes to have `bytes` of messages.
    fn first_files(&self, files: Vec<Sealed>, bytes: u64) -> Vec<FileId> {
        let mut total = 0;
        let is_needed = |&id: &FileId| {
            let before = total;
            total += self.holdings.index.live_bytes(id);
            before < bytes
        };
        files.into_iter().map(|file| file.id).take_while(is_needed).collect()
    }

    /// Replaces sealed files by one that has their messages, queue by queue.
    fn compact(&mut self, files: &[FileId], level: u8) -> Result<()> {
        let id = self.disk.random_id();
        let (len, places) = match self.copy_messages(files, id) {
            Ok(copy) => copy,
            Err(failure) => {
                self.delete(id)?;
                self.lacks_room_to_copy = matches!(failure, Failure::Shortage(_));
                let Failure::Damage(damage) = &failure else { return Err(failure) };
                // The file stays, and the damage stops its queue when that gets there.
                tracing::error!("{failure}");
                let is_it = |file: &&mut Sealed| names::log(file.id) == damage.file;
                self.holdings.sealed.iter_mut().filter(is_it).for_each(|it| it.is_damaged = true);
                return Ok(());
            }
        };
        places.into_iter().for_each(|(queue, place)| self.holdings.index.replace(queue, place));
        for file in &mut self.holdings.sealed {
            file.is_copied |= files.contains(&file.id);
        }
        self.holdings.sealed.push(Sealed::new(id, len, level));
        // The next active file will be short-lived or idle, and no use for a large spare.
        self.drop_spare()?;
        self.checkpoint(None)
    }

    fn copy_messages(&mut self, files: &[FileId], id: FileId) -> Result<(u64, Places)> {
        let mut copy = Appender::new(Writer::create(&*self.disk, id, names::log(id))?);
        let wanted = self.holdings.index.iter().filter(|(.., place)| files.contains(&place.file));
        let mut places = Places::new();
        for (queue, positions, place) in wanted.collect::<Vec<_>>() {
            for taken in self.read(&positions, place)? {
                places.extend(copy.append(queue, &taken));
            }
            if copy.writer.buffer.len() >= BUFFER_BYTES {
                places.extend(copy.end_record());
                copy.writer.flush()?;
            }
        }
        places.extend(copy.end_record());
        if self.manifest_name.is_some() { copy.writer.sync() } else { copy.writer.flush() }?;
        Ok((copy.writer.len(), places))
    }

    fn flush_or_sync(&mut self) -> Result<()> {
        if self.manifest_name.is_some() { self.writer().sync() } else { self.writer().flush() }
    }

    fn drop_spare(&mut self) -> Result<()> {
        self.spare.take().map_or(Ok(()), |id| self.delete(id))
    }

    fn delete(&mut self, id: FileId) -> Result<()> {
        self.stop_reading();
        [names::log(id), names::index(id)].iter().try_for_each(|name| self.remove_if_there(name))
    }

    fn remove_if_there(&self, name: &str) -> Result<()> {
        match self.disk.remove(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.doing("delete", name),
        }
    }
}
