//! Nodes that each have one replica of one queue, linked over loopback.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::TcpListener,
    sync::Arc,
    time::Duration,
};

use leveret::{
    cluster::{
        link::{Directory, Mesh, Secret},
        log::{Log, Settings},
        raft::{GroupId, Groups},
        replica::{Replica, Trimming},
    },
    remote::replication::Progress,
    routing::NodeId,
};
use openraft::{LogIdOptionExt, async_runtime::WatchReceiver};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::in_process::disk::MemoryDisk;

const QUEUE: GroupId = 9;
const SETTINGS: Settings = Settings { segment_bytes: 256 << 10, cache_bytes: 64 << 10 };
const TRIMMING: Trimming =
    Trimming { round_after: Duration::from_millis(50), busy_slack: 300 << 10 };

pub struct Node {
    pub replica: Replica,
    pub disk: MemoryDisk,
    groups: Groups,
    crashed: CancellationToken,
}

impl Node {
    /// How many entries it has dropped from the start of its log.
    pub fn purged(&self) -> u64 {
        self.replica.group().raft().metrics().borrow_watched().purged.next_index()
    }
}

pub struct Nodes {
    pub running: BTreeMap<NodeId, Node>,
    pub crashed: BTreeMap<NodeId, MemoryDisk>,
    pub voters: BTreeSet<NodeId>,
    directory: Directory,
    news: mpsc::UnboundedSender<(NodeId, Progress)>,
}

impl Nodes {
    /// Node 1 is the first leader.
    pub async fn found(news: mpsc::UnboundedSender<(NodeId, Progress)>) -> Self {
        let directory = Directory { cluster: 1, edition: 0, addresses: BTreeMap::new() };
        let (running, crashed, voters) = (BTreeMap::new(), BTreeMap::new(), [1, 2, 3].into());
        let mut nodes = Self { running, crashed, voters, directory, news };
        for id in [3, 2, 1] {
            nodes.start(id, MemoryDisk::new(id), Some(nodes.voters.clone())).await;
        }
        nodes
    }

    async fn start(&mut self, id: NodeId, disk: MemoryDisk, founders: Option<BTreeSet<NodeId>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mesh = Mesh::start(id, address.clone(), listener, Secret("secret".into())).unwrap();
        let groups = Groups::new(mesh, Log::open_with(Arc::new(disk.clone()), SETTINGS).unwrap());
        let (news, crashed) = (self.news.clone(), CancellationToken::new());
        let is_muted = crashed.clone();
        let tell = move |progress| {
            if !is_muted.is_cancelled() {
                drop(news.send((id, progress)));
            }
        };
        let replica =
            Replica::start_with(&groups, QUEUE, founders, 1, tell, TRIMMING).await.unwrap();
        replica.want(self.voters.clone());
        self.running.insert(id, Node { replica, disk, groups, crashed });
        self.directory.addresses.insert(id, address);
        self.announce();
    }

    fn announce(&mut self) {
        self.directory.edition += 1;
        for node in self.running.values() {
            node.groups.mesh().set_directory(self.directory.clone());
        }
    }

    /// It loses power.
    pub async fn crash(&mut self, id: NodeId) {
        let node = self.running.remove(&id).unwrap();
        node.crashed.cancel();
        node.groups.mesh().close();
        self.crashed.insert(id, node.disk.after_power_loss());
        node.replica.stop().await;
        node.groups.log().close().await;
        // Nobody is to dial a port that may have become another's.
        self.directory.addresses.insert(id, String::new());
        self.announce();
    }

    pub async fn restart_all(&mut self) {
        for (id, disk) in std::mem::take(&mut self.crashed) {
            self.start(id, disk, Some(self.voters.clone()).filter(|_| id <= 3)).await;
        }
    }

    /// Starts a blank node, which is no member yet.
    pub async fn add(&mut self) -> NodeId {
        let id = self.directory.addresses.keys().max().unwrap() + 1;
        self.start(id, MemoryDisk::new(id), None).await;
        id
    }

    pub fn want(&mut self, voters: BTreeSet<NodeId>) {
        self.running.values().for_each(|node| node.replica.want(voters.clone()));
        self.voters = voters;
    }

    /// Waits for the wanted membership, and then does away with the other nodes.
    pub async fn settle(&mut self) {
        let settled = self.running.values().map(|it| Box::pin(it.replica.settled(&self.voters)));
        crate::soon(futures_util::future::select_all(settled)).await;
        let others: Vec<_> =
            self.running.keys().filter(|it| !self.voters.contains(it)).copied().collect();
        for id in others {
            self.crash(id).await;
        }
        self.crashed.retain(|id, _| self.voters.contains(id));
    }
}
