//! The overview. Without the tag `monitoring`, its totals cover the caller's own vhosts.

use super::{connections, prelude::*};
use crate::{
    admin::Member,
    connection::RABBITMQ_VERSION,
    http::api::rates::{View, measures},
    routing::ExchangeKind,
};

pub async fn show(call: Call) -> Result<Document> {
    let (admin, is_monitor) = (&call.admin, call.caller.is_monitor());
    let members = if is_monitor { admin.members().await } else { Vec::new() };
    let (metrics, queues) = admin.totals_and_queues().await;
    let mut connections = admin.connections(false).await;
    connections.retain(|it| connections::is_visible(&call, &it.profile.user));
    let (view, cluster_name) = (View::of(&call)?, admin.cluster_name());
    admin.read(|topology| {
        let (scope, histories) = (call.scope(topology)?, call.rates.histories());
        let readings = histories.vhost_readings(topology, &queues);
        let vhosts = Vec::from_iter(
            scope.keys().map(|id| histories.vhosts.series(id, view.now, readings[id])),
        );
        let node = [histories.node.series(&(), view.now, measures::of_node(&metrics))];
        let traffic = measures::of_all_queues(&metrics, &queues);
        let traffic = [histories.all_queues.series(&(), view.now, traffic)];
        let queues = queues.iter().filter(|report| {
            let queue = topology.queue(report.id).map(|it| &it.definition);
            queue.is_some_and(|it| !it.is_hidden && scope.contains_key(&it.vhost))
        });
        let exchanges = topology.exchanges().filter(|it| scope.contains_key(&it.definition.vhost));

        Ok(json::object(&call.query.columns(), |out| {
            write_facts(out.put("cluster_name", cluster_name), &call);
            out.object("object_totals", |out| {
                out.put("connections", connections.len())
                    .put("channels", connections.iter().map(|it| it.channel_count).sum::<usize>())
                    .put("consumers", queues.clone().map(|it| u64::from(it.consumers)).sum::<u64>())
                    .put("queues", queues.count())
                    .put("exchanges", exchanges.count());
            });
            out.object("queue_totals", |out| view.lengths(out, &vhosts));
            out.object("message_stats", |out| {
                if is_monitor {
                    view.counters(out, measures::NODE, measures::PUBLISHES, &node);
                    view.counters(out, measures::QUEUE, measures::DELIVERIES, &traffic);
                } else {
                    view.counters(out, measures::QUEUE, measures::TRAFFIC, &vhosts);
                }
            });
            if is_monitor {
                out.object("churn_rates", |out| {
                    view.counters(out, measures::NODE, measures::CHURN, &node)
                });
                write_listeners(out, &members);
            }
        }))
    })
}

pub async fn version(_: Call) -> Document {
    json::value(RABBITMQ_VERSION)
}

/// Tools judge what a broker can do by `rabbitmq_version`.
pub fn write_versions(out: &mut Object) {
    out.put("product_name", "Leveret")
        .put("product_version", env!("CARGO_PKG_VERSION"))
        .put("rabbitmq_version", RABBITMQ_VERSION);
}

fn write_facts(out: &mut Object, call: &Call) {
    write_versions(out);
    out.put("management_version", RABBITMQ_VERSION)
        .put("erlang_version", "")
        .put("erlang_full_version", "")
        .put("node", &call.admin.node.name)
        .put("rates_mode", "basic")
        .put("statistics_db_event_queue", 0)
        .put("default_queue_type", call.admin.tunables.default_queue_kind.type_name());
    let types = ExchangeKind::STANDARD.into_iter().chain([ExchangeKind::ConsistentHash]);
    let types = types.map(ExchangeKind::name).chain(["x-delayed-message"]);
    out.array("exchange_types", types, |out, name| {
        out.put("name", name).put("description", "").put("enabled", true);
    });
}

fn write_listeners(out: &mut Object, members: &[Member]) {
    let listeners = members.iter().flat_map(|member| {
        member.report.iter().flat_map(|it| &it.listeners).map(|it| (&member.name, it))
    });
    out.array("listeners", listeners, |out, (node, (protocol, address))| {
        out.put("node", node)
            .put("protocol", protocol)
            .put("ip_address", address.ip())
            .put("port", address.port());
    });
}
