//! What a client declares. Definitions never change, so all copies of the topology share them.

use std::sync::{Arc, LazyLock};

use super::{command::is_reserved, queue_arguments};
use crate::{
    queue::{ConnectionId, Kind, Outlet, Settings},
    routing::{Destination, ExchangeId, ExchangeKind, HashSource, VhostId},
    wire::{Method, Name, ReplyCode, Result, Table, TableBuf, Text},
};

pub(super) const ALTERNATE_EXCHANGE: &str = "alternate-exchange";
pub(super) const DELAYED_TYPE: &str = "x-delayed-type";
const DELAYING: &str = "x-delayed-message";

#[derive(Debug)]
pub struct ExchangeDefinition {
    pub vhost: VhostId,
    pub name: Name,
    pub behaviour: Behaviour,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: TableBuf,
}

impl ExchangeDefinition {
    pub(super) fn is_built_in(&self) -> bool {
        self.name.is_empty() || is_reserved(&self.name)
    }

    pub(super) fn declare(&self) -> Method<'_> {
        Method::ExchangeDeclare {
            exchange: &self.name,
            kind: self.behaviour.type_name().as_bytes(),
            passive: false,
            durable: self.durable,
            auto_delete: self.auto_delete,
            internal: self.internal,
            no_wait: false,
            arguments: self.arguments.as_table(),
        }
    }
}

/// What an exchange's type and arguments stand for.
#[derive(Debug)]
pub struct Behaviour {
    pub kind: ExchangeKind,
    pub is_delaying: bool,
    pub hash_source: Option<HashSource>,
    pub alternate: Option<Name>,
}

impl Behaviour {
    pub(super) fn of(type_name: &[u8], arguments: Table<'_>) -> Result<Self> {
        let is_delaying = type_name == DELAYING.as_bytes();
        let text = |name| arguments.get(name)?.as_str();
        let kind_name = if is_delaying { text(DELAYED_TYPE) } else { Some(type_name) };
        let kind = kind_name.and_then(ExchangeKind::from_name).ok_or_else(|| {
            ReplyCode::PreconditionFailed.because(match is_delaying {
                true => {
                    format!("Invalid argument, '{DELAYED_TYPE}' must be an existing exchange type")
                }
                false => format!("unknown exchange type '{}'", Text(type_name)),
            })
        })?;
        let hash_source =
            if kind == ExchangeKind::ConsistentHash { HashSource::of(arguments)? } else { None };
        let alternate = text(ALTERNATE_EXCHANGE).map(Name::from);
        Ok(Self { kind, is_delaying, hash_source, alternate })
    }

    pub fn type_name(&self) -> &'static str {
        if self.is_delaying { DELAYING } else { self.kind.name() }
    }
}

#[derive(Debug)]
pub struct QueueDefinition {
    pub vhost: VhostId,
    pub name: Name,
    pub durable: bool,
    pub auto_delete: bool,
    /// The connection that an exclusive queue belongs to.
    pub owner: Option<ConnectionId>,
    pub arguments: TableBuf,
    /// From the arguments alone.
    pub settings: Arc<Settings>,
    /// Whether the broker has made it for its own ends, so that no listing or policy knows it.
    pub is_hidden: bool,
}

impl QueueDefinition {
    /// Of a transient queue that is shared.
    pub(super) fn new(vhost: VhostId, name: Name, arguments: Table<'_>) -> Self {
        // Shared, so that a shard with many plain queues has theirs in the cache.
        static PLAIN: LazyLock<Arc<Settings>> = LazyLock::new(Arc::default);
        let settings = queue_arguments::settings(vhost, &name, arguments);
        Self {
            vhost,
            settings: if settings == **PLAIN { PLAIN.clone() } else { Arc::new(settings) },
            name,
            durable: false,
            auto_delete: false,
            owner: None,
            is_hidden: false,
            arguments: arguments.to_sorted(),
        }
    }

    /// It does not say whether the queue is exclusive.
    pub(super) fn declare(&self) -> Method<'_> {
        Method::QueueDeclare {
            queue: &self.name,
            passive: false,
            durable: self.durable,
            exclusive: false,
            auto_delete: self.auto_delete,
            no_wait: false,
            arguments: self.arguments.as_table(),
        }
    }

    pub(super) fn waiting_room(of: &ExchangeDefinition) -> Self {
        let (vhost, name) = (of.vhost, &of.name);
        let (queue, exchange) = (name.clone(), name.clone());
        let outlet = Outlet { vhost, queue, exchange, routing_key: None, is_insistent: false };
        let outlet = Some(Arc::new(outlet));
        Self {
            durable: of.durable,
            is_hidden: true,
            settings: Arc::new(Settings { kind: Kind::WaitingRoom, outlet, ..Settings::default() }),
            ..Self::new(vhost, name.clone(), Table::default())
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binding {
    pub source: ExchangeId,
    pub destination: Destination,
    pub key: Name,
    /// Sorted, so that their order does not make another binding.
    pub arguments: TableBuf,
}
