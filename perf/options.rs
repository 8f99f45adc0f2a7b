//! PerfTest's flags, and the workload that they mean.

use std::{ffi::OsString, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args, ValueEnum};
use indexmap::IndexSet;
use leveret::wire::TableBuf;

use crate::{
    client::Uri,
    traffic::Traffic,
    workload::{Address, Queue, Workload},
};

const MAX_PATTERN_QUEUES: u32 = 1_000_000;

/// PerfTest's short flags of several letters, which `clap` would take for several flags.
const LONG_SHORT_FLAGS: [(&str, &str); 6] = [
    ("-qq", "--quorum-queue"),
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

    #[command(flatten)]
    traffic: Traffic,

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
        let (traffic, base) = (&self.traffic, self.traffic.workload()?);
        let is_named = self.queue_pattern.is_some() || !self.queue.is_empty();
        ensure!(
            is_named || !traffic.quorum_queue,
            "a quorum queue outlives the run, so name it with --queue"
        );
        let run = format!("perf-{:08x}", rand::random::<u32>());
        let names = match &self.queue_pattern {
            Some(pattern) => self.pattern_names(pattern)?,
            None if self.queue.is_empty() => {
                (0..traffic.consumer_count()).map(|index| format!("{run}-{index}")).collect()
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
                (None, 0) => {
                    vec![connection * usize::from(traffic.consumer_channel_count) + channel]
                }
                (None, _) => (0..queues.len()).collect(),
            }
        };
        Ok(Workload {
            producers: (0..traffic.producers)
                .map(|at| vec![vec![address(at)]; traffic.producer_channel_count.into()])
                .collect(),
            consumers: (0..traffic.consumers)
                .map(|at| (0..traffic.consumer_channel_count).map(|it| queues_of(at, it)).collect())
                .collect(),
            exchange,
            exchange_kind: self.kind.clone(),
            predeclared: self.predeclared,
            auto_delete: self.auto_delete && base.auto_delete,
            queues,
            ..base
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
}

pub fn short_string(text: &str) -> Result<String> {
    ensure!(text.len() <= u8::MAX.into(), "a name can have at most 255 bytes");
    Ok(text.into())
}

pub fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(duration >= Duration::from_millis(1), "it must be at least 0.001");
    ensure!(duration.as_secs() <= u32::MAX.into(), "it is too long");
    Ok(duration)
}

pub fn rate(text: &str) -> Result<f64> {
    let rate: f64 = text.parse()?;
    ensure!((1e-6..=1e9).contains(&rate), "it must be between 0.000001 and 1000000000");
    Ok(rate)
}

/// The variants that are in `picked`, or all if it is empty.
pub fn chosen<T: ValueEnum + Copy + PartialEq>(picked: &[T]) -> impl Iterator<Item = (String, T)> {
    let all = T::value_variants().iter().filter(|it| picked.is_empty() || picked.contains(it));
    all.map(|it| (name_of(it), *it))
}

pub fn name_of(variant: &impl ValueEnum) -> String {
    variant.to_possible_value().expect("none is hidden").get_name().into()
}
