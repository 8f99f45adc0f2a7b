//! One consuming channel: takes up deliveries at its own pace, checks and acknowledges them.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use leveret::{
    queue::{Nanos, SECOND},
    wire::{ACK_LEN, ACK_TAG_AT, Method},
};
use rand::seq::SliceRandom;

use super::{Books, stamp::Stamp};
use crate::{
    client,
    workload::{Consuming, Settling, Workload},
};

#[derive(Clone, Copy, Default)]
pub struct Delivery {
    /// Its consumer tag, which is an index into the channel's subscriptions.
    pub subscription: usize,
    pub tag: u64,
    pub redelivered: bool,
    pub stamp: Option<Stamp>,
}

impl Delivery {
    /// Reads only the fields that are needed, since a full decode would cost more than the broker
    /// spends on the message.
    #[inline(always)]
    pub fn read(method: &[u8]) -> Result<Self> {
        let fields = || {
            let (consumer_tag, rest) = method.get(5..)?.split_at_checked(method[4].into())?;
            let (tag, rest) = rest.split_first_chunk()?;
            let append =
                |number: usize, digit: &u8| number.wrapping_mul(10) + usize::from(digit & 15);
            Some(Self {
                subscription: consumer_tag.iter().fold(0, append),
                tag: u64::from_be_bytes(*tag),
                redelivered: rest.first()? & 1 == 1,
                stamp: None,
            })
        };
        fields().context("the broker sent a truncated basic.deliver")
    }
}

/// Appends a `basic.consume` whose deliveries will have `index` as their subscription.
pub fn subscribe(channel: u16, index: usize, queue: &str, no_ack: bool, out: &mut Vec<u8>) {
    client::consume(queue, &index.to_string(), no_ack).encode(channel, out);
}

struct Subscription {
    queue: usize,
    /// See `Ledger::received`.
    next_sequences: Vec<u32>,
}

pub struct Consumer {
    channel: u16,
    settings: Consuming,
    subscriptions: Vec<Subscription>,
    ack: [u8; ACK_LEN],
    received: u64,
    unacked: u32,
    last_tag: u64,
    /// The least time from taking up one message to taking up the next; 0 at full speed.
    gap: Nanos,
    free_at: Nanos,
    /// Deliveries that wait, each with when it is taken up.
    pub backlog: VecDeque<(Nanos, Delivery)>,
    /// Acks on their simulated way, each with when it is written and its delivery tag.
    held_acks: VecDeque<(Nanos, u64)>,
    /// From taking up a message to writing its ack; 0 without a round trip.
    ack_delay: Nanos,
    /// The tags that wait to be shuffled.
    gathered: Vec<u64>,
}

impl Consumer {
    pub fn new(channel: u16, queues: &[usize], settings: Consuming, producers: usize) -> Self {
        let subscription = |&queue| Subscription { queue, next_sequences: vec![0; producers] };
        let mut ack = Vec::new();
        Method::BasicAck { delivery_tag: 0, multiple: settings.ack_every > 0 }
            .encode(channel, &mut ack);
        let by_rate = settings.rate.map_or(0, |rate| (SECOND as f64 / rate) as Nanos);
        Self {
            channel,
            settings,
            subscriptions: queues.iter().map(subscription).collect(),
            ack: ack.try_into().expect("an ack has one size"),
            received: 0,
            unacked: 0,
            last_tag: 0,
            gap: by_rate.max(settings.handler_time.as_nanos() as Nanos),
            free_at: 0,
            backlog: VecDeque::new(),
            held_acks: VecDeque::new(),
            gathered: Vec::new(),
            ack_delay: match settings.round_trip.is_zero() {
                true => 0,
                false => (settings.handler_time + settings.round_trip).as_nanos() as Nanos,
            },
        }
    }

    /// Appends a `basic.consume` for each queue, and returns how many that is.
    pub fn subscribe(&self, workload: &Workload, out: &mut Vec<u8>) -> usize {
        for (index, subscription) in self.subscriptions.iter().enumerate() {
            let queue = &workload.queues[subscription.queue].name;
            subscribe(self.channel, index, queue, self.settings.auto_ack, out);
        }
        self.subscriptions.len()
    }

    #[inline]
    pub fn has_received_all(&self) -> bool {
        Some(self.received) == self.settings.limit
    }

    #[inline(always)]
    pub fn accept(
        &mut self,
        delivery: Delivery,
        now: Nanos,
        out: &mut Vec<u8>,
        books: &mut Books,
    ) -> Result<()> {
        if self.gap == 0 {
            return self.handle(delivery, now, out, books);
        }
        let starts_at = now.max(self.free_at);
        self.free_at = starts_at + self.gap;
        self.backlog.push_back((starts_at, delivery));
        Ok(())
    }

    /// When it will have something to do, even if nothing more is delivered.
    pub fn next_due(&self) -> Option<Nanos> {
        self.handler_due().into_iter().chain(self.held_acks.front().map(|ack| ack.0)).min()
    }

    /// When the handler finishes its current message.
    fn handler_due(&self) -> Option<Nanos> {
        let (starts_at, _) = self.backlog.front()?;
        Some(starts_at + self.settings.handler_time.as_nanos() as Nanos)
    }

    pub fn work(&mut self, now: Nanos, out: &mut Vec<u8>, books: &mut Books) -> Result<()> {
        while self.handler_due().is_some_and(|due| due <= now || self.gap == 0) {
            let (starts_at, delivery) = self.backlog.pop_front().expect("one is due");
            self.handle(delivery, starts_at, out, books)?;
        }
        self.release_acks(now, out);
        Ok(())
    }

    /// Drops the pace, once the measuring is over and only the count is left to check.
    pub fn hurry(&mut self, out: &mut Vec<u8>) {
        (self.gap, self.ack_delay) = (0, 0);
        self.release_acks(Nanos::MAX, out);
    }

    /// Acknowledges what it has taken up, and takes up no more.
    pub fn retire(&mut self, out: &mut Vec<u8>) {
        self.release_acks(Nanos::MAX, out);
        self.ack_gathered(out);
        if std::mem::take(&mut self.unacked) > 0 {
            self.write_ack(self.last_tag, out);
        }
        self.settings.limit = Some(self.received);
    }

    #[inline]
    fn acknowledge(&mut self, taken_up_at: Nanos, out: &mut Vec<u8>) {
        self.unacked = 0;
        match (self.settings.settling, self.ack_delay) {
            (Settling::Shuffled(batch), _) => {
                self.gathered.push(self.last_tag);
                if self.gathered.len() == batch {
                    self.ack_gathered(out);
                }
            }
            (_, 0) => self.write_ack(self.last_tag, out),
            (_, delay) => self.held_acks.push_back((taken_up_at + delay, self.last_tag)),
        }
    }

    #[inline(never)]
    fn ack_gathered(&mut self, out: &mut Vec<u8>) {
        self.gathered.shuffle(&mut rand::rng());
        self.gathered.iter().for_each(|&tag| self.write_ack(tag, out));
        self.gathered.clear();
    }

    #[inline(never)]
    fn requeue(&self, delivery_tag: u64, out: &mut Vec<u8>) {
        Method::BasicReject { delivery_tag, requeue: true }.encode(self.channel, out);
    }

    fn release_acks(&mut self, now: Nanos, out: &mut Vec<u8>) {
        while let Some((_, tag)) = self.held_acks.pop_front_if(|ack| ack.0 <= now) {
            self.write_ack(tag, out);
        }
    }

    #[inline]
    fn write_ack(&self, tag: u64, out: &mut Vec<u8>) {
        let tag_at = out.len() + ACK_TAG_AT;
        out.extend_from_slice(&self.ack);
        out[tag_at..tag_at + 8].copy_from_slice(&tag.to_be_bytes());
    }

    #[inline(always)]
    fn handle(
        &mut self,
        delivery: Delivery,
        now: Nanos,
        out: &mut Vec<u8>,
        books: &mut Books,
    ) -> Result<()> {
        if self.has_received_all() {
            return Ok(());
        }
        if self.settings.settling == Settling::RequeuingOnce && !delivery.redelivered {
            self.requeue(delivery.tag, out);
            return Ok(());
        }
        let Subscription { queue, next_sequences } =
            (self.subscriptions.get_mut(delivery.subscription))
                .context("the broker delivered to a consumer that does not exist")?;
        let order = (!delivery.redelivered).then_some(&mut next_sequences[..]);
        books.ledger.received(*queue, delivery.stamp, order);
        books.sample.received += 1;
        if let Some(stamp) = delivery.stamp {
            books.sample.latency.record(now - stamp.time, 1);
        }
        self.received += 1;
        if !self.settings.auto_ack {
            (self.unacked, self.last_tag) = (self.unacked + 1, delivery.tag);
            if self.unacked >= self.settings.ack_every {
                self.acknowledge(now, out);
            }
        }
        if self.has_received_all() {
            self.leave(out, books);
        }
        Ok(())
    }

    /// Closes the channel, so that other consumers get what this one was sent beyond its count.
    #[cold]
    fn leave(&mut self, out: &mut Vec<u8>, books: &mut Books) {
        self.subscriptions.iter().for_each(|it| books.ledger.consumer_left(it.queue));
        self.retire(out);
        client::channel_goodbye().encode(self.channel, out);
    }
}
