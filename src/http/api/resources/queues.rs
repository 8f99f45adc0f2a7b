//! Queues.

use std::time::{Duration, SystemTime};

use super::{consumers::Consumers, holders::Holders, policies, prelude::*, replicas};
use crate::{
    admin::Replication,
    http::api::{
        call::{Scope, created_if},
        json::{Arguments, Flag},
        rates::{Histories, Millis, View, measures},
    },
    queue::{Kind, MILLISECOND, QueueReport, Server},
    routing::ShardId,
    topology::{Queue, QueueDefinition},
    wire::{Method, TableBuf},
};

const QUEUE_TYPE: &str = "x-queue-type";
const IDLE_AFTER: Millis = 5000;

#[derive(Deserialize)]
pub struct Form {
    durable: Option<Flag>,
    auto_delete: Option<Flag>,
    #[serde(default)]
    arguments: Arguments,
}

impl Form {
    pub fn declare<'a>(&'a self, queue: &'a [u8]) -> Method<'a> {
        Method::QueueDeclare {
            queue,
            passive: false,
            durable: Flag::is_set(self.durable),
            exclusive: false,
            auto_delete: Flag::is_set(self.auto_delete),
            no_wait: false,
            arguments: self.arguments.as_table(),
        }
    }
}

pub async fn list(call: Call) -> Result<Document> {
    let replication = call.admin.replication(None).await;
    let (mut reports, wants_stats) =
        (call.admin.queues().await, !call.query.flag("disable_stats")?);
    if let Some(shard) = call.query.get::<ShardId>("shard")? {
        reports.retain(|it| it.server == Server::Here && it.id.shard == shard);
    }
    let holders = Holders::of(&call, if wants_stats { &reports } else { &[] }).await;
    call.admin.read(|topology| {
        let scope = call.scope(topology)?;
        let mut rows: Vec<_> =
            reports.iter().filter_map(|it| Row::of(it, topology, &scope)).collect();
        rows.sort_unstable_by_key(|row| (row.vhost, &*row.queue.definition.name));
        let (histories, view) = (call.rates.histories(), View::brief(&call));
        listing::list(
            &call.query,
            rows,
            |row| &row.queue.definition.name,
            |out, row| {
                row.write(out, &call, topology, &replication);
                match wants_stats {
                    _ if !row.report.is_served() => {}
                    true => row.write_stats(out, &histories, &view, &holders),
                    false => row.write_counts(out),
                }
            },
        )
    })
}

pub async fn show(call: Call) -> Result<Document> {
    let id = call.admin.read(|topology| find(&call, topology).map(|queue| queue.id))?;
    let replication = call.admin.replication(Some(id)).await;
    let report = call.admin.queue(id).await.ok_or_else(Error::not_found)?;
    let consumers = match report.consumers {
        0 => Consumers::default(),
        _ => Consumers::of_queue(&call, &report).await,
    };
    let (holders, view) = (Holders::of(&call, &[report]).await, View::of(&call)?);
    call.admin.read(|topology| {
        call.show(Row::of(&report, topology, &call.scope(topology)?), |out, row| {
            row.write(out, &call, topology, &replication);
            if report.is_served() {
                row.write_stats(out, &call.rates.histories(), &view, &holders);
            }
            let rows = consumers.rows(topology).filter(|it| it.report.queue == id);
            out.array("consumer_details", rows, |out, consumer| consumer.write(out, &call));
        })
    })
}

pub async fn put(call: Call) -> Result<StatusCode> {
    let (form, (_, name)) = (call.form::<Form>()?, call.path.queue());
    // Over AMQP, this would ask the broker to choose one.
    if name.trim_ascii().is_empty() {
        return Err(Error::bad_request("a queue needs a name"));
    }
    call.execute(form.declare(name)).await.map(created_if)
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    let (if_unused, if_empty) = (call.query.flag("if-unused")?, call.query.flag("if-empty")?);
    call.admin.delete_queue(&call.caller.actor, call.path.queue(), if_unused, if_empty).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn purge(call: Call) -> Result<StatusCode> {
    call.admin.purge(&call.caller.actor, call.path.queue()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The one that the path names.
pub fn find<'a>(call: &Call, topology: &'a Topology) -> Result<&'a Queue> {
    let (vhost, name) = call.path.queue();
    named(topology, vhost, name).ok_or_else(Error::not_found)
}

pub fn named<'a>(topology: &'a Topology, vhost: &str, name: &[u8]) -> Option<&'a Queue> {
    topology.declared_queue(topology.find_vhost(vhost.as_bytes())?, name)
}

/// The type is always among the arguments, or an import would leave it to the vhost's default.
pub fn write_definition(out: &mut Object, queue: &QueueDefinition) {
    out.text("name", &queue.name)
        .put("durable", queue.durable)
        .put("auto_delete", queue.auto_delete);
    let others =
        queue.arguments.as_table().iter().filter(|(name, _)| *name != QUEUE_TYPE.as_bytes());
    let kind = (QUEUE_TYPE.as_bytes(), queue.settings.kind.type_name().into());
    out.put("arguments", Json(others.chain([kind]).collect::<TableBuf>().as_table()));
}

struct Row<'a> {
    vhost: &'a str,
    queue: &'a Queue,
    report: &'a QueueReport,
}

impl<'a> Row<'a> {
    fn of(report: &'a QueueReport, topology: &'a Topology, scope: &Scope<'a>) -> Option<Self> {
        let queue = topology.queue(report.id).filter(|queue| !queue.definition.is_hidden)?;
        Some(Self { vhost: &scope.get(&queue.definition.vhost)?.name, queue, report })
    }

    fn write(&self, out: &mut Object, call: &Call, topology: &Topology, replication: &Replication) {
        let Self { vhost, queue, report } = self;
        write_definition(out, &queue.definition);
        out.put("vhost", vhost)
            .put("type", queue.settings.kind.type_name())
            .put("exclusive", queue.definition.owner.is_some())
            .put_some("shard", report.shard())
            .put_some("consumers", report.is_served().then_some(report.consumers));
        replicas::write(out, (queue, report), replication, |&node| {
            call.admin.name_of(topology, node)
        });
        policies::write_applied(out, &queue.policies);
        if queue.settings.kind == Kind::Quorum {
            match queue.settings.delivery_limit {
                Some(limit) => out.put("delivery_limit", limit),
                None => out.put("delivery_limit", "unlimited"),
            };
        }
    }

    fn write_counts(&self, out: &mut Object) {
        let values = measures::of_queue(self.report);
        for index in measures::LENGTHS {
            out.put(measures::QUEUE[index].name, values[index]);
        }
    }

    fn write_stats(&self, out: &mut Object, histories: &Histories, view: &View, holders: &Holders) {
        let report = self.report;
        holders.write(out, self.queue, report);
        let series = [histories.queues.series(&report.id, view.now, measures::of_queue(report))];
        view.lengths(out, &series);
        out.object("message_stats", |out| {
            view.counters(out, measures::QUEUE, measures::TRAFFIC, &series)
        });
        let capacity = u8::from(report.has_room);
        out.put("message_bytes", report.ready_body_bytes + report.unacked_body_bytes)
            .put("message_bytes_ready", report.ready_body_bytes)
            .put("message_bytes_unacknowledged", report.unacked_body_bytes)
            .put("memory", report.memory_bytes)
            .put("consumer_capacity", capacity)
            .put("consumer_utilisation", capacity)
            .put("head_message_timestamp", report.head_timestamp);
        let used_at = report.used_at / MILLISECOND;
        if used_at > 0 && used_at + IDLE_AFTER < view.now {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(used_at);
            out.put("idle_since", format_args!("{}", humantime::format_rfc3339_millis(time)));
        }
    }
}
