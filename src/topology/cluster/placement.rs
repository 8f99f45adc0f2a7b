//! Which nodes a queue is on. This depends only on what all nodes know, so all come to the same.

use std::{collections::BTreeSet, sync::Arc};

use super::{Cluster, Home, Load, Replicas, Roster, Stage};
use crate::{
    queue::Kind,
    routing::NodeId,
    topology::{
        Queue, QueueDefinition, Topology,
        edit::Edit,
        records::{Json, Policies},
    },
    wire::{ReplyCode, Result, Text},
};

const DEFAULT_GROUP_SIZE: usize = 3;

/// The replicas that a queue asks for.
enum Wish {
    Count(usize),
    Named(BTreeSet<NodeId>),
}

impl Cluster {
    pub fn voters(&self) -> impl Iterator<Item = NodeId> {
        self.standing.roster.iter().filter(|(_, (_, votes))| *votes).map(|(&node, _)| node)
    }

    fn load(&self, node: NodeId) -> Load {
        self.loads.get(&node).copied().unwrap_or_default()
    }

    fn is_absent(&self, node: NodeId) -> bool {
        self.standing.absent.contains(&node)
    }

    fn wish(&self, queue: &QueueDefinition, policies: &Policies) -> Option<Wish> {
        if queue.owner.is_some() || queue.is_hidden {
            return None;
        }
        let policy = policies.definition();
        let count = |key: &str| Some(policy.get(key)?.as_u64()? as usize);
        if queue.settings.kind == Kind::Quorum {
            let asked = queue.arguments.as_table().get("x-quorum-initial-group-size");
            let asked = asked.and_then(|it| it.as_integer()?.try_into().ok());
            let least = count("target-group-size").unwrap_or(1);
            return Some(Wish::Count(asked.unwrap_or(DEFAULT_GROUP_SIZE).max(least)));
        }
        match policy.get("ha-mode")?.as_str()? {
            "all" => Some(Wish::Count(usize::MAX)),
            "exactly" => match count("ha-params")? {
                1 => None,
                // Two copies are asked for to survive a failure, which takes three voters.
                count => Some(Wish::Count(count.max(3))),
            },
            _ => {
                let names = policy.get("ha-params")?.as_array()?.iter().filter_map(Json::as_str);
                Some(Wish::Named(names.filter_map(|name| self.node_named(name)).collect()))
            }
        }
    }

    /// Keeps as many of the `present` as it can, and `favourite` longest.
    fn choose(
        &self,
        wish: &Wish,
        present: &BTreeSet<NodeId>,
        favourite: NodeId,
        without: Option<NodeId>,
    ) -> BTreeSet<NodeId> {
        let mut voters = Vec::from_iter(self.voters().filter(|&it| Some(it) != without));
        let count = match wish {
            Wish::Named(nodes) if voters.iter().any(|it| nodes.contains(it)) => {
                return voters.into_iter().filter(|it| nodes.contains(it)).collect();
            }
            Wish::Named(_) => 1,
            Wish::Count(count) => *count,
        };
        let rank = |&it: &NodeId| (self.is_absent(it), it != favourite, self.load(it).replicas);
        voters.sort_by_key(|it| (!present.contains(it), rank(it)));
        voters.into_iter().take(count).collect()
    }

    fn wish_of(&self, queue: &Queue, replicas: &Replicas) -> Wish {
        let asked = || self.wish(&queue.definition, &queue.policies);
        // A queue that is no longer mirrored stays a group, of one.
        replicas.size.map(Wish::Count).or_else(asked).unwrap_or(Wish::Count(1))
    }
}

impl Replicas {
    fn founded_by(founders: BTreeSet<NodeId>, stage: Stage) -> Self {
        let (wanted, holders) = (founders.clone(), founders.clone());
        Self { stage, size: None, wanted, holders, founders, lapsed: BTreeSet::new() }
    }

    fn want(&mut self, wanted: BTreeSet<NodeId>) {
        if self.stage == Stage::Ready {
            self.holders.extend(&wanted);
        }
        self.wanted = wanted;
    }
}

impl Topology {
    /// Why the node cannot do without its replicas, if it cannot.
    pub fn check_demotion(&self, node: NodeId) -> Result<(), String> {
        let Some(cluster) = self.cluster() else { return Ok(()) };
        let survived = |count: usize| count.checked_sub(1).map(|others| others / 2);
        for (queue, home) in self.homes() {
            let Some(replicas) = home.group().filter(|it| it.wanted.contains(&node)) else {
                continue;
            };
            let wish = cluster.wish_of(queue, replicas);
            let left = cluster.choose(&wish, &replicas.wanted, home.node, Some(node)).len();
            if survived(left) < survived(replicas.wanted.len()) {
                return Err(format!(
                    "queue '{}' would have {left} replicas in place of {}, and survive fewer \
                     failures",
                    Text(&queue.definition.name),
                    replicas.wanted.len()
                ));
            }
        }
        Ok(())
    }

    /// `home` has the node that is asked for the queue.
    pub(super) fn first_home(&self, queue: &QueueDefinition, home: Home) -> Home {
        let cluster = self.cluster().expect("it is in a cluster");
        let all = self.space(queue.vhost).map_or(&[][..], |it| &it.policies);
        let policies = Policies::choose(all, &queue.name, Some(queue.settings.kind));
        let is_local = wants_client_local(queue, &policies);
        let least_loaded = |nodes: &mut dyn Iterator<Item = NodeId>, load: fn(Load) -> i64| {
            let rank =
                |&it: &NodeId| (cluster.is_absent(it), load(cluster.load(it)), it != home.node);
            let stays = |it| is_local == Some(true) && it == home.node;
            nodes.min_by_key(|it| (!stays(*it), rank(it))).unwrap_or(home.node)
        };
        let Some(wish) = cluster.wish(queue, &policies) else {
            // Only the process that has declared a transient queue knows when it has ended.
            if is_local == Some(false) && queue.durable {
                return Home {
                    node: least_loaded(&mut cluster.voters(), |it| it.unreplicated),
                    ..home
                };
            }
            return home;
        };
        let mut founders = cluster.choose(&wish, &BTreeSet::new(), home.node, None);
        let node = least_loaded(&mut founders.iter().copied(), |it| it.leads);
        founders.insert(node);
        Home { node, replicas: Some(Replicas::founded_by(founders, Stage::Ready)), ..home }
    }

    /// Brings a queue into line with its policy and the roster. A member of the `old_roster` may
    /// have been replaced by one of the same name.
    pub(super) fn plan_place(&self, slot: u32, old_roster: &Roster) -> Option<Edit> {
        let (cluster, queue) = (self.cluster()?, &self.queues[slot as usize]);
        let (old, roster) = (queue.home.as_ref()?, &cluster.standing.roster);
        let mut home = Home::clone(old);
        if !old.hosts().iter().any(|it| roster.contains_key(it)) {
            let successor = |it: &NodeId| cluster.node_named(&old_roster.get(it)?.0);
            match old.hosts().iter().find_map(successor).filter(|_| queue.definition.durable) {
                Some(node) => (home.node, home.replicas) = (node, None),
                None => return Some(Edit::RemoveQueues(vec![queue.id])),
            }
        }
        let is_wished = cluster.wish(&queue.definition, &queue.policies).is_some();
        if home.group().is_none() {
            let policy = queue.policies.definition();
            let is_automatic = queue.settings.kind == Kind::Quorum
                || policy.get("ha-sync-mode").is_some_and(|it| it == "automatic");
            let stage = if is_automatic { Stage::Seeding } else { Stage::Unsynced };
            home.replicas = is_wished.then(|| Replicas::founded_by([home.node].into(), stage));
        }
        if let Some(replicas) = &mut home.replicas {
            let wish = cluster.wish_of(queue, replicas);
            replicas.holders.retain(|it| roster.contains_key(it));
            replicas.want(cluster.choose(&wish, &replicas.wanted, home.node, None));
        }
        (home != **old).then(|| Edit::Rehome(slot, Arc::new(home)))
    }

    pub(super) fn plan_advance(&self, serial: u64, to: Stage) -> Option<Edit> {
        self.change_replicas(serial, |replicas| {
            replicas.stage = replicas.stage.max(to);
            replicas.want(replicas.wanted.clone());
        })
    }

    pub(super) fn plan_settle(&self, serial: u64, members: &BTreeSet<NodeId>) -> Option<Edit> {
        self.change_replicas(serial, |replicas| {
            if replicas.stage == Stage::Ready && replicas.wanted == *members {
                replicas.lapsed.extend(replicas.founders.difference(members));
                replicas.holders.clone_from(members);
            }
        })
    }

    pub(super) fn plan_member(
        &self,
        serial: u64,
        node: NodeId,
        is_member: bool,
    ) -> Result<Option<Edit>> {
        let refuse = |reason: &str| Err(ReplyCode::PreconditionFailed.because(reason));
        let queue = self.queue_by_serial(serial).filter(|it| it.settings.kind == Kind::Quorum);
        let Some(replicas) = queue.and_then(|it| it.home.as_ref()?.group()) else {
            return refuse("only a quorum queue's members can be set");
        };
        if is_member && !self.cluster().is_some_and(|it| it.voters().any(|it| it == node)) {
            return refuse("only a disc node of the cluster can hold a replica");
        }
        let mut wanted = replicas.wanted.clone();
        let has_changed = if is_member { wanted.insert(node) } else { wanted.remove(&node) };
        if wanted.is_empty() {
            return refuse("the last replica cannot be removed");
        }
        Ok(self.change_replicas(serial, |replicas| {
            if has_changed {
                replicas.size = Some(wanted.len());
                replicas.want(wanted);
            }
        }))
    }

    fn change_replicas(&self, serial: u64, change: impl FnOnce(&mut Replicas)) -> Option<Edit> {
        let queue = self.queue_by_serial(serial)?;
        let old = queue.home.as_deref()?;
        let mut home = old.clone();
        change(home.replicas.as_mut()?);
        (home != *old).then(|| Edit::Rehome(queue.id.slot, Arc::new(home)))
    }
}

/// `None` unless the queue or its policy has a locator.
fn wants_client_local(queue: &QueueDefinition, policies: &Policies) -> Option<bool> {
    let (arguments, policy) = (queue.arguments.as_table(), policies.definition());
    let keys = ["queue-leader-locator", "queue-master-locator"].into_iter();
    let own = keys.clone().find_map(|key| arguments.get(&format!("x-{key}"))?.as_str());
    let of_policy = || keys.clone().find_map(|key| Some(policy.get(key)?.as_str()?.as_bytes()));
    own.or_else(of_policy).map(|locator| locator == b"client-local")
}
