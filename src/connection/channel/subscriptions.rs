//! A channel's consumers, and how they share its channel-wide prefetch.

use std::{collections::VecDeque, sync::Arc};

use slab::Slab;

use crate::{
    connection::{Broker, Env, output::DeliverPrefix},
    queue::{ChannelPrefetch, ConsumerKey, Request, SubscriptionKey},
    routing::{HashMap, QueueId},
    wire::Name,
};

pub(super) struct Subscription {
    pub tag: Name,
    pub prefix: DeliverPrefix,
    pub queue: QueueId,
    pub consumer: ConsumerKey,
    pub no_ack: bool,
    /// Once the queue has been told to stop, it may forget `consumer` and is sent nothing more.
    pub is_stopping: bool,
    /// What the queue may still send, counting what is on its way.
    pub credit_bytes: i64,
    /// What its credit was last topped up to.
    pub window_bytes: i64,
    /// Whether it is on the link's list of those that want credit.
    pub is_thirsty: bool,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    pub all: Slab<Subscription>,
    by_tag: HashMap<Name, SubscriptionKey>,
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
        self.starved.retain(|&other| other != key);
        self.resuming.take_if(|resuming| *resuming == key);
        Some(subscription)
    }

    pub fn starved(&mut self, key: SubscriptionKey) {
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
            let Subscription { queue, consumer, is_stopping, .. } = self.all[key as usize];
            if !is_stopping {
                self.resuming = Some(key);
                env.broker.send(queue, Request::Resume { consumer });
            }
        }
    }
}
