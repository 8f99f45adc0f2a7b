//! Takes the measurements of one contender.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::contender::Contender;
use crate::{
    client::Client,
    gauge::{median, own_cpu_time},
    load::{Load, Sample, Target},
    workload::Workload,
};

const IDLE_CONNECTIONS: u32 = 2000;

/// How fast a broker went, and at what cost.
#[derive(Clone, Copy, Serialize)]
pub struct Speed {
    pub deliveries_per_second: f64,
    pub cpu_nanos_per_delivery: Option<f64>,
    /// In cores. Where the load's is near 1 and the broker's is not, the load is the limit.
    pub broker_busy: Option<f64>,
    pub load_busy: f64,
}

impl Speed {
    /// Times `work`, which returns how many messages it moved.
    pub fn of(contender: &Contender, work: impl FnOnce() -> Result<u64>) -> Result<Self> {
        let (broker_before, load_before) = (contender.cpu_time(), own_cpu_time());
        let began = Instant::now();
        let count = work()? as f64;
        let (elapsed, load_time) = (began.elapsed(), own_cpu_time() - load_before);
        let broker_time =
            contender.cpu_time().zip(broker_before).map(|(now, then)| now.saturating_sub(then));
        // It is counted in clock ticks, and the work may have taken less than one.
        let broker_time = broker_time.filter(|time| !time.is_zero());
        Ok(Self {
            deliveries_per_second: count / elapsed.as_secs_f64(),
            cpu_nanos_per_delivery: broker_time.map(|time| time.as_nanos() as f64 / count),
            broker_busy: broker_time.map(|time| time.div_duration_f64(elapsed)),
            load_busy: load_time.div_duration_f64(elapsed),
        })
    }

    /// The median of each figure on its own.
    pub fn median(rounds: impl Iterator<Item = Self> + Clone) -> Self {
        let median = |figure: fn(Self) -> Option<f64>| median(rounds.clone().filter_map(figure));
        Self {
            deliveries_per_second: median(|it| Some(it.deliveries_per_second)).unwrap_or(0.0),
            cpu_nanos_per_delivery: median(|it| it.cpu_nanos_per_delivery),
            broker_busy: median(|it| it.broker_busy),
            load_busy: median(|it| Some(it.load_busy)).unwrap_or(0.0),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub speed: Speed,
    pub p50_micros: Option<f64>,
    pub p99_micros: Option<f64>,
    pub crossings_per_delivery: Option<f64>,
}

impl Measurement {
    pub fn take(
        contender: &Contender,
        workload: &Workload,
        warm_up: Duration,
        duration: Duration,
    ) -> Result<Self> {
        let crossings_before = contender.crossings();
        let mut load = Load::start(workload, &contender.target)?;
        load.run_for(warm_up)?;
        let mut sample = Sample::default();
        let speed = Speed::of(contender, || {
            load.skip();
            sample = load.run_for(duration)?;
            Ok(sample.received)
        })?;
        load.finish()?.check()?;
        if let Some(mut admin) = load.admin.take() {
            admin.remove(workload)?;
            admin.close()?;
        }
        ensure!(sample.received > 0, "nothing was delivered");
        let crossings = contender.crossings().zip(crossings_before);
        Ok(Self {
            speed,
            p50_micros: sample.latency.micros(0.5),
            p99_micros: sample.latency.micros(0.99),
            crossings_per_delivery: crossings
                .map(|(now, then)| (now.0 - then.0) / (now.1 - then.1)),
        })
    }

    /// The median of each figure on its own.
    pub fn median(rounds: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> Option<f64>| median(rounds.iter().filter_map(figure));
        Self {
            speed: Speed::median(rounds.iter().map(|it| it.speed)),
            p50_micros: median(|it| it.p50_micros),
            p99_micros: median(|it| it.p99_micros),
            crossings_per_delivery: median(|it| it.crossings_per_delivery),
        }
    }
}

#[derive(Serialize)]
pub struct Footprint {
    pub start_seconds: f64,
    pub idle_bytes: u64,
    /// For a connection with one open channel.
    pub bytes_per_connection: u64,
}

impl Footprint {
    /// `None` unless the contender is a broker that we started, which has had no load yet.
    pub fn take(contender: &Contender, settle: Duration) -> Result<Option<Self>> {
        let (Some(started), Target::Broker(uri)) = (&contender.started, &contender.target) else {
            return Ok(None);
        };
        let resident = || {
            thread::sleep(settle);
            started.process.resident_bytes()
        };
        let idle_bytes = resident();
        let clients = (0..IDLE_CONNECTIONS).map(|_| Client::open(uri, 1));
        let clients = clients.collect::<Result<Vec<_>>>()?;
        let bytes_per_connection =
            resident().saturating_sub(idle_bytes) / u64::from(IDLE_CONNECTIONS);
        clients.into_iter().try_for_each(Client::close)?;
        Ok(Some(Self {
            start_seconds: started.start_time.as_secs_f64(),
            idle_bytes,
            bytes_per_connection,
        }))
    }
}
