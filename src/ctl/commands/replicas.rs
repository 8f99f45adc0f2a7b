//! The replicas of queues: the commands of `rabbitmq-queues`, and `sync_queue`.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Ctl, text};
use crate::{
    columns::Column,
    console::Answer,
    failure::{Exit, Failure, Result},
    table::Table,
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Copying a backlog takes as long as it takes.
const COPY_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const STATUS: [&str; 8] = [
    "Node Name",
    "Raft State",
    "Membership",
    "Synchronised",
    "Last Log Index",
    "Last Applied",
    "Snapshot Index",
    "Term",
];

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Gives a quorum queue a replica on a node, and waits until that has caught up
    AddMember(Member),
    /// Removes a quorum queue's replica from a node
    DeleteMember(Member),
    /// Gives quorum queues a replica on a node
    Grow {
        #[arg(value_name = "NODE")]
        member: String,
        /// All of them, or those with an even number of replicas
        #[arg(value_parser = ["all", "even"])]
        strategy: String,
        #[command(flatten)]
        patterns: Patterns,
        #[command(flatten)]
        outcomes: Outcomes,
    },
    /// Removes all quorum queues' replicas from a node
    Shrink {
        #[arg(value_name = "NODE")]
        member: String,
        #[command(flatten)]
        outcomes: Outcomes,
    },
    /// Shows the state of each replica of a quorum queue
    QuorumStatus { queue: String },
    /// Copies a mirrored queue's messages to its mirrors, and waits until they have them
    SyncQueue { queue: String },
    /// Spreads the leaders of replicated queues over the nodes
    Rebalance {
        #[arg(value_name = "TYPE", default_value = "all", value_parser = ["all", "quorum", "classic"])]
        kind: String,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Checks that no queue, nor the metadata, would lose its majority if this node stopped
    CheckIfNodeIsQuorumCritical,
}

#[derive(Args)]
pub struct Member {
    queue: String,
    #[arg(value_name = "NODE")]
    member: String,
}

#[derive(Args)]
pub struct Patterns {
    /// Only in the vhosts that match
    #[arg(long, value_name = "REGEX")]
    vhost_pattern: Option<String>,
    /// Only the queues that match
    #[arg(long, value_name = "REGEX")]
    queue_pattern: Option<String>,
}

#[derive(Args)]
pub struct Outcomes {
    /// List only the queues that could not be changed
    #[arg(long)]
    errors_only: bool,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, vhost } = ctl;
        match self {
            Self::AddMember(Member { queue, member }) => {
                console.banner(format!("Adding a replica for queue {queue} on node {member}..."));
                let request =
                    api.post(&["queues", "quorum", vhost, &queue, "replicas", "add"], vec![]);
                request.body(&json!({"node": member})).try_send()?.ok_or_else(missing)?;
                await_member(ctl, (vhost, &queue), &member, true)?;
            }
            Self::DeleteMember(Member { queue, member }) => {
                console.banner(format!("Removing a replica of queue {queue} on node {member}..."));
                let request =
                    api.delete(&["queues", "quorum", vhost, &queue, "replicas", "delete"]);
                request.body(&json!({"node": member})).try_send()?.ok_or_else(missing)?;
                await_member(ctl, (vhost, &queue), &member, false)?;
            }
            Self::Grow { member, strategy, patterns, outcomes } => {
                console.banner(format!("Growing {strategy} quorum queues on {member}..."));
                let request =
                    api.post(&["queues", "quorum", "replicas", "on", &member, "grow"], vec![]);
                let rows = request.body(&patterns.with("strategy", Some(strategy))).json()?;
                return outcomes.await_all(ctl, rows, &member, true);
            }
            Self::Shrink { member, outcomes } => {
                console.banner(format!("Shrinking quorum queues on {member}..."));
                let rows = api
                    .delete(&["queues", "quorum", "replicas", "on", &member, "shrink"])
                    .json()?;
                return outcomes.await_all(ctl, rows, &member, false);
            }
            Self::QuorumStatus { queue } => {
                let node = api.node_name()?;
                console.banner(format!("Status of quorum queue {queue} on node {node} ..."));
                return Ok(table(&STATUS, status(ctl, (vhost, &queue))?.ok_or_else(missing)?));
            }
            Self::SyncQueue { queue } => {
                console.banner(format!("Synchronising queue '{queue}' in vhost '{vhost}' ..."));
                synchronise(ctl, &queue)?;
            }
            Self::Rebalance { kind, patterns } => {
                console.banner(format!("Re-balancing leaders of {kind} queues..."));
                let choice = patterns.with("type", Some(kind).filter(|it| it != "all"));
                api.post(&["rebalance", "queues"], vec![]).body(&choice).send()?;
                return count_leaders(ctl);
            }
            Self::CheckIfNodeIsQuorumCritical => {
                let node = api.node_name()?;
                console.banner(format!(
                    "Checking if node {node} is critical for quorum of any queues ..."
                ));
                api.get(&["health", "checks", "node-is-quorum-critical"]).send()?;
                return Ok(Answer::message(format!(
                    "Node {node} reported no queues with minimum quorum"
                )));
            }
        }
        Ok(Answer::Done)
    }
}

impl Patterns {
    fn with(self, field: &str, value: Option<String>) -> Value {
        json!({"vhost_pattern": self.vhost_pattern, "queue_pattern": self.queue_pattern, field: value})
    }
}

impl Outcomes {
    fn await_all(
        self,
        ctl: &Ctl,
        mut rows: Vec<Value>,
        node: &str,
        is_member: bool,
    ) -> Result<Answer> {
        for row in rows.iter().filter(|it| it["result"] == "ok") {
            await_member(ctl, (text(row, "vhost"), text(row, "name")), node, is_member)?;
        }
        rows.retain(|it| !self.errors_only || it["result"] != "ok");
        Ok(table(&["vhost", "name", "size", "result"], rows))
    }
}

fn synchronise(ctl: &Ctl, queue: &str) -> Result<()> {
    let Ctl { api, vhost, .. } = ctl;
    let request = api.post(&["queues", vhost, queue, "actions"], vec![]);
    request.body(&json!({"action": "sync"})).try_send()?.ok_or_else(missing)?;
    until(ctl, queue, || {
        let request = api.get(&["queues", vhost, queue]);
        let request = request.columns(&["state", "slave_nodes", "synchronised_slave_nodes"]);
        let now: Value = request.try_json()?.ok_or_else(missing)?;
        Ok(now["state"] == "running" && now["slave_nodes"] == now["synchronised_slave_nodes"])
    })
}

/// A queue that has been deleted meanwhile is not waited for.
fn await_member(ctl: &Ctl, queue: (&str, &str), node: &str, is_member: bool) -> Result<()> {
    until(ctl, queue.1, || {
        Ok(status(ctl, queue)?.is_none_or(|rows| {
            match rows.iter().find(|it| it["Node Name"] == node) {
                Some(row) => is_member && row["Synchronised"] == true,
                None => !is_member,
            }
        }))
    })
}

fn until(ctl: &Ctl, queue: &str, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + ctl.api.target.timeout_or(COPY_TIMEOUT);
    while !is_done()? {
        if Instant::now() >= deadline {
            return Err(Exit::Timeout.because(format_args!(
                "the replicas of queue '{queue}' are not there yet; the broker goes on with the change"
            )));
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn status(ctl: &Ctl, (vhost, queue): (&str, &str)) -> Result<Option<Vec<Value>>> {
    ctl.api.get(&["queues", "quorum", vhost, queue, "status"]).try_json()
}

fn count_leaders(ctl: &Ctl) -> Result<Answer> {
    let queues: Vec<Value> = ctl.api.get(&["queues"]).columns(&["leader"]).json()?;
    let mut counts = BTreeMap::<_, u64>::new();
    for leader in queues.iter().filter_map(|it| it["leader"].as_str()) {
        *counts.entry(leader).or_default() += 1;
    }
    let rows = counts.iter().map(|(node, count)| json!({"Node name": node, "Leaders": count}));
    Ok(table(&["Node name", "Leaders"], rows.collect()))
}

fn table(fields: &[&'static str], objects: Vec<Value>) -> Answer {
    Answer::Table(Table { columns: fields.iter().copied().map(Column::plain).collect(), objects })
}

fn missing() -> Failure {
    Exit::BadData.because("No such queue was found")
}
