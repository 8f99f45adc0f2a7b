//! `leveret-perf compare`: the standard scenarios against several brokers, in turn, in one run.

mod contender;
mod contest;
pub mod corners;
pub mod features;
mod grid;
mod measure;
mod process;
mod scenarios;
mod table;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use indexmap::IndexMap;
use serde_json::json;

use crate::{load::Target, options::chosen};
use contest::{Contest, Rules};
use measure::{Footprint, Measurement};
use scenarios::Scenario;

#[derive(Args)]
pub struct Options {
    /// Scenarios to run [default: all]
    #[arg(long = "scenario", value_name = "NAME", value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    rules: Rules,
}

struct Results {
    scenario: String,
    brokers: IndexMap<String, Measurement>,
}

type Footprints = IndexMap<String, Footprint>;

pub fn run(options: &Options) -> Result<()> {
    let (rules, warm_up) = (&options.rules, options.rules.warm_up());
    let contest = Contest::start(rules, Some(("relay", contender::RELAY)))?;
    let mut footprints = Footprints::new();
    for it in &contest.contenders {
        contest.go_on()?;
        let footprint =
            Footprint::take(it, warm_up).with_context(|| format!("{}, idle", it.name))?;
        footprints.extend(footprint.map(|footprint| (it.name.clone(), footprint)));
    }
    let mut results = Vec::new();
    for (name, scenario) in chosen(&options.scenarios) {
        let rounds = contest.take_turns(&name, |it, rounds| {
            if scenario.has_floor() || matches!(it.target, Target::Broker(_)) {
                rounds.push(Measurement::take(it, &scenario.workload(), warm_up, rules.seconds)?);
            }
            Ok(())
        })?;
        let brokers =
            rounds.into_iter().map(|(name, all)| (name, Measurement::median(&all))).collect();
        results.push(Results { scenario: name, brokers });
    }
    if rules.json {
        let scenarios: IndexMap<_, _> =
            results.iter().map(|it| (&it.scenario, &it.brokers)).collect();
        let document = json!({ "scenarios": scenarios, "footprints": footprints });
        return Ok(writeln!(io::stdout(), "{document:#}")?);
    }
    Ok(table::print(&results, &footprints, &mut io::stdout())?)
}
