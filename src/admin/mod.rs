//! The broker as an operator reaches it, from off the shards. It has a copy of the topology of its
//! own, so that reading or changing definitions costs the shards next to nothing.

mod changes;
mod cluster;
pub mod latency;
mod messages;
mod node;
mod publishing;
mod replicas;
mod reports;
mod survey;

use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_channel::{Receiver, Sender, unbounded};
use tokio::sync::{mpsc, oneshot};

use crate::{
    cluster::broker::Broker,
    connection::{Client, Event, Tunables},
    queue::ChannelId,
    routing::ShardId,
    shard::{Desk, Gathered, Handle, LiveShard},
    topology::{
        NoEffects, Replica, Topology,
        records::{Record, RecordKey, User},
    },
    wire::Result,
};
pub use changes::{Failed, Intent};
pub use cluster::Clustering;
use latency::Latency;
pub use messages::Fetched;
pub use node::{Control, Controls, Done, Listener, MemoryLimit, Node, Resources};
pub use publishing::Published;
pub use replicas::{Placement, Replication};
pub use survey::{Chosen, Member, NodeReport};

/// Who asks.
#[derive(Clone, Debug)]
pub enum Actor {
    /// Whoever has the data folder, or the broker itself. It has every permission.
    Owner,
    /// The permission patterns hold. What the tags allow is for the caller to check.
    User(Arc<User>),
}

pub struct Admin {
    replica: Mutex<Replica>,
    shards: Arc<[Handle]>,
    latency: Mutex<Latency>,
    collected: (Sender<Gathered>, Receiver<Gathered>),
    pub tunables: Tunables,
    pub node: Node,
    /// Held during an import, which takes many times its file's size in memory.
    pub importing: tokio::sync::Mutex<()>,
    /// Only in a cluster.
    broker: Option<Broker>,
    attendance: Arc<Mutex<survey::Attendance>>,
}

impl Admin {
    pub fn new(
        replica: Replica,
        shards: Arc<[Handle]>,
        tunables: Tunables,
        node: Node,
        broker: Option<Broker>,
    ) -> Self {
        let (latency, collected) = (Mutex::new(Latency::new(shards.len())), unbounded());
        let (replica, (importing, attendance)) = (Mutex::new(replica), Default::default());
        Self { replica, shards, latency, collected, tunables, node, importing, broker, attendance }
    }

    /// Reads the topology as it is now. Old edits are freed only once this copy has seen them, so
    /// it has to be called now and then.
    pub fn read<T>(&self, read: impl FnOnce(&Topology) -> T) -> T {
        read(self.replica().topology())
    }

    /// Fails if there is no such vhost.
    pub fn client(&self, topology: &Topology, actor: &Actor, vhost: &str) -> Result<Client> {
        let user = if let Actor::User(user) = actor { Some(&**user) } else { None };
        topology.client(user, vhost, &self.tunables)
    }

    pub fn cluster_name(&self) -> String {
        self.read(|topology| {
            match topology.record(&RecordKey::GlobalParameter("cluster_name".into())) {
                Some(Record::GlobalParameter(it)) if let Some(name) = it.value.as_str() => {
                    name.into()
                }
                _ => self.node.cluster_name.clone(),
            }
        })
    }

    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    fn as_client<T>(
        &self,
        actor: &Actor,
        vhost: &str,
        act: impl FnOnce(&Topology, &Client) -> Result<T>,
    ) -> Result<T> {
        self.read(|topology| act(topology, &self.client(topology, actor, vhost)?))
    }

    fn replica(&self) -> MutexGuard<'_, Replica> {
        let mut replica = self.replica.lock().expect("a panic ends the process");
        replica.catch_up(&mut NoEffects);
        replica
    }

    /// The job starts at once, whether or not its result is awaited.
    fn on_shard<T, F>(&self, shard: ShardId, job: F) -> impl Future<Output = T> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut LiveShard) -> T + Send + 'static,
    {
        let (sender, result) = oneshot::channel();
        self.shards[usize::from(shard)].run(|shard| drop(sender.send(job(shard))));
        async { result.await.expect("a shard answers") }
    }

    async fn on_every_shard<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut LiveShard) -> T + Clone + Send + 'static,
    ) -> Vec<T> {
        let asked =
            (0..self.shards.len()).map(|shard| self.on_shard(shard as ShardId, job.clone()));
        let mut results = Vec::new();
        for result in asked.collect::<Vec<_>>() {
            results.push(result.await);
        }
        results
    }

    /// Makes a request from a shard's desk, and gives the events that come of it.
    fn ask(
        &self,
        shard: ShardId,
        request: impl FnOnce(&mut Desk<'_>, ChannelId) + Send + 'static,
    ) -> mpsc::UnboundedReceiver<Event> {
        let (sender, events) = mpsc::unbounded_channel();
        self.shards[usize::from(shard)].run(|shard| {
            let mut desk = shard.desk();
            let from = desk.listen(move |event| drop(sender.send(event)));
            request(&mut desk, from);
        });
        events
    }
}
