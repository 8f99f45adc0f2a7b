//! `leveret-perf features`: each queue feature, with few and with many messages waiting.

mod answers;
mod driver;
mod outbox;
mod rows;
mod topology;
mod trial;

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use indexmap::IndexMap;
use serde_json::json;

use super::{
    contest::{Contest, Rules},
    table::{LEGEND, speed_cells},
};
use crate::{
    options::{chosen, seconds},
    table::{cell, table},
};
use rows::Feature;
use trial::{Miss, Outcome, Trial};

#[derive(Args)]
#[command(mut_arg("seconds", |it| it.default_value("2")))]
pub struct Options {
    /// Features to time [default: all]
    #[arg(long = "feature", value_name = "NAME", value_delimiter = ',')]
    features: Vec<Feature>,
    /// How many messages wait meanwhile
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1000,1000000")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    depths: Vec<u32>,
    /// Seconds that a broker has to take in the messages that wait
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    fill_seconds: Duration,
    #[command(flatten)]
    rules: Rules,
}

/// By feature, depth and broker.
type Results = IndexMap<String, IndexMap<u32, IndexMap<String, Outcome>>>;

pub fn run(options: &Options) -> Result<()> {
    let contest = Contest::start(&options.rules, None)?;
    let mut results = Results::new();
    for (name, feature) in chosen(&options.features) {
        for &depth in &options.depths {
            let rounds =
                contest.take_turns(&format!("{name} at {depth}"), |contender, rounds| {
                    if !matches!(rounds.last(), Some(Outcome::Missed(_))) {
                        rounds
                            .push(Trial { contender, feature, depth: depth.into(), options }.run());
                    }
                    Ok(())
                })?;
            let brokers = rounds.into_iter().map(|(name, all)| (name, Outcome::median(all)));
            results.entry(name.clone()).or_default().insert(depth, brokers.collect());
        }
    }
    match options.rules.json {
        true => writeln!(io::stdout(), "{:#}", json!({ "features": results }))?,
        false => print(&results, &mut io::stdout())?,
    }
    let mut outcomes = results.values().flat_map(IndexMap::values).flat_map(IndexMap::values);
    ensure!(!outcomes.any(|it| matches!(it, Outcome::Missed(Miss::Failed(_)))), "a check failed");
    Ok(())
}

fn print(results: &Results, out: &mut impl Write) -> io::Result<()> {
    let titles = [
        "Feature",
        "Depth",
        "Broker",
        "Messages/s",
        "Lead",
        "Per CPU s",
        "Lead in CPU",
        "Broker busy",
        "Load busy",
        "Waiting",
    ];
    let (mut rows, mut notes) = (Vec::new(), String::new());
    for (feature, depths) in results {
        for (depth, brokers) in depths {
            let mut labels = [feature.clone(), depth.to_string()];
            for (index, (broker, outcome)) in brokers.iter().enumerate() {
                let mut row = Vec::from(std::mem::take(&mut labels));
                row.push(broker.clone());
                match outcome {
                    Outcome::Timed { speed, waiting } => {
                        let first = brokers[0].speed().filter(|_| index > 0);
                        row.extend(speed_cells(*speed, first, |nanos| 1e9 / nanos));
                        row.push(cell(*waiting));
                    }
                    Outcome::Missed(miss) => {
                        row.push(miss.mark().into());
                        notes += &format!("{feature} at {depth}, {broker}: {miss}\n");
                    }
                }
                row.resize(titles.len(), String::new());
                rows.push(row);
            }
        }
    }
    table(&titles, &rows, 3, out)?;
    let waiting = "Waiting: the broker's own count of ready messages, at the end.";
    write!(out, "\n{}\n{waiting}\n\n{notes}", LEGEND)
}
