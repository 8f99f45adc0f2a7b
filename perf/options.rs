//! PerfTest's flags, and the workload that they mean.

use std::{ffi::OsString, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, Args, ValueEnum, value_parser};
use indexmap::IndexSet;
use leveret::wire::{TableBuf, Value};

use crate::{
    client::Uri,
    load::STAMP_LEN,
    workload::{Address, Consuming, Publishing, Queue, Workload},
};

/// A stamp has 16 bits to tell its producer by.
const MAX_PRODUCING_CHANNELS: usize = 1 << 16;
const MAX_PATTERN_QUEUES: u32 = 1_000_000;
const MAX_SIZE: u64 = 512 << 20;

/// PerfTest's short flags of several letters, which `clap` would take for several flags.
const LONG_SHORT_FLAGS: [(&str, &str); 5] = [
    ("-qa", "--queue-args"),
    ("-ad", "--auto-delete"),
    ("-qp", "--queue-pattern"),
    ("-qpf", "--queue-pattern-from"),
    ("-qpt", "--queue-pattern-to"),
];

pub fn lengthen_flag(argument: OsString) -> OsString {
    let known = LONG_SHORT_FLAGS.iter().find(|(short, _)| argument == *short);
    known.map_or(argument, |(_, long)| long.into())
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Flag {
    Persistent,
    Mandatory,
}

#[derive(Args)]
pub struct Options {
    /// The broker
    #[arg(short = 'h', long, default_value = "amqp://localhost")]
    uri: String,
    /// A name for the run, shown in its output
    #[arg(short = 'd', long)]
    pub id: Option<String>,
    /// Seconds to run for [default: until the counts are reached, or Ctrl-C]
    #[arg(short = 'z', long = "time", value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    /// Seconds between lines of output
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub interval: Duration,
    /// Print one JSON document at the end, and nothing else
    #[arg(long)]
    pub json: bool,

    /// Producing connections
    #[arg(short = 'x', long, value_name = "N", default_value_t = 1, help_heading = "Producers")]
    producers: u16,
    /// Channels on each; every channel is a producer
    #[arg(short = 'X', long, value_name = "N", default_value_t = 1, help_heading = "Producers")]
    producer_channel_count: u16,
    /// Body size; at least 12, which carry the producer, a sequence number and the time
    #[arg(short, long, value_name = "BYTES", default_value_t = 12, help_heading = "Producers")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_SIZE))]
    size: u64,
    /// Messages a second from each producer
    #[arg(short, long, value_parser = rate, help_heading = "Producers")]
    rate: Option<f64>,
    /// Messages from each producer
    #[arg(short = 'C', long, value_name = "N", help_heading = "Producers")]
    pmessages: Option<u64>,
    /// Use confirms, with at most this many outstanding for each producer
    #[arg(
        short,
        long,
        value_name = "N",
        allow_negative_numbers = true,
        help_heading = "Producers"
    )]
    confirm: Option<i64>,
    /// Message flags; `persistent` also makes the queues durable
    #[arg(short, long, value_delimiter = ',', help_heading = "Producers")]
    flag: Vec<Flag>,
    /// Deliveries that may be outstanding, or 0 for any number [default: 2 MiB of messages]
    #[arg(long, value_name = "N", help_heading = "Producers")]
    in_flight: Option<u64>,

    /// Consuming connections
    #[arg(short = 'y', long, value_name = "N", default_value_t = 1, help_heading = "Consumers")]
    consumers: u16,
    /// Channels on each; every channel is a consumer
    #[arg(short = 'Y', long, value_name = "N", default_value_t = 1, help_heading = "Consumers")]
    consumer_channel_count: u16,
    /// Consume without acknowledging
    #[arg(short, long, help_heading = "Consumers")]
    autoack: bool,
    /// Acknowledge this many messages at once
    #[arg(short = 'A', long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    multi_ack_every: u32,
    /// Prefetch of each consumer
    #[arg(short, long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    qos: u16,
    /// Prefetch of each channel
    #[arg(short = 'Q', long, value_name = "N", default_value_t = 0, help_heading = "Consumers")]
    global_qos: u16,
    /// Messages a second for each consumer
    #[arg(short = 'R', long, value_name = "RATE", value_parser = rate, help_heading = "Consumers")]
    consumer_rate: Option<f64>,
    /// Microseconds that a consumer spends on each message
    #[arg(
        short = 'L',
        long,
        value_name = "MICROS",
        default_value_t = 0,
        help_heading = "Consumers"
    )]
    consumer_latency: u32,
    /// Messages for each consumer
    #[arg(short = 'D', long, value_name = "N", help_heading = "Consumers")]
    cmessages: Option<u64>,

    /// Exchange name [default: its type]
    #[arg(short, long, value_parser = short_string, help_heading = "Topology")]
    exchange: Option<String>,
    /// Exchange type
    #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "direct")]
    #[arg(value_parser = short_string, help_heading = "Topology")]
    kind: String,
    /// Routing key [default: the queue's name with a pattern, else a generated one]
    #[arg(short = 'k', long, value_name = "KEY", value_parser = short_string)]
    #[arg(help_heading = "Topology")]
    routing_key: Option<String>,
    /// Queues that all consumers share [default: one for each consumer, with a copy of everything]
    #[arg(short = 'u', long, value_delimiter = ',', value_parser = short_string)]
    #[arg(help_heading = "Topology")]
    queue: Vec<String>,
    /// (-qp) Queue names like `perf-%03d`, over which producers and consumers are spread
    #[arg(long, value_name = "PATTERN", conflicts_with = "queue", help_heading = "Topology")]
    #[arg(requires_all = ["queue_pattern_from", "queue_pattern_to"])]
    queue_pattern: Option<String>,
    /// (-qpf) The pattern's first number
    #[arg(long, value_name = "N", requires = "queue_pattern", help_heading = "Topology")]
    queue_pattern_from: Option<u32>,
    /// (-qpt) The pattern's last number
    #[arg(long, value_name = "N", requires = "queue_pattern", help_heading = "Topology")]
    queue_pattern_to: Option<u32>,
    /// (-qa) Queue arguments, as in `x-max-length=10,x-overflow=drop-head`
    #[arg(long, value_name = "PAIRS", value_delimiter = ',', help_heading = "Topology")]
    queue_args: Vec<String>,
    /// (-ad) Whether the queues are auto-delete
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    #[arg(help_heading = "Topology")]
    auto_delete: bool,
    /// Use the exchange and queues as they are, where they exist
    #[arg(short, long, help_heading = "Topology")]
    predeclared: bool,
}

impl Options {
    /// Parsed here and not by `clap`, whose message would repeat the password.
    pub fn uri(&self) -> Result<Uri> {
        self.uri.parse()
    }

    pub fn workload(&self) -> Result<Workload> {
        let producer_count = usize::from(self.producers) * usize::from(self.producer_channel_count);
        let consumer_count = usize::from(self.consumers) * usize::from(self.consumer_channel_count);
        ensure!(producer_count + consumer_count > 0, "there is neither a producer nor a consumer");
        ensure!(
            producer_count <= MAX_PRODUCING_CHANNELS,
            "there can be at most {MAX_PRODUCING_CHANNELS} producing channels"
        );
        let run = format!("perf-{:08x}", rand::random::<u32>());
        let names = match &self.queue_pattern {
            Some(pattern) => self.pattern_names(pattern)?,
            None if self.queue.is_empty() => {
                (0..consumer_count).map(|index| format!("{run}-{index}")).collect()
            }
            None => IndexSet::<_>::from_iter(self.queue.clone()).into_iter().collect(),
        };
        let exchange = self.exchange.clone().unwrap_or_else(|| self.kind.clone());
        let (queues, addresses) = self.routes(names, &exchange, &run);
        let address =
            |connection: u16| addresses[usize::from(connection) % addresses.len()].clone();
        let queues_of = |connection: u16, channel: u16| {
            let (connection, channel) = (usize::from(connection), usize::from(channel));
            match (&self.queue_pattern, self.queue.len()) {
                (Some(_), _) => vec![connection % queues.len()],
                (None, 0) => vec![connection * usize::from(self.consumer_channel_count) + channel],
                (None, _) => (0..queues.len()).collect(),
            }
        };
        Ok(Workload {
            producers: (0..self.producers)
                .map(|at| vec![vec![address(at)]; self.producer_channel_count.into()])
                .collect(),
            consumers: (0..self.consumers)
                .map(|at| (0..self.consumer_channel_count).map(|it| queues_of(at, it)).collect())
                .collect(),
            exchange,
            exchange_kind: self.kind.clone(),
            predeclared: self.predeclared,
            auto_delete: self.auto_delete,
            queue_arguments: self
                .queue_args
                .iter()
                .map(|it| argument(it))
                .collect::<Result<_>>()?,
            queues,
            spacers: 0,
            in_flight: self.in_flight.map(|count| if count == 0 { u64::MAX } else { count }),
            publishing: self.publishing(),
            consuming: self.consuming()?,
        })
    }

    /// The queues with their bindings, and the addresses that producers are spread over.
    fn routes(&self, names: Vec<String>, exchange: &str, run: &str) -> (Vec<Queue>, Vec<Address>) {
        let is_default = exchange.is_empty();
        let has_own_keys =
            is_default || (self.queue_pattern.is_some() && self.routing_key.is_none());
        let kind = exchange.strip_prefix("amq.").unwrap_or(&self.kind);
        let ignores_keys = !is_default && ["fanout", "headers", "match"].contains(&kind);
        let shared_key = self.routing_key.as_deref().unwrap_or(run);
        let (mut queues, mut addresses) = (Vec::new(), Vec::new());
        for (index, name) in names.into_iter().enumerate() {
            let key = if has_own_keys { name.clone() } else { shared_key.into() };
            let group = if has_own_keys && !ignores_keys { index } else { 0 };
            if self.routing_key.as_ref().is_none_or(|wanted| *wanted == key) {
                addresses.push(Address::new(key.clone(), group));
            }
            let bindings = if is_default { vec![] } else { vec![(key, TableBuf::default())] };
            queues.push(Queue { name, bindings, group });
        }
        if addresses.is_empty() {
            addresses.push(Address::new(shared_key.into(), queues.len()));
        }
        (queues, addresses)
    }

    /// Fills in `%d`, or `%03d` for zeros in front.
    fn pattern_names(&self, pattern: &str) -> Result<Vec<String>> {
        let parts = pattern.split_once('%').and_then(|(before, rest)| {
            let (width, after) = rest.split_once('d')?;
            Some((before, if width.is_empty() { 0 } else { width.parse::<u8>().ok()? }, after))
        });
        let (before, width, after) = parts.context("--queue-pattern needs a %d or a %03d")?;
        let (from, to) = self.queue_pattern_from.zip(self.queue_pattern_to).unwrap_or_default();
        ensure!(
            from <= to && to - from < MAX_PATTERN_QUEUES,
            "--queue-pattern-from and -to must span from 1 to {MAX_PATTERN_QUEUES} queues"
        );
        let width = usize::from(width);
        (from..=to)
            .map(|number| short_string(&format!("{before}{number:0width$}{after}")))
            .collect()
    }

    fn publishing(&self) -> Publishing {
        Publishing {
            size: (self.size as usize).max(STAMP_LEN),
            persistent: self.flag.contains(&Flag::Persistent),
            mandatory: self.flag.contains(&Flag::Mandatory),
            rate: self.rate,
            limit: self.pmessages.filter(|&count| count > 0),
            max_unconfirmed: self.confirm.filter(|&count| count > 0).map(|count| count as u64),
        }
    }

    fn consuming(&self) -> Result<Consuming> {
        for prefetch in [self.qos, self.global_qos] {
            if !self.autoack && prefetch > 0 && self.multi_ack_every > prefetch.into() {
                bail!("--multi-ack-every is above the prefetch, so no ack would ever be sent");
            }
        }
        Ok(Consuming {
            auto_ack: self.autoack,
            ack_every: self.multi_ack_every,
            prefetch: self.qos,
            channel_prefetch: self.global_qos,
            rate: self.consumer_rate,
            handler_time: Duration::from_micros(self.consumer_latency.into()),
            limit: self.cmessages.filter(|&count| count > 0),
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

fn short_string(text: &str) -> Result<String> {
    ensure!(text.len() <= u8::MAX.into(), "a name can have at most 255 bytes");
    Ok(text.into())
}

pub fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(duration >= Duration::from_millis(1), "it must be at least 0.001");
    ensure!(duration.as_secs() <= u32::MAX.into(), "it is too long");
    Ok(duration)
}

fn rate(text: &str) -> Result<f64> {
    let rate: f64 = text.parse()?;
    ensure!((1e-6..=1e9).contains(&rate), "it must be between 0.000001 and 1000000000");
    Ok(rate)
}
