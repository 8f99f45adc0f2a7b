//! `openraft`'s own tests of a storage.

use std::sync::Arc;

use leveret::cluster::{
    log::{GroupLog, Log, Settings},
    raft::Types,
    replica::{Machine, Trimming},
};
use openraft::{
    StorageError,
    testing::log::{StoreBuilder, Suite},
};

use crate::{block_on, in_process::disk::MemoryDisk};

struct Builder(Settings);

impl StoreBuilder<Types, GroupLog, Machine> for Builder {
    async fn build(&self) -> Result<((), GroupLog, Machine), StorageError<Types>> {
        let log = Log::open_with(Arc::new(MemoryDisk::new(0)), self.0).unwrap().group(7);
        Ok(((), log.clone(), Machine::open(log, Trimming::default()).unwrap()))
    }
}

#[test]
fn passes_from_memory() {
    block_on(Suite::test_all(Builder(Settings::default()))).unwrap();
}

#[test]
fn passes_from_many_small_files() {
    block_on(Suite::test_all(Builder(Settings { segment_bytes: 256, cache_bytes: 0 }))).unwrap();
}
