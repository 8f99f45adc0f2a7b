//! Checks that every queue delivers each message once, and that every consumer gets each
//! producer's messages in order.

use leveret::queue::Nanos;
use serde::Serialize;

use super::stamp::Stamp;
use crate::workload::{self, Workload};

/// How many messages, and a sum that a loss and a duplicate together would still upset.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Total {
    count: u64,
    checksum: u64,
}

impl Total {
    #[inline]
    fn add(&mut self, stamp: Stamp) {
        self.count += 1;
        let identity = u64::from(stamp.producer) << u32::BITS | u64::from(stamp.sequence);
        self.checksum = self.checksum.wrapping_add(identity);
    }
}

#[derive(Clone, Default)]
struct Group {
    sent: Total,
    /// How many of its queues have a consumer.
    copies: u64,
}

#[derive(Clone, Default)]
struct Queue {
    group: usize,
    consumers: usize,
    received: Total,
}

pub struct Ledger {
    groups: Vec<Group>,
    queues: Vec<Queue>,
    /// Producers are numbered from a random start, so that another run's messages can be told.
    pub first_producer: u16,
    pub producer_count: usize,
    started: Nanos,
    /// Deliveries that are owed.
    pub outstanding: u64,
    out_of_order: u64,
    foreign: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    /// `None` where this process did not both send and try to receive everything.
    pub lost: Option<u64>,
    pub duplicated: u64,
    pub out_of_order: u64,
    /// Messages that this run did not send, which are not checked.
    pub foreign: u64,
}

impl Verdict {
    pub fn check(&self) -> anyhow::Result<()> {
        let (lost, Self { duplicated, out_of_order, .. }) = (self.lost.unwrap_or(0), self);
        anyhow::ensure!(
            lost + duplicated + out_of_order == 0,
            "{lost} messages lost, {duplicated} duplicated, {out_of_order} out of order"
        );
        Ok(())
    }
}

impl Ledger {
    pub fn new(workload: &Workload, started: Nanos) -> Self {
        let mut groups = vec![Group::default(); workload.queues.len() + 1];
        let queue = |it: &workload::Queue| Queue { group: it.group, ..Queue::default() };
        let mut queues: Vec<_> = workload.queues.iter().map(queue).collect();
        for &index in workload.consumers.iter().flatten().flatten() {
            let queue = &mut queues[index];
            groups[queue.group].copies += u64::from(queue.consumers == 0);
            queue.consumers += 1;
        }
        Self {
            groups,
            queues,
            first_producer: rand::random(),
            producer_count: workload.producers.iter().map(Vec::len).sum(),
            started,
            outstanding: 0,
            out_of_order: 0,
            foreign: 0,
        }
    }

    /// The most deliveries that one message leads to.
    pub fn most_copies(&self) -> u64 {
        self.groups.iter().map(|group| group.copies).max().unwrap_or(0)
    }

    #[inline]
    pub fn sent(&mut self, group: usize, stamp: Stamp) {
        let group = &mut self.groups[group];
        group.sent.add(stamp);
        self.outstanding += group.copies;
    }

    /// `next` holds, for each producer, the sequence number after the last that this consumer
    /// got. A redelivery may come out of order, and has none.
    #[inline]
    pub fn received(&mut self, queue: usize, stamp: Option<Stamp>, next: Option<&mut [u32]>) {
        let index = |stamp: Stamp| usize::from(stamp.producer.wrapping_sub(self.first_producer));
        let ours =
            |&stamp: &Stamp| index(stamp) < self.producer_count && stamp.time >= self.started;
        let Some(stamp) = stamp.filter(ours) else {
            self.foreign += 1;
            return;
        };
        self.queues[queue].received.add(stamp);
        self.outstanding = self.outstanding.saturating_sub(1);
        if let Some(next) = next.map(|next| &mut next[index(stamp)]) {
            self.out_of_order += u64::from(stamp.sequence.wrapping_sub(*next).cast_signed() < 0);
            *next = stamp.sequence.wrapping_add(1);
        }
    }

    /// Once a queue has no consumer, nothing more is owed from it.
    pub fn consumer_left(&mut self, queue: usize) {
        let queue = &mut self.queues[queue];
        queue.consumers -= 1;
        if queue.consumers == 0 {
            let group = &mut self.groups[queue.group];
            group.copies -= 1;
            let owed = group.sent.count.saturating_sub(queue.received.count);
            self.outstanding = self.outstanding.saturating_sub(owed);
        }
    }

    /// `is_complete` says whether the consumers were given the time to receive everything.
    pub fn verdict(&self, is_complete: bool) -> Verdict {
        let (mut lost, mut duplicated) = (0, 0);
        for &Queue { group, consumers, received } in &self.queues {
            let sent = self.groups[group].sent;
            let swapped = u64::from(sent.count == received.count && sent != received);
            if consumers > 0 {
                lost += sent.count.saturating_sub(received.count) + swapped;
            }
            duplicated += received.count.saturating_sub(sent.count) + swapped;
        }
        let is_checked = is_complete && self.queues.iter().any(|queue| queue.consumers > 0);
        Verdict {
            lost: (is_checked && self.producer_count > 0).then_some(lost),
            duplicated,
            out_of_order: self.out_of_order,
            foreign: self.foreign,
        }
    }
}
