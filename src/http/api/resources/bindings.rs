//! Bindings, including the one that every queue has from the default exchange.

use axum::response::IntoResponse;
use http::header;

use super::{exchanges, prelude::*, properties_key, queues};
use crate::{
    http::api::json::{Arguments, Short},
    routing::Destination,
    topology::{Binding, Exchange, Queue},
    wire::{Method, Name, Table},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Queue,
    Exchange,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
    pub routing_key: Short,
    pub arguments: Arguments,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub vhost: &'a str,
    pub source: &'a [u8],
    pub kind: Kind,
    pub destination: &'a [u8],
    pub key: &'a [u8],
    pub arguments: Table<'a>,
}

impl<'a> Row<'a> {
    pub fn of(topology: &'a Topology, vhost: &'a str, binding: &'a Binding) -> Self {
        let is_queue = matches!(binding.destination, Destination::Queue(_));
        Self {
            vhost,
            source: &topology.exchange(binding.source).definition.name,
            kind: if is_queue { Kind::Queue } else { Kind::Exchange },
            destination: topology.name_of(binding.destination),
            key: &binding.key,
            arguments: binding.arguments.as_table(),
        }
    }

    fn implicit(vhost: &'a str, queue: &'a Queue) -> Self {
        let (name, arguments) = (&queue.definition.name, Table::default());
        Self { vhost, source: b"", kind: Kind::Queue, destination: name, key: name, arguments }
    }

    /// Between the ends that the path names.
    fn at(call: &'a Call, key: &'a [u8], arguments: Table<'a>) -> Result<Self> {
        let (kind, destination) = match &call.path["kind"] {
            "q" => (Kind::Queue, call.path.bytes("destination")),
            "e" => (Kind::Exchange, call.path.exchange("destination")),
            _ => return Err(Error::not_found()),
        };
        let (vhost, source) = (&call.path["vhost"], call.path.exchange("source"));
        Ok(Self { vhost, source, kind, destination, key, arguments })
    }

    pub fn bind(self) -> Method<'a> {
        let (Self { source, destination, key: routing_key, arguments, .. }, no_wait) =
            (self, false);
        match self.kind {
            Kind::Queue => Method::QueueBind {
                queue: destination,
                exchange: source,
                routing_key,
                no_wait,
                arguments,
            },
            Kind::Exchange => {
                Method::ExchangeBind { destination, source, routing_key, no_wait, arguments }
            }
        }
    }

    fn unbind(self) -> Method<'a> {
        let (Self { source, destination, key: routing_key, arguments, .. }, no_wait) =
            (self, false);
        match self.kind {
            Kind::Queue => {
                Method::QueueUnbind { queue: destination, exchange: source, routing_key, arguments }
            }
            Kind::Exchange => {
                Method::ExchangeUnbind { destination, source, routing_key, no_wait, arguments }
            }
        }
    }

    pub fn order(&self) -> impl Ord + use<'a> {
        (self.vhost, self.source, self.kind, self.destination, self.key)
    }

    pub fn write_definition(&self, out: &mut Object) {
        out.text("source", self.source)
            .text("destination", self.destination)
            .put("destination_type", self.kind)
            .text("routing_key", self.key)
            .put("arguments", Json(self.arguments));
    }

    fn write(&self, out: &mut Object) {
        self.write_definition(out.put("vhost", self.vhost));
        out.put("properties_key", properties_key::of(self.key, self.arguments));
    }
}

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let scope = call.scope(topology)?;
        let vhost = |id| Some(scope.get(&id)?.name.as_str());
        let implicit =
            topology.queues().filter_map(|it| Some(Row::implicit(vhost(it.definition.vhost)?, it)));
        let explicit =
            topology.exchanges().filter_map(|it| Some((vhost(it.definition.vhost)?, it)));
        let explicit = explicit
            .flat_map(|(vhost, it)| it.outgoing().map(move |it| Row::of(topology, vhost, it)));
        reply(&call, implicit.chain(explicit))
    })
}

pub async fn from_exchange(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        reply(
            &call,
            outgoing(topology, &call.path["vhost"], exchanges::find(&call, topology, "name")?),
        )
    })
}

pub async fn to_exchange(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let bindings = exchanges::find(&call, topology, "name")?.incoming();
        reply(&call, bindings.map(|it| Row::of(topology, &call.path["vhost"], it)))
    })
}

pub async fn to_queue(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let (vhost, queue) = (&call.path["vhost"], queues::find(&call, topology)?);
        let explicit = queue.incoming().map(|it| Row::of(topology, vhost, it));
        reply(&call, explicit.chain([Row::implicit(vhost, queue)]))
    })
}

pub async fn between(call: Call) -> Result<Document> {
    call.admin.read(|topology| reply(&call, named(&call, topology)?))
}

pub async fn show(call: Call) -> Result<Document> {
    call.admin.read(|topology| call.show(named(&call, topology)?.next(), |out, row| row.write(out)))
}

pub async fn create(call: Call) -> Result<impl IntoResponse> {
    let form: Form = call.form()?;
    let arguments = form.arguments.as_table().to_sorted();
    let row = Row::at(&call, &form.routing_key, arguments.as_table())?;
    call.execute(row.bind()).await?;
    let key = properties_key::of(row.key, row.arguments);
    let location = [row.destination, key.as_bytes()].map(properties_key::escape).join("/");
    Ok((StatusCode::CREATED, [(header::LOCATION, location)]))
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    // The stored arguments, since JSON does not tell the width of an integer.
    let (key, arguments) = call.admin.read(|topology| {
        let row = named(&call, topology)?.next().ok_or_else(Error::not_found);
        row.map(|row| (Name::from(row.key), row.arguments.to_sorted()))
    })?;
    call.execute(Row::at(&call, &key, arguments.as_table())?.unbind()).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn outgoing<'a>(
    topology: &'a Topology,
    vhost: &'a str,
    source: &'a Exchange,
) -> impl Iterator<Item = Row<'a>> {
    let queues = source.definition.name.is_empty().then(|| topology.queues()).into_iter().flatten();
    let queues = queues.filter(|queue| queue.definition.vhost == source.definition.vhost);
    let explicit = source.outgoing().map(|binding| Row::of(topology, vhost, binding));
    queues.map(|queue| Row::implicit(vhost, queue)).chain(explicit)
}

/// Those with the ends that the path names, and its key if it has one.
fn named<'a>(call: &'a Call, topology: &'a Topology) -> Result<impl Iterator<Item = Row<'a>>> {
    let ends = Row::at(call, b"", Table::default())?;
    let exchange = |name| exchanges::named(topology, ends.vhost, name);
    let (queue, destination) = match ends.kind {
        Kind::Queue => {
            let queue = queues::named(topology, ends.vhost, ends.destination);
            (queue, queue.map(|it| Destination::Queue(it.id)))
        }
        Kind::Exchange => {
            (None, exchange(ends.destination).map(|it| Destination::Exchange(it.key.slot)))
        }
    };
    let implicit = queue.filter(|_| ends.source.is_empty()).map(|it| Row::implicit(ends.vhost, it));
    let explicit = exchange(ends.source).zip(destination).into_iter();
    let explicit = explicit.flat_map(|(source, destination)| source.outgoing_to(destination));
    let rows = explicit.map(move |it| Row::of(topology, ends.vhost, it)).chain(implicit);
    Ok(rows.filter(|row| {
        call.path.get("key").is_none_or(|it| properties_key::matches(it, row.key, row.arguments))
    }))
}

fn reply<'a>(call: &Call, rows: impl Iterator<Item = Row<'a>>) -> Result<Document> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(Row::order);
    listing::list(&call.query, rows, |row| row.destination, |out, row| row.write(out))
}
