//! Joining and leaving a cluster.

use std::{thread, time::Instant};

use clap::{Subcommand, ValueEnum};
use leveret::{cluster::membership::Standing, config::parse_peer};
use serde_json::{Value, json};

use super::{Ctl, lifecycle::POLL_INTERVAL};
use crate::{
    api::Request,
    console::Answer,
    failure::{Exit, Result},
    node::Cluster,
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Joins the cluster of the node at HOST:PORT or NAME@HOST. Needs stop_app, and reset if there is data
    JoinCluster {
        peer: String,
        /// Joins without a vote and without replicas
        #[arg(long)]
        ram: bool,
        #[arg(long, hide = true, conflicts_with = "ram")]
        disc: bool,
    },
    /// Removes another node from the cluster, and with it the classic queues that live there
    ForgetClusterNode { name: String },
    /// Leaves the cluster and deletes all of this node's data. Needs stop_app
    Reset,
    /// Deletes all of this node's data without telling its cluster. Needs stop_app
    ForceReset,
    /// A disc node votes and holds replicas; a ram node does neither
    ChangeClusterNodeType { kind: NodeType },
    /// Waits until this many nodes are running
    AwaitOnlineNodes { count: usize },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum NodeType {
    #[value(alias = "disk")]
    Disc,
    Ram,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        let (node, type_name) = (api.node_name()?, |is_ram| if is_ram { "ram" } else { "disc" });
        match self {
            Self::JoinCluster { peer, ram, .. } => {
                parse_peer(&peer).map_err(|error| Exit::Usage.because(error))?;
                console.banner(format!("Clustering node {node} with {peer}"));
                let body = json!({ "peer": peer, "type": type_name(ram) }).to_string();
                if !restart_by(ctl, api.post(&["cluster", "join"], body.into()))? {
                    return Ok(Answer::message("The node is already a member of this cluster"));
                }
            }
            Self::ForgetClusterNode { name } => {
                console.banner(format!("Removing node {name} from the cluster"));
                // As in RabbitMQ, a name without a host is on this node's.
                let host =
                    node.find('@').filter(|_| !name.contains('@')).map_or("", |at| &node[at..]);
                api.delete(&["cluster", "nodes", &format!("{name}{host}")]).send()?;
            }
            Self::Reset | Self::ForceReset => {
                let is_forced = matches!(self, Self::ForceReset);
                let verb = if is_forced { "Forcefully resetting" } else { "Resetting" };
                console.banner(format!("{verb} node {node} ..."));
                restart_by(ctl, api.post(&["node", "reset"], Vec::new()).flag("force", is_forced))?;
            }
            Self::ChangeClusterNodeType { kind } => {
                let kind = type_name(kind == NodeType::Ram);
                console.banner(format!("Turning {node} into a {kind} node"));
                api.put(&["node", "type"], &json!({ "type": kind })).send()?;
            }
            Self::AwaitOnlineNodes { count } => {
                console.banner(format!(
                    "Will wait for at least {count} nodes to join the cluster of {node}"
                ));
                let is_online = |it: &Cluster| it.nodes.iter().filter(|it| it.up).count() >= count;
                await_cluster(ctl, "too few nodes are running", is_online)?;
            }
        }
        Ok(Answer::Done)
    }
}

/// Says whether the request restarted the node and, if so, waits until it is in its cluster.
fn restart_by(ctl: &Ctl, request: Request<'_>) -> Result<bool> {
    let before = ctl.api.cluster()?.started_at;
    if request.json::<Value>()?["restarting"] != true {
        return Ok(false);
    }
    let is_back = |it: &Cluster| it.started_at != before && it.standing == Standing::Member;
    await_cluster(ctl, "the node has not come back", is_back).map(|()| true)
}

fn await_cluster(ctl: &Ctl, otherwise: &str, reached: impl Fn(&Cluster) -> bool) -> Result<()> {
    let (timeout, start) = (ctl.api.target.timeout(), Instant::now());
    loop {
        // A node that is joining has no users yet, so a refused login is no reason to give up.
        let reason = match ctl.api.cluster() {
            Ok(cluster) if reached(&cluster) => return Ok(()),
            Ok(cluster) => cluster.obstacle.unwrap_or_else(|| otherwise.into()),
            Err(failure) => failure.message,
        };
        if start.elapsed() >= timeout {
            return Err(Exit::Timeout.because(format_args!("after {timeout:?}, {reason}")));
        }
        thread::sleep(POLL_INTERVAL);
    }
}
