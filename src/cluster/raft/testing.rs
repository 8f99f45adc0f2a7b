//! Nodes in one process, whose groups just keep their entries.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::{
    EntryPayload, RaftSnapshotBuilder, Snapshot, StoredMembership,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};
use tempfile::TempDir;

use super::{Group, GroupId, Groups, Member, Types};
use crate::{
    cluster::{
        link::{encode, lock, testing::Wiring},
        log::Log,
    },
    routing::NodeId,
    store::Folder,
};

pub(super) const IDS: [NodeId; 3] = [1, 2, 3];

pub(super) struct Node {
    pub groups: Groups,
    folder: (Arc<Folder>, TempDir),
}

impl Node {
    pub async fn start(wiring: &Wiring, id: NodeId) -> Self {
        let path = TempDir::new().unwrap();
        Self::on((Arc::new(Folder::lock(path.path()).unwrap()), path), wiring, id).await
    }

    async fn on(folder: (Arc<Folder>, TempDir), wiring: &Wiring, id: NodeId) -> Self {
        let groups = Groups::new(wiring.mesh(id), Log::open(folder.0.clone()).unwrap());
        wiring.introduce(groups.mesh(), 1, &IDS).await;
        Self { groups, folder }
    }

    pub async fn join(&self, id: GroupId, first_leader: NodeId) -> (Group, Machine) {
        let machine = Machine::default();
        let group = self.groups.start(id, machine.clone()).await.unwrap();
        group.found(BTreeMap::from(IDS.map(|id| (id, Member::default()))), first_leader).await;
        (group, machine)
    }

    pub async fn kill(&self) {
        self.groups.mesh().close();
        self.groups.stop().await;
        self.groups.log().close().await;
    }

    pub async fn restart(self, wiring: &Wiring) -> Self {
        Self::on(self.folder, wiring, self.groups.me()).await
    }
}

#[derive(Clone, Default)]
pub(super) struct Machine(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    meta: SnapshotMetaOf<Types>,
    entries: Vec<Bytes>,
    snapshot: Option<SnapshotOf<Types, Bytes>>,
}

impl Machine {
    pub fn entries(&self) -> Vec<Bytes> {
        lock(&self.0).entries.clone()
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = Self;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let meta = &lock(&self.0).meta;
        Ok((meta.last_log_id, meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let mut state = lock(&self.0);
            state.meta.last_log_id = Some(entry.log_id);
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(payload) => state.entries.push(payload.0),
                EntryPayload::Membership(it) => {
                    state.meta.last_membership = StoredMembership::new(Some(entry.log_id), it);
                }
            }
            responder.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        let mut state = lock(&self.0);
        let (meta, snapshot) = (state.meta.clone(), encode(&state.entries));
        state.snapshot = Some(Snapshot { meta, snapshot });
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        snapshot: Bytes,
    ) -> io::Result<()> {
        let entries = postcard::from_bytes(&snapshot).unwrap();
        let snapshot = Some(Snapshot { meta: meta.clone(), snapshot });
        *lock(&self.0) = State { meta: meta.clone(), entries, snapshot };
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Bytes>>> {
        Ok(lock(&self.0).snapshot.clone())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Bytes>> {
        Ok(lock(&self.0).snapshot.clone().unwrap())
    }
}
