//! A shard's side of the store: sends work in batches, and hears what has been done.

use std::{sync::Arc, time::Duration};

use crossbeam_channel::{Receiver, Sender};

use crate::{
    queue::{Lane, Loaded, Nanos, Paging},
    routing::QueueId,
    topology::stored::Change,
};

/// How far a shard has got in what it sends to a log, or the log in dealing with that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Bytes that need a sync.
    pub logged: u64,
    /// Bytes that only need to leave memory.
    pub paged: u64,
}

impl Mark {
    pub fn covers(self, other: Self) -> bool {
        self.logged >= other.logged && self.paged >= other.paged
    }
}

pub(super) struct Batch {
    pub work: Vec<(QueueId, Paging)>,
    pub mark: Mark,
    pub sync_delay: Duration,
    pub is_last: bool,
}

pub(super) enum Amendment {
    /// The changes of one durable edit, and its number among such edits.
    Edit(u64, Vec<Change>),
    /// One shard will send no more.
    Last,
}

#[derive(Debug)]
pub enum Report {
    Reached {
        is_durable: bool,
        mark: Mark,
    },
    Synced {
        took: Nanos,
        messages: u64,
    },
    Loaded(QueueId, Lane, Loaded),
    Weighed(QueueId, u64),
    /// This many durable edits of the topology are on stable storage.
    Defined(u64),
}

/// Carries reports to one shard, and wakes it.
#[derive(Clone)]
pub(super) struct Reporter {
    pub reports: Sender<Report>,
    pub wake: Arc<dyn Fn() + Send + Sync>,
}

impl Reporter {
    pub fn send(&self, reports: impl IntoIterator<Item = Report>) {
        // A shard that has gone needs no news.
        reports.into_iter().for_each(|report| drop(self.reports.send(report)));
        (self.wake)();
    }
}

struct Feed {
    batches: Sender<Batch>,
    work: Vec<(QueueId, Paging)>,
    mark: Mark,
    sent: Mark,
}

pub struct Link {
    /// To the log of the transient queues, and to that of the durable ones.
    feeds: [Feed; 2],
    /// For how long the log waits for more before a sync.
    pub sync_delay: Duration,
    has_unsynced_releases: bool,
    amendments: Sender<Amendment>,
    reports: Receiver<Report>,
}

impl Link {
    pub(super) fn new(
        logs: [Sender<Batch>; 2],
        amendments: Sender<Amendment>,
        reports: Receiver<Report>,
    ) -> Self {
        let feed = |batches| Feed {
            batches,
            work: Vec::new(),
            mark: Mark::default(),
            sent: Mark::default(),
        };
        Self {
            feeds: logs.map(feed),
            sync_delay: Duration::ZERO,
            has_unsynced_releases: false,
            amendments,
            reports,
        }
    }

    #[inline]
    pub fn push(&mut self, queue: QueueId, paging: Paging) {
        let feed = &mut self.feeds[usize::from(queue.durable)];
        match &paging {
            Paging::Write(it) if it.run.persistent => feed.mark.logged += it.run.weight() as u64,
            Paging::Write(taken) => feed.mark.paged += taken.run.weight() as u64,
            Paging::Release(_) => self.has_unsynced_releases |= queue.durable,
            Paging::Supersede(_)
            | Paging::Load { .. }
            | Paging::Show(..)
            | Paging::Weigh(_)
            | Paging::DeliveredBelow(_) => {}
        }
        feed.work.push((queue, paging));
    }

    /// The mark at which all that has been pushed to a log is written.
    pub fn mark(&self, is_durable: bool) -> Mark {
        self.feeds[usize::from(is_durable)].mark
    }

    /// The mark at which the durable queues are on stable storage as they now are.
    pub fn ask_for_sync(&mut self) -> Mark {
        let mark = &mut self.feeds[1].mark;
        mark.logged += u64::from(std::mem::take(&mut self.has_unsynced_releases));
        Mark { paged: 0, ..*mark }
    }

    pub fn define(&self, number: u64, changes: Vec<Change>) {
        // After the stop nobody listens, and no connection is left to be answered.
        let _ = self.amendments.send(Amendment::Edit(number, changes));
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.reports.is_empty() || self.feeds.iter().any(Feed::has_news)
    }

    #[inline]
    pub fn send(&mut self) {
        self.feeds
            .iter_mut()
            .filter(|feed| feed.has_news())
            .for_each(|feed| feed.send(self.sync_delay, false));
    }

    /// Has the workers finish.
    pub fn close(&mut self) {
        self.feeds.iter_mut().for_each(|feed| feed.send(Duration::ZERO, true));
        let _ = self.amendments.send(Amendment::Last);
    }

    #[inline]
    pub fn receive(&self) -> Option<Report> {
        if self.reports.is_empty() { None } else { self.reports.try_recv().ok() }
    }
}

impl Feed {
    #[inline]
    fn has_news(&self) -> bool {
        !self.work.is_empty() || self.sent != self.mark
    }

    fn send(&mut self, sync_delay: Duration, is_last: bool) {
        self.sent = self.mark;
        let _ = self.batches.send(Batch {
            work: std::mem::take(&mut self.work),
            mark: self.mark,
            sync_delay,
            is_last,
        });
    }
}
