//! RabbitMQ's series about the whole node.

use std::fmt;

use prometheus_client::{encoding::NoLabelSet, metrics::MetricType};

use super::{page::Page, queues::Detail};
use crate::{
    admin::Admin,
    connection::{BODY_SIZE_BOUNDS, BodySizes, RABBITMQ_VERSION},
    metrics::Metrics,
    queue::{Kind, QueueCounters, QueueReport},
};

const PROTOCOL: (&str, &str) = ("protocol", "amqp091");

/// A name, its help text and its value.
type Series<T> = (&'static str, &'static str, T);
type Reading<T> = Series<fn(&T) -> u64>;

#[rustfmt::skip]
const OF_SHARDS: [Reading<Metrics>; 11] = [
    ("connections", "Open connections.", |it| it.churn.connections_opened - it.churn.connections_closed),
    ("connections_opened_total", "Connections opened.", |it| it.churn.connections_opened),
    ("connections_closed_total", "Connections closed.", |it| it.churn.connections_closed),
    ("channels", "Open channels.", |it| it.churn.channels_opened - it.churn.channels_closed),
    ("channels_opened_total", "Channels opened.", |it| it.churn.channels_opened),
    ("channels_closed_total", "Channels closed.", |it| it.churn.channels_closed),
    ("consumers", "Consumers.", |it| it.consumers),
    ("queues", "Queues.", |it| it.queues),
    ("queues_declared_total", "Declares of queues.", |it| it.churn.queues_declared),
    ("queues_created_total", "Queues created or restored.", |it| it.queues_created),
    ("queues_deleted_total", "Queues deleted.", |it| it.queues_deleted),
];

#[rustfmt::skip]
const OF_PUBLISHERS: [Reading<Metrics>; 8] = [
    ("global_publishers", "Connections that have published.", |it| it.publishers),
    ("global_consumers", "Consumers.", |it| it.consumers),
    ("global_messages_received_total", "Messages from publishers.", |it| it.messages.published),
    ("global_messages_received_confirm_total", "Those that want a confirm.", |it| it.messages.published_for_confirm),
    ("global_messages_confirmed_total", "Messages confirmed.", |it| it.messages.confirmed),
    ("global_messages_routed_total", "Copies that queues got.", |it| it.messages.routed),
    ("global_messages_unroutable_dropped_total", "Unroutable, and dropped.", |it| it.messages.unroutable.saturating_sub(it.messages.returned)),
    ("global_messages_unroutable_returned_total", "Unroutable, and returned.", |it| it.messages.returned),
];

#[rustfmt::skip]
const OF_QUEUES: [Reading<QueueCounters>; 8] = [
    ("delivered_total", "Deliveries and gets.", |it| it.delivered + it.delivered_no_ack + it.got + it.got_no_ack),
    ("delivered_consume_manual_ack_total", "Deliveries that await an ack.", |it| it.delivered),
    ("delivered_consume_auto_ack_total", "Deliveries without an ack.", |it| it.delivered_no_ack),
    ("delivered_get_manual_ack_total", "Gets that await an ack.", |it| it.got),
    ("delivered_get_auto_ack_total", "Gets without an ack.", |it| it.got_no_ack),
    ("get_empty_total", "Gets that found nothing.", |it| it.got_empty),
    ("redelivered_total", "Messages delivered again.", |it| it.redelivered),
    ("acknowledged_total", "Messages acknowledged.", |it| it.acked),
];

#[derive(Debug)]
pub(super) struct NodeSeries {
    /// The names of the node and the cluster, and of the page.
    identity: [String; 3],
    /// `None` on the detailed page.
    figures: Option<Figures>,
}

#[derive(Debug)]
struct Figures {
    plain: Vec<Series<u64>>,
    of_publishers: [Series<u64>; OF_PUBLISHERS.len()],
    of_queues: [(Kind, QueueCounters); 2],
    body_sizes: BodySizes,
}

impl NodeSeries {
    pub fn new(admin: &Admin, shards: &[Metrics], queues: &[QueueReport], detail: &Detail) -> Self {
        Self {
            identity: [admin.node.name.clone(), admin.cluster_name(), detail.name().into()],
            figures: (!matches!(detail, Detail::Chosen { .. }))
                .then(|| Figures::new(admin, shards, queues)),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.figures.is_some()
    }

    pub fn encode(&self, page: &mut Page<'_>) -> fmt::Result {
        let names = ["rabbitmq_node", "rabbitmq_cluster", "rabbitmq_endpoint"];
        let identity: Vec<_> =
            names.into_iter().zip(self.identity.iter().map(String::as_str)).collect();
        page.family("identity_info", "The node and its cluster.", [(identity, 1)])?;
        let build = [
            ("rabbitmq_version", RABBITMQ_VERSION),
            ("erlang_version", "none"),
            ("leveret_version", env!("CARGO_PKG_VERSION")),
        ];
        page.family("build_info", "Versions.", [(build, 1)])?;
        self.figures.as_ref().map_or(Ok(()), |figures| figures.encode(page))
    }
}

impl Figures {
    fn new(admin: &Admin, shards: &[Metrics], queues: &[QueueReport]) -> Self {
        let sum = |(name, help, of): Reading<Metrics>| (name, help, shards.iter().map(of).sum());
        let (resources, (open_files, max_files)) =
            (admin.node.resources(), admin.node.descriptors());
        let uptime = admin.node.started.elapsed().unwrap_or_default().as_secs();
        let of_process = [
            ("erlang_uptime_seconds", "Time since the start.", uptime),
            ("process_open_fds", "Open file descriptors.", open_files),
            ("process_max_fds", "The most there may be.", max_files),
            ("process_resident_memory_bytes", "Memory in use.", resources.memory_used),
            ("resident_memory_limit_bytes", "Where its alarm begins.", resources.memory_limit),
            ("disk_space_available_bytes", "Free disk space.", resources.disk_free),
            (
                "disk_space_available_limit_bytes",
                "Where its alarm begins.",
                resources.disk_free_limit,
            ),
            ("alarms_memory_used_watermark", "1 during the alarm.", resources.memory_alarm.into()),
            (
                "alarms_free_disk_space_watermark",
                "1 during the alarm.",
                resources.disk_alarm.into(),
            ),
        ];
        let of_kind = |kind| {
            let live = queues.iter().filter(|it| it.kind == kind).map(|it| &it.counters);
            let deleted = shards.iter().map(|it| &it.of_deleted_queues[kind as usize]);
            (kind, live.chain(deleted).fold(QueueCounters::default(), QueueCounters::and))
        };
        Self {
            plain: OF_SHARDS.map(sum).into_iter().chain(of_process).collect(),
            of_publishers: OF_PUBLISHERS.map(sum),
            of_queues: [Kind::Classic, Kind::Quorum].map(of_kind),
            body_sizes: shards
                .iter()
                .map(|it| &it.body_sizes)
                .fold(BodySizes::default(), BodySizes::and),
        }
    }

    fn encode(&self, page: &mut Page<'_>) -> fmt::Result {
        self.plain.iter().try_for_each(|&(name, help, value)| page.value(name, help, value))?;
        for (name, help, value) in self.of_publishers {
            page.family(name, help, [([PROTOCOL], value)])?;
        }
        for (name, help, of) in OF_QUEUES {
            let sample = |(kind, counters): (Kind, _)| {
                ([PROTOCOL, ("queue_type", kind.name())], of(&counters))
            };
            page.family(&format!("global_messages_{name}"), help, self.of_queues.map(sample))?;
        }
        let BodySizes { counts, total_bytes } = self.body_sizes;
        let bounds = BODY_SIZE_BOUNDS.map(|bound| bound as f64).into_iter().chain([f64::MAX]);
        let buckets: Vec<_> = bounds.zip(counts).collect();
        let (name, help) = ("rabbitmq_message_size_bytes", "The bodies that publishers sent.");
        (page
            .0
            .encode_descriptor(name, help, None, MetricType::Histogram)?
            .encode_family(&[PROTOCOL])?)
        .encode_histogram::<NoLabelSet>(total_bytes as f64, counts.iter().sum(), &buckets, None)
    }
}
