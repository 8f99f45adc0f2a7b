//! One feature at one depth on one broker, from declaring its queue to deleting it.

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Options, driver::Driver, rows::Feature, topology::Topology};
use crate::{
    client::Client,
    compare::{contender::Contender, measure::Speed},
    gauge::median,
    load::Target,
};

const LEAST_TTL: Duration = Duration::from_millis(1);
/// A broker is at rest once it uses under a fifth of a core for this long.
const REST: Duration = Duration::from_millis(100);
const MOST_RESTS: usize = 30;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Timed {
        #[serde(flatten)]
        speed: Speed,
        /// `None` where the messages wait outside any queue.
        waiting: Option<f64>,
    },
    Missed(Miss),
}

/// Why there is no figure.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    Lacking(String),
    TooSlow(String),
    Failed(String),
}

impl Miss {
    pub fn mark(&self) -> &'static str {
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

impl Outcome {
    pub fn speed(&self) -> Option<Speed> {
        match self {
            Self::Timed { speed, .. } => Some(*speed),
            Self::Missed(_) => None,
        }
    }

    /// A miss in any round stands for them all.
    pub fn median(rounds: Vec<Self>) -> Self {
        let mut timed = Vec::new();
        for round in rounds {
            let Self::Timed { speed, waiting } = round else { return round };
            timed.push((speed, waiting));
        }
        let speed = Speed::median(timed.iter().map(|it| it.0));
        Self::Timed { speed, waiting: median(timed.iter().filter_map(|it| it.1)) }
    }
}

pub struct Trial<'a> {
    pub contender: &'a Contender,
    pub feature: Feature,
    pub depth: u64,
    pub options: &'a Options,
}

impl Trial<'_> {
    pub fn run(&self) -> Outcome {
        let outcome = self.measure().unwrap_or_else(|error| {
            let miss = error.downcast().unwrap_or_else(|error| Miss::Failed(format!("{error:#}")));
            Outcome::Missed(miss)
        });
        self.let_broker_rest();
        outcome
    }

    fn measure(&self) -> Result<Outcome> {
        let rules = &self.options.rules;
        let ttl = if self.feature == Feature::Expiry { self.find_ttl()? } else { Duration::ZERO };
        self.with_queue(self.depth, ttl, |driver| {
            driver.run_for(rules.warm_up())?;
            let speed = Speed::of(self.contender, || driver.run_for(rules.seconds))?;
            let waiting = driver.finish(self.depth)?.map(|count| count as f64);
            Ok(Outcome::Timed { speed, waiting })
        })
    }

    /// The messages that wait to expire are the rate times the TTL, so the TTL for a depth follows
    /// from this broker's rate.
    fn find_ttl(&self) -> Result<Duration> {
        let speed = self.with_queue(1, LEAST_TTL, |driver| {
            driver.run_for(self.options.rules.warm_up())?;
            Speed::of(self.contender, || driver.run_for(self.options.rules.warm_up()))
        })?;
        let rate = speed.deliveries_per_second;
        let ttl = Duration::from_secs_f64(self.depth as f64 / rate).max(LEAST_TTL);
        let too_slow =
            Miss::TooSlow(format!("at {rate:.0} a second, filling would take {ttl:.0?}"));
        ensure!(ttl < self.options.fill_seconds, too_slow);
        Ok(ttl)
    }

    /// Messages that are to expire are spread over their `ttl`, as they would be in a steady flow.
    fn with_queue<T>(
        &self,
        depth: u64,
        ttl: Duration,
        work: impl FnOnce(&mut Driver<'_>) -> Result<T>,
    ) -> Result<T> {
        let (Target::Broker(uri) | Target::Relay(uri)) = &self.contender.target;
        let channels = *self.feature.cycle().worker_channels().end();
        let (topology, mut client) = (Topology::new(self.feature), Client::open(uri, channels)?);
        let declared = topology.declare(&mut client, depth, ttl.as_millis() as i64);
        let result = declared.and_then(|()| {
            let mut driver = Driver::new(client, &topology)?;
            driver.fill(depth, ttl, Instant::now() + self.options.fill_seconds)?;
            work(&mut driver)
        });
        let deleted = topology.delete(uri);
        result.and_then(|value| deleted.map(|()| value))
    }

    /// The next broker has the same core, and should not share it with this one's tidying up.
    fn let_broker_rest(&self) {
        for _ in 0..MOST_RESTS {
            let Some(before) = self.contender.cpu_time() else { return };
            thread::sleep(REST);
            if self.contender.cpu_time().is_none_or(|now| now < before + REST / 5) {
                return;
            }
        }
    }
}
