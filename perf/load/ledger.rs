//! Checks that every queue delivers each message once, and that every consumer gets each
//! producer's messages in order.

use leveret::queue::Nanos;
use serde::Serialize;

use super::stamp::Stamp;
use crate::workload::Workload;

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

pub struct Ledger {
    groups: Vec<Group>,
    /// For each queue with a consumer, its group and what it has delivered.
    queues: Vec<Option<(usize, Total)>>,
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
        let mut queues = vec![None; workload.queues.len()];
        for &queue in workload.consumers.iter().flatten().flatten() {
            let group = workload.queues[queue].group;
            if queues[queue].replace((group, Total::default())).is_none() {
                groups[group].copies += 1;
            }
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
        let (Some(stamp), Some((_, total))) = (stamp.filter(ours), &mut self.queues[queue]) else {
            self.foreign += 1;
            return;
        };
        total.add(stamp);
        self.outstanding = self.outstanding.saturating_sub(1);
        if let Some(next) = next.map(|next| &mut next[index(stamp)]) {
            self.out_of_order += u64::from(stamp.sequence.wrapping_sub(*next).cast_signed() < 0);
            *next = stamp.sequence.wrapping_add(1);
        }
    }

    /// `is_complete` says whether the consumers were given the time to receive everything.
    pub fn verdict(&self, is_complete: bool) -> Verdict {
        let (mut lost, mut duplicated) = (0, 0);
        for &(group, received) in self.queues.iter().flatten() {
            let sent = self.groups[group].sent;
            let swapped = u64::from(sent.count == received.count && sent != received);
            lost += sent.count.saturating_sub(received.count) + swapped;
            duplicated += received.count.saturating_sub(sent.count) + swapped;
        }
        let is_checked = is_complete && self.queues.iter().any(Option::is_some);
        Verdict {
            lost: (is_checked && self.producer_count > 0).then_some(lost),
            duplicated,
            out_of_order: self.out_of_order,
            foreign: self.foreign,
        }
    }
}
