//! The Raft logs of all of a node's groups, in one series of files, so that one sync serves them
//! all. `docs/storage.md` describes the files.
//!
//! A change shows at once in [`recent::Recent`], and goes to one thread, which writes it and
//! enters it in [`holdings::Holdings`]. Whatever arrives during a sync is covered by the next.

mod change;
mod cold;
mod group;
mod holdings;
mod recent;
mod recovery;
mod segments;
mod window;
mod worker;

use std::{
    io::{self, Write},
    process,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use crossbeam_channel::{Sender, unbounded};
pub use group::GroupLog;
pub(super) use segments::MANIFEST;
use tokio::sync::Semaphore;

use self::{
    change::Change,
    holdings::Holdings,
    recent::Recent,
    segments::Segments,
    worker::{Job, LogWorker},
};
use super::raft::GroupId;
use crate::store::{self, Disk, Failure, Worker};

/// Appends wait while this much has yet to be synced, as it does when the disk is full.
const UNSYNCED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub segment_bytes: u64,
    /// For the latest entries of all groups together.
    pub cache_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { segment_bytes: 32 << 20, cache_bytes: 32 << 20 }
    }
}

#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
    jobs: Sender<Job>,
    room: Arc<Semaphore>,
}

struct Shared {
    disk: Arc<dyn Disk>,
    views: Mutex<Views>,
}

struct Views {
    recent: Recent,
    holdings: Holdings,
}

impl Shared {
    fn views(&self) -> MutexGuard<'_, Views> {
        self.views.lock().expect("a panic stops the broker")
    }
}

impl Log {
    /// Must be called on a thread that is not pinned, since the writer inherits its CPUs.
    pub fn open(disk: Arc<dyn Disk>) -> Result<Self, Failure> {
        Self::open_with(disk, Settings::default())
    }

    pub fn open_with(disk: Arc<dyn Disk>, settings: Settings) -> Result<Self, Failure> {
        let (log, worker) = Self::with_worker(disk, settings)?;
        let started = thread::Builder::new().name("cluster-log".into()).spawn(move || {
            if let Err(failure) = store::run(worker) {
                let _ = writeln!(io::stderr(), "leveret: stopping: {}", advised(failure));
                process::exit(1);
            }
        });
        started.map_err(|error| Failure::Fatal(format!("cannot start a thread: {error}")))?;
        Ok(log)
    }

    /// Nothing is written but by the worker, which the caller must run.
    pub fn with_worker(
        disk: Arc<dyn Disk>,
        settings: Settings,
    ) -> Result<(Self, Box<dyn Worker>), Failure> {
        let (holdings, sealed) = recovery::recover(&*disk).map_err(advised)?;
        let segments = Segments::start(disk.clone(), settings, sealed, holdings.heads())?;
        let recent = Recent::new(holdings.heads(), settings.cache_bytes);
        let shared = Arc::new(Shared { disk, views: Mutex::new(Views { recent, holdings }) });
        let (jobs, inbox) = unbounded();
        let worker = Box::new(LogWorker::new(shared.clone(), segments, inbox));
        Ok((Self { shared, jobs, room: Arc::new(Semaphore::new(UNSYNCED_BYTES)) }, worker))
    }

    /// Those with anything stored.
    pub fn groups(&self) -> Vec<GroupId> {
        self.shared.views().recent.groups()
    }

    pub fn group(&self, id: GroupId) -> GroupLog {
        GroupLog::new(self.clone(), id)
    }

    /// Forgets all of a group that has stopped.
    pub async fn remove(&self, id: GroupId) {
        // It fails only once the log is closed, and then the next start finds the group again.
        let _ = self.group(id).save(Change::Remove).await;
    }

    /// Syncs what there is. Later changes fail.
    pub async fn close(&self) {
        self.groups().into_iter().for_each(|id| self.group(id).submit(Vec::new(), None));
        let (done, closed) = tokio::sync::oneshot::channel();
        if self.jobs.send(Job::Close(done)).is_ok() {
            let _ = closed.await;
        }
    }
}

/// `leveret salvage` is no remedy here: a node that has forgotten a vote or an entry must not
/// take part under its old identity.
fn advised(failure: Failure) -> Failure {
    let Failure::Damage(damage) = failure else { return failure };
    let advice = "empty this node's data folder and have it join the cluster again";
    Failure::Fatal(format!("in {}, {damage}; {advice}", damage.folder.display()))
}
