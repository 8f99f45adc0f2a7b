//! Leveret's own series for Prometheus.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet},
    metrics::MetricType,
};

use super::{Distribution, Metrics, Spread};

/// A metric's name, its help text and where a shard keeps it.
type Number = (&'static str, &'static str, fn(&Metrics) -> u64);
type Histogram = (&'static str, &'static str, fn(&Metrics) -> &Distribution);

const COUNTERS: [Number; 11] = [
    ("messages_published", "Messages received from publishers.", |it| it.messages.published),
    ("messages_unroutable", "Messages that reached no queue.", |it| it.messages.unroutable),
    ("messages_returned", "Mandatory messages sent back.", |it| it.messages.returned),
    ("messages_confirmed", "Messages confirmed to publishers.", |it| it.messages.confirmed),
    ("messages_refused", "Publishes nacked because a queue was full.", |it| it.messages.refused),
    ("messages_delivered", "Deliveries and gets, repeats included.", |it| it.messages.delivered),
    ("messages_acked", "Messages that consumers acknowledged.", |it| it.messages.acked),
    ("messages_rejected", "Messages rejected without requeue.", |it| it.messages.rejected),
    ("messages_requeued", "Delivered messages given back.", |it| it.messages.requeued),
    ("messages_dead_lettered", "Dead letters made.", |it| it.messages.dead_lettered),
    ("messages_crossed", "Messages handed to another shard.", |it| it.crossed),
];

const GAUGES: [Number; 2] = [
    ("connections", "Open connections.", |it| it.connections),
    ("queues", "Queues that the shard owns.", |it| it.queues),
];

/// A name says whether it is of times or of batch sizes.
pub const DISTRIBUTIONS: [Histogram; 9] = [
    ("publish_to_deliver_seconds", "From reading a message to writing it.", |it| {
        &it.publish_to_deliver
    }),
    ("deliver_to_ack_seconds", "From a delivery to reading its ack.", |it| &it.deliver_to_ack),
    ("turn_seconds", "One turn of the loop, without its wait.", |it| &it.turn),
    ("handoff_seconds", "From another shard sending a batch to taking it.", |it| &it.handoff),
    ("sync_seconds", "Writing and syncing one batch of the log.", |it| &it.sync),
    ("read_batch_messages", "Publishes in one socket read.", |it| &it.read_batch),
    ("write_batch_messages", "Deliveries in one socket write.", |it| &it.write_batch),
    ("handoff_batch_messages", "Messages in one batch to another shard.", |it| &it.handoff_batch),
    ("sync_batch_messages", "Persistent messages in one sync.", |it| &it.sync_batch),
];

/// How a histogram's buckets are laid out, and how many of its units make an exported one.
pub struct Scale {
    bounds: Vec<u64>,
    units: f64,
}

/// The metrics of each shard, in order.
#[derive(Debug)]
pub struct Shards(pub Vec<Metrics>);

impl Collector for Shards {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        for (name, help, value) in COUNTERS {
            self.family(&mut page, name, help, MetricType::Counter, |shard, mut encoder| {
                encoder.encode_counter::<NoLabelSet, _, u64>(&value(shard), None)
            })?;
        }
        for (name, help, value) in GAUGES {
            self.family(&mut page, name, help, MetricType::Gauge, |shard, mut encoder| {
                encoder.encode_gauge(&(value(shard) as i64))
            })?;
        }
        for (name, help, distribution) in DISTRIBUTIONS {
            let scale =
                if name.ends_with("_seconds") { Scale::of_times() } else { Scale::of_sizes() };
            self.family(&mut page, name, help, MetricType::Histogram, |shard, encoder| {
                scale.encode(&distribution(shard).spread(), encoder)
            })?;
        }
        Ok(())
    }
}

impl Shards {
    fn family(
        &self,
        page: &mut DescriptorEncoder<'_>,
        name: &str,
        help: &str,
        kind: MetricType,
        encode: impl Fn(&Metrics, MetricEncoder<'_>) -> fmt::Result,
    ) -> fmt::Result {
        let mut family = page.encode_descriptor(name, help, None, kind)?;
        (0u64..)
            .zip(&self.0)
            .try_for_each(|(id, shard)| encode(shard, family.encode_family(&[("shard", id)])?))
    }
}

impl Scale {
    /// From 1 µs to 500 s.
    pub fn of_times() -> Self {
        let decades = (3..12).flat_map(|power| [1, 2, 5].map(|step| step * 10u64.pow(power)));
        Self { bounds: decades.collect(), units: 1e9 }
    }

    /// From 1 to 65,536 messages.
    fn of_sizes() -> Self {
        Self { bounds: (0..=16).map(|power| 1 << power).collect(), units: 1.0 }
    }

    pub fn encode(&self, spread: &Spread, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        let (count, mut below) = (spread.count(), 0);
        let buckets: Vec<_> = (self.bounds.iter())
            .map(|&bound| (bound as f64 / self.units, spread.count_up_to(bound)))
            .chain([(f64::MAX, count)])
            .map(|(bound, total)| (bound, total - std::mem::replace(&mut below, total)))
            .collect();
        let sum = spread.sum as f64 / self.units;
        encoder.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
    }
}
