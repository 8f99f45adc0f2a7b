//! One group's part of the log, as `openraft` uses it.

use std::{
    fmt::Debug,
    io,
    ops::{Bound, Range, RangeBounds},
    time::Duration,
};

use bytes::Bytes;
use openraft::{
    LogState, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
    type_config::alias::VoteOf,
};
use tokio::sync::oneshot;

use super::{
    Log, UNSYNCED_BYTES, advised,
    change::{Change, Entry, Head, LogId},
    cold,
    holdings::Place,
    recent::weight_of,
    worker::{Job, Waiter},
};
use crate::{
    cluster::raft::{GroupId, Types},
    store::Failure,
};

/// A batch for a follower takes no further entry once it has this much.
const BATCH_BYTES: usize = 1 << 20;
const RETRY_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct GroupLog {
    log: Log,
    id: GroupId,
}

impl GroupLog {
    pub(super) fn new(log: Log, id: GroupId) -> Self {
        Self { log, id }
    }

    /// What was last given to [`Self::save_snapshot`].
    pub fn snapshot(&self) -> Option<Bytes> {
        self.head(|head| head.snapshot.clone())
    }

    /// Keeps a blob, which must be small: it stays in memory and is in every manifest. It takes its
    /// place among the group's changes at once, and the future says when it is synced.
    pub fn save_snapshot(&self, blob: Bytes) -> impl Future<Output = io::Result<()>> + use<> {
        self.save(Change::Snapshot(blob))
    }

    /// The entries that there are at `indexes`, until they come to `most_bytes`.
    pub async fn read(&self, indexes: Range<u64>, most_bytes: usize) -> io::Result<Vec<Entry>> {
        loop {
            let (places, cached) = self.find(indexes.clone(), most_bytes);
            if places.is_empty() {
                return Ok(cached);
            }
            let disk = self.log.shared.disk.clone();
            let reading = move || (cold::read(&*disk, &places), places);
            match tokio::task::spawn_blocking(reading).await? {
                (Ok(entries), _) => return Ok(entries.into_iter().chain(cached).collect()),
                (Err(Failure::Shortage(_)), _) => tokio::time::sleep(RETRY_AFTER).await,
                // A segment was retired meanwhile.
                (Err(_), old) if !self.find(indexes.clone(), most_bytes).0.starts_with(&old) => {}
                (Err(failure), _) => return Err(io::Error::other(advised(failure))),
            }
        }
    }

    pub(super) fn save(&self, change: Change) -> impl Future<Output = io::Result<()>> + use<> {
        let (done, synced) = oneshot::channel();
        self.submit(vec![(change, Bytes::new())], Some(Waiter::Caller(done)));
        async { synced.await.map_err(|_| io::Error::other("the cluster's log is closed")) }
    }

    /// Once the log is closed, the waiter is never told of a sync.
    pub(super) fn submit(&self, mut changes: Vec<(Change, Bytes)>, waiter: Option<Waiter>) {
        // Sending under the lock gives the writer the changes in the order in which they showed.
        let mut views = self.log.shared.views();
        let receipt = views.recent.apply(self.id, &mut changes);
        let _ = self.log.jobs.send(Job::Write(receipt, changes, waiter));
    }

    fn head<T: Default>(&self, part: impl FnOnce(&Head) -> T) -> T {
        self.log.shared.views().recent.head(self.id).map(part).unwrap_or_default()
    }

    /// The entries that are only in the files, and those after them.
    fn find(&self, wanted: Range<u64>, most_bytes: usize) -> (Vec<Place>, Vec<Entry>) {
        let views = self.log.shared.views();
        let held = views.recent.head(self.id).map_or(0..0, Head::indexes);
        let (mut places, mut cached, mut bytes) = (Vec::new(), Vec::new(), 0);
        for index in wanted.start.max(held.start)..wanted.end.min(held.end) {
            if let Some((entry, weight)) = views.recent.entry(self.id, index) {
                cached.push(entry);
                bytes += weight;
            } else {
                let place = views.holdings.place(self.id, index).expect("it has been written");
                places.push(place);
                bytes += place.len as usize;
            }
            if bytes >= most_bytes {
                break;
            }
        }
        (places, cached)
    }
}

impl RaftLogReader<Types> for GroupLog {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, BATCH_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.head(|head| head.vote))
    }
}

/// Only votes and entries are waited for. Any other change is safe once a later one is.
impl RaftLogStorage<Types> for GroupLog {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let (last_purged_log_id, last_log_id) = self.head(|head| (head.purged, head.last));
        Ok(LogState { last_purged_log_id, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.save(Change::Vote(*vote)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.log.shared.views().recent.commit(self.id, committed);
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.head(|head| head.committed))
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let changes: Vec<_> = entries.into_iter().map(Change::appending).collect();
        let weight: usize = changes.iter().map(|(_, payload)| weight_of(payload)).sum();
        let room = self.log.room.clone().acquire_many_owned(weight.min(UNSYNCED_BYTES) as u32);
        self.submit(changes, Some(Waiter::Raft(callback, room.await.map_err(io::Error::other)?)));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.submit(vec![(Change::TruncateAfter(last), Bytes::new())], None);
        Ok(())
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.submit(vec![(Change::Purge(last), Bytes::new())], None);
        Ok(())
    }
}
