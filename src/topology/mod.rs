//! Vhosts, exchanges, queues and bindings. Every shard has its own copy, so routing shares
//! nothing. A [`Command`] is planned into an edit, and every copy applies the same edits in the
//! same order, which gives the same ids everywhere.

mod command;
mod definitions;
mod edit;
mod equivalence;
mod plan;
mod queue_arguments;
mod replica;
mod route;
pub mod stored;
mod users;

use std::{collections::BTreeSet, sync::Arc};

use slab::Slab;

use crate::{
    connection::Client,
    queue::{ConnectionId, Settings},
    routing::{Destination, ExchangeId, ExchangeKind, HashMap, KeyMap, QueueId, Router, VhostId},
    wire::{Name, ReplyCode, Resource, Result, TableBuf},
};
pub use command::Command;
use definitions::{Behaviour, Binding};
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
    /// While there are none, no route needs a look at its queues' settings.
    refusing_queue_count: usize,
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
    /// Whether the router alone decides, by the message's own key and headers.
    is_plain: bool,
    waiting_room: Option<QueueId>,
    outgoing: Bindings,
    incoming: Bindings,
}

impl Exchange {
    fn new(definition: Arc<ExchangeDefinition>, waiting_room: Option<QueueId>) -> Self {
        let Behaviour { kind, is_delaying, hash_source, alternate } = &definition.behaviour;
        let is_plain = !is_delaying && hash_source.is_none() && alternate.is_none();
        let (router, (outgoing, incoming)) = (Router::new(*kind), Default::default());
        Self { definition, router, is_plain, waiting_room, outgoing, incoming }
    }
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
            refusing_queue_count: 0,
            queue_serial,
            journal: stored::Journal::default(),
        };
        for (name, kind, internal) in BUILT_IN_EXCHANGES {
            let definition = ExchangeDefinition {
                vhost: 0,
                name: name.into(),
                behaviour: Behaviour {
                    kind,
                    is_delaying: false,
                    hash_source: None,
                    alternate: None,
                },
                durable: true,
                auto_delete: false,
                internal,
                arguments: TableBuf::default(),
            };
            topology.add_exchange(Arc::new(definition), None);
        }
        topology
    }

    pub fn find_vhost(&self, name: &[u8]) -> Option<VhostId> {
        self.vhosts.iter().position(|vhost| *vhost.name == *name).map(|at| at as VhostId)
    }

    /// Fails if the queue is exclusive to another connection.
    pub fn find_queue(&self, client: &Client, name: &[u8]) -> Result<Option<QueueId>> {
        let Some(id) = self.queue_named(client.vhost, name) else { return Ok(None) };
        match self.queues[id.slot as usize].definition.owner {
            Some(owner) if owner != client.connection => Err(locked(name, client)),
            _ => Ok(Some(id)),
        }
    }

    #[inline]
    pub fn queue_named(&self, vhost: VhostId, name: &[u8]) -> Option<QueueId> {
        self.vhosts[vhost as usize].queues.get(name).copied()
    }

    /// Of a queue that exists.
    #[inline]
    pub fn settings(&self, queue: QueueId) -> &Settings {
        &self.queues[queue.slot as usize].definition.settings
    }

    fn name_of(&self, destination: Destination) -> &Name {
        match destination {
            Destination::Queue(id) => &self.queues[id.slot as usize].definition.name,
            Destination::Exchange(id) => &self.exchanges[id as usize].definition.name,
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
