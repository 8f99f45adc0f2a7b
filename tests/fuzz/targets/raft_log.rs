//! A cluster's log is refused, or else has every entry that it claims and takes more.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::FutureExt;
use leveret::{
    cluster::{
        log::{Log, Settings},
        raft::{GroupId, Payload, Types},
    },
    store::{Failure, Worker},
};
use openraft::{
    Entry, EntryPayload, LogIdOptionExt, RaftLogReader, Vote,
    storage::{IOFlushed, RaftLogStorage},
    testing::log_id,
    type_config::alias::EntryOf,
};

use super::files;
use crate::in_process::disk::MemoryDisk;

pub static FOLDER: LazyLock<MemoryDisk> = LazyLock::new(|| {
    let disk = MemoryDisk::new(0);
    let mut rig = Rig::open(&disk).unwrap();
    for round in 0..3 {
        (1..=3).for_each(|group| rig.extend(group));
        let (mut first, mut second) = (rig.log.group(1), rig.log.group(2));
        let id = log_id::<Types>(1, 1, round);
        // Each takes effect when it is first polled.
        first.save_vote(&Vote::new(round, 1)).now_or_never();
        first.save_committed(Some(id)).now_or_never();
        first.save_snapshot("snapshot".into()).now_or_never();
        first.purge(id).now_or_never();
        second.truncate_after(Some(id)).now_or_never();
        rig.log.remove(3).now_or_never();
        rig.work();
    }
    rig.extend(1);
    files::compacted(&disk)
});

pub struct Rig {
    pub log: Log,
    worker: Box<dyn Worker>,
}

impl Rig {
    pub fn open(disk: &MemoryDisk) -> Result<Self, Failure> {
        let settings = Settings { segment_bytes: 400, cache_bytes: 0 };
        let (log, worker) = Log::with_worker(Arc::new(disk.clone()), settings)?;
        Ok(Self { log, worker })
    }

    pub fn next_index(&self, group: GroupId) -> u64 {
        let state = self.log.group(group).get_log_state().now_or_never().unwrap().unwrap();
        state.last_log_id.next_index()
    }

    pub fn append(&mut self, group: GroupId, entries: Vec<EntryOf<Types>>) {
        self.log.group(group).append(entries, IOFlushed::noop()).now_or_never().unwrap().unwrap();
        self.work();
    }

    fn extend(&mut self, group: GroupId) {
        let payloads = [EntryPayload::Blank, EntryPayload::Normal(Payload("payload".into()))];
        let entry = |(index, payload)| Entry { log_id: log_id::<Types>(1, 1, index), payload };
        self.append(group, (self.next_index(group)..).zip(payloads).map(entry).collect());
    }

    fn work(&mut self) {
        while self.worker.wait(Duration::ZERO) {
            self.worker.work().unwrap();
        }
    }
}

pub fn run(input: &[u8]) {
    let Ok(mut rig) = Rig::open(&files::overlaid(&FOLDER, input)) else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for group in rig.log.groups() {
        rig.extend(group);
        rig.worker.tidy().unwrap();
        let entries = runtime.block_on(rig.log.group(group).try_get_log_entries(..)).unwrap();
        let end = rig.next_index(group);
        assert!(entries.iter().map(|it| it.log_id.index).eq(end - entries.len() as u64..end));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    files::seeds(&FOLDER)
}
