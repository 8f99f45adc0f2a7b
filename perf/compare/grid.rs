//! A comparison of several loads at several sizes, in which a broker may miss any of them.

use std::{
    fmt,
    io::{self, Write},
};

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{
    contender::Contender,
    contest::Contest,
    measure::Speed,
    table::{LEGEND, speed_cells},
};
use crate::{
    gauge::median,
    table::{cell, table},
};

/// Why there is no figure.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    Lacking(String),
    TooSlow(String),
    Failed(String),
}

impl Miss {
    fn mark(&self) -> &'static str {
        match self {
            Self::Lacking(_) => "-",
            Self::TooSlow(_) => "too slow",
            Self::Failed(_) => "failed",
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Lacking(reason) | Self::TooSlow(reason) | Self::Failed(reason)) = self;
        f.write_str(reason)
    }
}

impl std::error::Error for Miss {}

impl From<anyhow::Error> for Miss {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Failed(format!("{error:#}")))
    }
}

#[derive(Clone, Copy)]
pub struct Timed {
    pub speed: Speed,
    /// The figure of the last column.
    pub extra: Option<f64>,
}

type Outcome = Result<Timed, Miss>;

/// What a grid calls its parts.
pub struct Names {
    /// The JSON keys of the whole and of the last column.
    pub keys: [&'static str; 2],
    /// Of the load, the size, the rate and the last column.
    pub titles: [&'static str; 4],
    /// Explains the last column.
    pub legend: &'static str,
}

pub struct Grid {
    names: Names,
    /// By load, size and broker.
    outcomes: IndexMap<String, IndexMap<u32, IndexMap<String, Outcome>>>,
}

impl Grid {
    pub fn new(names: Names) -> Self {
        Self { names, outcomes: IndexMap::new() }
    }

    /// Has each broker do `trial` once a round, until it misses.
    pub fn fill(
        &mut self,
        contest: &Contest,
        (name, size): (&str, u32),
        trial: impl Fn(&Contender) -> Result<Timed>,
    ) -> Result<()> {
        let rounds = contest.take_turns(&format!("{name} at {size}"), |contender, rounds| {
            if rounds.iter().all(Outcome::is_ok) {
                rounds.push(trial(contender).map_err(Miss::from));
                contender.rest();
            }
            Ok(())
        })?;
        let brokers = rounds.into_iter().map(|(name, all)| (name, median_of(all)));
        self.outcomes.entry(name.into()).or_default().insert(size, brokers.collect());
        Ok(())
    }

    /// Prints it, and fails if any check has.
    pub fn report(&self, as_json: bool) -> Result<()> {
        match as_json {
            true => writeln!(io::stdout(), "{:#}", self.document())?,
            false => self.print(&mut io::stdout())?,
        }
        let mut all = self.outcomes.values().flat_map(IndexMap::values).flat_map(IndexMap::values);
        ensure!(!all.any(|it| matches!(it, Err(Miss::Failed(_)))), "a check failed");
        Ok(())
    }

    fn document(&self) -> serde_json::Value {
        let ([whole, last], mut document) = (self.names.keys, json!({}));
        for (load, sizes) in &self.outcomes {
            for (size, brokers) in sizes {
                for (broker, outcome) in brokers {
                    let cell = &mut document[whole][load][size.to_string()][broker];
                    match outcome {
                        Ok(Timed { speed, extra }) => {
                            *cell = json!(speed);
                            cell[last] = json!(extra);
                        }
                        Err(miss) => *cell = json!(miss),
                    }
                }
            }
        }
        document
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let [load, size, rate, last] = self.names.titles;
        let (cpu, busy) = (["Per CPU s", "Lead in CPU"], ["Broker busy", "Load busy"]);
        let titles = [&[load, size, "Broker", rate, "Lead"][..], &cpu, &busy, &[last]].concat();
        let (mut rows, mut notes) = (Vec::new(), String::new());
        for (load, sizes) in &self.outcomes {
            for (size, brokers) in sizes {
                let mut labels = [load.clone(), size.to_string()];
                for (index, (broker, outcome)) in brokers.iter().enumerate() {
                    let mut row = Vec::from(std::mem::take(&mut labels));
                    row.push(broker.clone());
                    match outcome {
                        Ok(Timed { speed, extra }) => {
                            let first = brokers[0].as_ref().ok().filter(|_| index > 0);
                            row.extend(speed_cells(*speed, first.map(|it| it.speed), |it| {
                                1e9 / it
                            }));
                            row.push(cell(*extra));
                        }
                        Err(miss) => {
                            row.push(miss.mark().into());
                            notes += &format!("{load} at {size}, {broker}: {miss}\n");
                        }
                    }
                    row.resize(titles.len(), String::new());
                    rows.push(row);
                }
            }
        }
        table(&titles, &rows, 3, out)?;
        write!(out, "\n{LEGEND}\n{last}: {}\n\n{notes}", self.names.legend)
    }
}

/// A miss in any round stands for them all.
fn median_of(rounds: Vec<Outcome>) -> Outcome {
    let timed = rounds.into_iter().collect::<Result<Vec<_>, _>>()?;
    let speed = Speed::median(timed.iter().map(|it| it.speed));
    Ok(Timed { speed, extra: median(timed.iter().filter_map(|it| it.extra)) })
}
