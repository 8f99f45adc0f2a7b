//! RabbitMQ's series about queues: summed, or for each.

use std::fmt;

use super::page::Page;
use crate::{queue::QueueReport, routing::QueueId, topology::Topology, wire::Text};

/// The group by which the detailed page is asked for it, its name, its help text and its value.
type Series = (&'static str, &'static str, &'static str, fn(&QueueReport) -> u64);

const COARSE: &str = "queue_coarse_metrics";
const CONSUMERS: &str = "queue_consumer_count";
const FINE: &str = "queue_metrics";
const DELIVERIES: &str = "queue_delivery_metrics";

#[rustfmt::skip]
const SERIES: [Series; 16] = [
    (COARSE, "messages_ready", "Messages that wait.", |it| it.ready),
    (COARSE, "messages_unacked", "Messages that await an ack.", |it| it.counters.unacked()),
    (COARSE, "messages", "Both together.", |it| it.ready + it.counters.unacked()),
    (CONSUMERS, "consumers", "Consumers.", |it| it.consumers.into()),
    (FINE, "messages_ready_bytes", "The bodies that wait.", |it| it.ready_body_bytes),
    (FINE, "messages_unacked_bytes", "The bodies that await an ack.", |it| it.unacked_body_bytes),
    (FINE, "messages_bytes", "Both together.", |it| it.ready_body_bytes + it.unacked_body_bytes),
    (FINE, "process_memory_bytes", "Memory that the queue takes.", |it| it.memory_bytes),
    (DELIVERIES, "messages_published_total", "Messages that came.", |it| it.counters.published),
    (DELIVERIES, "messages_delivered_ack_total", "Deliveries that await an ack.", |it| it.counters.delivered),
    (DELIVERIES, "messages_delivered_total", "Deliveries without an ack.", |it| it.counters.delivered_no_ack),
    (DELIVERIES, "get_ack_total", "Gets that await an ack.", |it| it.counters.got),
    (DELIVERIES, "get_total", "Gets without an ack.", |it| it.counters.got_no_ack),
    (DELIVERIES, "get_empty_total", "Gets that found nothing.", |it| it.counters.got_empty),
    (DELIVERIES, "messages_redelivered_total", "Messages delivered again.", |it| it.counters.redelivered),
    (DELIVERIES, "messages_acked_total", "Messages acknowledged.", |it| it.counters.acked),
];

#[derive(Debug)]
pub(super) enum Detail {
    Aggregated,
    PerObject,
    /// Without `vhosts`, all count.
    Chosen {
        groups: Vec<String>,
        vhosts: Vec<String>,
    },
}

impl Detail {
    pub fn chosen_by(query: &str) -> Self {
        let values = |name| {
            let pairs = form_urlencoded::parse(query.as_bytes());
            pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
        };
        Self::Chosen { groups: values("family"), vhosts: values("vhost") }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Aggregated => "aggregated",
            Self::PerObject => "per-object",
            Self::Chosen { .. } => "detailed",
        }
    }
}

#[derive(Debug)]
pub(super) struct QueueSeries {
    detail: Detail,
    reports: Vec<QueueReport>,
    /// Each one's vhost and name, unless they are summed.
    names: Vec<[String; 2]>,
}

impl QueueSeries {
    pub fn new(topology: &Topology, mut reports: Vec<QueueReport>, detail: Detail) -> Self {
        let mut names = Vec::new();
        reports.retain(|report| match &detail {
            Detail::Aggregated => {
                topology.queue(report.id).is_some_and(|it| !it.definition.is_hidden)
            }
            _ => {
                let is_wanted = |[vhost, _]: &[String; 2]| match &detail {
                    Detail::Chosen { vhosts, .. } => vhosts.is_empty() || vhosts.contains(vhost),
                    _ => true,
                };
                labels(topology, report.id).filter(is_wanted).map(|it| names.push(it)).is_some()
            }
        });
        Self { detail, reports, names }
    }

    pub fn encode(&self, page: &mut Page<'_>) -> fmt::Result {
        for (group, name, help, of) in SERIES {
            let prefix = match &self.detail {
                Detail::Aggregated => {
                    page.value(&format!("queue_{name}"), help, self.reports.iter().map(of).sum())?;
                    continue;
                }
                Detail::PerObject => "queue",
                Detail::Chosen { groups, .. } if groups.iter().any(|it| it == group) => {
                    "detailed_queue"
                }
                Detail::Chosen { .. } => continue,
            };
            let labels =
                self.names.iter().map(|[vhost, queue]| [("vhost", &**vhost), ("queue", queue)]);
            page.family(
                &format!("{prefix}_{name}"),
                help,
                labels.zip(self.reports.iter().map(of)),
            )?;
        }
        Ok(())
    }
}

/// The vhost and the name of a queue that clients have declared.
pub(super) fn labels(topology: &Topology, queue: QueueId) -> Option<[String; 2]> {
    let queue = topology.queue(queue).map(|it| &it.definition).filter(|it| !it.is_hidden)?;
    // Two names that are not UTF-8 must not become one series.
    let name = str::from_utf8(&queue.name)
        .map_or_else(|_| queue.name.escape_ascii().to_string(), String::from);
    Some([Text(topology.vhost_name(queue.vhost)?).to_string(), name])
}
