//! The replicas of queues: where they are and how they fare, and moving them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::{Admin, survey::Question};
use crate::{
    cluster::{
        broker::Broker,
        replica::{ReplicaReport, Role},
    },
    queue::{QueueReport, Server},
    routing::{HashMap, NodeId, QueueId},
    topology::{
        Queue,
        cluster::{Order, Stage},
    },
    wire::{ReplyCode, Result},
};

/// A handover that stalls ends in an open election, which another node may win.
const HANDOVER_ROUNDS: usize = 4;
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);
const HANDOVER_POLL: Duration = Duration::from_millis(50);

/// What the nodes say of their replicas.
pub struct Replication {
    pub me: NodeId,
    /// Those that have answered, this one too.
    pub up: BTreeSet<NodeId>,
    /// By serial.
    groups: HashMap<u64, BTreeMap<NodeId, ReplicaReport>>,
}

/// Where one queue is. A queue without replicas has its node for its only member.
pub struct Placement {
    pub leader: Option<NodeId>,
    pub members: BTreeSet<NodeId>,
    pub online: BTreeSet<NodeId>,
    /// The members that are known to have its messages.
    pub in_step: BTreeSet<NodeId>,
}

impl Replication {
    pub fn report(&self, queue: QueueId, node: NodeId) -> Option<&ReplicaReport> {
        self.groups.get(&queue.serial)?.get(&node)
    }

    /// The one that serves it, or else one that should.
    pub fn node(&self, queue: &Queue, report: &QueueReport) -> NodeId {
        match (report.server, &queue.home) {
            (Server::Peer(node, _), _) => node,
            (Server::Nobody, Some(home)) => {
                home.hosts().into_iter().min_by_key(|&it| it != home.node).unwrap_or(home.node)
            }
            _ => self.me,
        }
    }

    pub fn state(&self, queue: &Queue, report: &QueueReport) -> &'static str {
        if report.is_served() {
            return if report.is_damaged { "crashed" } else { "running" };
        }
        let Placement { members, online, .. } = self.placement(queue, report);
        match stage(queue) {
            Some(Stage::Seeding) if online.contains(&self.node(queue, report)) => "syncing",
            Some(Stage::Ready) if (1..=members.len() / 2).contains(&online.len()) => "minority",
            _ => "down",
        }
    }

    pub fn placement(&self, queue: &Queue, report: &QueueReport) -> Placement {
        let (leader, members) =
            (report.is_served().then(|| self.node(queue, report)), self.members(queue));
        let online = &members & &self.up;
        let in_step = match self.leader(queue.id.serial) {
            Some((_, in_step)) if stage(queue) == Some(Stage::Ready) => in_step & &online,
            _ => BTreeSet::from_iter(leader),
        };
        Placement { leader, members, online, in_step }
    }

    /// Those that are being added or removed are among them.
    pub fn members(&self, queue: &Queue) -> BTreeSet<NodeId> {
        let Some(home) = &queue.home else { return [self.me].into() };
        home.replicas.as_ref().map_or([home.node].into(), |it| &it.wanted | &it.holders)
    }

    /// Whether this node is one of the `voters`, and they would lack a majority without it.
    pub fn depends_on_me(&self, voters: &BTreeSet<NodeId>) -> bool {
        voters.contains(&self.me) && 2 * (voters.intersection(&self.up).count() - 1) <= voters.len()
    }

    /// With the voters that are in step with it.
    fn leader(&self, serial: u64) -> Option<(NodeId, &BTreeSet<NodeId>)> {
        let leaders = self.groups.get(&serial)?.iter().filter_map(|(&node, it)| match &it.role {
            Role::Leader(in_step) => Some((it.term, (node, in_step))),
            _ => None,
        });
        leaders.max().map(|(_, leader)| leader)
    }
}

impl Admin {
    pub async fn replication(&self, only: Option<QueueId>) -> Replication {
        let (me, only) = (self.me(), only.map(|queue| queue.serial));
        let own = async { self.broker.as_ref().map_or(Vec::new(), |it| it.replica_reports(only)) };
        let (own, peers) = self.survey(Question::Replicas(only), own).await;
        let mut all = Replication { me, up: BTreeSet::new(), groups: HashMap::default() };
        for (node, reports) in peers.into_iter().chain([(me, own)]) {
            all.up.insert(node);
            for (serial, report) in reports {
                all.groups.entry(serial).or_default().insert(node, report);
            }
        }
        all
    }

    /// Returns once the cluster has agreed to it. The replica then comes or goes by itself.
    pub async fn set_member(&self, queue: QueueId, node: NodeId, is_member: bool) -> Result<()> {
        let broker = self.broker.as_ref().ok_or_else(|| {
            ReplyCode::PreconditionFailed
                .because("a single node has the only replica of its queues")
        })?;
        if is_member && !broker.groups().mesh().is_up(node) {
            return Err(ReplyCode::PreconditionFailed.because("the node is not running"));
        }
        order(broker, Order::SetMember { serial: queue.serial, node, is_member }).await
    }

    /// Has a mirrored queue begin to copy its messages, unless it has already.
    pub async fn synchronise(&self, queue: QueueId) -> Result<()> {
        let Some(broker) = &self.broker else { return Ok(()) };
        order(broker, Order::Advance { serial: queue.serial, to: Stage::Seeding }).await
    }

    /// Spreads the leaders of these queues over the nodes. Returns how many leads have yet to pass
    /// when it stops waiting for them.
    pub async fn rebalance(&self, queues: &[QueueId]) -> usize {
        for _ in 1..HANDOVER_ROUNDS {
            if self.rebalance_once(queues).await == 0 {
                return 0;
            }
        }
        self.rebalance_once(queues).await
    }

    async fn rebalance_once(&self, queues: &[QueueId]) -> usize {
        let replication = self.replication(None).await;
        let led = queues.iter().filter_map(|it| Some((it.serial, replication.leader(it.serial)?)));
        let mut moves = spread(&Vec::from_iter(led));
        let question = Question::HandOver(moves.clone());
        self.survey::<_, usize>(question, self.hand_over(&moves)).await;
        let wait = async {
            while !moves.is_empty() {
                sleep(HANDOVER_POLL).await;
                let served = self.queues().await.into_iter().filter_map(|it| match it.server {
                    Server::Here => Some((it.id.serial, self.me())),
                    Server::Peer(node, _) => Some((it.id.serial, node)),
                    Server::Nobody => None,
                });
                let served: HashSet<_> = served.collect();
                moves.retain(|&(serial, _, heir)| !served.contains(&(serial, heir)));
            }
        };
        drop(timeout(HANDOVER_TIMEOUT, wait).await);
        moves.len()
    }

    /// Begins those of the moves that are from this node, and returns how many they are.
    pub(super) async fn hand_over(&self, moves: &[(u64, NodeId, NodeId)]) -> usize {
        let Some(broker) = &self.broker else { return 0 };
        let own = Vec::from_iter(moves.iter().filter(|(_, from, _)| *from == broker.me()));
        for &&(serial, _, heir) in &own {
            broker.hand_over(serial, heir).await;
        }
        own.len()
    }
}

fn stage(queue: &Queue) -> Option<Stage> {
    Some(queue.home.as_ref()?.group()?.stage)
}

async fn order(broker: &Broker, order: Order) -> Result<()> {
    broker.propose(vec![order]).await?.into_iter().try_for_each(|result| result.map(drop))
}

/// Takes each group's serial, leader and possible heirs. It moves leads from the busiest nodes
/// first, for as long as a move narrows a gap.
fn spread(groups: &[(u64, (NodeId, &BTreeSet<NodeId>))]) -> Vec<(u64, NodeId, NodeId)> {
    let mut leaders = Vec::from_iter(groups.iter().map(|(_, (leader, _))| *leader));
    let mut loads = HashMap::<NodeId, usize>::default();
    leaders.iter().for_each(|&leader| *loads.entry(leader).or_default() += 1);
    let (mut order, mut has_moved) = (Vec::from_iter(0..groups.len()), true);
    while std::mem::take(&mut has_moved) {
        order.sort_by_key(|&at| Reverse(loads[&leaders[at]]));
        for &at in &order {
            let ((_, (_, heirs)), load) = (groups[at], |it: &_| loads.get(it).map_or(0, |it| *it));
            let heir = heirs.iter().min_by_key(|&it| load(it));
            if let Some(&heir) = heir.filter(|&it| load(it) + 1 < load(&leaders[at])) {
                *loads.entry(std::mem::replace(&mut leaders[at], heir)).or_default() -= 1;
                *loads.entry(heir).or_default() += 1;
                has_moved = true;
            }
        }
    }
    let moves = groups.iter().zip(leaders).map(|(&(serial, (old, _)), new)| (serial, old, new));
    moves.filter(|(_, old, new)| old != new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leads_pass_only_to_heirs_and_no_further_than_is_even() {
        let (all, alone) = (BTreeSet::from([1, 2, 3]), BTreeSet::from([1]));
        let groups = Vec::from_iter((0..6).map(|it| (it, (1, if it < 2 { &alone } else { &all }))));
        assert_eq!(spread(&groups), [(2, 1, 2), (3, 1, 3), (4, 1, 2), (5, 1, 3)]);
        assert_eq!(spread(&[(0, (1, &all)), (1, (1, &all)), (2, (2, &all)), (3, (3, &all))]), []);
    }
}
