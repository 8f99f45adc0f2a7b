//! The table of results, for the terminal and the report.

use std::io::{self, Write};

use crate::{
    study::results::{Point, Results, Series},
    table::{figure, percent, table},
};

const SHOWN_PERCENTILES: [&str; 3] = ["p50", "p99", "p99.9"];
pub const LEGEND: &str =
    "Figures are medians over the rounds. Spread is from the slowest round to the fastest.";

pub struct Summary {
    pub titles: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, say what was measured.
    pub labels: usize,
}

impl Summary {
    pub fn new(results: &Results) -> Self {
        let mut titles = vec!["Broker".to_owned()];
        titles.extend(results.axes.iter().map(|axis| axis[..1].to_uppercase() + &axis[1..]));
        let labels = titles.len();
        titles.extend(["Messages/s", "Spread"].map(String::from));
        titles.extend(SHOWN_PERCENTILES.map(String::from));
        titles.push("Load busy".into());
        titles.extend(results.is_sweep.then(|| "Knee".into()));
        let row = |(series, it): (&Series, &Point)| {
            let mut row = vec![series.broker.clone()];
            row.extend(it.values.iter().cloned());
            row.extend([figure(it.messages_per_second), spread(it)]);
            row.extend(
                SHOWN_PERCENTILES.map(|name| it.latency(name).map(duration).unwrap_or_default()),
            );
            row.push(percent(it.load_busy) + limit_mark(it));
            row.extend(results.is_sweep.then(|| if it.knee { "knee" } else { "" }.into()));
            row
        };
        Self { titles, rows: results.points().map(row).collect(), labels }
    }
}

pub fn limit_mark(point: &Point) -> &'static str {
    if point.generator_limited { "*" } else { "" }
}

/// Latencies span six powers of ten, so each has its own unit.
pub fn duration(micros: f64) -> String {
    match micros {
        1e6.. => figure(micros / 1e6) + " s",
        1e3.. => figure(micros / 1e3) + " ms",
        _ => figure(micros) + " µs",
    }
}

fn spread(point: &Point) -> String {
    match point.rounds.len() {
        1 => "one round".into(),
        _ => format!("{}–{}", figure(point.slowest_per_second), figure(point.fastest_per_second)),
    }
}

pub fn print(results: &Results, out: &mut impl Write) -> io::Result<()> {
    let Summary { titles, rows, labels } = Summary::new(results);
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}\n", results.title)?;
    table(&titles.iter().map(String::as_str).collect::<Vec<_>>(), &rows, labels, out)?;
    writeln!(out, "\n{LEGEND}")?;
    results.notes.iter().try_for_each(|note| writeln!(out, "{note}"))
}
