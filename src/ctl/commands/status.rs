//! Reports on the node and the cluster: the sections of RabbitMQ's that have a meaning here.

use std::fmt::Display;

use clap::Subcommand;
use serde_json::{Map, Value, json};

use super::Ctl;
use crate::{
    columns::Columns,
    console::Answer,
    failure::Result,
    node::{Cluster, Node, Overview, Seat},
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Shows the node's state, resources and listeners
    Status,
    /// Shows the cluster's nodes, alarms and listeners
    ClusterStatus,
    /// Lists RabbitMQ's feature flags
    ListFeatureFlags,
    /// Shows the version of RabbitMQ that the broker stands in for
    ServerVersion,
    /// Shows this program's version
    Version,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        match self {
            Self::Status => status(ctl),
            Self::ClusterStatus => cluster_status(ctl),
            Self::ListFeatureFlags => {
                console.banner("Listing feature flags ...");
                let columns = Columns { default: "name state", others: "", special: &[] };
                ctl.list_defaults(&["feature-flags"], &columns)
            }
            Self::ServerVersion => {
                let Overview { node, rabbitmq_version, .. } = api.overview()?;
                console.banner(format!("Asking node {node} for its RabbitMQ version..."));
                Ok(Answer::value(rabbitmq_version))
            }
            Self::Version => Ok(Answer::value(env!("CARGO_PKG_VERSION").into())),
        }
    }
}

fn status(Ctl { api, console, .. }: &Ctl) -> Result<Answer> {
    let node = api.node()?;
    console.banner(format!("Status of node {} ...", node.name));
    let Overview {
        product_name,
        product_version,
        rabbitmq_version,
        object_totals,
        mut listeners,
        ..
    } = api.overview()?;
    listeners.retain(|listener| listener.node == node.name);
    let vhosts = api.get(&["vhosts"]).columns(&["name"]).json::<Vec<Value>>()?.len();
    let uptime = node.uptime_ms / 1000;

    let mut report = Sections::default();
    report.add(
        "Runtime",
        [
            format!("OS PID: {}", node.os_pid),
            format!("Uptime (seconds): {uptime}"),
            format!("Product name: {product_name}"),
            format!("Product version: {product_version}"),
            format!("RabbitMQ version: {rabbitmq_version}"),
            format!("Node name: {}", node.name),
        ],
    );
    report.add("Data directory", [format!("Node data directory: {}", node.db_dir)]);
    report.add("Alarms", node.alarms());
    report.add(
        "Memory",
        [
            format!("Total memory used: {}", gigabytes(node.mem_used)),
            "Calculation strategy: rss".into(),
            format!(
                "Memory high watermark setting: {0}, computed to: {0}",
                gigabytes(node.mem_limit)
            ),
        ],
    );
    report.add("File Descriptors", [format!("Total: {}, limit: {}", node.fd_used, node.fd_total)]);
    report.add(
        "Free Disk Space",
        [
            format!("Low free disk space watermark: {}", gigabytes(node.disk_free_limit)),
            format!("Free disk space: {}", gigabytes(node.disk_free)),
        ],
    );
    report.add(
        "Totals",
        [
            format!("Connection count: {}", object_totals.connections),
            format!("Queue count: {}", object_totals.queues),
            format!("Virtual host count: {vhosts}"),
        ],
    );
    report.add("Listeners", &listeners);

    let facts = json!({
        "pid": node.os_pid.parse::<u32>().ok(),
        "uptime": uptime,
        "product_name": product_name,
        "product_version": product_version,
        "rabbitmq_version": rabbitmq_version,
        "data_directory": node.db_dir,
        "alarms": node.alarms().collect::<Vec<_>>(),
        "memory": { "strategy": "rss", "total": { "rss": node.mem_used } },
        "vm_memory_high_watermark_limit": node.mem_limit,
        "file_descriptors": { "total_used": node.fd_used, "total_limit": node.fd_total },
        "disk_free_limit": node.disk_free_limit,
        "disk_free": node.disk_free,
        "totals": {
            "virtual_host_count": vhosts,
            "connection_count": object_totals.connections,
            "queue_count": object_totals.queues,
        },
        "listeners": listeners,
    });
    Ok(Answer::Report(report.0, facts))
}

fn cluster_status(Ctl { api, console, .. }: &Ctl) -> Result<Answer> {
    let Overview { node, cluster_name, listeners, .. } = api.overview()?;
    console.banner(format!("Cluster status of node {node} ..."));
    let nodes = api.nodes()?;
    // RabbitMQ has no such route.
    let seats = match api.get(&["cluster"]).try_json::<Cluster>()? {
        Some(cluster) => cluster.nodes,
        None => Vec::from_iter(nodes.iter().map(|it| Seat {
            name: it.name.clone(),
            kind: "disc".into(),
            up: true,
        })),
    };
    let names = |is_wanted: &dyn Fn(&Seat) -> bool| {
        Vec::from_iter(seats.iter().filter(|it| is_wanted(it)).map(|it| &it.name))
    };
    let is_stopped = |seat: &Seat| nodes.iter().any(|it| it.name == seat.name && !it.running);
    let (disc, ram) = (names(&|it| it.kind == "disc"), names(&|it| it.kind == "ram"));
    let (all, running) = (names(&|_| true), names(&|it| it.up && !is_stopped(it)));
    let alarms: Vec<_> = nodes.iter().flat_map(Node::alarms).collect();
    let cores: u64 = nodes.iter().map(|node| node.processors).sum();

    let mut report = Sections::default();
    report.add(
        "Basics",
        [
            format!("Cluster name: {cluster_name}"),
            format!("Total CPU cores available cluster-wide: {cores}"),
        ],
    );
    report.add("Disk Nodes", &disc);
    if !ram.is_empty() {
        report.add("RAM Nodes", &ram);
    }
    report.add("Running Nodes", &running);
    report.add("Alarms", &alarms);
    report.add("Network Partitions", None::<&str>);
    report.add(
        "Listeners",
        listeners.iter().map(|it| {
            format!("Node: {}, {}", it.node, it.to_string().replacen("Interface", "interface", 1))
        }),
    );

    let listeners_by_node = all.iter().map(|&name| {
        (name.clone(), json!(listeners.iter().filter(|it| it.node == *name).collect::<Vec<_>>()))
    });
    let facts = json!({
        "cluster_name": cluster_name,
        "disk_nodes": disc,
        "ram_nodes": ram,
        "running_nodes": running,
        "alarms": alarms,
        "partitions": {},
        "listeners": Map::from_iter(listeners_by_node),
    });
    Ok(Answer::Report(report.0, facts))
}

#[derive(Default)]
struct Sections(Vec<String>);

impl Sections {
    fn add(&mut self, title: &str, lines: impl IntoIterator<Item = impl Display>) {
        if !self.0.is_empty() {
            self.0.push(String::new());
        }
        self.0.extend([title.into(), String::new()]);
        let before = self.0.len();
        self.0.extend(lines.into_iter().map(|line| line.to_string()));
        if self.0.len() == before {
            self.0.push("(none)".into());
        }
    }
}

fn gigabytes(bytes: u64) -> String {
    format!("{:?} gb", (bytes as f64 / 1e5).round() / 1e4)
}
