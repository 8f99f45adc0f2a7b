//! What a study found. Every output is a view of this, and the JSON is this.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Case, Plan, Study, broker::Broker};
use crate::{
    gauge::{SATURATED, median},
    load::Sample,
};

pub const PERCENTILES: [(&str, f64); 6] = [
    ("p50", 0.5),
    ("p75", 0.75),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("p99.99", 0.9999),
];

/// By the names in `PERCENTILES`. Empty if nothing was delivered.
type Percentiles = IndexMap<&'static str, f64>;

#[derive(Clone, Serialize)]
pub struct Round {
    pub messages_per_second: f64,
    latency_micros: Percentiles,
    /// The share of a core that this process worked for, without its spinning.
    load_busy: f64,
}

impl Round {
    pub fn new(sample: &Sample, cpu_time: Duration) -> Self {
        let percentile = |&(name, at)| Some((name, sample.latency.micros(at)?));
        Self {
            messages_per_second: sample.rate(sample.received),
            latency_micros: PERCENTILES.iter().filter_map(percentile).collect(),
            load_busy: cpu_time.saturating_sub(sample.spun).div_duration_f64(sample.elapsed),
        }
    }
}

/// One case on one broker. Each figure is the median of its rounds.
#[derive(Serialize)]
pub struct Point {
    /// One for each axis.
    pub values: Vec<String>,
    pub offered_per_second: Option<f64>,
    pub messages_per_second: f64,
    pub slowest_per_second: f64,
    pub fastest_per_second: f64,
    pub latency_micros: Percentiles,
    pub load_busy: f64,
    pub generator_limited: bool,
    pub knee: bool,
    pub rounds: Vec<Round>,
}

impl Point {
    /// `None` without any round.
    fn new(Case { values, traffic, .. }: &Case, rounds: &[Round]) -> Option<Self> {
        let rates = || rounds.iter().map(|it| it.messages_per_second);
        let percentile = |&(name, _)| {
            Some((
                name,
                median(rounds.iter().filter_map(|it| it.latency_micros.get(name).copied()))?,
            ))
        };
        let load_busy = median(rounds.iter().map(|it| it.load_busy))?;
        Some(Self {
            values: values.clone(),
            offered_per_second: traffic.rate.map(|rate| rate * traffic.producer_count() as f64),
            messages_per_second: median(rates())?,
            slowest_per_second: rates().reduce(f64::min)?,
            fastest_per_second: rates().reduce(f64::max)?,
            latency_micros: PERCENTILES.iter().filter_map(percentile).collect(),
            load_busy,
            generator_limited: load_busy >= SATURATED,
            knee: false,
            rounds: rounds.into(),
        })
    }

    pub fn latency(&self, percentile: &str) -> Option<f64> {
        self.latency_micros.get(percentile).copied()
    }
}

/// The points along the first axis, for one broker and one value of the second.
#[derive(Serialize)]
pub struct Series {
    pub name: String,
    pub broker: String,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Results {
    pub title: String,
    pub axes: Vec<String>,
    /// The flags that all cases share, by their long names.
    pub settings: Map<String, Value>,
    /// Why not everything was measured.
    pub ended_early: Option<String>,
    pub notes: Vec<String>,
    pub series: Vec<Series>,
    #[serde(skip)]
    pub is_sweep: bool,
}

impl Results {
    /// `rounds` is by broker and case.
    pub fn new(
        study: &Study,
        plan: &Plan,
        brokers: &[Broker],
        rounds: &[Vec<Vec<Round>>],
        ending: &Result<()>,
    ) -> Self {
        let mut all = IndexMap::new();
        for (index, case) in plan.cases.iter().enumerate() {
            for (Broker { name: broker, .. }, rounds) in brokers.iter().zip(rounds) {
                let Some(point) = Point::new(case, &rounds[index]) else { continue };
                let name = match plan.label(case, 1) {
                    rest if rest.is_empty() => broker.clone(),
                    rest => format!("{broker}, {rest}"),
                };
                let new = Series { name: name.clone(), broker: broker.clone(), points: Vec::new() };
                all.entry(name).or_insert(new).points.push(point);
            }
        }
        for Series { points, .. } in all.values_mut() {
            if let Some(index) = plan.knee.and_then(|knee| knee.find(points)) {
                points[index].knee = true;
            }
        }
        let mut results = Self {
            title: study.id.clone().unwrap_or_else(|| plan.title.clone()),
            axes: plan.axes.clone(),
            settings: settings(study, plan),
            ended_early: ending.as_ref().err().map(|error| format!("{error:#}")),
            notes: plan.notes.clone(),
            series: all.into_values().collect(),
            is_sweep: plan.knee.is_some(),
        };
        results.explain(plan);
        results
    }

    pub fn points(&self) -> impl Iterator<Item = (&Series, &Point)> {
        self.series.iter().flat_map(|series| series.points.iter().map(move |point| (series, point)))
    }

    fn explain(&mut self, plan: &Plan) {
        let knee = plan.knee.map(|knee| {
            let definition = knee.definition();
            format!(
                "The knee is {definition}. A series without one did not bend within these values."
            )
        });
        let unpaced = self
            .points()
            .any(|(_, it)| it.offered_per_second.is_none())
            .then_some("Without --rate, latency is mostly the wait behind the messages in flight.");
        let limited = self.points().any(|(_, it)| it.generator_limited).then_some(
            "Warning: at * leveret-perf used all of its core, so the broker may be faster than shown.",
        );
        self.notes.extend(knee);
        self.notes.extend(unpaced.into_iter().chain(limited).map(String::from));
    }
}

fn settings(study: &Study, plan: &Plan) -> Map<String, Value> {
    let timing = json!({
        "rounds": study.rounds,
        "seconds": study.seconds.as_secs_f64(),
        "warm-up": study.warm_up().as_millis() as f64 / 1e3,
    });
    let unset = [Value::Null, json!(false), json!(0), json!([])];
    let objects = [timing, json!(study.traffic)];
    let flags = objects.iter().filter_map(Value::as_object).flatten();
    flags
        .filter(|(flag, value)| {
            !unset.contains(value) && !plan.varied_flags.contains(&flag.as_str())
        })
        .map(|(flag, value)| (flag.clone(), value.clone()))
        .collect()
}
