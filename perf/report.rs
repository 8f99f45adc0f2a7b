//! Runs the workload that the flags describe, and prints what happens.

use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{
    load::{Latencies, Load, Sample, Target, Verdict},
    options::Options,
};

const QUANTILES: [(&str, f64); 7] = [
    ("min", 0.0),
    ("p50", 0.5),
    ("p75", 0.75),
    ("p95", 0.95),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];
/// A run ends when the broker has owed messages and delivered none for this long.
const STALL: Duration = Duration::from_secs(10);

/// Set by the first SIGINT or SIGTERM. A second ends the process.
pub fn interruption() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

pub fn run(options: &Options) -> Result<()> {
    let mut load = Load::start(&options.workload()?, &Target::Broker(options.uri()?))?;
    let (is_interrupted, mut out) = (interruption()?, io::stdout());
    let prefix = options.id.as_ref().map_or(String::new(), |id| format!("id: {id}, "));
    let (mut total, mut samples, mut stalled) = (Sample::default(), Vec::new(), Duration::ZERO);
    let mut left = options.duration.unwrap_or(Duration::MAX);
    while !left.is_zero() {
        let sample = load.run_for(options.interval.min(left))?;
        total.add(&sample);
        let is_stalled = sample.received + sample.confirmed == 0 && load.is_waiting();
        stalled = if is_stalled { stalled + sample.elapsed } else { Duration::ZERO };
        let is_over = load.is_done() || stalled >= STALL || is_interrupted.load(Ordering::Relaxed);
        left = if is_over { Duration::ZERO } else { left.saturating_sub(sample.elapsed) };
        if options.json {
            samples.push(to_json(&sample));
        } else {
            writeln!(out, "{prefix}time {:.1} s, {}", total.elapsed.as_secs_f64(), line(&sample))?;
        }
    }
    let blockage = if stalled.is_zero() { Ok(()) } else { load.check_unblocked() };
    // A blocked connection can be neither drained nor closed.
    let verdict = if blockage.is_ok() { load.finish()? } else { load.abandon() };
    load.admin.take().map(|admin| admin.close()).transpose()?;
    if options.json {
        let summary = to_json(&total);
        let document =
            json!({ "id": options.id, "summary": summary, "check": verdict, "samples": samples });
        writeln!(out, "{document:#}")?;
    } else {
        summarise(&total, &verdict, &mut out)?;
    }
    blockage?;
    verdict.check()?;
    ensure!(stalled < STALL, "the broker sent nothing for {STALL:?}");
    Ok(())
}

/// Each count, and whether it is worth showing at zero.
fn counts(sample: &Sample) -> [(&'static str, u64, bool); 5] {
    [
        ("sent", sample.sent, true),
        ("confirmed", sample.confirmed, false),
        ("nacked", sample.nacked, false),
        ("returned", sample.returned, false),
        ("received", sample.received, true),
    ]
}

fn shown_counts(sample: &Sample) -> impl Iterator<Item = (&'static str, u64)> {
    let shown = counts(sample).into_iter().filter(|&(_, count, always)| always || count > 0);
    shown.map(|(name, count, _)| (name, count))
}

fn latencies(sample: &Sample) -> [(&'static str, &Latencies); 2] {
    [("latency", &sample.latency), ("confirm latency", &sample.confirm_latency)]
}

fn line(sample: &Sample) -> String {
    let rates = shown_counts(sample).map(|(name, it)| format!("{name} {:.0}/s", sample.rate(it)));
    let spreads = latencies(sample).into_iter().filter_map(|(name, latencies)| {
        Some(format!(
            "{name} p50/p99 {:.0}/{:.0} µs",
            latencies.micros(0.5)?,
            latencies.micros(0.99)?
        ))
    });
    rates.chain(spreads).collect::<Vec<_>>().join(", ")
}

fn summarise(total: &Sample, verdict: &Verdict, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n{:<16} {:.1} s", "time", total.elapsed.as_secs_f64())?;
    for (name, count) in shown_counts(total) {
        writeln!(out, "{name:<16} {count} messages, {:.0}/s", total.rate(count))?;
    }
    for (name, latencies) in latencies(total) {
        let show = |&(label, at)| Some(format!("{label} {:.0}", latencies.micros(at)?));
        if let Some(values) = QUANTILES.iter().map(show).collect::<Option<Vec<_>>>() {
            writeln!(out, "{name:<16} {} µs", values.join(", "))?;
        }
    }
    let Verdict { lost, duplicated, out_of_order, foreign } = verdict;
    let lost = lost.map_or("loss not checked".into(), |lost| format!("{lost} lost"));
    write!(out, "{:<16} {lost}, {duplicated} duplicated, {out_of_order} out of order", "check")?;
    if *foreign > 0 {
        write!(out, ", {foreign} from another run and not checked")?;
    }
    writeln!(out)
}

fn to_json(sample: &Sample) -> Value {
    let mut object = json!({ "seconds": sample.elapsed.as_secs_f64() });
    for (name, count, _) in counts(sample) {
        object[name] = count.into();
        object[format!("{name}_per_second")] = sample.rate(count).into();
    }
    for (name, latencies) in latencies(sample) {
        let values = QUANTILES.iter().map(|&(label, at)| Some((label, latencies.micros(at)?)));
        object[format!("{}_micros", name.replace(' ', "_"))] =
            values.collect::<Option<Value>>().into();
    }
    object
}
