//! A queue's consumers, their credit, and the turns they take.

use std::collections::VecDeque;

use slab::Slab;

use super::{ChannelId, ConsumerKey, Notice, Notify, Ready, Run, Terms};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Active,
    /// Waiting for its turn at the channel-wide prefetch.
    Starved,
    Paused,
    /// Kept only until what it holds is settled, so that its key stays its own.
    Cancelled,
    /// Dropped by the queue. Kept for good, since its channel may have requests on their way.
    Dropped,
}

pub(super) struct Consumer {
    pub channel: ChannelId,
    pub terms: Terms,
    pub state: State,
    pub unacked: u32,
    /// Goes below zero when a message is larger than what was left.
    pub credit_bytes: i64,
    in_rotation: bool,
}

impl Consumer {
    /// How many more messages its own prefetch allows.
    #[inline]
    fn room(&self) -> u32 {
        match self.terms.prefetch {
            0 => u32::MAX - self.unacked,
            limit => u32::from(limit).saturating_sub(self.unacked),
        }
    }

    #[inline]
    fn can_receive(&self) -> bool {
        self.state == State::Active && self.credit_bytes > 0 && self.room() > 0
    }

    /// How many messages of `run`, up to `turn`, it takes now. None if it is starved.
    #[inline]
    fn claim(&self, run: &Run, turn: u32) -> u32 {
        let mut count = run.count.min(turn).min(self.room());
        let len = run.frames.len() as i64;
        if count > 1 && self.credit_bytes < len {
            count = count.min((i64::from(run.count) * self.credit_bytes / len) as u32 + 1);
        }
        match &self.terms.channel_prefetch {
            None => count,
            // As in RabbitMQ, a full channel holds back even a consumer that never acknowledges.
            Some(shared) if self.terms.no_ack => count * u32::from(shared.has_room()),
            Some(shared) => shared.take(count),
        }
    }
}

#[derive(Default)]
pub(super) struct Consumers {
    all: Slab<Consumer>,
    /// Those that can receive, next in turn first. One that no longer can is left in until its
    /// turn comes, since finding it would take a search.
    rotation: VecDeque<ConsumerKey>,
    /// How many are not cancelled.
    len: u32,
    has_exclusive: bool,
}

impl Consumers {
    pub fn len(&self) -> u32 {
        self.len
    }

    /// After a deal, whether one may have been left waiting for more.
    pub fn has_room(&self) -> bool {
        !self.rotation.is_empty()
    }

    /// Whether each has unacknowledged messages, and no prefetch to bound them.
    pub fn are_all_hoarding(&self) -> bool {
        self.all.iter().all(|(_, it)| {
            let is_unbounded = it.terms.prefetch == 0 && it.terms.channel_prefetch.is_none();
            (is_unbounded && it.unacked > 0)
                || matches!(it.state, State::Cancelled | State::Dropped)
        })
    }

    /// Returns `None` if the new consumer or a present one must be the only one.
    pub fn add(&mut self, channel: ChannelId, mut terms: Terms) -> Option<ConsumerKey> {
        if self.has_exclusive || (terms.exclusive && self.len > 0) {
            return None;
        }
        if terms.no_ack {
            terms.prefetch = 0;
        }
        self.has_exclusive = terms.exclusive;
        self.len += 1;
        let key = self.all.insert(Consumer {
            channel,
            credit_bytes: terms.credit_bytes.into(),
            terms,
            state: State::Active,
            unacked: 0,
            in_rotation: false,
        }) as ConsumerKey;
        self.update(key, |_| {});
        Some(key)
    }

    /// Returns the consumer's channel.
    pub fn set_state(&mut self, key: ConsumerKey, state: State) -> ChannelId {
        self.update(key, |consumer| {
            if consumer.state != State::Dropped {
                consumer.state = state;
            }
            consumer.channel
        })
    }

    pub fn cancel(&mut self, key: ConsumerKey) {
        if self.all[key as usize].state == State::Dropped {
            return;
        }
        self.len -= 1;
        self.has_exclusive = false;
        self.set_state(key, State::Cancelled);
        if self.rotation.len() > 2 * self.len as usize {
            std::mem::take(&mut self.rotation).into_iter().for_each(|key| self.requeue(key));
        }
    }

    /// Puts a consumer that was taken out of the rotation back at its end, if it belongs there.
    #[inline]
    fn requeue(&mut self, key: ConsumerKey) {
        self.update(key, |consumer| consumer.in_rotation = false);
    }

    /// Changes a consumer, and keeps its place in the rotation and the slab in step.
    #[inline]
    pub fn update<T>(&mut self, key: ConsumerKey, change: impl FnOnce(&mut Consumer) -> T) -> T {
        let consumer = &mut self.all[key as usize];
        let result = change(consumer);
        if !consumer.in_rotation {
            if consumer.can_receive() {
                consumer.in_rotation = true;
                self.rotation.push_back(key);
            } else if consumer.state == State::Cancelled && consumer.unacked == 0 {
                self.all.remove(key as usize);
            }
        }
        result
    }

    /// Deals out ready messages: one each in turn, or whole runs while only one can receive.
    #[inline]
    pub fn deal(&mut self, ready: &mut Ready, out: &mut impl Notify) {
        while let Some(run) = ready.front()
            && let Some(key) = self.rotation.pop_front()
        {
            let consumer = &mut self.all[key as usize];
            if !consumer.can_receive() {
                self.requeue(key);
                continue;
            }
            let subscription = consumer.terms.subscription;
            let count = consumer.claim(run, if self.rotation.is_empty() { u32::MAX } else { 1 });
            if count == 0 {
                consumer.state = State::Starved;
                out.notify(consumer.channel, Notice::Starved(subscription));
            } else {
                let taken = ready.take(count);
                consumer.credit_bytes -= taken.run.frames.len() as i64;
                consumer.unacked += if consumer.terms.no_ack { 0 } else { count };
                let charged = consumer.terms.channel_prefetch.is_some();
                out.notify(consumer.channel, Notice::Deliver { subscription, taken, charged });
            }
            self.requeue(key);
        }
    }

    /// Tells the consumers that they will get nothing more.
    pub fn drop_all(&mut self, out: &mut impl Notify) {
        (self.len, self.has_exclusive) = (0, false);
        for (_, consumer) in &mut self.all {
            if !matches!(consumer.state, State::Cancelled | State::Dropped) {
                consumer.state = State::Dropped;
                out.notify(consumer.channel, Notice::Dropped(consumer.terms.subscription));
            }
        }
    }
}
