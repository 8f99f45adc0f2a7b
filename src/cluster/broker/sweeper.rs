//! What the node does of its own accord: removes the queues that have ended with a node, starts
//! replicating those that have run empty, and keeps the metadata's log short.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use openraft::async_runtime::WatchReceiver;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};

use super::Broker;
use crate::{
    remote::GONE_AFTER,
    routing::{HashMap, NodeId, QueueId},
    topology::{
        Queue,
        cluster::{Home, Order, Stage},
    },
};

pub(super) const PERIOD: Duration = Duration::from_millis(500);
/// A peer may lag by so many entries without needing a snapshot.
const KEPT_ENTRIES: u64 = 1000;
/// A snapshot is taken once the entries since the last would be about as large.
const BYTES_PER_ENTRY: u64 = 64;

impl Broker {
    pub(super) async fn sweep(self) {
        let mut down_since = HashMap::default();
        loop {
            let mut orders = Vec::from_iter(self.forget_ended(&mut down_since));
            for queue in self.unsynced() {
                let order = Order::Advance { serial: queue.serial, to: Stage::Seeding };
                orders.extend(self.is_empty(queue).await.then_some(order));
            }
            if !orders.is_empty() {
                drop(self.propose(orders).await);
            }
            self.trim_log().await;
            sleep(PERIOD).await;
        }
    }

    fn forget_ended(&self, down_since: &mut HashMap<NodeId, Instant>) -> Option<Order> {
        let is_leader = self.metadata().status().borrow().leader == Some(self.me());
        let mesh = self.groups().mesh();
        let serials = self.read(|topology| {
            let roster = topology.cluster()?.standing.roster.keys();
            let down = roster.filter(|&&node| is_leader && !mesh.is_up(node));
            let since = |node| down_since.get(node).copied().unwrap_or_else(Instant::now);
            *down_since = down.map(|node| (*node, since(node))).collect();
            let is_gone = |node| {
                down_since
                    .get(&node)
                    .is_some_and(|it| it.elapsed() >= Duration::from_nanos(GONE_AFTER))
            };
            let has_ended = |&(queue, home): &(&Queue, &Home)| {
                let it = &queue.definition;
                let is_temporary = it.owner.is_some() || (it.auto_delete && !it.durable);
                topology.is_left_over(queue, home)
                    || (is_temporary && !home.is_replicated() && is_gone(home.node))
            };
            Some(Vec::from_iter(topology.homes().filter(has_ended).map(|(it, _)| it.id.serial)))
        })?;
        (!serials.is_empty()).then_some(Order::Forget(serials))
    }

    fn unsynced(&self) -> Vec<QueueId> {
        let waits =
            |it: &Home| it.node == self.me() && it.replicas.is_some() && it.group().is_none();
        self.read(|it| {
            it.homes().filter(|(_, home)| waits(home)).map(|(queue, _)| queue.id).collect()
        })
    }

    async fn is_empty(&self, queue: QueueId) -> bool {
        let (sender, report) = oneshot::channel();
        self.0.shards[usize::from(queue.shard)]
            .run(move |it| _ = sender.send(it.desk().queue(queue)));
        matches!(report.await, Ok(Some(it)) if it.ready == 0)
    }

    async fn trim_log(&self) {
        let raft = self.metadata().raft();
        let metrics = raft.data_metrics().borrow_watched().clone();
        let [applied, snapshot, purged] = [metrics.last_applied, metrics.snapshot, metrics.purged]
            .map(|it| it.map_or(0, |it| it.index));
        let interval = KEPT_ENTRIES.max(self.0.snapshot_bytes.load(Relaxed) / BYTES_PER_ENTRY);
        if applied >= snapshot.max(purged) + interval {
            drop(raft.trigger().snapshot().await);
        } else if snapshot > purged + KEPT_ENTRIES {
            drop(raft.trigger().purge_log(snapshot - KEPT_ENTRIES).await);
            tracing::debug!("trimming the metadata's log");
        }
    }
}
