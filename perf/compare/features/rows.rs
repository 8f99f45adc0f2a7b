//! The features, and what each asks of the queue, the messages and the client.

use std::ops::RangeInclusive;

use clap::ValueEnum;
use leveret::wire::{TableBuf, Value};

/// Longer than any run, in milliseconds.
pub const HOUR: i64 = 3_600_000;
pub const MAX_PRIORITY: u8 = 9;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Feature {
    /// No feature: each message is published, waits its turn, and is delivered and acked
    Plain,
    /// As `plain`, with an `x-message-ttl` of an hour
    Ttl,
    /// Every message expires, after an `x-message-ttl` that keeps about the depth waiting
    Expiry,
    /// As `plain`, with an `expiration` of about an hour on each message
    Expiration,
    /// Each message is rejected, then delivered from the dead-letter queue and acked
    DeadLetter,
    /// As `dead-letter`, with durable queues, persistent messages and confirms
    DeadLetterDurable,
    /// As `plain`, with 10 priorities, of which 9 overtake the messages that wait
    Priority,
    /// Each publish drops the head of a full queue
    MaxLength,
    /// Each publish to a full queue is nacked
    RejectPublish,
    /// As `plain`, in transactions of 100 publishes and an ack, on 40 channels at once
    Transactions,
    /// Each message is fetched with `basic.get`, without an ack
    Get,
    /// Each message is a request, answered by direct reply-to and acked
    ReplyTo,
    /// Each message is delayed by 2 ms, in an exchange where the others wait for an hour
    Delay,
    /// As `plain`, with a durable classic queue, persistent messages and confirms
    Durable,
    /// As `durable`, with a quorum queue
    Quorum,
}

/// What the client does for each message, besides publishing it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cycle {
    Ack,
    Commit,
    Reject,
    Reply,
    Get,
    /// Nothing is consumed. A passive declare after each batch shows how far the broker is.
    Count,
    AwaitNack,
    AwaitDelivery,
}

impl Cycle {
    /// Whether a consumer takes messages from the queue, and holds them until others replace them.
    pub fn has_worker(self) -> bool {
        matches!(self, Self::Ack | Self::Commit | Self::Reject | Self::Reply)
    }

    /// Whether the broker makes a message for each, which a consumer of its own receives.
    pub fn has_results(self) -> bool {
        matches!(self, Self::Reject | Self::Reply | Self::AwaitDelivery)
    }

    /// The worker's channels. Channel 1 publishes, and receives the results.
    pub fn worker_channels(self) -> RangeInclusive<u16> {
        match self {
            // RabbitMQ takes no command on a channel that is committing, so each batch has its own.
            Self::Commit => 1..=(self.window() / self.batch()) as u16,
            _ if self.has_results() => 2..=2,
            _ => 1..=1,
        }
    }

    pub fn batch(self) -> u64 {
        if self == Self::Commit { 100 } else { 500 }
    }

    /// How many messages may be on their way, and how many the worker holds.
    pub fn window(self) -> u64 {
        match self {
            Self::Commit => 4000,
            // Enough that a broker with a coarse timer is not left waiting for it.
            Self::AwaitDelivery => 100_000,
            // Enough to keep a fast broker busy during a sync.
            _ => 16_000,
        }
    }
}

impl Feature {
    pub fn cycle(self) -> Cycle {
        match self {
            Self::Plain | Self::Ttl | Self::Expiration | Self::Priority => Cycle::Ack,
            Self::Durable | Self::Quorum => Cycle::Ack,
            Self::Transactions => Cycle::Commit,
            Self::DeadLetter | Self::DeadLetterDurable => Cycle::Reject,
            Self::ReplyTo => Cycle::Reply,
            Self::Get => Cycle::Get,
            Self::Expiry | Self::MaxLength => Cycle::Count,
            Self::RejectPublish => Cycle::AwaitNack,
            Self::Delay => Cycle::AwaitDelivery,
        }
    }

    pub fn is_durable(self) -> bool {
        matches!(self, Self::DeadLetterDurable | Self::Durable | Self::Quorum)
    }

    pub fn has_confirms(self) -> bool {
        self.is_durable() || self == Self::RejectPublish
    }

    pub fn queue_arguments(self, depth: u64, expiry_millis: i64, dead_letters: &str) -> TableBuf {
        let limit = ("x-max-length", Value::I64(depth as i64));
        let arguments = match self {
            Self::Ttl => vec![("x-message-ttl", Value::I64(HOUR))],
            Self::Expiry => vec![("x-message-ttl", Value::I64(expiry_millis))],
            Self::DeadLetter | Self::DeadLetterDurable => vec![
                ("x-dead-letter-exchange", "".into()),
                ("x-dead-letter-routing-key", dead_letters.into()),
            ],
            Self::Priority => vec![("x-max-priority", Value::I32(MAX_PRIORITY.into()))],
            Self::MaxLength => vec![limit, ("x-overflow", "drop-head".into())],
            Self::RejectPublish => vec![limit, ("x-overflow", "reject-publish".into())],
            Self::Quorum => vec![("x-queue-type", "quorum".into())],
            _ => Vec::new(),
        };
        arguments.into_iter().collect()
    }
}
