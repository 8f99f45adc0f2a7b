//! The queues' timings: summed, or for each that has been busy lately.

use std::fmt;

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use super::queues::{Detail, labels};
use crate::{
    admin::latency::{Latency, Sample},
    connection::Stage,
    metrics::Scale,
    topology::Topology,
};

const HELP: [&str; 3] = [
    "From a publish to the message's first delivery.",
    "From a delivery to its ack.",
    "From a publish to its confirm.",
];

/// Each with its vhost and name, unless it is the sum.
#[derive(Debug)]
pub(super) struct LatencySeries(Vec<(Option<[String; 2]>, Sample)>);

impl LatencySeries {
    pub fn new(topology: &Topology, latency: &Latency, detail: &Detail) -> Self {
        if matches!(detail, Detail::Aggregated) {
            return Self(vec![(None, latency.total.clone())]);
        }
        let each = latency.totals.iter();
        Self(each.filter_map(|(&id, it)| Some((Some(labels(topology, id)?), it.clone()))).collect())
    }
}

impl Collector for LatencySeries {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        let scale = Scale::of_times();
        for (stage, help) in Stage::ALL.into_iter().zip(HELP) {
            let name = format!("queue_{}_seconds", stage.name());
            let mut family = page.encode_descriptor(&name, help, None, MetricType::Histogram)?;
            for (names, sample) in &self.0 {
                let labels: Vec<_> = ["vhost", "queue"]
                    .into_iter()
                    .zip(names.iter().flatten().map(String::as_str))
                    .collect();
                if names.is_none() || sample.times(stage).count() > 0 {
                    scale.encode(sample.times(stage), family.encode_family(&labels)?)?;
                }
            }
        }
        Ok(())
    }
}
