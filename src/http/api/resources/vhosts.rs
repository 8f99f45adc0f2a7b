//! Virtual hosts.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::{
    admin::{Actor, Intent},
    connection::Permission,
    http::api::{
        json::{Flag, Tags},
        rates::{View, measures},
    },
    routing::{HashMap, VhostId},
    topology::records::Vhost,
};

/// What is left out stays as it was.
#[derive(Default, Deserialize)]
pub struct Form {
    description: Option<String>,
    tags: Option<Tags>,
    #[serde(alias = "defaultqueuetype")]
    default_queue_type: Option<String>,
    tracing: Option<Flag>,
    protected_from_deletion: Option<Flag>,
    /// Where exports have the same fields.
    metadata: Option<Box<Form>>,
}

impl Form {
    pub fn update(self, vhost: &mut Vhost) -> Result<()> {
        if Flag::is_set(self.tracing) || Flag::is_set(self.protected_from_deletion) {
            return Err(Error::bad_request(
                "tracing and protection from deletion are not supported",
            ));
        }
        if let Some(metadata) = self.metadata {
            metadata.update(vhost)?;
        }
        if let Some(description) = self.description {
            vhost.description = description;
        }
        if let Some(Tags(tags)) = self.tags {
            vhost.tags = tags;
        }
        if let Some(kind) = self.default_queue_type {
            vhost.default_queue_type = Some(kind).filter(|it| !matches!(&**it, "" | "undefined"));
        }
        Ok(())
    }
}

pub async fn list(call: Call) -> Result<Document> {
    let (readings, view) = (readings(&call).await, View::brief(&call));
    call.admin.read(|topology| {
        let mut rows = Vec::from_iter(call.scope(topology)?);
        rows.sort_unstable_by_key(|(_, vhost)| &vhost.name);
        listing::list(
            &call.query,
            rows,
            |(_, it)| it.name.as_bytes(),
            |out, &row| {
                write(out, &call, row, &readings, &view);
            },
        )
    })
}

pub async fn show(call: Call) -> Result<Document> {
    let (readings, view) = (readings(&call).await, View::of(&call)?);
    call.admin.read(|topology| {
        call.show(call.scope(topology)?.pop_first(), |out, row| {
            write(out, &call, row, &readings, &view)
        })
    })
}

pub async fn put(call: Call) -> Result<StatusCode> {
    let name = &call.path["vhost"];
    call.revise(|topology| {
        let old = topology.vhost_record(name).map(Arc::as_ref);
        let mut vhost = draft(name, old);
        call.form::<Form>()?.update(&mut vhost)?;
        let grant = grant(&call.caller.actor, name).filter(|_| old.is_none()).map(Intent::Put);
        let put = Intent::replace(topology, Record::Vhost(vhost.into()));
        Ok([put].into_iter().chain(grant).collect())
    })
    .await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    call.remove(RecordKey::Vhost(call.path.owned("vhost"))).await
}

pub fn draft(name: &str, old: Option<&Vhost>) -> Vhost {
    old.cloned().unwrap_or_else(|| Vhost { name: name.into(), ..Vhost::default() })
}

/// As in RabbitMQ, the user who makes a vhost gets every permission in it.
pub fn grant(maker: &Actor, vhost: &str) -> Option<Record> {
    let Actor::User(user) = maker else { return None };
    Some(Record::Permission(Permission::full(vhost, &user.name).into()))
}

pub fn write_definition(out: &mut Object, vhost: &Vhost) {
    out.put("name", &vhost.name).put("description", &vhost.description).put("tags", &vhost.tags);
    write_metadata(out, vhost);
}

pub fn write_metadata(out: &mut Object, vhost: &Vhost) {
    out.object("metadata", |out| {
        out.put("description", &vhost.description)
            .put("tags", &vhost.tags)
            .put_some("default_queue_type", vhost.default_queue_type.as_ref());
    });
}

struct Readings {
    counts: HashMap<VhostId, [u64; measures::QUEUE.len()]>,
    /// By node. A vhost has no process of its own, so it is as its node is.
    states: BTreeMap<String, &'static str>,
}

async fn readings(call: &Call) -> Readings {
    let is_wanted = call.query.columns().get("cluster_state").is_some();
    let members = if is_wanted { call.admin.members().await } else { Vec::new() };
    let states = members.into_iter().map(|member| {
        let idle = if member.report.is_some() { "stopped" } else { "nodedown" };
        let state = if member.is_running() { "running" } else { idle };
        (member.name, state)
    });
    Readings { states: states.collect(), counts: counts(call).await }
}

/// None if `columns` asks for no count, which spares the shards.
async fn counts(call: &Call) -> HashMap<VhostId, [u64; measures::QUEUE.len()]> {
    let columns = call.query.columns();
    let lengths = measures::QUEUE[measures::LENGTHS].iter().flat_map(|it| [it.name, it.details]);
    let is_wanted = lengths.chain(["message_stats"]).any(|name| columns.get(name).is_some());
    if !is_wanted && call.query.text("sort").is_none() {
        return HashMap::default();
    }
    let queues = call.admin.queues().await;
    call.admin.read(|topology| call.rates.histories().vhost_readings(topology, &queues))
}

fn write(
    out: &mut Object,
    call: &Call,
    (id, vhost): (VhostId, &Vhost),
    readings: &Readings,
    view: &View,
) {
    write_definition(out, vhost);
    let default_kind = call.admin.tunables.default_queue_kind.type_name();
    out.put("default_queue_type", vhost.default_queue_type.as_deref().unwrap_or(default_kind))
        .put("tracing", false)
        .put("protected_from_deletion", false)
        .put("cluster_state", &readings.states);
    let (histories, current) = (call.rates.histories(), readings.counts.get(&id).copied());
    let series = [histories.vhosts.series(&id, view.now, current.unwrap_or_default())];
    view.lengths(out, &series);
    out.object("message_stats", |out| {
        view.counters(out, measures::QUEUE, measures::TRAFFIC, &series)
    });
}
