//! Writes one of RabbitMQ's families. As there, a name that ends in `_total` is a counter's.

use std::fmt;

use prometheus_client::{
    encoding::{DescriptorEncoder, EncodeLabelSet, MetricEncoder, NoLabelSet},
    metrics::MetricType,
};

pub(super) struct Page<'a>(pub DescriptorEncoder<'a>);

impl Page<'_> {
    /// The name comes without `rabbitmq_`.
    pub fn value(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        let (kind, name) = describe(name);
        put(self.0.encode_descriptor(&name, help, None, kind)?, kind, value)
    }

    pub fn family<L: EncodeLabelSet>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (L, u64)>,
    ) -> fmt::Result {
        let (kind, name) = describe(name);
        let mut family = self.0.encode_descriptor(&name, help, None, kind)?;
        samples
            .into_iter()
            .try_for_each(|(labels, value)| put(family.encode_family(&labels)?, kind, value))
    }
}

fn describe(name: &str) -> (MetricType, String) {
    match name.strip_suffix("_total") {
        Some(name) => (MetricType::Counter, format!("rabbitmq_{name}")),
        None => (MetricType::Gauge, format!("rabbitmq_{name}")),
    }
}

fn put(mut encoder: MetricEncoder<'_>, kind: MetricType, value: u64) -> fmt::Result {
    match kind {
        MetricType::Counter => encoder.encode_counter::<NoLabelSet, _, u64>(&value, None),
        _ => encoder.encode_gauge(&value.try_into().unwrap_or(i64::MAX)),
    }
}
