//! The log's files: their space, damage to them, and a disk that fails.

use std::{sync::Arc, time::Duration};

use leveret::{
    cluster::{
        log::{Log, Settings},
        raft::{GroupId, Types},
    },
    store::{Disk, Failure, Worker},
};
use openraft::{
    LogIdOptionExt, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
    testing::log_id,
    type_config::{TypeConfigExt, alias::OneshotReceiverOf},
};

use crate::{block_on, in_process::disk::MemoryDisk, power_loss::entry};

const SEGMENT_BYTES: usize = 1 << 20;
const ENTRY_BYTES: usize = 64 << 10;

struct Rig {
    disk: MemoryDisk,
    log: Log,
    worker: Box<dyn Worker>,
}

impl Rig {
    fn open(disk: MemoryDisk) -> Result<Self, Failure> {
        let settings = Settings { segment_bytes: SEGMENT_BYTES as u64, cache_bytes: 0 };
        let (log, worker) = Log::with_worker(Arc::new(disk.clone()), settings)?;
        Ok(Self { disk, log, worker })
    }

    fn new() -> Self {
        Self::open(MemoryDisk::new(0)).unwrap()
    }

    async fn append(
        &self,
        group: GroupId,
        len: usize,
    ) -> OneshotReceiverOf<Types, std::io::Result<()>> {
        let (mut log, (done, synced)) = (self.log.group(group), Types::oneshot());
        let index = log.get_log_state().await.unwrap().last_log_id.next_index();
        let entry = entry(log_id::<Types>(1, 1, index), vec![b'x'; len].into());
        log.append([entry], IOFlushed::signal(done)).await.unwrap();
        synced
    }

    async fn fill(&mut self, group: GroupId, bytes: usize) {
        for _ in 0..bytes / ENTRY_BYTES {
            self.append(group, ENTRY_BYTES).await;
            self.work();
        }
    }

    async fn purge(&mut self, group: GroupId) {
        let mut log = self.log.group(group);
        let last = log.get_log_state().await.unwrap().last_log_id.unwrap();
        log.purge(last).await.unwrap();
        self.work();
    }

    fn work(&mut self) {
        while self.worker.wait(Duration::ZERO) {
            self.worker.work().unwrap();
        }
    }

    fn segments(&self) -> Vec<String> {
        self.disk.list().unwrap().into_iter().filter(|name| name.ends_with(".log")).collect()
    }
}

#[test]
fn a_slow_group_pins_nothing() {
    block_on(async {
        let mut rig = Rig::new();
        for _ in 0..30 {
            rig.append(1, 100).await;
            rig.fill(2, SEGMENT_BYTES).await;
            rig.purge(2).await;
            assert!(rig.disk.used_bytes() < 9 * SEGMENT_BYTES);
        }
        while rig.worker.tidy().unwrap() {}
        assert!(rig.disk.used_bytes() < SEGMENT_BYTES / 8);
        let rig = Rig::open(rig.disk.after_power_loss()).unwrap();
        assert_eq!(rig.log.group(1).try_get_log_entries(..).await.unwrap().len(), 30);
    });
}

#[test]
fn a_dead_segment_is_written_over() {
    block_on(async {
        let mut rig = Rig::new();
        rig.fill(1, 2 * SEGMENT_BYTES).await;
        rig.purge(1).await;
        rig.fill(1, SEGMENT_BYTES).await;
        rig.disk.state().is_full = true;
        let mut synced = rig.append(1, SEGMENT_BYTES / 2).await;
        rig.work();
        assert!(synced.try_recv().is_ok());
    });
}

#[test]
fn a_batch_for_a_follower_is_bounded_by_its_size() {
    block_on(async {
        let mut rig = Rig::new();
        rig.append(1, 2 << 20).await;
        rig.fill(1, 4 << 20).await;
        let mut log = rig.log.group(1);
        assert_eq!(log.limited_get_log_entries(0, 60).await.unwrap().len(), 1);
        assert_eq!(log.limited_get_log_entries(1, 60).await.unwrap().len(), 16);
    });
}

#[test]
fn the_commit_is_saved_with_the_next_change() {
    block_on(async {
        let (mut rig, committed) = (Rig::new(), Some(log_id::<Types>(1, 1, 0)));
        rig.fill(1, ENTRY_BYTES).await;
        rig.log.group(1).save_committed(committed).await.unwrap();
        assert!(!rig.worker.wait(Duration::ZERO));
        rig.fill(1, ENTRY_BYTES).await;
        let rig = Rig::open(rig.disk.after_power_loss()).unwrap();
        assert_eq!(rig.log.group(1).read_committed().await.unwrap(), committed);
    });
}

#[test]
fn damage_stops_the_start_and_fails_a_read() {
    block_on(async {
        let mut rig = Rig::new();
        rig.fill(1, 5 * SEGMENT_BYTES / 2).await;
        assert_eq!(rig.segments().len(), 3);
        for name in rig.segments().into_iter().chain(["manifest".into()]) {
            let (damaged, lacking) = (rig.disk.after_kill(), rig.disk.after_kill());
            damaged.open(&name).unwrap().write_at(b"?!", 30).unwrap();
            lacking.remove(&name).unwrap();
            for (disk, problem) in [(damaged, "fails its checksum"), (lacking, "is missing")] {
                let text = Rig::open(disk).err().unwrap().to_string();
                assert!(text.contains(&format!("{name} is damaged at offset 0")), "{text}");
                assert!(text.contains(problem), "{text}");
            }
        }
        let name = &rig.segments()[0];
        rig.disk.open(name).unwrap().write_at(b"?!", 1000).unwrap();
        let error = rig.log.group(1).try_get_log_entries(..).await.unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    });
}

#[test]
fn a_full_disk_waits_and_a_failed_sync_is_fatal() {
    block_on(async {
        let mut rig = Rig::new();
        rig.disk.state().is_full = true;
        let mut synced = rig.append(1, ENTRY_BYTES).await;
        assert!(matches!(rig.worker.work(), Err(Failure::Shortage(_))));
        assert!(synced.try_recv().is_err());
        rig.disk.state().is_full = false;
        rig.worker.work().unwrap();
        assert!(synced.try_recv().is_ok());

        rig.disk.state().fails_syncs = true;
        let mut synced = rig.append(1, ENTRY_BYTES).await;
        assert!(matches!(rig.worker.work(), Err(Failure::Fatal(_))));
        assert!(synced.try_recv().is_err());
    });
}
