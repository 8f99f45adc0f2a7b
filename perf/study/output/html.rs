//! The report: one page, without scripts or links. `maud` escapes every text in it.

use indexmap::IndexSet;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::{
    bars::bars,
    plot::{Dot, Line, plot},
    scale::{self, Scale},
    summary::{LEGEND, Summary, duration},
};
use crate::{
    study::results::{PERCENTILES, Point, Results, Series},
    table::figure,
};

pub fn page(results: &Results) -> Markup {
    let charts = Charts::new(results);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (results.title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (results.title) }
                p.settings {
                    "leveret-perf " (env!("CARGO_PKG_VERSION"))
                    @for (flag, value) in &results.settings { " " code { "--" (flag) (operand(value)) } }
                }
                @if let Some(reason) = &results.ended_early {
                    p.alert { "Ended early: " (reason) }
                }
                @if !results.series.is_empty() {
                    @if results.is_sweep {
                        h2 { "The sweep " small { "A ring marks the knee." } }
                        section.curves { (charts.curves()) }
                    }
                    h2 { "Throughput " small { "Messages a second. Whiskers span the rounds." } }
                    section { @for series in &results.series { (charts.throughput(series)) } }
                    h2 { "Latency by percentile" }
                    section { @for series in &results.series { (charts.percentiles(series)) } }
                    h2 { "All figures" }
                    (table(&Summary::new(results)))
                    ul.notes { li { (LEGEND) } @for note in &results.notes { li { (note) } } }
                }
            }
        }
    }
}

/// What follows a flag on the command line.
fn operand(value: &Value) -> String {
    match value {
        Value::Bool(_) => String::new(),
        Value::Array(items) => {
            format!(" {}", items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
        }
        number => format!(" {number}"),
    }
}

fn table(Summary { titles, rows, labels }: &Summary) -> Markup {
    html! {
        table {
            tr { @for (at, title) in titles.iter().enumerate() { th.label[at < *labels] { (title) } } }
            @for row in rows {
                tr { @for (at, text) in row.iter().enumerate() { td.label[at < *labels] { (text) } } }
            }
        }
    }
}

/// All charts have the same scales and colours, so that they can be compared by eye.
struct Charts<'a> {
    results: &'a Results,
    axis: &'a str,
    /// The values of the first axis.
    values: IndexSet<&'a str>,
    rates: Scale,
    latencies: Scale,
}

impl<'a> Charts<'a> {
    fn new(results: &'a Results) -> Self {
        let points = || results.points().map(|(_, point)| point);
        let mut values: IndexSet<_> = points().map(|it| it.values[0].as_str()).collect();
        // Series may lack different values. The sort is stable, so names keep their order.
        values.sort_by_key(|value| value.parse::<u32>().ok());
        let latencies = points().flat_map(|it| it.latency_micros.values().copied());
        Self {
            results,
            axis: &results.axes[0],
            values,
            rates: Scale::linear(points().map(|it| it.fastest_per_second), scale::count),
            latencies: Scale::logarithmic(latencies, scale::micros),
        }
    }

    fn number(&self, point: &Point) -> usize {
        self.values.get_index_of(point.values[0].as_str()).expect("every value is listed")
    }

    /// A number needs its setting's name, and an exchange type does not.
    fn label(&self, point: &Point) -> String {
        let value = &point.values[0];
        if self.results.is_sweep { format!("{} {value}", self.axis) } else { value.clone() }
    }

    fn throughput(&self, series: &Series) -> Markup {
        bars(series, &self.rates, |it| (self.label(it), self.number(it)))
    }

    fn percentiles(&self, series: &Series) -> Markup {
        let line = |point: &Point| {
            let dot = |(at, (name, &y)): (usize, (&&str, &f64))| Dot {
                x: at as f64,
                y,
                is_knee: false,
                hint: format!("{name}: {}", duration(y)),
            };
            Line {
                name: self.label(point),
                number: self.number(point),
                dots: point.latency_micros.iter().enumerate().map(dot).collect(),
            }
        };
        let lines: Vec<_> = series.points.iter().map(line).collect();
        let names = Scale::steps(PERCENTILES.map(|(name, _)| name));
        plot(&series.name, "percentile", &names, &self.latencies, &lines)
    }

    fn curves(&self) -> Markup {
        let by_value = self.lines(|it| Some((self.number(it) as f64, it.messages_per_second)));
        let by_rate = self.lines(|it| Some((it.messages_per_second, it.latency("p99")?)));
        let (values, rate) = (Scale::steps(&self.values), "messages a second");
        html! {
            (plot("Messages a second", self.axis, &values, &self.rates, &by_value))
            (plot("p99 latency against throughput", rate, &self.rates, &self.latencies, &by_rate))
        }
    }

    /// A line for each series, through the points that `position` has a place for.
    fn lines(&self, position: impl Fn(&Point) -> Option<(f64, f64)>) -> Vec<Line> {
        let dot = |it: &Point| {
            let (rate, p99) = (figure(it.messages_per_second), duration(it.latency("p99")?));
            let hint = format!("{}: {rate}/s, p99 {p99}", self.label(it));
            position(it).map(|(x, y)| Dot { x, y, is_knee: it.knee, hint })
        };
        let line = |(number, series): (usize, &Series)| Line {
            name: series.name.clone(),
            number,
            dots: series.points.iter().filter_map(dot).collect(),
        };
        self.results.series.iter().enumerate().map(line).collect()
    }
}
