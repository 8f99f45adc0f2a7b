//! The client of a trial. It publishes one message for each that leaves the queue, on the same
//! connection and just ahead of it, so the depth holds however fast the broker is.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use leveret::wire::{ACK_TAG_AT, Method};
use mio::{Events, Poll, Token};

use super::{
    answers::{Answers, RESULTS, WORKER},
    outbox::{Outbox, Purpose},
    rows::{Cycle, Feature},
    topology::Topology,
};
use crate::{
    client::Client,
    compare::grid::Miss,
    load::subscribe,
    pipe::{self, BATCH_BYTES, Pipe},
};

/// How long a broker has for what it owes, once the load has stopped.
const PATIENCE: Duration = Duration::from_secs(10);
/// The longest sleep, after which the clock and the queue's count are looked at again.
const TICK: Duration = Duration::from_millis(5);

pub struct Driver<'a> {
    topology: &'a Topology,
    cycle: Cycle,
    pipe: Pipe,
    poll: Poll,
    events: Events,
    outbox: Outbox,
    replies: Outbox,
    answers: Answers,
    /// How many messages were published before the load, and how many of them the worker holds.
    backlog: u64,
    prefetch: u64,
}

impl<'a> Driver<'a> {
    /// `client` has every channel open, up to the worker's last.
    pub fn new(client: Client, topology: &'a Topology) -> Result<Self> {
        let (mut pipe, poll) = (Pipe::new(client.socket)?, Poll::new()?);
        pipe.register(&poll, Token(0))?;
        let cycle = topology.feature.cycle();
        Ok(Self {
            topology,
            cycle,
            pipe,
            poll,
            events: Events::with_capacity(1),
            outbox: Outbox::default(),
            replies: Outbox::default(),
            answers: Answers::new(topology.feature),
            backlog: 0,
            prefetch: if cycle.has_worker() { cycle.window() } else { 0 },
        })
    }

    /// Publishes the messages that wait, spread over at least `spread`, and starts the consumers.
    pub fn fill(&mut self, depth: u64, spread: Duration, deadline: Instant) -> Result<()> {
        let (feature, cycle) = (self.topology.feature, self.cycle);
        if cycle.has_results() {
            let no_ack = cycle != Cycle::Reject;
            subscribe(1, RESULTS, &self.topology.results, no_ack, &mut self.pipe.output);
        }
        self.outbox.prepare(self.topology, Purpose::Backlog);
        let (began, total) = (Instant::now(), depth + self.prefetch);
        let publish = |it: &mut Self| {
            let due = total as f64 * began.elapsed().div_duration_f64(spread).min(1.0);
            let count = (due as u64).saturating_sub(it.outbox.sent).min(Cycle::Count.batch());
            let goes = count > 0 && it.outbox.sent - it.answers.counted < Cycle::Count.window();
            if goes {
                it.outbox.publish(count, &mut it.pipe.output);
                it.ask_for_count();
            }
            goes
        };
        if !self.run_until(deadline, publish, |it| it.answers.counted == total)? {
            let reason = format!("it took in {} of {total} messages in time", self.answers.counted);
            return Err(Miss::TooSlow(reason).into());
        }
        self.backlog = total;
        self.outbox.prepare(self.topology, Purpose::Load);
        if !matches!(feature, Feature::Expiry | Feature::Delay) {
            self.expect_ready(total)?;
        }
        if feature.has_confirms() {
            Method::ConfirmSelect { no_wait: false }.encode(1, &mut self.pipe.output);
        }
        if cycle.has_worker() { self.start_worker() } else { Ok(()) }
    }

    fn start_worker(&mut self) -> Result<()> {
        let (channels, out) = (self.cycle.worker_channels(), &mut self.pipe.output);
        let prefetch_count = (self.prefetch / channels.len() as u64) as u16;
        for channel in channels {
            if self.cycle == Cycle::Commit {
                Method::TxSelect.encode(channel, out);
            }
            Method::BasicQos { prefetch_size: 0, prefetch_count, global: false }
                .encode(channel, out);
            subscribe(channel, WORKER, &self.topology.queue, false, out);
        }
        self.wait_for("fill the prefetch", |it| it.answers.taken.count >= it.prefetch)?;
        if self.cycle == Cycle::Reply {
            self.replies.prepare(self.topology, Purpose::Reply(&self.answers.reply_address));
        }
        Ok(())
    }

    /// Runs for `duration`, or on until something has moved, and returns how many messages did.
    pub fn run_for(&mut self, duration: Duration) -> Result<u64> {
        let (finished, gone, end) = (self.finished(), self.gone(), Instant::now() + duration);
        // A message that expires counts only if another has also come in.
        let moved = |it: &Self| match it.topology.feature {
            Feature::Expiry => (it.finished() - finished).min(it.gone().saturating_sub(gone)),
            _ => it.finished() - finished,
        };
        self.run_until(end, Self::send_batch, |_| false)?;
        let has_moved = self.run_until(end + PATIENCE, Self::send_batch, |it| moved(it) > 0)?;
        ensure!(has_moved, "the feature did not act on any message");
        Ok(moved(self))
    }

    /// Waits for what is on its way, checks the counts, and returns how many messages are ready.
    pub fn finish(&mut self, depth: u64) -> Result<Option<u64>> {
        self.wait_for("finish what was on its way", |it| it.finished() >= it.started())?;
        ensure!(self.finished() == self.started(), "more messages came than were sent");
        match self.topology.feature {
            Feature::Expiry => return Ok(Some(self.answers.ready)),
            Feature::Delay => return Ok(None),
            Feature::Priority => ensure!(self.answers.taken.overtaken > 0, "no message overtook"),
            Feature::Transactions => {
                self.outbox.publish(1, &mut self.pipe.output);
                Method::TxRollback.encode(1, &mut self.pipe.output);
            }
            _ => {}
        }
        self.expect_ready(depth)?;
        match self.topology.feature {
            Feature::MaxLength => self.expect_head(self.started())?,
            Feature::RejectPublish => self.expect_head(0)?,
            _ => {}
        }
        Ok(Some(depth))
    }

    fn started(&self) -> u64 {
        self.outbox.sent - self.backlog
    }

    /// How many of the cycles that were started have had every answer.
    fn finished(&self) -> u64 {
        let Answers { taken, results, confirms, transactions, counted, .. } = &self.answers;
        let replaced = taken.count - self.prefetch;
        let answered = match self.cycle {
            Cycle::Ack | Cycle::Get => replaced,
            Cycle::Commit => replaced.min(transactions.commits * self.cycle.batch()),
            Cycle::Reject | Cycle::Reply => replaced.min(results.count),
            Cycle::AwaitDelivery => results.count,
            Cycle::Count => counted - self.backlog,
            Cycle::AwaitNack => confirms.settled(),
        };
        if self.topology.feature.has_confirms() {
            answered.min(confirms.settled())
        } else {
            answered
        }
    }

    /// How many messages had left the queue at its last count.
    fn gone(&self) -> u64 {
        self.answers.counted.saturating_sub(self.answers.ready)
    }

    /// Starts a batch of cycles, if the window has room. The worker then holds enough for it.
    fn send_batch(&mut self) -> bool {
        if self.cycle == Cycle::Commit {
            return self.send_transaction();
        }
        let (batch, channel) = (self.cycle.batch(), *self.cycle.worker_channels().start());
        if self.started() + batch > self.finished() + self.cycle.window() {
            return false;
        }
        let out = &mut self.pipe.output;
        self.outbox.publish(batch, out);
        match self.cycle {
            Cycle::Ack | Cycle::Reply => {
                if self.cycle == Cycle::Reply {
                    self.replies.publish(batch, out);
                }
                let last = self.answers.held.drain(..batch as usize).next_back();
                ack(last.expect("a batch is not empty")).encode(channel, out);
            }
            Cycle::Reject => {
                let reject = Method::BasicReject { delivery_tag: 0, requeue: false };
                let frames = repeat(&reject, channel, batch, out);
                for (frame, tag) in frames.zip(self.answers.held.drain(..batch as usize)) {
                    // A reject is laid out like an ack.
                    frame[ACK_TAG_AT..][..8].copy_from_slice(&tag.to_be_bytes());
                }
                if let Some(tag) = self.answers.unacked_result.take() {
                    ack(tag).encode(1, out);
                }
            }
            Cycle::Get => self.get(batch),
            Cycle::Count => self.ask_for_count(),
            Cycle::Commit | Cycle::AwaitNack | Cycle::AwaitDelivery => {}
        }
        true
    }

    fn send_transaction(&mut self) -> bool {
        let Some((channel, tag)) = self.answers.transactions.idle.pop_front() else { return false };
        self.outbox.publish_on(channel, self.cycle.batch(), &mut self.pipe.output);
        ack(tag).encode(channel, &mut self.pipe.output);
        Method::TxCommit.encode(channel, &mut self.pipe.output);
        true
    }

    fn get(&mut self, count: u64) {
        let get = Method::BasicGet { queue: self.topology.queue.as_bytes(), no_ack: true };
        repeat(&get, 1, count, &mut self.pipe.output).for_each(drop);
    }

    fn ask_for_count(&mut self) {
        self.topology.count().encode(1, &mut self.pipe.output);
        self.answers.awaited_counts.push_back(self.outbox.sent);
    }

    /// Asks again for a while, since a broker's count may lag behind what it has taken in.
    fn expect_ready(&mut self, expected: u64) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.ask_for_count();
            self.wait_for("count the queue", |it| it.answers.awaited_counts.is_empty())?;
            let ready = self.answers.ready;
            if ready == expected {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "{ready} messages are ready, not {expected}");
            std::thread::sleep(TICK);
        }
    }

    fn expect_head(&mut self, expected: u64) -> Result<()> {
        self.get(1);
        self.wait_for("answer basic.get", |it| it.answers.taken.count > 0)?;
        let head = self.answers.taken.last_sequence;
        ensure!(head == expected as u32, "the queue starts at message {head}, not {expected}");
        Ok(())
    }

    fn wait_for(&mut self, task: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let is_done = self.run_until(Instant::now() + PATIENCE, |_| false, holds)?;
        ensure!(is_done, Miss::TooSlow(format!("it did not {task} in {PATIENCE:?}")));
        Ok(())
    }

    /// Calls `send` while it has something to send. Returns whether `holds` came true in time.
    fn run_until(
        &mut self,
        deadline: Instant,
        send: impl Fn(&mut Self) -> bool,
        holds: impl Fn(&Self) -> bool,
    ) -> Result<bool> {
        while !holds(self) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            if self.pipe.output.is_empty() {
                while self.pipe.output.len() < BATCH_BYTES && send(self) {}
            }
            let is_busy = self.pipe.can_write() || self.pipe.readable;
            self.pipe.write()?;
            let timeout = if is_busy { Duration::ZERO } else { left.min(TICK) };
            pipe::wait(&mut self.poll, &mut self.events, timeout)?;
            self.events.iter().for_each(|event| self.pipe.note(event));
            if self.pipe.readable {
                self.pipe.read(|input, _| self.answers.receive(input))?;
            }
        }
        Ok(true)
    }
}

fn ack(delivery_tag: u64) -> Method<'static> {
    Method::BasicAck { delivery_tag, multiple: true }
}

/// Appends `count` frames of `method`, and returns them.
fn repeat<'a>(
    method: &Method<'_>,
    channel: u16,
    count: u64,
    out: &'a mut Vec<u8>,
) -> std::slice::ChunksExactMut<'a, u8> {
    let start = out.len();
    method.encode(channel, out);
    let frame = start..out.len();
    (1..count).for_each(|_| out.extend_from_within(frame.clone()));
    out[start..].chunks_exact_mut(frame.len())
}
