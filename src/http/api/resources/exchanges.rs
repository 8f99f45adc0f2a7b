//! Exchanges.

use super::{policies, prelude::*};
use crate::{
    connection::ExchangeCounters,
    http::api::{
        call::created_if,
        json::{Arguments, Flag, Short},
        rates::{View, measures},
    },
    routing::{ExchangeKey, HashMap},
    topology::{Exchange, ExchangeDefinition},
    wire::Method,
};

#[derive(Deserialize)]
pub struct Form {
    #[serde(rename = "type")]
    kind: Option<Short>,
    durable: Option<Flag>,
    auto_delete: Option<Flag>,
    internal: Option<Flag>,
    #[serde(default)]
    arguments: Arguments,
}

impl Form {
    pub fn declare<'a>(&'a self, exchange: &'a [u8]) -> Method<'a> {
        Method::ExchangeDeclare {
            exchange,
            kind: self.kind.as_deref().unwrap_or(b"direct"),
            passive: false,
            durable: Flag::is_set(self.durable),
            auto_delete: Flag::is_set(self.auto_delete),
            internal: Flag::is_set(self.internal),
            no_wait: false,
            arguments: self.arguments.as_table(),
        }
    }
}

pub async fn list(call: Call) -> Result<Document> {
    let (counters, view) = (call.admin.exchanges().await, View::brief(&call));
    call.admin.read(|topology| {
        let rows = sorted(&call, topology)?;
        listing::list(
            &call.query,
            rows,
            |(_, it)| &it.definition.name,
            |out, &(vhost, exchange)| {
                write(out, &call, vhost, exchange, &counters, &view);
            },
        )
    })
}

pub async fn show(call: Call) -> Result<Document> {
    let (counters, view) = (call.admin.exchanges().await, View::of(&call)?);
    call.admin.read(|topology| {
        call.show(find(&call, topology, "name").ok(), |out, exchange| {
            write(out, &call, &call.path["vhost"], exchange, &counters, &view);
        })
    })
}

pub async fn put(call: Call) -> Result<StatusCode> {
    call.execute(call.form::<Form>()?.declare(call.path.exchange("name"))).await.map(created_if)
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    let (exchange, if_unused) = (call.path.exchange("name"), call.query.flag("if-unused")?);
    let existed =
        call.execute(Method::ExchangeDelete { exchange, if_unused, no_wait: false }).await?;
    existed.then_some(StatusCode::NO_CONTENT).ok_or_else(Error::not_found)
}

/// Those of the call's scope, each with the name of its vhost.
pub fn sorted<'a>(call: &Call, topology: &'a Topology) -> Result<Vec<(&'a str, &'a Exchange)>> {
    let scope = call.scope(topology)?;
    let row = |it: &'a Exchange| Some((scope.get(&it.definition.vhost)?.name.as_str(), it));
    let mut rows: Vec<_> = topology.exchanges().filter_map(row).collect();
    rows.sort_unstable_by_key(|&(vhost, it)| (vhost, &it.definition.name));
    Ok(rows)
}

/// The one that a `parameter` of the path names.
pub fn find<'a>(call: &Call, topology: &'a Topology, parameter: &str) -> Result<&'a Exchange> {
    named(topology, &call.path["vhost"], call.path.exchange(parameter)).ok_or_else(Error::not_found)
}

pub fn named<'a>(topology: &'a Topology, vhost: &str, name: &[u8]) -> Option<&'a Exchange> {
    topology.exchange_named(topology.find_vhost(vhost.as_bytes())?, name)
}

pub fn write_definition(out: &mut Object, exchange: &ExchangeDefinition) {
    out.text("name", &exchange.name)
        .put("type", exchange.behaviour.type_name())
        .put("durable", exchange.durable)
        .put("auto_delete", exchange.auto_delete)
        .put("internal", exchange.internal)
        .put("arguments", Json(exchange.arguments.as_table()));
}

fn write(
    out: &mut Object,
    call: &Call,
    vhost: &str,
    exchange: &Exchange,
    counters: &HashMap<ExchangeKey, ExchangeCounters>,
    view: &View,
) {
    write_definition(out.put("vhost", vhost), &exchange.definition);
    policies::write_applied(out, &exchange.policies);
    out.object("message_stats", |out| {
        let current = counters.get(&exchange.key).map(measures::of_exchange).unwrap_or_default();
        let histories = call.rates.histories();
        let series = [histories.exchanges.series(&exchange.key, view.now, current)];
        view.counters(out, measures::EXCHANGE, 0..current.len(), &series);
    });
}
