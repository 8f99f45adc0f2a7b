//! Joins the node's topology and shards to its cluster.

mod alarms;
mod keeper;
mod machine;
mod oversight;
mod post;
mod proposals;
mod sweeper;

use std::sync::{Arc, Mutex, OnceLock, atomic::AtomicU64};

use tokio::sync::{mpsc, oneshot, watch};

use super::{
    link::lock,
    raft::{Group, Groups},
};
use crate::{
    remote::Incoming,
    routing::{HashMap, NodeId, ShardId},
    shard::{Handle, LiveShard},
    topology::{Replica, Topology, cluster::no_majority},
    wire,
};
pub use machine::Machine;
pub use proposals::Results;

#[derive(Clone)]
pub struct Broker(Arc<Shared>);

struct Shared {
    me: NodeId,
    shards: Arc<[Handle]>,
    /// The one copy of the topology that makes edits.
    topology: Mutex<Replica>,
    /// By serial.
    queue_shards: Mutex<HashMap<u64, ShardId>>,
    replicas: Mutex<HashMap<u64, keeper::Inbox>>,
    /// How many entries of the metadata's log the topology has.
    applied: watch::Sender<u64>,
    /// How many edits of the topology are on stable storage.
    stored: Arc<watch::Sender<u64>>,
    snapshot_bytes: AtomicU64,
    /// This node's proposals, by their ids.
    proposers: Mutex<HashMap<u64, oneshot::Sender<Results>>>,
    moves: mpsc::UnboundedSender<keeper::Moves>,
    unread_moves: Mutex<Option<mpsc::UnboundedReceiver<keeper::Moves>>>,
    alarms: Mutex<alarms::Alarms>,
    running: OnceLock<(Groups, Group)>,
}

impl Broker {
    /// A topology that has not been in a cluster becomes that of one: of this node alone, unless
    /// it `is_joining`.
    pub fn new(
        me: NodeId,
        replica: Replica,
        shards: Arc<[Handle]>,
        is_joining: bool,
    ) -> (Self, Machine) {
        let (moves, unread) = mpsc::unbounded_channel();
        let (queue_shards, replicas, applied, stored, snapshot_bytes, proposers, alarms, running) =
            Default::default();
        let broker = Self(Arc::new(Shared {
            me,
            shards,
            topology: Mutex::new(replica),
            queue_shards,
            replicas,
            applied,
            stored,
            snapshot_bytes,
            proposers,
            moves,
            unread_moves: Mutex::new(Some(unread)),
            alarms,
            running,
        }));
        broker.on_every_shard(move |shard| shard.enter_cluster(me));
        (broker.clone(), Machine::new(broker, is_joining))
    }

    pub fn run(&self, groups: Groups, metadata: Group) {
        assert!(self.0.running.set((groups, metadata)).is_ok(), "it is started once");
        let (mesh, moves) = (self.groups().mesh(), lock(&self.0.unread_moves).take());
        self.start_post();
        self.answer_proposers();
        self.share_alarms();
        mesh.spawn(self.clone().keep_replicas(moves.expect("nobody has read them")));
        mesh.spawn(self.clone().sweep());
    }

    pub fn me(&self) -> NodeId {
        self.0.me
    }

    pub fn groups(&self) -> &Groups {
        &self.0.running.get().expect("it has been started").0
    }

    /// Why the replicated queues cannot do without the node, if they cannot.
    pub fn check_demotion(&self, node: NodeId) -> Result<(), String> {
        self.read(|topology| topology.check_demotion(node))
    }

    pub fn check_majority(&self) -> wire::Result<()> {
        if self.metadata().has_majority() { Ok(()) } else { Err(no_majority()) }
    }

    fn metadata(&self) -> &Group {
        &self.0.running.get().expect("it has been started").1
    }

    fn read<T>(&self, read: impl FnOnce(&Topology) -> T) -> T {
        read(lock(&self.0.topology).topology())
    }

    fn shard_of(&self, serial: u64) -> Option<ShardId> {
        lock(&self.0.queue_shards).get(&serial).copied()
    }

    fn tell(&self, shard: ShardId, incoming: Incoming) {
        self.0.shards[usize::from(shard)].run(|shard| shard.hear(incoming));
    }

    fn on_every_shard(&self, job: impl FnOnce(&mut LiveShard) + Clone + Send + 'static) {
        self.0.shards.iter().for_each(|shard| shard.run(job.clone()));
    }
}
