//! `leveret-perf exchanges`: the same messages through each type of exchange.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::{Args, value_parser};

use super::{
    Case, Plan, Study,
    route::{Kind, Route},
};
use crate::options::chosen;

#[derive(Args)]
pub struct Options {
    /// Exchange types [default: all]
    #[arg(short = 't', long = "type", value_name = "TYPE", value_delimiter = ',')]
    kinds: Vec<Kind>,
    /// How many bindings lead to the queue
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,100,1000")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    bindings: Vec<u32>,
    #[command(flatten)]
    study: Study,
}

pub fn run(Options { kinds, bindings, study }: &Options) -> Result<()> {
    let cases_at = |&count: &u32| {
        chosen(kinds).map(move |(name, kind)| Case {
            values: vec![name, count.to_string()],
            traffic: study.traffic.clone(),
            route: Route { kind, bindings: count as usize },
        })
    };
    let note = "Each message is delivered once, from one queue that has all the bindings. \
                The default exchange takes no bindings, so it is the same baseline at every count.";
    study.run(&Plan {
        title: "Exchange types".into(),
        axes: vec!["exchange".into(), "bindings".into()],
        varied_flags: Vec::new(),
        cases: BTreeSet::from_iter(bindings).into_iter().flat_map(cases_at).collect(),
        knee: None,
        notes: vec![note.into()],
    })
}
