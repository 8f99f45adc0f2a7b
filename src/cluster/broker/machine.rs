//! The state machine of the metadata's group, which is the topology itself. The store's journal
//! keeps it, each batch of entries in one record with the id of the last.

use std::{
    io,
    mem::take,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::{
    EntryPayload, RaftSnapshotBuilder, StoredMembership,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};
use tokio::task::block_in_place;

use super::{Broker, keeper::Moves, lock, proposals::Proposal};
use crate::{
    cluster::{link::encode, raft::Types},
    topology::{
        Effects, Queue, Topology,
        cluster::{Batch, Roster},
    },
};

type Bookmark = (Option<LogIdOf<Types>>, StoredMembershipOf<Types>);
type Snapshot = SnapshotOf<Types, Bytes>;

#[derive(Clone)]
pub struct Machine {
    broker: Broker,
    /// It is built again after a restart, if a peer needs one.
    snapshot: Arc<Mutex<Option<Snapshot>>>,
}

/// Notes where queues are, and which have come to have other replicas.
struct Watcher<'a> {
    broker: &'a Broker,
    moves: Moves,
}

impl Effects for Watcher<'_> {
    fn queue_added(&mut self, queue: &Queue, topology: &Topology) {
        self.queue_rehomed(queue, topology);
    }

    fn queue_rehomed(&mut self, Queue { id, home, .. }: &Queue, _: &Topology) {
        lock(&self.broker.0.queue_shards).insert(id.serial, id.shard);
        if home.as_ref().is_some_and(|it| it.group().is_some()) {
            self.moves.homes.insert(id.serial, home.clone());
        }
    }

    fn queue_removed(&mut self, Queue { id, .. }: &Queue) {
        lock(&self.broker.0.queue_shards).remove(&id.serial);
        self.moves.homes.insert(id.serial, None);
    }
}

impl Machine {
    pub(super) fn new(broker: Broker, is_joining: bool) -> Self {
        let machine = Self { broker, snapshot: Arc::default() };
        let mut watcher = Watcher { broker: &machine.broker, moves: Moves::default() };
        lock(&machine.broker.0.topology).introduce_queues(&mut watcher);
        drop(machine.broker.0.moves.send(watcher.moves));
        machine.change(|batch, _| {
            if batch.topology().cluster().is_none() {
                batch.found(machine.broker.me(), is_joining);
            }
        });
        machine
    }

    /// Has it stored, and does not wait for that.
    fn change<T>(&self, change: impl FnOnce(&mut Batch<Watcher>, &mut Bookmark) -> T) -> T {
        let (shared, broker) = (&self.broker.0, &self.broker);
        let mut replica = lock(&shared.topology);
        let mut bookmark = bookmark_of(replica.topology());
        let mut watcher = Watcher { broker, moves: Moves::default() };
        let mut batch = Batch::new(&mut replica, &mut watcher);
        let result = change(&mut batch, &mut bookmark);
        let (edits, version) = batch.finish(encode(&bookmark).into());
        let stored = shared.stored.clone();
        shared.shards[0].run(move |shard| {
            let mut desk = shard.desk();
            let from = desk.listen(move |_| stored.send_modify(|it| *it = version.max(*it)));
            desk.define(from, edits, version);
        });
        if !watcher.moves.homes.is_empty() {
            drop(shared.moves.send(Moves { version, ..watcher.moves }));
        }
        shared.applied.send_replace(bookmark.0.map_or(0, |it| it.index + 1));
        result
    }
}

impl Broker {
    pub(super) async fn until_stored(&self, version: u64) {
        drop(self.0.stored.subscribe().wait_for(|&stored| stored >= version).await);
    }

    async fn until_all_stored(&self) {
        let version = lock(&self.0.topology).durable_version();
        self.until_stored(version).await;
    }

    fn carry_out(&self, proposal: &[u8], batch: &mut Batch<Watcher>) -> io::Result<()> {
        let Proposal { id, absent, orders } =
            postcard::from_bytes(proposal).map_err(io::Error::other)?;
        batch.set_absent(absent);
        let mut is_going = true;
        let results = orders.iter().map_while(|order| {
            take(&mut is_going).then(|| batch.carry_out(order).inspect(|_| is_going = true))
        });
        let results = results.collect();
        if let Some(proposer) = lock(&self.0.proposers).remove(&id) {
            drop(proposer.send(results));
        }
        Ok(())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<Bookmark> {
        // A founder's first state is nowhere else.
        self.broker.until_all_stored().await;
        Ok(self.broker.read(bookmark_of))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let entries: Vec<_> = entries.try_collect().await?;
        self.change(|batch, (applied, members)| {
            entries.iter().try_for_each(|(entry, _)| {
                *applied = Some(entry.log_id);
                match &entry.payload {
                    EntryPayload::Blank => {}
                    EntryPayload::Normal(payload) => self.broker.carry_out(&payload.0, batch)?,
                    EntryPayload::Membership(membership) => {
                        *members = StoredMembership::new(*applied, membership.clone());
                        roster(members).into_iter().for_each(|it| batch.set_roster(it));
                    }
                }
                io::Result::Ok(())
            })
        })?;
        entries.into_iter().filter_map(|(_, responder)| responder).for_each(|it| it.send(()));
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        data: Bytes,
    ) -> io::Result<()> {
        let definitions = postcard::from_bytes(&data).map_err(io::Error::other)?;
        block_in_place(|| {
            self.change(|batch, bookmark| {
                batch.install(&definitions);
                *bookmark = (meta.last_log_id, meta.last_membership.clone());
            });
        });
        self.broker.until_all_stored().await;
        *lock(&self.snapshot) = Some(Snapshot { meta: meta.clone(), snapshot: data });
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(lock(&self.snapshot).clone())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let ((last_log_id, last_membership), data) =
            block_in_place(|| self.broker.read(|it| (bookmark_of(it), encode(&it.definitions()))));
        self.broker.0.snapshot_bytes.store(data.len() as u64, Relaxed);
        // The log may be purged up to here.
        self.broker.until_all_stored().await;
        let meta = SnapshotMetaOf::<Types> { last_log_id, last_membership };
        let built = Snapshot { meta, snapshot: data };
        let mut current = lock(&self.snapshot);
        if current.as_ref().is_none_or(|it| it.meta.last_log_id < last_log_id) {
            *current = Some(built.clone());
        }
        Ok(built)
    }
}

fn bookmark_of(topology: &Topology) -> Bookmark {
    let bookmark = topology.cluster().map(|it| postcard::from_bytes(&it.standing.bookmark));
    bookmark.unwrap_or(Ok(Bookmark::default())).expect("we stored it")
}

/// `None` halfway through a change of voters.
fn roster(members: &StoredMembershipOf<Types>) -> Option<Roster> {
    let [voters] = &members.membership().get_joint_config()[..] else { return None };
    Some(members.nodes().map(|(id, it)| (*id, (it.name.clone(), voters.contains(id)))).collect())
}
