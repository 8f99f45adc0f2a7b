//! How long messages take, and what holds them back. `rabbitmqctl` has nothing like these.

use std::{thread, time::Duration};

use clap::{Args, Subcommand};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Ctl, text};
use crate::{
    columns::Columns,
    console::Answer,
    failure::{Exit, Failure, Result},
    table::Table,
};

const QUEUES: Columns = Columns {
    default: "queue stage count p50_ms p90_ms p99_ms p999_ms max_ms",
    others: "",
    special: &[],
};
const SHARDS: Columns = Columns {
    default: "shard busy_share measure count p50 p90 p99 p999 max",
    others: "",
    special: &[],
};
const STAGES: [&str; 3] = ["wait", "ack", "confirm"];
const PERCENTILES: [&str; 5] = ["p50", "p90", "p99", "p999", "max"];
/// Well within the minute of intervals that the broker keeps.
const POLL_SECONDS: u64 = 5;

#[derive(Args)]
pub struct Choice {
    /// Without one, every busy queue of the vhost
    queue: Option<String>,
    /// How far to look back, up to 60
    #[arg(long, value_name = "N", default_value_t = 10)]
    seconds: u64,
}

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Shows how long messages waited, went unacknowledged and went unconfirmed
    Latency(Choice),
    /// Shows each shard's load, times in milliseconds and batch sizes
    ShardLatency,
    /// Prints one stage of a queue as an HdrHistogram interval log: the last minute, and on
    #[command(name = "latency_log", rename_all = "kebab-case")]
    LatencyLog {
        queue: String,
        #[arg(value_parser = STAGES)]
        stage: String,
        /// For how many more seconds
        #[arg(long, value_name = "SECONDS", default_value_t = 0)]
        follow: u64,
    },
    /// Names each busy queue's bottleneck, and what to change
    Advise(Choice),
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        match self {
            Self::Latency(choice) => latency(ctl, &choice.fetch(ctl, "latency")?),
            Self::ShardLatency => shards(ctl),
            Self::LatencyLog { queue, stage, follow } => log(ctl, &queue, &stage, follow),
            Self::Advise(choice) => Ok(advise(choice.fetch(ctl, "advice")?)),
        }
    }
}

impl Choice {
    fn fetch(&self, ctl: &Ctl, subject: &str) -> Result<Vec<Value>> {
        let path: Vec<_> = [subject, &ctl.vhost].into_iter().chain(self.queue.as_deref()).collect();
        match ctl.api.get(&path).number("seconds", self.seconds).try_json()?.ok_or_else(missing)? {
            Value::Array(queues) => Ok(queues),
            queue => Ok(vec![queue]),
        }
    }
}

fn latency(ctl: &Ctl, queues: &[Value]) -> Result<Answer> {
    ctl.console.banner(match queues.first().and_then(|it| it["seconds"].as_f64()) {
        Some(seconds) => format!("Latency in vhost {} over the last {seconds:.0} s ...", ctl.vhost),
        None => format!("No queue in vhost {} has been busy.", ctl.vhost),
    });
    let rows = queues.iter().flat_map(|queue| {
        let row = |stage| [queue["name"].clone(), json!(stage)].into_iter();
        let timed = STAGES.into_iter().filter(|stage| queue[stage]["count"] != 0);
        let oldest = Some(&queue["oldest_message_ms"]).filter(|age| !age.is_null());
        let oldest = oldest
            .map(|age| row("oldest").chain(vec![Value::Null; 5]).chain([age.clone()]).collect());
        timed
            .map(|stage| row(stage).chain(cells(&queue[stage])).collect())
            .chain(oldest)
            .collect::<Vec<_>>()
    });
    table(&QUEUES, rows)
}

fn shards(ctl: &Ctl) -> Result<Answer> {
    let shards: Vec<Value> = ctl.api.get(&["shards"]).json()?;
    let rows = shards.iter().flat_map(|shard| {
        let measures = shard.as_object().into_iter().flatten().filter(|(_, it)| it.is_object());
        measures.map(|(name, spread)| {
            let start = [shard["shard"].clone(), shard["busy_share"].clone(), json!(name)];
            start.into_iter().chain(cells(spread)).collect()
        })
    });
    table(&SHARDS, rows)
}

fn cells(spread: &Value) -> impl Iterator<Item = Value> {
    ["count"].into_iter().chain(PERCENTILES).map(|name| spread[name].clone())
}

fn table(columns: &Columns, rows: impl Iterator<Item = Vec<Value>>) -> Result<Answer> {
    let columns = columns.select(&[])?;
    let object = |row: Vec<Value>| columns.iter().map(|it| it.name).zip(row).collect();
    Ok(Answer::Table(Table { objects: rows.map(object).collect(), columns }))
}

fn log(ctl: &Ctl, queue: &str, stage: &str, mut seconds: u64) -> Result<Answer> {
    let mut lines = IndexSet::new();
    loop {
        let log = ctl.api.get(&["latency", &ctl.vhost, queue, "log", stage]).try_send()?;
        // Each answer repeats the heading and most intervals of the last.
        lines.extend(log.ok_or_else(missing)?.split_inclusive(|&it| it == b'\n').map(Vec::from));
        if seconds == 0 {
            return Ok(Answer::Document(lines.into_iter().flatten().collect()));
        }
        thread::sleep(Duration::from_secs(seconds.min(POLL_SECONDS)));
        seconds = seconds.saturating_sub(POLL_SECONDS);
    }
}

fn advise(queues: Vec<Value>) -> Answer {
    let lines = queues.iter().flat_map(|it| {
        [
            format!("{}: {}", text(it, "name"), text(it, "bottleneck").replace('_', " ")),
            format!("  Evidence: {}.", text(it, "evidence")),
            format!("  Change: {}.", text(it, "remedy")),
        ]
    });
    let none = queues.is_empty().then(|| "No queue has been busy.".into());
    Answer::Report(lines.chain(none).collect(), queues.into())
}

fn missing() -> Failure {
    Exit::BadData.because("No such vhost or queue was found")
}
