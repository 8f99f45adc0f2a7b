//! The thread that writes. Whatever arrives during a sync is covered by the next.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Select, TryRecvError};
use openraft::storage::IOFlushed;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{
    Shared,
    change::{Change, Item},
    holdings::Place,
    recent::Receipt,
    segments::Segments,
};
use crate::{
    cluster::raft::Types,
    store::{Failure, Status, Worker, failure::Result},
};

/// One round takes no further job once it has this much to write.
const ROUND_BYTES: u64 = 4 << 20;
/// While no new segment can be started the old one goes on, but not for ever.
const MAX_OVERGROWTH: u64 = 8;

pub(super) enum Job {
    Write(Receipt, Vec<(Change, Bytes)>, Option<Waiter>),
    Close(oneshot::Sender<()>),
}

/// Who is told of the sync.
pub(super) enum Waiter {
    Raft(IOFlushed<Types>, OwnedSemaphorePermit),
    Caller(oneshot::Sender<()>),
}

pub(super) struct LogWorker {
    shared: Arc<Shared>,
    segments: Segments,
    inbox: Receiver<Job>,
    unwritten: Vec<Receipt>,
    waiters: Vec<Waiter>,
    has_freed: bool,
    is_closing: bool,
    /// Is told by being dropped, last, when the folder has been let go of.
    closer: Option<oneshot::Sender<()>>,
}

impl LogWorker {
    pub fn new(shared: Arc<Shared>, segments: Segments, inbox: Receiver<Job>) -> Self {
        let (unwritten, waiters, has_freed, is_closing, closer) = Default::default();
        Self { shared, segments, inbox, unwritten, waiters, has_freed, is_closing, closer }
    }

    fn gather(&mut self) {
        let round_bytes = ROUND_BYTES.min(self.segments.segment_bytes);
        while !self.is_closing && (self.segments.active.buffer.len() as u64) < round_bytes {
            match self.inbox.try_recv() {
                Ok(Job::Write(receipt, changes, waiter)) => {
                    self.take(receipt, changes);
                    self.waiters.extend(waiter);
                }
                Ok(Job::Close(closer)) => (self.is_closing, self.closer) = (true, Some(closer)),
                Err(TryRecvError::Disconnected) => self.is_closing = true,
                Err(TryRecvError::Empty) => break,
            }
        }
    }

    fn take(&mut self, receipt: Receipt, changes: Vec<(Change, Bytes)>) {
        let active = &mut self.segments.active;
        for (change, payload) in changes {
            self.has_freed |=
                matches!(change, Change::Purge(_) | Change::TruncateAfter(_) | Change::Remove);
            let item = Item::Change(receipt.group, change);
            let place = Place::new(active.id, item.put(&payload, active));
            if let Item::Change(group, change) = &item {
                self.shared.views().holdings.apply(*group, change, place);
            }
        }
        self.unwritten.push(receipt);
    }

    fn write(&mut self) -> Result<()> {
        let (active, needs_sync) =
            (&mut self.segments.active, !self.waiters.is_empty() || self.is_closing);
        if needs_sync { active.commit() } else { active.flush() }?;
        for waiter in self.waiters.drain(..) {
            match waiter {
                Waiter::Raft(callback, _room) => callback.io_completed(Ok(())),
                Waiter::Caller(done) => drop(done.send(())),
            }
        }
        let mut views = self.shared.views();
        self.unwritten.drain(..).for_each(|receipt| views.recent.note_written(receipt));
        drop(views);
        // Under load, the next round's records do this.
        if needs_sync && self.inbox.is_empty() {
            active.vouch();
            active.flush()?;
        }
        Ok(())
    }

    fn round(&mut self) -> Result<Status> {
        if self.segments.active.len() >= MAX_OVERGROWTH * self.segments.segment_bytes {
            self.segments.seal(&self.shared)?;
        }
        self.gather();
        self.write()?;
        if self.is_closing {
            return self.segments.drop_spares(0).map(|()| Status::Finished);
        }
        self.segments.keep_up(&self.shared, self.has_freed)?;
        self.has_freed = false;
        Ok(Status::Running)
    }

    fn making_room<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Err(Failure::Shortage(_)) = result {
            self.segments.drop_spares(0)?;
        }
        result
    }
}

impl Worker for LogWorker {
    /// Also returns when the last handle has gone, which closes the log.
    fn wait(&self, timeout: Duration) -> bool {
        let mut select = Select::new();
        select.recv(&self.inbox);
        select.ready_timeout(timeout).is_ok()
    }

    fn work(&mut self) -> Result<Status> {
        let result = self.round();
        self.making_room(result)
    }

    fn tidy(&mut self) -> Result<bool> {
        self.shared.views().recent.shrink_to(0);
        let result = self.segments.tidy(&self.shared);
        self.making_room(result)
    }
}
