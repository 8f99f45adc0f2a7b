//! PerfTest's flags for how messages are published and consumed, whatever their route.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use leveret::wire::Value;
use serde::Serialize;

use crate::{
    load::STAMP_LEN,
    options::{rate, short_string},
    workload::{Consuming, Publishing, Workload},
};

/// A stamp has 16 bits to tell its producer by.
const MAX_PRODUCING_CHANNELS: usize = 1 << 16;
pub const MAX_SIZE: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Flag {
    Persistent,
    Mandatory,
}

#[derive(Args, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Traffic {
    /// Producing connections
    #[arg(short = 'x', long, value_name = "N", default_value_t = 1, help_heading = "Producers")]
    pub producers: u16,
    /// Channels on each; every channel is a producer
    #[arg(short = 'X', long, value_name = "N", default_value_t = 1, help_heading = "Producers")]
    pub producer_channel_count: u16,
    /// Body size; at least 12, which carry the producer, a sequence number and the time
    #[arg(short, long, value_name = "BYTES", default_value_t = 12, help_heading = "Producers")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_SIZE))]
    pub size: u64,
    /// Messages a second from each producer
    #[arg(short, long, value_parser = rate, help_heading = "Producers")]
    pub rate: Option<f64>,
    /// Messages from each producer
    #[arg(short = 'C', long, value_name = "N", help_heading = "Producers")]
    pub pmessages: Option<u64>,
    /// Use confirms, with at most this many outstanding for each producer
    #[arg(
        short,
        long,
        value_name = "N",
        allow_negative_numbers = true,
        help_heading = "Producers"
    )]
    pub confirm: Option<i64>,
    /// Publish in transactions of this many messages
    #[arg(
        short = 'm',
        long,
        value_name = "N",
        conflicts_with = "confirm",
        help_heading = "Producers"
    )]
    pub ptxsize: Option<u32>,
    /// Message flags; `persistent` also makes the queues durable
    #[arg(short, long, value_delimiter = ',', help_heading = "Producers")]
    flag: Vec<Flag>,
    /// Deliveries that may be outstanding, or 0 for any number [default: 2 MiB of messages]
    #[arg(long, value_name = "N", help_heading = "Producers")]
    pub in_flight: Option<u64>,

    /// Consuming connections
    #[arg(short = 'y', long, value_name = "N", default_value_t = 1, help_heading = "Consumers")]
    pub consumers: u16,
    /// Channels on each; every channel is a consumer
    #[arg(short = 'Y', long, value_name = "N", default_value_t = 1, help_heading = "Consumers")]
    pub consumer_channel_count: u16,
    /// Consume without acknowledging
    #[arg(short, long, help_heading = "Consumers")]
    pub autoack: bool,
    /// Acknowledge this many messages at once
    #[arg(short = 'A', long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    pub multi_ack_every: u32,
    /// Prefetch of each consumer
    #[arg(short, long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    pub qos: u16,
    /// Prefetch of each channel
    #[arg(short = 'Q', long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    pub global_qos: u16,
    /// Messages a second for each consumer
    #[arg(short = 'R', long, value_name = "RATE", value_parser = rate, help_heading = "Consumers")]
    pub consumer_rate: Option<f64>,
    /// Microseconds that a consumer spends on each message
    #[arg(
        short = 'L',
        long,
        value_name = "MICROS",
        default_value_t = 0,
        help_heading = "Consumers"
    )]
    pub consumer_latency: u32,
    /// Microseconds that each ack is held back, as if the broker were that round trip away
    #[arg(long, value_name = "MICROS", default_value_t = 0, conflicts_with = "autoack")]
    #[arg(help_heading = "Consumers")]
    pub round_trip: u32,
    /// Messages for each consumer
    #[arg(short = 'D', long, value_name = "N", help_heading = "Consumers")]
    pub cmessages: Option<u64>,

    /// (-qa) Queue arguments, as in `x-max-length=10,x-overflow=drop-head`
    #[arg(long, value_name = "PAIRS", value_delimiter = ',', help_heading = "Topology")]
    queue_args: Vec<String>,
    /// (-qq) Use quorum queues, which are durable and not auto-delete, and persistent messages
    #[arg(long, help_heading = "Topology")]
    pub quorum_queue: bool,
}

impl Traffic {
    pub fn producer_count(&self) -> usize {
        usize::from(self.producers) * usize::from(self.producer_channel_count)
    }

    pub fn consumer_count(&self) -> usize {
        usize::from(self.consumers) * usize::from(self.consumer_channel_count)
    }

    /// Whether a consumer would wait for a batch that its prefetch cannot hold.
    pub fn never_acks(&self) -> bool {
        let is_short = |prefetch: u16| prefetch > 0 && self.multi_ack_every > prefetch.into();
        !self.autoack && (is_short(self.qos) || is_short(self.global_qos))
    }

    /// A workload that still lacks its exchange, queues and connections.
    pub fn workload(&self) -> Result<Workload> {
        ensure!(
            self.producer_count() + self.consumer_count() > 0,
            "there is neither a producer nor a consumer"
        );
        ensure!(
            self.producer_count() <= MAX_PRODUCING_CHANNELS,
            "there can be at most {MAX_PRODUCING_CHANNELS} producing channels"
        );
        let kind = self.quorum_queue.then_some("x-queue-type=quorum");
        let arguments = self.queue_args.iter().map(String::as_str).chain(kind);
        Ok(Workload {
            auto_delete: !self.quorum_queue,
            queue_arguments: arguments.map(argument).collect::<Result<_>>()?,
            in_flight: self.in_flight.map(|count| if count == 0 { u64::MAX } else { count }),
            publishing: self.publishing(),
            consuming: self.consuming()?,
            ..Workload::default()
        })
    }

    fn publishing(&self) -> Publishing {
        let transaction = self.ptxsize.filter(|&count| count > 0).map(u64::from);
        let confirms = self.confirm.filter(|&count| count > 0).map(|count| count as u64);
        Publishing {
            size: (self.size as usize).max(STAMP_LEN),
            persistent: self.quorum_queue || self.flag.contains(&Flag::Persistent),
            mandatory: self.flag.contains(&Flag::Mandatory),
            rate: self.rate,
            limit: self.pmessages.filter(|&count| count > 0),
            max_unconfirmed: transaction.or(confirms),
            transactional: transaction.is_some(),
            ..Publishing::default()
        }
    }

    fn consuming(&self) -> Result<Consuming> {
        ensure!(
            !self.never_acks(),
            "--multi-ack-every is above the prefetch, so no ack would ever be sent"
        );
        Ok(Consuming {
            auto_ack: self.autoack,
            ack_every: self.multi_ack_every,
            prefetch: self.qos,
            channel_prefetch: self.global_qos,
            rate: self.consumer_rate,
            handler_time: Duration::from_micros(self.consumer_latency.into()),
            round_trip: Duration::from_micros(self.round_trip.into()),
            limit: self.cmessages.filter(|&count| count > 0),
            ..Consuming::default()
        })
    }
}

fn argument(pair: &str) -> Result<(String, Value<'_>)> {
    let (name, text) =
        pair.split_once('=').with_context(|| format!("{pair:?} is not NAME=VALUE"))?;
    let text = text.trim();
    let value = text.parse().map(Value::I64).or(text.parse().map(Value::Bool));
    Ok((short_string(name.trim())?, value.unwrap_or(text.into())))
}
