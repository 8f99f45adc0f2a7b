//! All of a node's groups, and which of them a peer's frame is for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::join_all};
use openraft::{Config, SnapshotPolicy, errors::Fatal, storage::RaftStateMachine};

use super::{
    AnyMachine, Group, GroupId, Raft, Types,
    appends::Streams,
    group,
    network::Network,
    wire::{Call, Message},
};
use crate::{
    cluster::{
        link::{Incoming, Mesh, Service, encode, lock},
        log::Log,
    },
    routing::NodeId,
};

/// The length of `openraft`'s leases, which elections end by other means.
const FOREVER_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

#[derive(Clone)]
pub struct Groups(Arc<Shared>);

struct Shared {
    mesh: Mesh,
    log: Log,
    config: Arc<Config>,
    streams: Arc<Streams>,
    running: Mutex<HashMap<GroupId, Group>>,
}

fn config() -> Config {
    Config {
        enable_tick: false,
        enable_heartbeat: false,
        enable_elect: false,
        // It would depose a successor, since it skips the pre-vote.
        enable_leader_restore: Some(false),
        // How long the answer to a heartbeat may take.
        heartbeat_interval: 1000,
        // How long an heir waits for the last entries.
        election_timeout_min: 2000,
        election_timeout_max: FOREVER_MS,
        snapshot_policy: SnapshotPolicy::Never,
        // Owners purge.
        max_in_snapshot_log_to_keep: u64::MAX,
        // Followers write while the leader does.
        broadcast_submitted_on_append: Some(true),
        ..Config::default()
    }
}

impl Groups {
    pub fn new(mesh: Mesh, log: Log) -> Self {
        let config = Arc::new(config().validate().expect("the settings are fixed"));
        let (streams, running) = Default::default();
        let groups = Self(Arc::new(Shared { mesh, log, config, streams, running }));
        // The mesh must not keep the log open.
        let (listening, serving) = (Arc::downgrade(&groups.0), Arc::downgrade(&groups.0));
        groups.mesh().listen(Service::Raft, move |peer, incoming| {
            if let Some(shared) = listening.upgrade() {
                Self(shared).take(peer, incoming);
            }
        });
        groups.mesh().serve(Service::Raft, move |_, body| {
            Self::answer(serving.clone(), body).map(Option::unwrap_or_default).boxed()
        });
        groups
    }

    pub fn me(&self) -> NodeId {
        self.0.mesh.me()
    }

    pub fn mesh(&self) -> &Mesh {
        &self.0.mesh
    }

    pub fn log(&self) -> &Log {
        &self.0.log
    }

    /// The owner triggers snapshots and purges.
    pub async fn start(
        &self,
        id: GroupId,
        machine: impl RaftStateMachine<Types, SnapshotData = Bytes>,
    ) -> anyhow::Result<Group> {
        let Shared { mesh, log, config, streams, running } = &*self.0;
        let network = Network {
            group: id,
            mesh: mesh.clone(),
            streams: streams.clone(),
            signs: Arc::default(),
        };
        let machine = AnyMachine::new(machine);
        let raft =
            Raft::new(mesh.me(), config.clone(), network.clone(), log.group(id), machine).await?;
        let (status, is_retiring) = Default::default();
        let group = Group(Arc::new(group::Shared { raft, network, status, is_retiring }));
        lock(running).insert(id, group.clone());
        tokio::spawn(self.clone().run(group.clone()));

        let (notice, peers) = (encode(&Message::Started(id)), mesh.peers().borrow().clone());
        peers.into_iter().for_each(|peer| mesh.send(peer, Service::Raft, notice.clone()));
        Ok(group)
    }

    async fn run(self, group: Group) {
        group.clone().keep_led().await;
        // `openraft` only stops, and its own log is off.
        if let Err(failure) = group.raft().is_initialized().await
            && failure != Fatal::Stopped
        {
            tracing::error!(group = group.id(), "this node has left a Raft group: {failure}");
        }
        let mut running = lock(&self.0.running);
        // It may have been started anew.
        if running.get(&group.id()).is_some_and(|it| Arc::ptr_eq(&it.0, &group.0)) {
            running.remove(&group.id());
        }
    }

    /// Hands over the lead of every group, and takes none again.
    pub async fn retire(&self) {
        join_all(self.all().iter().map(Group::retire)).await;
    }

    pub async fn stop(&self) {
        join_all(self.all().iter().map(Group::stop)).await;
    }

    fn all(&self) -> Vec<Group> {
        lock(&self.0.running).values().cloned().collect()
    }

    fn get(&self, id: GroupId) -> Option<Group> {
        lock(&self.0.running).get(&id).cloned()
    }

    async fn answer(shared: Weak<Shared>, body: Bytes) -> Option<Bytes> {
        let (id, call): (GroupId, Call) = postcard::from_bytes(&body).ok()?;
        let group = Self(shared.upgrade()?).get(id)?;
        group.answer(call).await
    }

    fn take(&self, peer: NodeId, incoming: Incoming) {
        match incoming {
            Incoming::Up => self.all().iter().for_each(|it| it.signs().note_arrival(peer)),
            Incoming::Down => {
                self.0.streams.close_all(peer);
                self.all().iter().for_each(|group| group.signs().wake());
            }
            Incoming::Message(frame) => match Message::parse(&frame) {
                Some(message) => _ = self.take_message(peer, message),
                None => {
                    // Going on would leave a gap in one of its streams.
                    tracing::error!(
                        "dropping the link to a peer whose Raft message cannot be read"
                    );
                    self.mesh().link(peer).inspect(|link| link.close());
                }
            },
        }
    }

    fn take_message(&self, peer: NodeId, message: Message) -> Option<()> {
        let streams = &self.0.streams;
        match message {
            Message::Started(id) => self.get(id)?.signs().note_arrival(peer),
            Message::Resigned(id, vote) => self.get(id)?.signs().note_resignation(vote),
            Message::Open(stream, id, vote) => {
                let (group, link) = (self.get(id), self.mesh().link(peer)?);
                group.iter().for_each(|group| group.signs().note_leader(vote, link.clone()));
                streams.open(peer, link, stream, group);
            }
            Message::Append(stream, request, _) => streams.take_append(peer, stream, request),
            Message::Close(stream) => streams.close(peer, stream),
            Message::Answer(stream, answer) => streams.take_answer(stream, answer),
        }
        Some(())
    }
}
