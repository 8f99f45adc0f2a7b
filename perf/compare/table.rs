//! Prints a comparison as Markdown tables.

use std::io::{self, Write};

use super::{
    Footprints, Results,
    measure::{Measurement, Speed},
};
use crate::{
    gauge::SATURATED,
    table::{cell, figure, percent, table},
};

pub const LEGEND: &str = "Lead: how many times better the first broker did than this one.\n\
                          *: the load used all of its core, so compare CPU time.";

pub fn print(results: &[Results], footprints: &Footprints, out: &mut impl Write) -> io::Result<()> {
    let titles = [
        "Scenario",
        "Broker",
        "Deliveries/s",
        "Lead",
        "CPU ns each",
        "Lead in CPU",
        "Broker busy",
        "Load busy",
        "p50 µs",
        "p99 µs",
        "Crossings",
    ];
    let mut rows = Vec::new();
    for Results { scenario, brokers } in results {
        for (index, (broker, it)) in brokers.iter().enumerate() {
            let first = (index > 0).then(|| &brokers[0]);
            rows.push(row(if index == 0 { scenario } else { "" }, broker, it, first));
        }
    }
    table(&titles, &rows, 2, out)?;
    writeln!(out, "\n{LEGEND}\n")?;
    let rows = footprints.iter().map(|(broker, it)| {
        let (idle, each) =
            (it.idle_bytes as f64 / 1024.0 / 1024.0, it.bytes_per_connection as f64 / 1024.0);
        vec![broker.clone(), format!("{:.3}", it.start_seconds), figure(idle), figure(each)]
    });
    let titles = ["Broker", "Start s", "Idle MiB", "KiB per connection"];
    table(&titles, &rows.collect::<Vec<_>>(), 1, out)
}

fn row(scenario: &str, broker: &str, it: &Measurement, first: Option<&Measurement>) -> Vec<String> {
    let mut row = vec![scenario.into(), broker.into()];
    row.extend(speed_cells(it.speed, first.map(|first| first.speed), |nanos| nanos));
    let crossings = it.crossings_per_delivery.filter(|&crossings| crossings > 0.0);
    row.extend([it.p50_micros, it.p99_micros, crossings].map(cell));
    row
}

/// The rate and the CPU time, each with the lead of `first`, then how busy broker and load were.
/// `cpu_figure` turns nanoseconds for each message into the unit of its column.
pub fn speed_cells(it: Speed, first: Option<Speed>, cpu_figure: fn(f64) -> f64) -> [String; 6] {
    let times = |value: Option<f64>| value.map_or(String::new(), |value| figure(value) + "×");
    let cpu = it.cpu_nanos_per_delivery;
    [
        figure(it.deliveries_per_second),
        times(first.map(|first| first.deliveries_per_second / it.deliveries_per_second)),
        cell(cpu.map(cpu_figure)),
        times(first.and_then(|first| Some(cpu? / first.cpu_nanos_per_delivery?))),
        it.broker_busy.map_or(String::new(), percent),
        percent(it.load_busy) + if it.load_busy >= SATURATED { "*" } else { "" },
    ]
}
