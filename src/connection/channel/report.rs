//! A channel as operators see it.

use super::{Channel, Mode};
use crate::{
    connection::{ChannelCounters, ChannelReport, ConsumerReport},
    queue::{ChannelId, ConnectionId, SubscriptionKey},
};

impl Channel {
    pub(in crate::connection) fn report(&self, connection: ConnectionId) -> ChannelReport {
        let (confirmed, unconfirmed) = match &self.mode {
            Mode::Confirm(confirms) => confirms.counts(),
            _ => (0, 0),
        };
        let (uncommitted_messages, uncommitted_acks) = match &self.mode {
            Mode::Transaction(transaction) => transaction.counts(),
            _ => (0, 0),
        };
        let consumers = self.subscriptions.all.iter().map(|(key, it)| ConsumerReport {
            key: key as SubscriptionKey,
            tag: it.tag.clone(),
            queue: it.queue,
            no_ack: it.no_ack,
            exclusive: it.exclusive,
            prefetch: it.prefetch,
            ack_timeout_millis: it.ack_timeout_millis,
            arguments: it.arguments.clone(),
        });
        let (published, acked, delivered) =
            (self.published, self.acked, self.next_delivery_tag - 1);
        ChannelReport {
            id: ChannelId { connection, number: self.number },
            confirms: matches!(self.mode, Mode::Confirm(_)),
            is_transactional: matches!(self.mode, Mode::Transaction(_)),
            prefetch: self.subscriptions.prefetch,
            channel_prefetch: self.subscriptions.channel_limit(),
            unacked: self.unacked.len(),
            unconfirmed,
            uncommitted_messages,
            uncommitted_acks,
            counters: ChannelCounters { published, confirmed, delivered, acked },
            consumers: consumers.collect(),
        }
    }
}
