//! Drives a workload: all its connections on one thread, around one `mio` poll.

mod confirms;
mod consumer;
mod inbox;
mod ledger;
mod link;
mod producer;
mod sample;
mod setup;
mod stamp;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use leveret::queue::{Nanos, SECOND};
use mio::{Events, Poll, Token};

use crate::{
    client::{self, Client, Uri},
    pipe,
    workload::{Publishing, Workload},
};
pub use confirms::Confirms;
use consumer::Consumer;
pub use consumer::{Delivery, subscribe};
pub use inbox::of_channel;
use ledger::Ledger;
pub use ledger::Verdict;
use link::Link;
use producer::Producer;
pub use producer::encode_message;
pub use sample::{Latencies, Sample};
pub use stamp::{Clock, STAMP_LEN, Stamp};

/// Unless a workload says otherwise, this many bytes of messages may be on their way.
const IN_FLIGHT_BYTES: usize = 2 << 20;
const LEAST_IN_FLIGHT: usize = 32;
/// The window is dealt out in at least this many parts, so that it never runs dry.
const LEAST_SHARES: usize = 8;
/// How long the broker may owe something and send nothing, once the load has stopped.
const PATIENCE: Nanos = 10 * SECOND;
/// A poll cannot time out more finely than this, so shorter waits are spent spinning.
const POLL_GRAIN: Nanos = 1_000_000;

pub enum Target {
    Broker(Uri),
    /// Passes one producer's bytes on to one consumer.
    Relay(Uri),
}

/// What all producers and consumers write to.
pub struct Books {
    sample: Sample,
    ledger: Ledger,
    /// How many deliveries may be outstanding. 0 stops the producers.
    window: u64,
    /// How much of the window a producer takes at a time. It waits until that much is free, so
    /// that a full window neither shrinks the batches nor starves the later producers.
    share: u64,
}

impl Books {
    fn has_room(&self) -> bool {
        self.window.saturating_sub(self.ledger.outstanding) >= self.share
    }
}

pub struct Load {
    links: Vec<Link>,
    books: Books,
    clock: Clock,
    poll: Poll,
    events: Events,
    sampled_at: Nanos,
    /// The link whose producers have the next turn.
    next_link: usize,
    /// The connection that declared the topology, unless the target is a relay.
    pub admin: Option<Client>,
}

impl Load {
    /// Returns when every consumer is subscribed and the producers are about to start.
    pub fn start(workload: &Workload, target: &Target) -> Result<Self> {
        let mut admin = None;
        if let Target::Broker(uri) = target {
            setup::declare(workload, admin.insert(Client::open(uri, 1)?))?;
        }
        let (clock, poll) = (Clock::new(), Poll::new()?);
        let ledger = Ledger::new(workload, clock.now());
        let mut links = setup::connect(workload, target, &ledger)?;
        for (index, link) in links.iter_mut().enumerate() {
            link.pipe.register(&poll, Token(index))?;
        }
        let books = Books { sample: Sample::default(), ledger, window: 0, share: 1 };
        let events = Events::with_capacity(1024);
        let mut load =
            Self { links, books, clock, poll, events, sampled_at: 0, next_link: 0, admin };
        load.skip();
        let are_subscribed = |link: &Link| link.inbox.awaited_subscriptions == 0;
        let is_ready = load.wait_for(|load| load.links.iter().all(are_subscribed))?;
        ensure!(is_ready, "the broker did not answer basic.consume");
        load.release_producers(workload);
        Ok(load)
    }

    fn release_producers(&mut self, workload: &Workload) {
        let (now, count) = (self.clock.now(), self.books.ledger.producer_count);
        // Staggered, or producers with the same rate would all send at the same instants.
        let stagger = workload.publishing.rate.map_or(0.0, |it| SECOND as f64 / it / count as f64);
        let producers = self.links.iter_mut().flat_map(|link| &mut link.inbox.producers);
        for (index, producer) in producers.enumerate() {
            producer.starts_at = now + (stagger * index as f64) as Nanos;
        }
        let message_len = self.producers().next().map_or(1, Producer::message_len);
        let by_size = (IN_FLIGHT_BYTES / message_len).max(LEAST_IN_FLIGHT);
        self.books.window = workload.in_flight.unwrap_or(by_size as u64);
        if let Publishing { transactional: true, max_unconfirmed: Some(size), .. } =
            workload.publishing
        {
            // Nothing is delivered before its commit, so open transactions must not fill the window.
            let uncommitted = size.saturating_mul(count as u64 * self.books.ledger.most_copies());
            self.books.window = self.books.window.max(uncommitted.saturating_mul(2));
        }
        self.books.share = (self.books.window / count.max(LEAST_SHARES) as u64).max(1);
    }

    /// Leaves the time since the last sample out of the next.
    pub fn skip(&mut self) {
        self.sampled_at = self.clock.now();
    }

    /// Runs for `duration`, or until the workload is done.
    pub fn run_for(&mut self, duration: Duration) -> Result<Sample> {
        self.run_until(self.sampled_at + duration.as_nanos() as Nanos, Self::is_done)?;
        let (mut sample, now) = (std::mem::take(&mut self.books.sample), self.clock.now());
        sample.elapsed = Duration::from_nanos(now - std::mem::replace(&mut self.sampled_at, now));
        sample.latency.flush();
        sample.confirm_latency.flush();
        Ok(sample)
    }

    /// Runs until `count` messages have come since the last sample, and says whether they have.
    pub fn receive(&mut self, count: u64, patience: Duration) -> Result<bool> {
        let has_all = |load: &Self| load.books.sample.received >= count;
        self.run_until(self.clock.now() + patience.as_nanos() as Nanos, has_all)?;
        Ok(has_all(self))
    }

    /// Whether the consumers or the producers have reached their counts.
    pub fn is_done(&self) -> bool {
        self.consumers_have_left() || (self.producers_are_done() && self.is_settled())
    }

    /// Whether only the broker can move things on: it owes messages, and no more will be sent.
    pub fn is_waiting(&self) -> bool {
        (self.producers_are_done() || !self.books.has_room())
            && self.consumers().all(|consumer| consumer.next_due().is_none())
    }

    /// Fails while the broker has blocked a connection.
    pub fn check_unblocked(&self) -> Result<()> {
        match self.links.iter().find_map(|link| link.inbox.blockage.as_ref()) {
            Some(reason) => bail!("the broker blocked publishing: {reason:?}"),
            None => Ok(()),
        }
    }

    /// Stops the producers, waits for what is on its way, and closes the connections.
    pub fn finish(&mut self) -> Result<Verdict> {
        self.books.window = 0;
        for link in &mut self.links {
            link.inbox.producers.iter_mut().for_each(|it| it.commit(&mut link.pipe.output));
            for consumer in &mut link.inbox.consumers {
                consumer.hurry(&mut link.pipe.output);
                consumer.work(0, &mut link.pipe.output, &mut self.books)?;
            }
        }
        let has_left = |load: &Self| load.consumers().any(Consumer::has_received_all);
        if !self.wait_for(|load| has_left(load) || load.is_settled())? {
            // What a blocked connection has not passed on is not lost.
            self.check_unblocked()?;
        }
        let verdict = self.books.ledger.verdict(!has_left(self));
        if self.admin.is_some() {
            for link in &mut self.links {
                link.inbox.consumers.iter_mut().for_each(|it| it.retire(&mut link.pipe.output));
                client::goodbye().encode(0, &mut link.pipe.output);
            }
            let is_closed = self.wait_for(|load| load.links.iter().all(|it| it.inbox.is_closed))?;
            ensure!(is_closed, "the broker did not answer connection.close");
        }
        Ok(verdict)
    }

    /// What can be said without waiting for what is on its way.
    pub fn abandon(&self) -> Verdict {
        self.books.ledger.verdict(false)
    }

    fn producers(&self) -> impl Iterator<Item = &Producer> {
        self.links.iter().flat_map(|link| &link.inbox.producers)
    }

    fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.links.iter().flat_map(|link| &link.inbox.consumers)
    }

    fn producers_are_done(&self) -> bool {
        self.books.ledger.producer_count > 0 && self.producers().all(Producer::has_sent_all)
    }

    fn consumers_have_left(&self) -> bool {
        self.consumers().all(Consumer::has_received_all) && self.consumers().next().is_some()
    }

    fn is_settled(&self) -> bool {
        self.books.ledger.outstanding == 0
            && self.producers().all(|producer| producer.unconfirmed() == 0)
            && self.links.iter().all(|link| link.pipe.output.is_empty())
    }

    /// Runs until `holds`, or until the broker has made no progress for too long.
    fn wait_for(&mut self, holds: impl Fn(&Self) -> bool) -> Result<bool> {
        let progress = |load: &Self| load.books.sample.received + load.books.sample.confirmed;
        loop {
            let before = progress(self);
            self.run_until(self.clock.now() + PATIENCE, &holds)?;
            if holds(self) || progress(self) == before {
                return Ok(holds(self));
            }
        }
    }

    fn run_until(&mut self, deadline: Nanos, is_over: impl Fn(&Self) -> bool) -> Result<()> {
        let mut spinning_since = None;
        loop {
            for link in &mut self.links {
                link.receive(&self.clock, &mut self.books)?;
            }
            for _ in 0..self.links.len() {
                if !self.books.has_room() {
                    break;
                }
                self.links[self.next_link].publish(&self.clock, &mut self.books)?;
                self.next_link = (self.next_link + 1) % self.links.len();
            }
            let now = self.clock.now();
            if let Some(since) = spinning_since {
                self.books.sample.spun += Duration::from_nanos(now - since);
            }
            if now >= deadline || is_over(self) {
                return Ok(());
            }
            let dues = self.links.iter().filter_map(|link| link.next_due(&self.books));
            let wait = dues.fold(deadline, Nanos::min).saturating_sub(now);
            let spins = (1..POLL_GRAIN).contains(&wait);
            if spins {
                std::thread::yield_now();
            }
            let timeout = Duration::from_nanos(wait - wait % POLL_GRAIN);
            pipe::wait(&mut self.poll, &mut self.events, timeout)?;
            spinning_since = (spins && self.events.is_empty()).then_some(now);
            for event in &self.events {
                self.links[event.token().0].pipe.note(event);
            }
        }
    }
}
