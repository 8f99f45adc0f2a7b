//! The queues' timings: summed, or for each that has been busy lately.

use std::{fmt, time::Duration};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter},
};

use super::queues::{Detail, labels};
use crate::{
    admin::latency::{Latency, Sample},
    connection::Stage,
    metrics::Scale,
    queue::{Nanos, QueueReport, Stall},
    topology::Topology,
};

const HELP: [&str; 3] = [
    "From a publish to the message's first delivery.",
    "From a delivery to its ack.",
    "From a publish to its confirm.",
];

/// A queue's vhost and name, or `None` for all queues together.
type Names = Option<[String; 2]>;

#[derive(Debug)]
pub(super) struct LatencySeries {
    samples: Vec<(Names, Sample)>,
    oldest_ages: Vec<(Names, Nanos)>,
}

impl LatencySeries {
    pub fn new(
        topology: &Topology,
        latency: &Latency,
        reports: &[QueueReport],
        detail: &Detail,
    ) -> Self {
        let names = |id| labels(topology, id).map(Some);
        let ages = reports.iter().filter_map(|it| Some((it.oldest_age?, names(it.id)?)));
        if matches!(detail, Detail::Aggregated) {
            let oldest = ages.map(|(age, _)| age).max().unwrap_or(0);
            return Self {
                samples: vec![(None, latency.total.clone())],
                oldest_ages: vec![(None, oldest)],
            };
        }
        let samples = latency.totals.iter().filter_map(|(&id, it)| Some((names(id)?, it.clone())));
        Self {
            samples: samples.collect(),
            oldest_ages: ages.map(|(age, names)| (names, age)).collect(),
        }
    }
}

impl Collector for LatencySeries {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        let scale = Scale::of_times();
        for (stage, help) in Stage::ALL.into_iter().zip(HELP) {
            let name = format!("queue_{}_seconds", stage.name());
            let mut family = page.encode_descriptor(&name, help, None, MetricType::Histogram)?;
            for (names, sample) in &self.samples {
                if names.is_none() || sample.times(stage).count() > 0 {
                    scale.encode(sample.times(stage), family.encode_family(&pairs(names))?)?;
                }
            }
        }
        let (name, help) = ("queue_oldest_message_age_seconds", "Of the messages that wait.");
        let mut family = page.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (names, age) in &self.oldest_ages {
            family.encode_family(&pairs(names))?.encode_gauge(&seconds(*age))?;
        }
        let help = "For how long messages have waited with every consumer at its prefetch.";
        let mut family =
            page.encode_descriptor("queue_prefetch_wait_seconds", help, None, MetricType::Counter)?;
        for (names, sample) in self.samples.iter().filter(|(names, _)| names.is_some()) {
            let waited = ConstCounter::new(seconds(sample.stalled(Stall::Prefetch)));
            waited.encode(family.encode_family(&pairs(names))?)?;
        }
        Ok(())
    }
}

fn pairs(names: &Names) -> Vec<(&str, &str)> {
    ["vhost", "queue"].into_iter().zip(names.iter().flatten().map(String::as_str)).collect()
}

fn seconds(time: Nanos) -> f64 {
    Duration::from_nanos(time).as_secs_f64()
}
