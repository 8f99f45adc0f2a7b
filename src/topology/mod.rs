//! Vhosts, exchanges, queues and bindings. Every shard has its own copy, so routing shares
//! nothing. A [`Command`] is planned into an edit, and every copy applies the same edits in the
//! same order, which gives the same ids everywhere.

mod arguments;
mod command;
mod definitions;
mod edit;
mod plan;
mod replica;
mod route;
pub mod stored;
mod users;

use std::{collections::BTreeSet, sync::Arc};

use slab::Slab;

use crate::{
    connection::{Client, VhostId},
    queue::ConnectionId,
    routing::{ExchangeId, ExchangeKind, HashMap, KeyMap, QueueId, Router},
    wire::{Name, ReplyCode, Resource, Result, TableBuf},
};
pub use command::Command;
use definitions::Binding;
pub use definitions::{ExchangeDefinition, QueueDefinition};
pub use edit::Effects;
pub use replica::{Made, Replica};
pub use route::Walk;
pub use users::authenticate;

const DEFAULT_VHOST: &str = "/";
/// The exchanges that every vhost starts with, and whether each is internal.
const BUILT_IN_EXCHANGES: [(&str, ExchangeKind, bool); 7] = [
    ("amq.direct", ExchangeKind::Direct, false),
    ("amq.fanout", ExchangeKind::Fanout, false),
    ("amq.topic", ExchangeKind::Topic, false),
    ("amq.headers", ExchangeKind::Headers, false),
    ("amq.match", ExchangeKind::Headers, false),
    ("amq.rabbitmq.trace", ExchangeKind::Topic, true),
    ("amq.rabbitmq.log", ExchangeKind::Topic, true),
];

/// Whatever an edit iterates over is ordered, or the copies would free their slots differently.
pub struct Topology {
    vhosts: Vec<Vhost>,
    exchanges: Slab<Exchange>,
    queues: Slab<Queue>,
    exclusive_queues: HashMap<ConnectionId, BTreeSet<QueueId>>,
    /// How many queues that are not exclusive each shard has.
    shared_queue_counts: Vec<u32>,
    /// The serial of the next queue.
    queue_serial: u64,
    journal: stored::Journal,
}

struct Vhost {
    name: Name,
    exchanges: KeyMap<ExchangeId>,
    queues: KeyMap<QueueId>,
}

type Bindings = BTreeSet<Arc<Binding>>;

struct Exchange {
    definition: Arc<ExchangeDefinition>,
    router: Router,
    outgoing: Bindings,
    incoming: Bindings,
}

struct Queue {
    id: QueueId,
    definition: Arc<QueueDefinition>,
    incoming: Bindings,
}

impl Topology {
    fn new(shard_count: usize, queue_serial: u64) -> Self {
        let (exchanges, queues) = Default::default();
        let mut topology = Self {
            vhosts: vec![Vhost { name: DEFAULT_VHOST.into(), exchanges, queues }],
            exchanges: Slab::new(),
            queues: Slab::new(),
            exclusive_queues: HashMap::default(),
            shared_queue_counts: vec![0; shard_count],
            queue_serial,
            journal: stored::Journal::default(),
        };
        for (name, kind, internal) in BUILT_IN_EXCHANGES {
            topology.add_exchange(Arc::new(ExchangeDefinition {
                vhost: 0,
                name: name.into(),
                kind,
                durable: true,
                auto_delete: false,
                internal,
                arguments: TableBuf::default(),
            }));
        }
        topology
    }

    pub fn find_vhost(&self, name: &[u8]) -> Option<VhostId> {
        self.vhosts.iter().position(|vhost| *vhost.name == *name).map(|at| at as VhostId)
    }

    /// Fails if the queue is exclusive to another connection.
    pub fn find_queue(&self, client: &Client, name: &[u8]) -> Result<Option<QueueId>> {
        let Some(&id) = self.vhost(client).queues.get(name) else { return Ok(None) };
        match self.queues[id.slot as usize].definition.owner {
            Some(owner) if owner != client.connection => Err(locked(name, client)),
            _ => Ok(Some(id)),
        }
    }

    #[inline]
    fn vhost(&self, client: &Client) -> &Vhost {
        &self.vhosts[client.vhost as usize]
    }
}

fn locked(queue: &[u8], client: &Client) -> crate::wire::Error {
    ReplyCode::ResourceLocked.because(format_args!(
        "cannot obtain exclusive access to locked {}. It could be originally declared on another \
         connection or the exclusive property value does not match that of the original \
         declaration.",
        Resource::queue(queue, &client.vhost_name)
    ))
}
