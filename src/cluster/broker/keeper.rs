//! Starts, steers and removes this node's replicas, as the topology says.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::{StreamExt, future::join_all, stream};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::{Broker, lock};
use crate::{
    cluster::{raft::METADATA, replica::Replica},
    remote::{
        Incoming,
        replication::{Progress, Work},
    },
    routing::{HashMap, NodeId, ShardId},
    topology::cluster::{Home, Order, Stage},
};

/// So many groups start at a time, and share their syncs.
const STARTS_AT_ONCE: usize = 64;

/// Changes to replicated queues, by serial. They take effect only once they are stored, or a crash
/// could leave a group's log without the queue that it belongs to.
#[derive(Default)]
pub(super) struct Moves {
    pub version: u64,
    pub homes: BTreeMap<u64, Option<Arc<Home>>>,
}

pub(super) enum Inbox {
    /// Its first reign may begin before the start has returned.
    Starting(Vec<Work>),
    Open(Arc<Replica>),
}

struct Kept {
    replica: Arc<Replica>,
    shard: ShardId,
    stage: Stage,
    /// Tells the cluster when the group has let go of those that are no longer wanted.
    _settling: Option<AbortOnDropHandle<()>>,
}

impl Broker {
    pub(super) fn submit(&self, serial: u64, work: Work) {
        match lock(&self.0.replicas).get_mut(&serial) {
            Some(Inbox::Open(replica)) => replica.submit(work),
            Some(Inbox::Starting(early)) => early.push(work),
            None => {}
        }
    }

    /// The first moves have all the queues that the node has started with.
    pub(super) async fn keep_replicas(self, mut unread: mpsc::UnboundedReceiver<Moves>) {
        let stored = self.groups().log().groups().into_iter().filter(|&id| id != METADATA);
        let mut unclaimed = BTreeSet::from_iter(stored);
        let mut homes = BTreeMap::from_iter(unclaimed.iter().map(|&id| (id, None)));
        let (mut kept, mut batch) = (HashMap::default(), Vec::new());
        while unread.recv_many(&mut batch, usize::MAX).await > 0 {
            for moves in batch.drain(..) {
                self.until_stored(moves.version).await;
                homes.extend(moves.homes);
            }
            let steps = std::mem::take(&mut homes).into_iter().map(|(serial, home)| {
                let (broker, old) = (self.clone(), kept.remove(&serial));
                let has_log = unclaimed.remove(&serial) || old.is_some();
                async move { Some((serial, broker.follow(serial, old, has_log, home).await?)) }
            });
            let steps = stream::iter(Vec::from_iter(steps)).buffer_unordered(STARTS_AT_ONCE);
            kept.extend(steps.collect::<Vec<_>>().await.into_iter().flatten());
        }
    }

    async fn follow(
        &self,
        serial: u64,
        mut kept: Option<Kept>,
        has_log: bool,
        home: Option<Arc<Home>>,
    ) -> Option<Kept> {
        let group = home.as_ref().and_then(|it| it.group());
        let group = group.filter(|it| it.holders.contains(&self.me()));
        // A group that has been seeded starts anew, so that it tells what it has.
        if let Some(old) = kept.take_if(|old| group.is_none_or(|it| it.stage != old.stage)) {
            lock(&self.0.replicas).remove(&serial);
            old.replica.stop().await;
            self.tell(old.shard, Incoming::Progress(serial, Progress::Demoted));
        }
        let Some((group, home)) = group.zip(home.as_ref()) else {
            if has_log {
                self.groups().log().remove(serial).await;
            }
            return None;
        };
        let (replica, shard) = match kept {
            Some(Kept { replica, shard, .. }) => (replica, shard),
            None => {
                let shard = self.shard_of(serial)?;
                if group.stage == Stage::Seeding {
                    self.flush_mail_to(shard).await;
                }
                (
                    self.start_replica(serial, shard, group.founders_for(self.me()), home.node)
                        .await?,
                    shard,
                )
            }
        };
        if group.stage == Stage::Ready {
            replica.want(group.wanted.clone());
        }
        let settling = (group.stage == Stage::Ready && group.holders != group.wanted).then(|| {
            let (broker, replica, members) = (self.clone(), replica.clone(), group.wanted.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    replica.settled(&members).await;
                    let order = Order::Settle { serial, members: members.clone() };
                    match broker.propose(vec![order]).await {
                        Ok(_) => return,
                        Err(_) => tokio::time::sleep(super::sweeper::PERIOD).await,
                    }
                }
            }))
        });
        Some(Kept { replica, shard, stage: group.stage, _settling: settling })
    }

    async fn start_replica(
        &self,
        serial: u64,
        shard: ShardId,
        founders: Option<BTreeSet<NodeId>>,
        first_leader: NodeId,
    ) -> Option<Arc<Replica>> {
        let handle = self.0.shards[usize::from(shard)].clone();
        let tell = move |it| handle.run(move |shard| shard.hear(Incoming::Progress(serial, it)));
        lock(&self.0.replicas).insert(serial, Inbox::Starting(Vec::new()));
        let started = Replica::start(self.groups(), serial, founders, first_leader, tell).await;
        let failure = |error: &_| tracing::error!(serial, "cannot start a replica: {error:#}");
        let replica = Arc::new(started.inspect_err(failure).ok()?);
        let mut replicas = lock(&self.0.replicas);
        if let Some(Inbox::Starting(early)) = replicas.insert(serial, Inbox::Open(replica.clone()))
        {
            early.into_iter().for_each(|work| replica.submit(work));
        }
        Some(replica)
    }

    /// Returns once the shard has taken in all that was routed before its queue was known to be
    /// on its way into a group. Such a publish would be confirmed without waiting for that.
    async fn flush_mail_to(&self, shard: ShardId) {
        let flushed = self.0.shards.iter().map(|handle| {
            let (done, flushed) = oneshot::channel::<()>();
            handle.run(move |from| {
                let mut desk = from.desk();
                let id = desk.listen(move |_| _ = &done);
                desk.flush(shard, id);
            });
            flushed
        });
        join_all(flushed).await;
    }
}
