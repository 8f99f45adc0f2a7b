//! What a running broker shows of itself besides AMQP: its metrics and its memory.

use std::fs;

use super::*;

pub struct Scrape(pub String);

impl Scrape {
    pub fn of(broker: &Broker) -> Self {
        Self::at(broker, "")
    }

    /// `rest` is what follows `/metrics`.
    pub fn at(broker: &Broker, rest: &str) -> Self {
        let request = ureq::get(format!("http://{}/metrics{rest}", broker.banner("metrics")));
        let request = request.config().proxy(None).timeout_global(Some(PATIENCE)).build();
        Self(request.call().unwrap().body_mut().read_to_string().unwrap())
    }

    /// The shard and value of each sample of `leveret_{series}`.
    pub fn samples(&self, series: &str) -> Vec<(usize, f64)> {
        let prefix = format!("leveret_{series}{{");
        let parse = |line: &str| {
            let (labels, value) = line.strip_prefix(&prefix)?.split_once("} ")?;
            let shard = labels.split(',').find_map(|label| label.strip_prefix("shard="))?;
            Some((shard.trim_matches('"').parse().unwrap(), value.parse().unwrap()))
        };
        self.0.lines().filter_map(parse).collect()
    }

    pub fn total(&self, series: &str) -> f64 {
        self.samples(series).iter().map(|(_, value)| value).sum()
    }

    pub fn messages(&self, counter: &str) -> f64 {
        self.total(&format!("messages_{counter}_total"))
    }
}

impl Broker {
    pub fn proc_path(&self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.program().pid().as_raw_nonzero())
    }

    /// `field` is `VmRSS` for the resident memory now, or `VmHWM` for its peak.
    pub fn memory_bytes(&self, field: &str) -> usize {
        let status = fs::read_to_string(self.proc_path("status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_matches(|it: char| !it.is_ascii_digit()).parse::<usize>().unwrap() * 1024
    }
}
