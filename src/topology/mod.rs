//! Vhosts, users, policies, exchanges, queues and bindings. Every shard has its own copy, so
//! routing shares nothing. A [`Command`] is planned into an edit, and every copy applies the same
//! edits in the same order, which gives the same ids everywhere.

mod access;
pub mod cluster;
mod command;
mod definitions;
mod edit;
mod equivalence;
mod plan;
mod queue_arguments;
pub mod records;
mod replica;
mod restore;
mod route;
pub mod stored;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use slab::Slab;

use crate::{
    connection::{Access, Client},
    queue::{ConnectionId, Settings},
    routing::{ExchangeId, ExchangeKey, HashMap, KeyMap, QueueId, Router, VhostId},
    wire::{Name, ReplyCode, Resource, Result},
};
use cluster::{Cluster, Home};
pub use command::Command;
pub use definitions::{Binding, ExchangeDefinition, QueueDefinition};
pub use edit::{Effects, NoEffects};
use records::{Policies, Policy, Record, RecordKey};
pub use replica::{Made, Replica};
pub use route::Walk;

pub const DEFAULT_VHOST: &str = "/";

/// Whatever an edit iterates over is ordered, or the copies would free their slots differently.
#[derive(Clone, Default)]
pub struct Topology {
    records: BTreeMap<RecordKey, Record>,
    records_version: u64,
    /// By [`VhostId`]. None is used twice, so that nothing in flight can reach another vhost.
    spaces: Vec<Option<Box<Space>>>,
    vhost_ids: KeyMap<VhostId>,
    exchanges: Slab<Exchange>,
    queues: Slab<Queue>,
    exclusive_queues: HashMap<ConnectionId, BTreeSet<QueueId>>,
    /// How many queues that are not exclusive each shard has.
    shared_queue_counts: Vec<u32>,
    /// Who has last made a queue through this copy.
    last_declarer: Option<ConnectionId>,
    /// While there are none, no route needs a look at its queues' settings.
    refusing_queue_count: usize,
    /// The serials of the next queue and the next exchange.
    queue_serial: u64,
    exchange_serial: u32,
    journal: stored::Journal,
    cluster: Option<Box<Cluster>>,
    /// Random, and the same in all copies.
    run: u64,
}

/// What is in a vhost.
#[derive(Clone, Default)]
struct Space {
    name: Name,
    exchanges: KeyMap<ExchangeId>,
    queues: KeyMap<QueueId>,
    /// Not counting hidden ones.
    queue_count: u64,
    /// The highest priority first.
    policies: Vec<Arc<Policy>>,
}

type Bindings = BTreeSet<Arc<Binding>>;

#[derive(Clone)]
pub struct Exchange {
    pub key: ExchangeKey,
    pub definition: Arc<ExchangeDefinition>,
    pub policies: Policies,
    pub waiting_room: Option<QueueId>,
    alternate: Option<Name>,
    router: Router,
    /// Whether the router alone decides, by the message's own key and headers.
    is_plain: bool,
    outgoing: Bindings,
    incoming: Bindings,
}

impl Exchange {
    fn set_policies(&mut self, policies: Policies) {
        let behaviour = &self.definition.behaviour;
        self.alternate = behaviour.alternate.clone().or_else(|| policies.alternate_exchange());
        self.is_plain =
            !behaviour.is_delaying && behaviour.hash_source.is_none() && self.alternate.is_none();
        self.policies = policies;
    }
}

#[derive(Clone)]
pub struct Queue {
    pub id: QueueId,
    pub definition: Arc<QueueDefinition>,
    pub policies: Policies,
    /// From its arguments and its policies together.
    pub settings: Arc<Settings>,
    /// In a cluster, all but waiting rooms have one.
    pub home: Option<Arc<Home>>,
    /// Whether another node has a part in what becomes of a publish.
    pub is_remote: bool,
    incoming: Bindings,
}

impl Queue {
    /// In a cluster, any may have ended long before it can be removed from here.
    #[inline]
    fn may_refuse(&self) -> bool {
        self.home.is_some() || self.settings.may_refuse()
    }
}

impl Topology {
    /// Fails if the client lacks the `access`, or the queue is exclusive to another connection.
    pub fn find_queue(
        &self,
        client: &Client,
        name: &[u8],
        access: Access,
    ) -> Result<Option<QueueId>> {
        client.check_queue(access, name)?;
        self.unlocked_queue(client, name)
    }

    fn unlocked_queue(&self, client: &Client, name: &[u8]) -> Result<Option<QueueId>> {
        let Some(id) = self.queue_named(client.vhost, name) else { return Ok(None) };
        match self.queues[id.slot as usize].definition.owner {
            Some(owner) if owner != client.connection => Err(locked(name, client)),
            _ => Ok(Some(id)),
        }
    }

    #[inline]
    fn space(&self, vhost: VhostId) -> Option<&Space> {
        self.spaces.get(vhost as usize)?.as_deref()
    }

    /// Of something that is in it.
    fn space_mut(&mut self, vhost: VhostId) -> &mut Space {
        self.spaces[vhost as usize].as_mut().expect("a vhost outlives all that is in it")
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
