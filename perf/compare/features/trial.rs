//! One feature at one depth on one broker, from declaring its queue to deleting it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Options, driver::Driver, rows::Feature, topology::Topology};
use crate::{
    client::Client,
    compare::{
        contender::Contender,
        grid::{Miss, Timed},
        measure::Speed,
    },
};

const LEAST_TTL: Duration = Duration::from_millis(1);

pub struct Trial<'a> {
    pub contender: &'a Contender,
    pub feature: Feature,
    pub depth: u64,
    pub options: &'a Options,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<Timed> {
        let rules = &self.options.rules;
        let ttl = if self.feature == Feature::Expiry { self.find_ttl()? } else { Duration::ZERO };
        self.with_queue(self.depth, ttl, |driver| {
            driver.run_for(rules.warm_up())?;
            let speed = Speed::of(self.contender, || driver.run_for(rules.seconds))?;
            let waiting = driver.finish(self.depth)?.map(|count| count as f64);
            Ok(Timed { speed, extra: waiting })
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
        let uri = self.contender.uri();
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
}
