//! The durable part of the topology, as a journal of changes to a map. Each edit is one record,
//! so a crash keeps all of it or none. The journal is rewritten whenever it has doubled.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crossbeam_channel::Receiver;

use super::{
    Disk, Report, Status, Worker,
    failure::Result,
    link::{Amendment, Reporter},
    names::{self, DEFINITIONS},
    record::{Contents, FIXED_ID, OnDamage, SENSELESS, refuse},
    worker,
    writer::Writer,
};
use crate::topology::stored::{Change, Definitions};

pub(super) fn read(disk: &dyn Disk, on_damage: OnDamage<'_>) -> Result<Definitions> {
    let (contents, mut definitions) = (Contents::read(disk, DEFINITIONS)?, Definitions::new());
    // The first record is always there, and vouches for all that was written with it.
    for record in contents.records(FIXED_ID, 1, on_damage)? {
        if record.payload.is_empty() {
            continue;
        }
        let Ok(changes) = postcard::from_bytes::<Vec<Change>>(record.payload) else {
            on_damage(contents.damage(record.offset, SENSELESS))?;
            continue;
        };
        for (key, value) in changes {
            match value {
                Some(value) => definitions.insert(key, value),
                None => definitions.remove(&key),
            };
        }
    }
    Ok(definitions)
}

pub(super) fn rewrite(disk: &dyn Disk, definitions: &Definitions) -> Result<Writer> {
    let mut writer = Writer::create(disk, FIXED_ID, names::draft(DEFINITIONS))?;
    writer.vouch();
    definitions.iter().for_each(|(key, value)| writer.put(&[(key, Some(value))].as_slice()));
    writer.vouch_in_advance();
    writer.publish(disk, DEFINITIONS).map(|()| writer)
}

pub(super) struct DefinitionsWorker {
    disk: Arc<dyn Disk>,
    writer: Writer,
    /// Beyond twice its length after the last rewrite, how long the journal may grow.
    slack: u64,
    rewritten_len: u64,
    amendments: Receiver<Amendment>,
    shards: Vec<Reporter>,
    finished_shards: usize,
    /// Edits that have overtaken one from another shard.
    early: BTreeMap<u64, Vec<Change>>,
    written: u64,
    reported: u64,
}

impl DefinitionsWorker {
    pub fn new(
        disk: Arc<dyn Disk>,
        writer: Writer,
        slack: u64,
        amendments: Receiver<Amendment>,
        shards: Vec<Reporter>,
    ) -> Self {
        let (rewritten_len, (finished_shards, early, written, reported)) =
            (writer.len(), Default::default());
        Self {
            disk,
            writer,
            slack,
            rewritten_len,
            amendments,
            shards,
            finished_shards,
            early,
            written,
            reported,
        }
    }

    fn rewrite_beyond(&mut self, len: u64) -> Result<()> {
        self.writer.flush()?;
        if self.writer.len() > len {
            let definitions = read(&*self.disk, &mut refuse)?;
            self.writer = rewrite(&*self.disk, &definitions)?;
            self.rewritten_len = self.writer.len();
        }
        Ok(())
    }
}

impl Worker for DefinitionsWorker {
    fn wait(&self, timeout: Duration) -> bool {
        worker::has_arrived(&self.amendments, timeout)
    }

    fn work(&mut self) -> Result<Status> {
        for amendment in self.amendments.try_iter().take(self.amendments.len()) {
            match amendment {
                Amendment::Edit(number, changes) => drop(self.early.insert(number, changes)),
                Amendment::Last => self.finished_shards += 1,
            }
        }
        while let Some(changes) = self.early.remove(&(self.written + 1)) {
            self.writer.put(&changes);
            self.written += 1;
        }
        if self.reported < self.written {
            self.writer.commit()?;
            self.writer.vouch();
            self.reported = self.written;
            self.shards.iter().for_each(|shard| shard.send([Report::Defined(self.reported)]));
        }
        if self.finished_shards == self.shards.len() {
            // Then the loss of any part of the file shows, even of its end.
            return self.rewrite_beyond(self.rewritten_len).map(|()| Status::Finished);
        }
        self.rewrite_beyond(2 * self.rewritten_len + self.slack)?;
        Ok(Status::Running)
    }

    fn tidy(&mut self) -> Result<bool> {
        self.writer.sync()?;
        self.writer.buffer = Vec::new();
        Ok(false)
    }
}
