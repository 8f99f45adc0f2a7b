//! `leveret-perf sweep`: one load at each value of one or two settings.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};

use super::{
    Case, Plan, Study,
    knee::Knee,
    route::{Kind, Route},
};
use crate::{
    load::STAMP_LEN,
    options::name_of,
    traffic::{MAX_SIZE, Traffic},
};

#[derive(Args)]
pub struct Options {
    /// A setting and its values, as in `prefetch=1,10,100`. Give it twice for a grid
    ///
    /// The settings are prefetch, ack-batch, confirm-window, size, rate, producers and consumers.
    /// The knee is sought along the first.
    #[arg(long = "vary", value_name = "SETTING=VALUES", required = true, value_parser = axis)]
    axes: Vec<Axis>,
    #[command(flatten)]
    study: Study,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Setting {
    Prefetch,
    AckBatch,
    ConfirmWindow,
    Size,
    Rate,
    Producers,
    Consumers,
}

#[derive(Clone)]
struct Axis {
    setting: Setting,
    values: BTreeSet<u32>,
}

impl Setting {
    fn bounds(self) -> (u32, u32) {
        match self {
            Self::Prefetch | Self::Producers | Self::Consumers => (1, u16::MAX.into()),
            Self::Size => (STAMP_LEN as u32, MAX_SIZE as u32),
            Self::AckBatch | Self::ConfirmWindow | Self::Rate => (1, 1_000_000_000),
        }
    }

    /// `value` is within the bounds.
    fn apply(self, value: u32, traffic: &mut Traffic) {
        match self {
            Self::Prefetch => traffic.qos = value as u16,
            Self::AckBatch => traffic.multi_ack_every = value,
            Self::ConfirmWindow => traffic.confirm = Some(value.into()),
            Self::Size => traffic.size = value.into(),
            Self::Rate => traffic.rate = Some(value.into()),
            Self::Producers => traffic.producers = value as u16,
            Self::Consumers => traffic.consumers = value as u16,
        }
    }

    /// The flag that it stands in for.
    fn flag(self) -> &'static str {
        match self {
            Self::Prefetch => "qos",
            Self::AckBatch => "multi-ack-every",
            Self::ConfirmWindow => "confirm",
            Self::Size => "size",
            Self::Rate => "rate",
            Self::Producers => "producers",
            Self::Consumers => "consumers",
        }
    }

    /// A flag that is given, and would leave this setting without effect.
    fn overruled_by(self, traffic: &Traffic) -> Option<&'static str> {
        match self {
            Self::Prefetch | Self::AckBatch if traffic.autoack => Some("--autoack"),
            Self::ConfirmWindow if traffic.ptxsize.is_some() => Some("--ptxsize"),
            _ => None,
        }
    }

    fn knee(self) -> Knee {
        match self {
            Self::Size => Knee::Falling,
            Self::Rate => Knee::Sustained,
            _ => Knee::Rising,
        }
    }
}

fn axis(text: &str) -> Result<Axis> {
    let (name, values) = text.split_once('=').context("it must look like prefetch=1,10,100")?;
    let setting = Setting::from_str(name, false).map_err(|_| {
        let names: Vec<_> = Setting::value_variants().iter().map(name_of).collect();
        anyhow!("the settings are {}", names.join(", "))
    })?;
    let (least, most) = setting.bounds();
    let value = |text: &str| {
        let value = text.trim().parse().ok().filter(|it| (least..=most).contains(it));
        value.with_context(|| format!("{name} takes whole numbers from {least} to {most}"))
    };
    Ok(Axis { setting, values: values.split(',').map(value).collect::<Result<_>>()? })
}

pub fn run(Options { axes, study }: &Options) -> Result<()> {
    ensure!(axes.len() <= 2, "--vary can be given once or twice");
    ensure!(axes.len() == 1 || axes[0].setting != axes[1].setting, "--vary has one setting twice");
    let route = Route { kind: Kind::Direct, bindings: 1 };
    let mut cases = vec![Case { values: Vec::new(), traffic: study.traffic.clone(), route }];
    for Axis { setting, values } in axes {
        if let Some(flag) = setting.overruled_by(&study.traffic) {
            bail!("{} has no effect with {flag}", name_of(setting));
        }
        let with = |value: u32, mut case: Case| {
            setting.apply(value, &mut case.traffic);
            case.values.push(value.to_string());
            case
        };
        let at_value = |&value| cases.iter().map(move |case: &Case| with(value, case.clone()));
        cases = values.iter().flat_map(at_value).collect();
    }
    let left_out = cases.extract_if(.., |case| case.traffic.never_acks()).count();
    ensure!(!cases.is_empty(), "every ack batch is above the prefetch, so no ack would be sent");
    cases.iter_mut().for_each(|case| shorten_backlog(&mut case.traffic));
    let names: Vec<_> = axes.iter().map(|axis| name_of(&axis.setting)).collect();
    let note = format!("Cases left out for an ack batch above the prefetch: {left_out}.");
    study.run(&Plan {
        title: format!("Sweep of {}", names.join(" and ")),
        axes: names,
        varied_flags: axes.iter().map(|axis| axis.setting.flag()).collect(),
        cases,
        knee: Some(axes[0].setting.knee()),
        notes: Vec::from_iter((left_out > 0).then_some(note)),
    })
}

/// Slow consumers would take longer than a measurement to work through the usual window. They get
/// a queue that is just long enough to refill every prefetch.
fn shorten_backlog(traffic: &mut Traffic) {
    const SPARE: u64 = 32;
    let is_slow =
        traffic.consumer_latency > 0 || traffic.round_trip > 0 || traffic.consumer_rate.is_some();
    if is_slow && traffic.qos > 0 && traffic.rate.is_none() {
        let prefetched = u64::from(traffic.qos) * traffic.consumer_count() as u64;
        traffic.in_flight.get_or_insert(2 * prefetched + SPARE);
    }
}
