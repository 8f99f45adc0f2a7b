//! `leveret-perf compare`: the standard scenarios against several brokers, in turn, in one run.

mod contender;
mod measure;
mod process;
mod scenarios;
mod table;

use std::{
    io::{self, Write},
    sync::atomic::Ordering,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use indexmap::IndexMap;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::json;

use crate::{load::Target, options::seconds, report};
use contender::Contender;
use measure::{Footprint, Measurement};
use scenarios::Scenario;

#[derive(Args)]
pub struct Options {
    /// A broker beside Leveret and the relay: NAME=amqp://HOST:PORT, or NAME=COMMAND to start it
    ///
    /// A command runs in the foreground, with {amqp}, {http} and {metrics} replaced by free ports
    /// and {dir} by a new folder. Only a started broker can be pinned, and its CPU time measured.
    /// The name `leveret` replaces the Leveret that is beside this program.
    #[arg(long = "broker", value_name = "NAME=HOW")]
    brokers: Vec<String>,
    /// Scenarios to run [default: all]
    #[arg(long = "scenario", value_name = "NAME", value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    /// Seconds to measure for, after a third as long to warm up
    #[arg(long, default_value = "3", value_parser = seconds)]
    seconds: Duration,
    /// Measurements to take the median of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    rounds: u8,
    /// Let brokers and load share all CPUs, not the first for brokers and the second for the load
    #[arg(long)]
    unpinned: bool,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
}

struct Results {
    scenario: String,
    brokers: IndexMap<String, Measurement>,
}

type Footprints = IndexMap<String, Footprint>;

pub fn run(options: &Options) -> Result<()> {
    let is_interrupted = report::interruption()?;
    let go_on = || (!is_interrupted.load(Ordering::Relaxed)).then_some(()).context("interrupted");
    let (contenders, warm_up) = (start(options)?, options.seconds / 3);
    let mut footprints = Footprints::new();
    for it in &contenders {
        go_on()?;
        let footprint =
            Footprint::take(it, warm_up).with_context(|| format!("{}, idle", it.name))?;
        footprints.extend(footprint.map(|footprint| (it.name.clone(), footprint)));
    }
    let chosen = |it: &&Scenario| options.scenarios.is_empty() || options.scenarios.contains(it);
    let mut results = Vec::new();
    for &scenario in Scenario::value_variants().iter().filter(chosen) {
        let takes_part =
            |it: &&Contender| scenario.has_floor() || matches!(it.target, Target::Broker(_));
        let mut rounds = IndexMap::<_, Vec<_>>::new();
        for round in 1..=options.rounds {
            eprintln!("{}: round {round} of {}", scenario.name(), options.rounds);
            for it in contenders.iter().filter(takes_part) {
                go_on()?;
                let measurement = Measurement::take(it, scenario, warm_up, options.seconds)
                    .with_context(|| format!("{}, {}", it.name, scenario.name()))?;
                rounds.entry(it.name.clone()).or_default().push(measurement);
            }
        }
        let brokers =
            rounds.into_iter().map(|(name, all)| (name, Measurement::median(&all))).collect();
        results.push(Results { scenario: scenario.name(), brokers });
    }
    if options.json {
        let scenarios: IndexMap<_, _> =
            results.iter().map(|it| (&it.scenario, &it.brokers)).collect();
        let document = json!({ "scenarios": scenarios, "footprints": footprints });
        return Ok(writeln!(io::stdout(), "{document:#}")?);
    }
    Ok(table::print(&results, &footprints, &mut io::stdout())?)
}

/// Starts the contenders on their CPU, and moves this process to its own.
fn start(options: &Options) -> Result<Vec<Contender>> {
    let mut commands = IndexMap::from([("leveret", contender::LEVERET)]);
    for broker in &options.brokers {
        commands
            .extend([broker.split_once('=').context("--broker needs NAME=URI or NAME=COMMAND")?]);
    }
    commands.insert("relay", contender::RELAY);
    let allowed = sched_getaffinity(None)?;
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    ensure!(options.unpinned || cpus.len() > 1, "pinning needs two CPUs; give --unpinned");
    let move_to = |nth: usize| {
        if options.unpinned {
            return Ok(());
        }
        let mut only = CpuSet::new();
        only.set(cpus[nth]);
        sched_setaffinity(None, &only)
    };
    move_to(0)?;
    let start =
        |(name, how)| Contender::new(name, how).with_context(|| format!("cannot start {name}"));
    let contenders = commands.into_iter().map(start).collect();
    move_to(1)?;
    contenders
}
