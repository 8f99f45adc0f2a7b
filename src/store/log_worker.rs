//! Serves one shard from one log. Whatever arrives during a sync is covered by the next.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use crossbeam_channel::Receiver;

use super::{
    Failure, Mark, Report, Status, Worker,
    failure::Result,
    link::{Batch, Reporter},
    log::Log,
    manifest::Delivered,
    worker,
};
use crate::{
    queue::{Nanos, Paging, lane_of},
    routing::QueueId,
    wire::ReplyCode,
};

/// One round takes no further batch once it has this much to write.
const ROUND_BYTES: u64 = 4 << 20;
const MAX_OVERGROWTH: u64 = 8;

pub(super) struct LogWorker {
    log: Log,
    batches: Receiver<Batch>,
    reporter: Reporter,
    received: Mark,
    reported: Mark,
    unsynced_messages: u64,
    /// Loads that wait for a file descriptor.
    postponed: Vec<(QueueId, Range<u64>, usize)>,
    delivered_below: Delivered,
    is_closing: bool,
    is_lingering: bool,
    owes_vouch: bool,
}

impl LogWorker {
    pub fn new(log: Log, batches: Receiver<Batch>, reporter: Reporter) -> Self {
        Self {
            log,
            batches,
            reporter,
            received: Mark::default(),
            reported: Mark::default(),
            unsynced_messages: 0,
            postponed: Vec::new(),
            delivered_below: Delivered::new(),
            is_closing: false,
            is_lingering: false,
            owes_vouch: false,
        }
    }

    /// Takes the batches of one round: those that have arrived and, from the first that calls
    /// for a sync, those that arrive within its delay.
    fn gather(&mut self) -> Result<()> {
        let end = self.log.active.writer.len() + ROUND_BYTES.min(self.log.settings.file_bytes);
        let mut sync_at = None;
        while !self.is_closing && self.log.active.writer.len() < end {
            let next = match sync_at {
                Some(due) => self.batches.recv_deadline(due).ok(),
                None => self.batches.try_recv().ok(),
            };
            let Some(batch) = next else { break };
            if !batch.sync_delay.is_zero() && batch.mark.logged > self.reported.logged {
                sync_at.get_or_insert_with(|| Instant::now() + batch.sync_delay);
            }
            self.take(batch)?;
        }
        Ok(())
    }

    fn take(&mut self, batch: Batch) -> Result<()> {
        (self.received, self.is_closing) = (batch.mark, batch.is_last);
        for (queue, paging) in batch.work {
            match paging {
                Paging::Write(taken) => {
                    self.unsynced_messages +=
                        u64::from(taken.run.count * u32::from(taken.run.persistent));
                    self.log.append(queue.serial, &taken);
                }
                Paging::Release(positions) => self.log.release(queue.serial, positions),
                Paging::Supersede(positions) => self.log.supersede(queue.serial, positions),
                Paging::Load { positions, bytes } => self.load(queue, positions, bytes)?,
                Paging::Show(positions, mut browse) => {
                    let shown = self.log.show(queue.serial, positions, &mut browse);
                    (browse.show)(shown.map_err(|it| ReplyCode::PreconditionFailed.because(it)));
                }
                Paging::Weigh(positions) => {
                    let bytes = self.log.weigh(queue.serial, positions);
                    self.reporter.send([Report::Weighed(queue, bytes)]);
                }
                Paging::DeliveredBelow(position) => {
                    self.delivered_below.insert((queue.serial, position));
                }
            }
        }
        Ok(())
    }

    fn load(&mut self, queue: QueueId, positions: Range<u64>, bytes: usize) -> Result<()> {
        let loaded = match self.log.load(queue.serial, positions.clone(), bytes) {
            // A queue would ask again for ever. Only a load of whatever is left may find nothing.
            Ok(runs) if runs.is_empty() && positions.end < u64::MAX => {
                Err(ReplyCode::PreconditionFailed.because("the queue's log lacks its messages"))
            }
            Ok(runs) => Ok(runs),
            Err(Failure::Shortage(_)) => {
                self.postponed.push((queue, positions, bytes));
                return Ok(());
            }
            Err(ref failure @ Failure::Damage(ref damage)) => {
                tracing::error!("stopping a queue: {failure}");
                let reason =
                    format_args!("{damage}; the broker's log says how to run leveret salvage");
                Err(ReplyCode::PreconditionFailed.because(reason))
            }
            Err(failure) => return Err(failure),
        };
        self.reporter.send([Report::Loaded(queue, lane_of(positions.start), loaded)]);
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let (started, is_durable) = (Instant::now(), self.log.manifest_name.is_some());
        let (needs_sync, writer) = (self.received.logged > self.reported.logged, self.log.writer());
        if needs_sync { writer.commit() } else { writer.flush() }?;
        if self.reported != self.received {
            self.reported = self.received;
            let (took, messages) = (
                started.elapsed().as_nanos() as Nanos,
                std::mem::take(&mut self.unsynced_messages),
            );
            let synced = needs_sync.then_some(Report::Synced { took, messages });
            self.reporter.send(
                [Report::Reached { is_durable, mark: self.reported }].into_iter().chain(synced),
            );
        }
        self.owes_vouch |= needs_sync;
        // Under load, the next round's records do this.
        if self.batches.is_empty() && std::mem::take(&mut self.owes_vouch) {
            writer.vouch();
            writer.flush()?;
        }
        Ok(())
    }

    fn write_and_keep_up(&mut self) -> Result<Status> {
        // While no new file can be started the old one goes on, but not for ever.
        if self.log.active.writer.len() >= MAX_OVERGROWTH * self.log.settings.file_bytes {
            self.log.keep_up()?;
        }
        self.write()?;
        self.log.has_failed_write = false;
        self.log.superseded_in.clear();
        if self.is_closing {
            return self.log.close(self.delivered_below.clone()).map(|()| Status::Finished);
        }
        self.log.keep_up().map(|()| Status::Running)
    }
}

impl Worker for LogWorker {
    fn wait(&self, timeout: Duration) -> bool {
        worker::has_arrived(&self.batches, timeout)
    }

    fn work(&mut self) -> Result<Status> {
        for (queue, positions, bytes) in std::mem::take(&mut self.postponed) {
            self.load(queue, positions, bytes)?;
        }
        self.gather()?;
        // Acks alone wait one round, so that they do not delay the publish that follows them.
        let has_only_acks = self.received == self.reported && self.log.has_only_settled();
        self.is_lingering = has_only_acks && !self.is_lingering && !self.is_closing;
        if self.is_lingering {
            return Ok(Status::Lingering);
        }
        let result = self.write_and_keep_up();
        if let Err(Failure::Shortage(_)) = result {
            self.log.make_room()?;
        } else if result.is_ok() && !self.is_closing && !self.postponed.is_empty() {
            return Err(Failure::Shortage("cannot open a file to read messages".into()));
        }
        result
    }

    fn tidy(&mut self) -> Result<bool> {
        let result = self.log.tidy();
        if let Err(Failure::Shortage(_)) = result {
            self.log.make_room()?;
        }
        result
    }
}
