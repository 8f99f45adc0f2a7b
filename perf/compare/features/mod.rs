//! `leveret-perf features`: each queue feature, with few and with many messages waiting.

mod answers;
mod driver;
mod outbox;
mod rows;
mod topology;
mod trial;

use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};

use super::{
    contest::{Contest, Rules},
    grid::{Grid, Names},
};
use crate::options::{chosen, seconds};
use rows::Feature;
use trial::Trial;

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

pub fn run(options: &Options) -> Result<()> {
    let contest = Contest::start(&options.rules, None)?;
    let mut grid = Grid::new(Names {
        keys: ["features", "waiting"],
        titles: ["Feature", "Depth", "Messages/s", "Waiting"],
        legend: "the broker's own count of ready messages, at the end.",
    });
    for (name, feature) in chosen(&options.features) {
        for &depth in &options.depths {
            grid.fill(&contest, (&name, depth), |contender| {
                Trial { contender, feature, depth: depth.into(), options }.run()
            })?;
        }
    }
    grid.report(options.rules.json)
}
