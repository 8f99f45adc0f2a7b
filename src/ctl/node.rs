//! What the API says about the broker as a whole.

use std::fmt;

use leveret::cluster::membership::Standing;
use serde::{Deserialize, Serialize};

use crate::{
    api::Api,
    failure::{Exit, Result},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub running: bool,
    pub os_pid: String,
    #[serde(rename = "uptime")]
    pub uptime_ms: u64,
    pub processors: u64,
    pub db_dir: String,
    pub mem_used: u64,
    pub mem_limit: u64,
    pub mem_alarm: bool,
    pub disk_free: u64,
    pub disk_free_limit: u64,
    pub disk_free_alarm: bool,
    pub fd_used: u64,
    pub fd_total: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Overview {
    pub node: String,
    pub cluster_name: String,
    pub product_name: String,
    pub product_version: String,
    pub rabbitmq_version: String,
    pub object_totals: Totals,
    pub listeners: Vec<Listener>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub started_at: u64,
    pub standing: Standing,
    pub obstacle: Option<String>,
    pub nodes: Vec<Seat>,
}

#[derive(Deserialize)]
pub struct Seat {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub up: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub connections: u64,
    pub queues: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Listener {
    pub node: String,
    pub port: u16,
    pub protocol: String,
    #[serde(alias = "ip_address")]
    pub interface: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "resource_limit")]
pub struct Alarm {
    node: String,
    resource: Resource,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Resource {
    Memory,
    Disk,
}

impl Api {
    pub fn overview(&self) -> Result<Overview> {
        self.get(&["overview"]).json()
    }

    pub fn cluster(&self) -> Result<Cluster> {
        self.get(&["cluster"]).json()
    }

    pub fn nodes(&self) -> Result<Vec<Node>> {
        self.get(&["nodes"]).json()
    }

    /// The node that answers.
    pub fn node(&self) -> Result<Node> {
        let mut nodes = self.nodes()?;
        if nodes.len() > 1 {
            let name = self.overview()?.node;
            nodes.retain(|node| node.name == name);
        }
        let node = nodes.pop().ok_or_else(|| Exit::Software.because("the broker lists no node"))?;
        self.node_name.get_or_init(|| node.name.clone());
        Ok(node)
    }

    /// Asks only once, so that a node can still be named after its shutdown.
    pub fn node_name(&self) -> Result<String> {
        self.node_name.get().cloned().map_or_else(|| Ok(self.node()?.name), Ok)
    }

    /// `--node` cannot steer a request, but it can keep one from acting on the wrong broker.
    pub fn check_node(&self) -> Result<()> {
        let Some(wanted) = &self.target.node else { return Ok(()) };
        let actual = self.node_name()?;
        if may_mean(wanted, &actual) {
            return Ok(());
        }
        Err(Exit::Unavailable.because(format_args!(
            "the broker at {} is node '{actual}', not '{wanted}'. Choose with --data-dir or --url.",
            self.endpoint
        )))
    }

    pub fn listeners(&self) -> Result<Vec<Listener>> {
        let Overview { node, mut listeners, .. } = self.overview()?;
        listeners.retain(|listener| listener.node == node);
        Ok(listeners)
    }
}

/// Scripts that were written for RabbitMQ call the local node `rabbit` or `rabbit@localhost`.
fn may_mean(wanted: &str, actual: &str) -> bool {
    fn parts(node: &str) -> (&str, &str) {
        let (name, host) = node.split_once('@').unwrap_or((node, "localhost"));
        (name, host.split_once('.').map_or(host, |(short, _)| short))
    }
    let ((name, host), (actual_name, actual_host)) = (parts(wanted), parts(actual));
    ["rabbit", actual_name].contains(&name) && ["localhost", actual_host].contains(&host)
}

impl Node {
    pub fn alarms(&self) -> impl Iterator<Item = Alarm> {
        [(self.mem_alarm, Resource::Memory), (self.disk_free_alarm, Resource::Disk)]
            .into_iter()
            .filter(|&(raised, _)| raised)
            .map(|(_, resource)| Alarm { node: self.name.clone(), resource })
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.resource {
            Resource::Memory => write!(f, "Memory alarm on node {}", self.node),
            Resource::Disk => write!(f, "Free disk space alarm on node {}", self.node),
        }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { interface, port, protocol, .. } = self;
        let purpose = match protocol.as_str() {
            "amqp" => "AMQP 0-9-1",
            "amqp/ssl" => "AMQP 0-9-1 over TLS",
            "http" => "HTTP API",
            "https" => "HTTP API over TLS (HTTPS)",
            "http/prometheus" => "Prometheus exporter API over HTTP",
            "clustering" => "inter-node communication",
            other => other,
        };
        write!(f, "Interface: {interface}, port: {port}, protocol: {protocol}, purpose: {purpose}")
    }
}
