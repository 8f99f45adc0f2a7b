//! What the topology knows of a cluster. Every node carries out the same [`Order`]s in the same
//! sequence, so all have the same definitions and serials, though not the same slots or shards.

mod install;
mod order;
mod placement;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Effects, Queue, Topology};
use crate::{
    queue::ConnectionId,
    routing::{NodeId, QueueId, ShardId},
};
pub use order::{Batch, Order, Proposed, no_majority};

/// The members, each with its name and whether it votes.
pub type Roster = BTreeMap<NodeId, (String, bool)>;

/// Where a node stands in its cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub me: NodeId,
    pub roster: Roster,
    /// Those that were down when the last change was proposed. They are the last to get a queue.
    absent: BTreeSet<NodeId>,
    next_serial: u64,
    /// How far through the metadata's log the topology is. Empty before the first entry.
    pub bookmark: Vec<u8>,
}

/// Who has declared a queue, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home {
    /// The node that serves it or, if it is replicated, that led it first.
    pub node: NodeId,
    /// Of the process that has declared it.
    run: u64,
    /// As that process knows the connection.
    owner: Option<ConnectionId>,
    pub(super) is_hidden: bool,
    pub replicas: Option<Replicas>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replicas {
    pub stage: Stage,
    /// Set by an operator, in place of what the queue has asked for.
    size: Option<usize>,
    pub wanted: BTreeSet<NodeId>,
    /// Those that keep a copy. One that is no longer wanted does until the group has let it go.
    pub holders: BTreeSet<NodeId>,
    founders: BTreeSet<NodeId>,
    /// Founders that have dropped their copy, and must not found the group again.
    lapsed: BTreeSet<NodeId>,
}

/// How far a queue is on its way from its node's store into a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// It waits for `sync_queue`, or to be empty.
    Unsynced,
    Seeding,
    Ready,
}

impl Home {
    /// Its replicas, if it has a group.
    pub fn group(&self) -> Option<&Replicas> {
        self.replicas.as_ref().filter(|it| it.stage > Stage::Unsynced)
    }

    pub fn is_replicated(&self) -> bool {
        self.group().is_some_and(|it| it.stage == Stage::Ready)
    }

    /// The nodes that may serve it.
    pub fn hosts(&self) -> Vec<NodeId> {
        self.group().map_or(vec![self.node], |it| it.holders.iter().copied().collect())
    }
}

impl Replicas {
    /// The voters that `node` founds the group with, if it finds no trace of it.
    pub fn founders_for(&self, node: NodeId) -> Option<BTreeSet<NodeId>> {
        (self.founders.contains(&node) && !self.lapsed.contains(&node))
            .then(|| self.founders.clone())
    }
}

#[derive(Clone)]
pub struct Cluster {
    pub standing: Arc<Standing>,
    /// Tells this process from the node's earlier ones.
    run: u64,
    /// By serial, the slots of the queues that have a home.
    slots: BTreeMap<u64, u32>,
    loads: BTreeMap<NodeId, Load>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    replicas: i64,
    leads: i64,
    unreplicated: i64,
}

impl Cluster {
    pub fn name_of(&self, node: NodeId) -> &str {
        self.standing.roster.get(&node).map_or("unknown", |(name, _)| name)
    }

    pub fn node_named(&self, name: &str) -> Option<NodeId> {
        self.standing.roster.iter().find(|(_, it)| it.0 == name).map(|(&node, _)| node)
    }

    /// Gives the id under which all other nodes know a connection of this one.
    pub fn alias(&self) -> impl Fn(ConnectionId) -> ConnectionId + Copy + use<> {
        let run = self.run;
        move |id| foreign(run, id)
    }

    fn connection(&self, run: u64, id: ConnectionId) -> ConnectionId {
        if run == self.run { id } else { foreign(run, id) }
    }

    pub(super) fn owner(&self, home: &Home) -> Option<ConnectionId> {
        home.owner.map(|id| self.connection(home.run, id))
    }

    fn count(&mut self, home: &Home, change: i64) {
        let load = self.loads.entry(home.node).or_default();
        let Some(replicas) = &home.replicas else { return load.unreplicated += change };
        load.leads += change;
        for &node in &replicas.wanted {
            self.loads.entry(node).or_default().replicas += change;
        }
    }
}

/// A connection of another process gets an id that none of this one has.
fn foreign(run: u64, id: ConnectionId) -> ConnectionId {
    let parts = [run, id.shard.into(), id.slot.into(), id.generation.into()];
    let hash = xxh3_64(parts.map(u64::to_le_bytes).as_flattened());
    ConnectionId { shard: ShardId::MAX, slot: hash as u32, generation: (hash >> 32) as u32 }
}

impl Topology {
    #[inline]
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_deref()
    }

    /// One that has a home.
    pub fn queue_by_serial(&self, serial: u64) -> Option<&Queue> {
        self.queues.get(*self.cluster()?.slots.get(&serial)? as usize)
    }

    /// With hidden ones, in the same order on every node.
    pub fn homes(&self) -> impl Iterator<Item = (&Queue, &Home)> {
        let slots = self.cluster().into_iter().flat_map(|it| it.slots.values());
        let queues = slots.map(|&slot| &self.queues[slot as usize]);
        queues.filter_map(|queue| Some((queue, queue.home.as_deref()?)))
    }

    pub fn exclusive_to(&self, owner: ConnectionId) -> impl Iterator<Item = QueueId> {
        self.exclusive_queues.get(&owner).into_iter().flatten().copied()
    }

    /// Whether the queue has ended with an earlier process of this node.
    pub fn is_left_over(&self, queue: &Queue, home: &Home) -> bool {
        self.cluster().is_some_and(|it| home.node == it.standing.me && home.run != it.run)
            && !queue.definition.durable
            && !home.is_replicated()
    }

    /// Whether it has no queue, exchange or binding that anyone has declared.
    pub fn has_only_records(&self) -> bool {
        self.queues.is_empty()
            && self.exchanges().all(|it| it.definition.is_built_in() && it.outgoing.is_empty())
    }

    pub(super) fn set_standing(&mut self, standing: Arc<Standing>) {
        self.queue_serial = standing.next_serial;
        match &mut self.cluster {
            Some(cluster) => cluster.standing = standing,
            None => {
                let (run, slots, loads) = (self.run, BTreeMap::new(), BTreeMap::new());
                self.cluster = Some(Box::new(Cluster { standing, run, slots, loads }));
            }
        }
        self.note_standing();
    }

    /// Without a `home`, for a queue that is being removed.
    pub(super) fn set_home(&mut self, slot: u32, home: Option<Arc<Home>>) {
        let Some(cluster) = &mut self.cluster else { return };
        let queue = &mut self.queues[slot as usize];
        let serial = queue.id.serial;
        self.refusing_queue_count -= usize::from(queue.may_refuse());
        queue.home.iter().for_each(|old| cluster.count(old, -1));
        match &home {
            Some(new) => {
                cluster.count(new, 1);
                cluster.slots.insert(serial, slot);
            }
            None => drop(cluster.slots.remove(&serial)),
        }
        let is_remote = |it: &Arc<Home>| it.node != cluster.standing.me || it.group().is_some();
        (queue.is_remote, queue.home) = (home.as_ref().is_some_and(is_remote), home.clone());
        self.refusing_queue_count += usize::from(queue.may_refuse());
        self.note_home(serial, home.as_deref());
    }

    pub(super) fn rehome(&mut self, slot: u32, home: Arc<Home>, effects: &mut impl Effects) {
        self.set_home(slot, Some(home));
        effects.queue_rehomed(&self.queues[slot as usize], self);
    }
}
