//! A channel's consumers, and how they share its channel-wide prefetch.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use slab::Slab;

use crate::{
    connection::{Broker, Env, output::DeliverPrefix},
    queue::{ChannelPrefetch, ConsumerKey, Request, SubscriptionKey},
    routing::{HashMap, QueueId},
    wire::{Name, TableBuf},
};

pub(super) struct Subscription {
    pub tag: Name,
    pub prefix: DeliverPrefix,
    pub queue: QueueId,
    pub consumer: ConsumerKey,
    pub no_ack: bool,
    pub ack_timeout_millis: u32,
    /// These three are kept only to be shown.
    pub exclusive: bool,
    pub prefetch: u16,
    pub arguments: TableBuf,
    /// Once the queue has been told to stop, it may forget `consumer` and is sent nothing more.
    pub is_stopping: bool,
    /// What the queue may still send, counting what is on its way.
    pub credit_bytes: i64,
    /// What its credit was last topped up to.
    pub window_bytes: i64,
    /// Whether it is on the link's list of those that want credit.
    pub is_thirsty: bool,
    /// Whether it waits for its turn at the channel-wide prefetch.
    pub is_starved: bool,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    pub all: Slab<Subscription>,
    by_tag: HashMap<Name, SubscriptionKey>,
    /// The consumer of direct replies, and the name of its queue.
    pub reply_address: Option<(SubscriptionKey, Name)>,
    /// The limit for consumers that start from now on; 0 is none.
    pub prefetch: u16,
    /// Exists from the first channel-wide limit on.
    pub shared: Option<Arc<ChannelPrefetch>>,
    /// Those that the shared prefetch has held back. They are resumed one at a time, or the
    /// queue nearest to the channel would take every free place.
    starved: VecDeque<SubscriptionKey>,
    resuming: Option<SubscriptionKey>,
}

impl Subscriptions {
    /// 0 is none.
    pub fn channel_limit(&self) -> u16 {
        self.shared.as_ref().map_or(0, |shared| shared.limit())
    }

    pub fn find(&self, tag: &[u8]) -> Option<SubscriptionKey> {
        self.by_tag.get(tag).copied()
    }

    pub fn add(&mut self, subscription: Subscription) -> SubscriptionKey {
        let key = self.all.vacant_key() as SubscriptionKey;
        self.by_tag.insert(subscription.tag.clone(), key);
        self.all.insert(subscription);
        key
    }

    pub fn remove(&mut self, key: SubscriptionKey) -> Option<Subscription> {
        let subscription = self.all.try_remove(key as usize)?;
        self.by_tag.remove(&subscription.tag);
        // Its place among the starved is skipped when its turn comes, or swept out with others.
        if self.starved.len() > 2 * self.all.len() {
            let mut seen = BTreeSet::new();
            self.starved.retain(|&key| self.all.contains(key as usize) && seen.insert(key));
        }
        self.resuming.take_if(|resuming| *resuming == key);
        self.reply_address.take_if(|(replies, _)| *replies == key);
        Some(subscription)
    }

    pub fn starved(&mut self, key: SubscriptionKey) {
        self.all[key as usize].is_starved = true;
        self.starved.push_back(key);
    }

    pub fn resumed(&mut self) {
        self.resuming = None;
    }

    #[inline]
    pub fn release(&mut self, count: u32) {
        if let Some(shared) = &self.shared {
            shared.release(count);
        }
    }

    /// Gives the longest starved consumer its turn, if there is room.
    #[inline]
    pub fn resume_next(&mut self, env: &mut Env<impl Broker>) {
        while self.resuming.is_none()
            && self.shared.as_ref().is_some_and(|shared| shared.has_room())
            && let Some(key) = self.starved.pop_front()
        {
            if let Some(subscription) = self.all.get_mut(key as usize)
                && std::mem::take(&mut subscription.is_starved)
                && !subscription.is_stopping
            {
                self.resuming = Some(key);
                let resume = Request::Resume { consumer: subscription.consumer };
                env.broker.send(subscription.queue, resume);
            }
        }
    }
}
