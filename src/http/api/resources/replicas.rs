//! Where queues are, and what an operator does about their replicas.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{prelude::*, queues};
use crate::{
    admin::{Placement, Replication},
    cluster::replica::Role,
    connection::Pattern,
    queue::{Kind, QueueReport},
    routing::{NodeId, QueueId},
    topology::Queue,
    wire::Name,
};

/// Chooses queues. A missing pattern matches all.
#[derive(Default, Deserialize)]
struct Choice {
    vhost_pattern: Option<Pattern>,
    queue_pattern: Option<Pattern>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    strategy: Strategy,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    All,
    /// Only the queues that have an even number of members.
    Even,
}

pub async fn add(call: Call) -> Result<StatusCode> {
    set_member(call, true).await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    set_member(call, false).await
}

pub async fn grow(call: Call) -> Result<Document> {
    set_member_of_many(call, true).await
}

pub async fn shrink(call: Call) -> Result<Document> {
    set_member_of_many(call, false).await
}

pub async fn act(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    #[serde(tag = "action", rename_all = "lowercase")]
    enum Form {
        Sync,
    }
    let Form::Sync = call.form()?;
    call.admin.synchronise(named(&call, Kind::Classic)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn rebalance(call: Call) -> Result<StatusCode> {
    let choice = Choice::of(&call)?;
    let queues = call.admin.read(|it| Vec::from_iter(choice.among(it).iter().map(|(_, it)| it.id)));
    match call.admin.rebalance(&queues).await {
        0 => Ok(StatusCode::NO_CONTENT),
        left => {
            Err(Error::unavailable(format_args!("{left} queues have not changed their leader")))
        }
    }
}

pub async fn status(call: Call) -> Result<Document> {
    let id = named(&call, Kind::Quorum)?;
    let replication = call.admin.replication(Some(id)).await;
    let report = call.admin.queue(id).await.ok_or_else(Error::not_found)?;
    call.admin.read(|topology| {
        let placement = replication.placement(queues::find(&call, topology)?, &report);
        let mut members = Vec::from_iter(placement.members.iter().copied());
        members.sort_by_key(|&node| call.admin.name_of(topology, node));
        Ok(json::array(&call.query.columns(), members, |out, node| {
            let (replica, is_in_step) =
                (replication.report(id, node), placement.in_step.contains(&node));
            let (state, membership) = match replica.map(|it| &it.role) {
                Some(Role::Leader(_)) => ("leader", "voter"),
                Some(Role::Candidate) => ("candidate", "voter"),
                Some(Role::Follower) => ("follower", "voter"),
                Some(Role::Learner) => ("follower", "promotable"),
                // On a single node, a queue has no group.
                None if placement.leader == Some(node) => ("leader", "voter"),
                None if placement.online.contains(&node) => ("noproc", "unknown"),
                None => ("nodedown", "unknown"),
            };
            out.put("Node Name", call.admin.name_of(topology, node))
                .put("Raft State", state)
                .put("Membership", membership)
                .put("Synchronised", is_in_step)
                .put("Last Log Index", replica.and_then(|it| it.last_index))
                .put("Last Applied", replica.and_then(|it| it.applied_index))
                .put("Snapshot Index", replica.and_then(|it| it.snapshot_index))
                .put("Term", replica.map(|it| it.term));
        }))
    })
}

/// The fields of a queue that say where it is.
pub fn write<'a>(
    out: &mut Object,
    (queue, report): (&Queue, &QueueReport),
    replication: &Replication,
    name: impl Fn(&NodeId) -> &'a str,
) {
    let node = replication.node(queue, report);
    out.put("node", name(&node)).put("state", replication.state(queue, report));
    let is_quorum = queue.settings.kind == Kind::Quorum;
    if !is_quorum && queue.home.as_ref().is_none_or(|home| home.replicas.is_none()) {
        return;
    }
    let Placement { leader, members, online, in_step } = replication.placement(queue, report);
    // A queue whose policy is gone stays a group, of one.
    if !is_quorum && members.len() == 1 && !queue.policies.definition().contains_key("ha-mode") {
        return;
    }
    let names = |nodes: &BTreeSet<_>| BTreeSet::from_iter(nodes.iter().map(&name));
    out.put("leader", leader.as_ref().map(&name))
        .put("members", names(&members))
        // One that is still being filled would not keep the queue going.
        .put("online", names(if leader.is_some() { &in_step } else { &online }));
    if !is_quorum {
        let mirrors = |nodes: &BTreeSet<_>| names(&(nodes - &BTreeSet::from([node])));
        out.put("slave_nodes", mirrors(&online)).put("synchronised_slave_nodes", mirrors(&in_step));
    }
}

async fn set_member(call: Call, is_member: bool) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        node: String,
    }
    let (queue, Form { node }) = (named(&call, Kind::Quorum)?, call.form()?);
    call.admin.set_member(queue, node_named(&call, &node)?, is_member).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Answers with a row for each queue that it has tried to change.
async fn set_member_of_many(call: Call, is_member: bool) -> Result<Document> {
    let (choice, node) = (Choice::of(&call)?, node_named(&call, &call.path["node"])?);
    let mut rows: Vec<(QueueId, Value)> = call.admin.read(|topology| {
        let rows = choice.among(topology).into_iter().filter_map(|(vhost, queue)| {
            let wanted = &queue.home.as_ref()?.group()?.wanted;
            let is_due = queue.settings.kind == Kind::Quorum
                && wanted.contains(&node) != is_member
                && (choice.strategy == Strategy::All || wanted.len() % 2 == 0);
            let name = Json(&*queue.definition.name);
            is_due.then(|| (queue.id, json!({"vhost": Json(&**vhost), "name": name})))
        });
        rows.collect()
    });
    for (queue, row) in &mut rows {
        let result = call.admin.set_member(*queue, node, is_member).await;
        row["result"] =
            result.map_or_else(|it| format!("error: {}", it.reason()), |()| "ok".into()).into();
        row["size"] = json!(call.admin.read(|topology| {
            Some(topology.queue(*queue)?.home.as_ref()?.group()?.wanted.len())
        }));
    }
    Ok(json::value(Vec::from_iter(rows.into_iter().map(|(_, row)| row))))
}

fn named(call: &Call, kind: Kind) -> Result<QueueId> {
    let (id, actual) =
        call.admin.read(|it| queues::find(call, it).map(|it| (it.id, it.settings.kind)))?;
    let wrong = || Error::bad_request(format_args!("it is not a {} queue", kind.type_name()));
    (actual == kind).then_some(id).ok_or_else(wrong)
}

fn node_named(call: &Call, name: &str) -> Result<NodeId> {
    let own = (name == call.admin.node.name).then(|| call.admin.me());
    let node = own.or_else(|| call.admin.read(|topology| topology.cluster()?.node_named(name)));
    node.ok_or_else(|| Error::bad_request(format_args!("the cluster has no node '{name}'")))
}

impl Choice {
    fn of(call: &Call) -> Result<Self> {
        if call.body.is_empty() { Ok(Self::default()) } else { call.form() }
    }

    /// In order, each with the name of its vhost.
    fn among<'a>(&self, topology: &'a Topology) -> Vec<(&'a Name, &'a Queue)> {
        let fits = |pattern: &Option<Pattern>, name| pattern.iter().all(|it| it.matches(name));
        let mut chosen = Vec::from_iter(topology.queues().filter_map(|queue| {
            let vhost = topology.vhost_name(queue.definition.vhost)?;
            let is_chosen = self.kind.iter().all(|it| it == queue.settings.kind.type_name())
                && fits(&self.vhost_pattern, vhost)
                && fits(&self.queue_pattern, &queue.definition.name);
            is_chosen.then_some((vhost, queue))
        }));
        chosen.sort_unstable_by_key(|&(vhost, queue)| (vhost, &queue.definition.name));
        chosen
    }
}
