//! One shard's messages on disk. All its queues append to the same file, so one sync serves them
//! all. A full file is sealed, and from then on serves as it is: a backlog is written once.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use bytes::Bytes;

use super::{
    Damage, Disk, File, Settings,
    entry::{self, Appender, Entry, SETTLED, Settled},
    failure::Result,
    index::{Place, Serial},
    manifest::Holdings,
    names::{self, FileId},
    record::{self, BAD_RECORD, Record, SENSELESS},
    writer::Writer,
};
use crate::queue::{Browse, STAYING_WASTE, Span, Taken};

/// A buffer is written when it has this much, while that is still in the cache.
pub(super) const BUFFER_BYTES: usize = 512 << 10;

pub(super) struct Log {
    pub disk: Arc<dyn Disk>,
    pub settings: Settings,
    /// `None` for the log of transient queues, which is never synced and is dropped by a restart.
    pub manifest_name: Option<String>,
    pub holdings: Holdings,
    pub active: Appender,
    /// A file without messages that waits to be written over.
    pub spare: Option<FileId>,
    /// Files that a full disk had us delete while the manifest still lists them.
    pub spent: Vec<FileId>,
    /// Files that a full disk must not have deleted, since their messages' new copies are not
    /// yet synced.
    pub superseded_in: BTreeSet<FileId>,
    /// What has been settled since the last record of that.
    settled: Settled,
    /// Spares a full disk an attempt for every message.
    pub has_failed_write: bool,
    /// The same for copies, until the next checkpoint or idle spell.
    pub lacks_room_to_copy: bool,
    /// The file that was read last, and its record that was.
    reading: Option<(FileId, Box<dyn File>)>,
    last_read: Option<(Place, Span)>,
}

impl Log {
    pub fn new(
        disk: Arc<dyn Disk>,
        settings: Settings,
        manifest_name: Option<String>,
        holdings: Holdings,
    ) -> Result<Self> {
        let id = disk.random_id();
        let active = Appender::new(Writer::create(&*disk, id, names::log(id))?);
        let (spare, spent, superseded_in, settled, reading, last_read) = Default::default();
        Ok(Self {
            disk,
            settings,
            manifest_name,
            holdings,
            active,
            spare,
            spent,
            superseded_in,
            settled,
            has_failed_write: false,
            lacks_room_to_copy: false,
            reading,
            last_read,
        })
    }

    pub fn append(&mut self, queue: Serial, taken: &Taken) {
        let ended = self.active.append(queue, taken);
        self.enter(ended);
        if self.active.writer.buffer.len() >= BUFFER_BYTES && !self.has_failed_write {
            // The write that ends the round meets the failure again, and deals with it.
            self.has_failed_write = self.writer().flush().is_err();
        }
    }

    pub fn release(&mut self, queue: Serial, positions: Range<u64>) {
        self.end_record();
        if !self.holdings.index.remove(queue, positions.clone()) || self.manifest_name.is_none() {
            return;
        }
        match self.settled.last_mut() {
            Some((last_queue, last)) if (*last_queue, last.end) == (queue, positions.start) => {
                last.end = positions.end;
            }
            _ => self.settled.push((queue, positions)),
        }
    }

    /// Releases messages whose new copies have just been appended.
    pub fn supersede(&mut self, queue: Serial, positions: Range<u64>) {
        self.end_record();
        let mut rest = positions.clone();
        while let Some((part, place)) = self.holdings.index.first(queue, rest.clone()) {
            self.superseded_in.insert(place.file);
            rest.start = part.end;
        }
        self.release(queue, positions);
    }

    /// Reads a queue's first messages within `positions`, about `bytes` of them. Those that are
    /// not persistent leave the log. A failure is returned only if it is the very next record's.
    pub fn load(
        &mut self,
        queue: Serial,
        mut positions: Range<u64>,
        bytes: usize,
    ) -> Result<Vec<Taken>> {
        self.end_record();
        let (mut loaded, mut total) = (Vec::new(), 0);
        while total < bytes
            && let Some((mut part, place)) = self.holdings.index.first(queue, positions.clone())
        {
            // Many paged queues get small pages, which a whole record would overfill.
            let parts = place.bytes_of(&part) / bytes as u64;
            part.end = part.start + (part.end - part.start).div_ceil(parts.max(1));
            let runs = match self.read(&part, place) {
                Ok(runs) => runs,
                Err(failure) if loaded.is_empty() => return Err(failure),
                Err(_) => break,
            };
            for mut taken in runs {
                taken.run.limit_waste(STAYING_WASTE);
                total += taken.run.weight();
                loaded.push(taken);
            }
            positions.start = part.end;
            if !place.persistent {
                self.holdings.index.remove(queue, part);
            }
        }
        self.last_read = None;
        Ok(loaded)
    }

    /// Reads the first record within `positions` that has some of what `browse` asks for.
    pub fn show(
        &mut self,
        queue: Serial,
        mut positions: Range<u64>,
        browse: &mut Browse,
    ) -> Result<Vec<Taken>> {
        self.end_record();
        while let Some((part, place)) = self.holdings.index.first(queue, positions.clone()) {
            if !browse.skips(part.end - part.start) {
                let runs = self.read(&part, place)?;
                self.last_read = None;
                return Ok(runs.into_iter().filter_map(|taken| browse.clip(taken)).collect());
            }
            positions.start = part.end;
        }
        Ok(Vec::new())
    }

    /// The size of the bodies at `positions`. What cannot be read is left to the load that needs it.
    pub fn weigh(&mut self, queue: Serial, mut positions: Range<u64>) -> u64 {
        let mut bytes = 0;
        while let Some((part, place)) = self.holdings.index.first(queue, positions.clone()) {
            let runs = self.read(&part, place).unwrap_or_default();
            bytes += runs.iter().map(|taken| u64::from(taken.run.body_bytes)).sum::<u64>();
            positions.start = part.end;
        }
        self.stop_reading();
        bytes
    }

    pub fn has_only_settled(&self) -> bool {
        !self.settled.is_empty() && self.active.writer.buffer.is_empty()
    }

    /// Puts everything so far into whole records, and returns their writer.
    pub fn writer(&mut self) -> &mut Writer {
        self.end_record();
        if !self.settled.is_empty() {
            self.active.writer.put(&(SETTLED, &self.settled));
            self.settled.clear();
        }
        &mut self.active.writer
    }

    /// Reads and verifies the messages at `positions`, which lie in one record.
    pub fn read(&mut self, positions: &Range<u64>, place: Place) -> Result<Vec<Taken>> {
        let record = match self.last_read.take() {
            Some((last, record)) if last == place => record,
            _ => self.read_record(place)?,
        };
        let runs = entry::runs(&self.last_read.insert((place, record)).1, place, positions)
            .ok_or_else(|| self.damage(place, SENSELESS))?;
        let clip = |mut taken: Taken| {
            if positions.start > taken.position {
                taken.split_to((positions.start - taken.position) as u32);
            }
            let wanted = (positions.end - taken.position) as u32;
            if wanted < taken.run.count { taken.split_to(wanted) } else { taken }
        };
        Ok(runs.into_iter().map(clip).collect())
    }

    /// An open file keeps its space even when it is deleted.
    pub fn stop_reading(&mut self) {
        (self.reading, self.last_read) = (None, None);
    }

    fn read_record(&mut self, place: Place) -> Result<Span> {
        let (offset, len, writer) =
            (place.offset.into(), place.len as usize, &mut self.active.writer);
        let is_active = place.file == writer.id;
        let bytes = match writer.unwritten(offset).filter(|_| is_active) {
            Some(buffered) => buffered[..len].to_vec(),
            None => self.read_file(place)?,
        };
        let record = Record::parse(&bytes, place.file, offset);
        match Entry::parse(&record.ok_or_else(|| self.damage(place, BAD_RECORD))?, place.file) {
            Some(Entry::Messages(_, found)) if found == place => Ok(Bytes::from(bytes).into()),
            _ => Err(self.damage(place, SENSELESS).into()),
        }
    }

    fn read_file(&mut self, place: Place) -> Result<Vec<u8>> {
        let file = match self.reading.take() {
            Some((open, file)) if open == place.file => file,
            _ => record::open(&*self.disk, &names::log(place.file))?,
        };
        let mut bytes = vec![0; place.len as usize];
        match self.reading.insert((place.file, file)).1.read_at(&mut bytes, place.offset.into()) {
            Ok(()) => Ok(bytes),
            Err(_) => Err(self.damage(place, "it cannot be read").into()),
        }
    }

    fn damage(&self, place: Place, problem: &'static str) -> Damage {
        Damage::new(&*self.disk, &names::log(place.file), place.offset.into(), problem)
    }

    fn end_record(&mut self) {
        let ended = self.active.end_record();
        self.enter(ended);
    }

    fn enter(&mut self, ended: Option<(Serial, Place)>) {
        if let Some((queue, place)) = ended {
            let Holdings { index, position_limit, .. } = &mut self.holdings;
            index.insert(queue, place.positions(), place);
            *position_limit = place.lane_end().max(*position_limit);
        }
    }
}
