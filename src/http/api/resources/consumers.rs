//! Consumers. Their connections know them, but only a queue knows which is its active one.

use super::{channels, connections, prelude::*};
use crate::{
    connection::{ConnectionReport, ConsumerReport},
    queue::{ChannelId, QueueReport, SubscriptionKey},
    routing::{HashMap, QueueId},
    topology::Queue,
};

#[derive(Default)]
pub struct Consumers {
    pub connections: Vec<ConnectionReport>,
    sole: HashMap<QueueId, Option<(ChannelId, SubscriptionKey)>>,
}

pub struct Row<'a> {
    pub report: &'a ConsumerReport,
    pub channel: ChannelId,
    /// Whether it is its queue's exclusive or single active consumer.
    is_sole: bool,
    connection: &'a ConnectionReport,
    queue: &'a Queue,
}

pub async fn list(call: Call) -> Result<Document> {
    let consumers = Consumers::all(&call).await;
    call.admin.read(|topology| {
        let scope = call.scope(topology)?;
        let rows =
            consumers.rows(topology).filter(|it| scope.contains_key(&it.queue.definition.vhost));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|it| {
            (&it.connection.profile.vhost, &it.queue.definition.name, &it.report.tag)
        });
        listing::list(&call.query, rows, |row| &row.report.tag, |out, row| row.write(out, &call))
    })
}

impl Consumers {
    pub async fn all(call: &Call) -> Self {
        let needs_queues =
            call.admin.read(|it| it.queues().any(|it| it.settings.has_single_consumer));
        let queues = if needs_queues { call.admin.queues().await } else { Vec::new() };
        let sole = queues.iter().map(|it| (it.id, it.sole_consumer)).collect();
        Self { connections: call.admin.connections(true).await, sole }
    }

    /// Good for the rows of this queue only.
    pub async fn of_queue(call: &Call, queue: &QueueReport) -> Self {
        let sole = [(queue.id, queue.sole_consumer)].into_iter().collect();
        Self { connections: call.admin.connections_of(queue.id).await, sole }
    }

    pub fn rows<'a>(&'a self, topology: &'a Topology) -> impl Iterator<Item = Row<'a>> {
        let channels = self.connections.iter().flat_map(|connection| {
            connection.channels.iter().map(move |channel| (connection, channel))
        });
        channels.flat_map(move |(connection, channel)| {
            channel.consumers.iter().filter_map(move |report| {
                let queue = topology.queue(report.queue).filter(|it| !it.definition.is_hidden)?;
                let is_sole = self.sole.get(&queue.id) == Some(&Some((channel.id, report.key)));
                Some(Row { report, channel: channel.id, is_sole, connection, queue })
            })
        })
    }
}

impl Row<'_> {
    pub fn write(&self, out: &mut Object, call: &Call) {
        let Self { report, connection, queue, channel, .. } = self;
        let profile = &connection.profile;
        let (is_active, status) = match (queue.settings.has_single_consumer, self.is_sole) {
            (false, _) => (true, "up"),
            (true, true) => (true, "single_active"),
            (true, false) => (false, "waiting"),
        };
        out.text("consumer_tag", &report.tag)
            .put("ack_required", !report.no_ack)
            .put("exclusive", report.exclusive)
            .put("active", is_active)
            .put("activity_status", status)
            .put("prefetch_count", report.prefetch)
            .put("consumer_timeout", report.ack_timeout_millis)
            .put("arguments", Json(report.arguments.as_table()));
        out.object("queue", |out| {
            out.text("name", &queue.definition.name).text("vhost", &profile.vhost);
        });
        out.object("channel_details", |out| {
            out.put("name", channels::name(profile, channel.number))
                .put("number", channel.number)
                .put("connection_name", format_args!("{}", profile.origin))
                .put("node", call.admin.node_of(connection))
                .text("user", &profile.user);
            connections::write_peer(out, profile.origin.peer);
        });
    }
}
