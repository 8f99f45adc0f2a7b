//! Real nodes on loopback that can be killed, paused, wiped and cut off. `cluster[n]` is the
//! [`Broker`] of node `n`, whose name is `n{n}@test`. A node keeps its ports through restarts.

#![allow(dead_code, reason = "each file of tests uses a part")]

use std::fs;
use std::net::SocketAddr;
use std::ops::Index;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::api::Api;
use crate::proxy::Network;
use crate::support::*;

pub const SECRET: &str = "the tests' secret";

pub struct Cluster {
    nodes: Vec<Node>,
    network: Network,
    folder: TempDir,
    /// For the next start of any node.
    pub shards: usize,
    /// Lines for the configuration file, at the next start of any node.
    pub config: String,
}

struct Node {
    broker: Option<Broker>,
    /// For AMQP, HTTP, metrics and peers.
    ports: [Port; 4],
    advertised: SocketAddr,
}

/// Bound but not listening, so that the kernel gives the port to nobody else and the node can use it.
pub struct Port(Socket);

impl Port {
    pub fn reserve() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        socket.bind(&ANY_PORT.parse::<SocketAddr>().unwrap().into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap().as_socket().unwrap()
    }
}

pub fn name(node: usize) -> String {
    format!("n{node}@test")
}

impl Cluster {
    /// Disc nodes that have found each other.
    pub fn start(size: usize) -> Self {
        let mut cluster = Self::listed(size);
        cluster.start_all();
        cluster
    }

    /// Nothing runs yet. The configuration lists all nodes as peers.
    pub fn listed(size: usize) -> Self {
        let mut cluster = Self::unlisted(size);
        let line =
            |n| format!("cluster_formation.classic_config.nodes.{n} = {}\n", cluster.address(n));
        cluster.config = (0..size).map(line).collect();
        cluster
    }

    /// Nothing runs yet, and each node will be on its own.
    pub fn unlisted(size: usize) -> Self {
        let network = Network::new();
        let node = |node| {
            let ports = [(); 4].map(|()| Port::reserve());
            Node { broker: None, advertised: network.proxy(node, ports[3].address()), ports }
        };
        let (nodes, folder) = ((0..size).map(node).collect(), TempDir::new().unwrap());
        Self { nodes, network, folder, shards: 1, config: String::new() }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_running(&self, node: usize) -> bool {
        self.nodes[node].broker.is_some()
    }

    /// What its peers dial.
    pub fn address(&self, node: usize) -> String {
        self.nodes[node].advertised.to_string()
    }

    pub fn amqp_address(&self, node: usize) -> SocketAddr {
        self.nodes[node].ports[0].address()
    }

    pub fn data_dir(&self, node: usize) -> PathBuf {
        self.folder.path().join(node.to_string())
    }

    pub fn api(&self, node: usize) -> Api {
        Api::of(&self[node])
    }

    /// What starts the node, for a test to change and hand to [`Self::launch`].
    pub fn command(&self, node: usize) -> Command {
        let config = self.data_dir(node).with_extension("conf");
        fs::write(&config, &self.config).unwrap();
        let mut command = leveret();
        let flags = LISTEN_FLAGS.into_iter().chain(["--cluster-listen"]);
        for (flag, port) in flags.zip(&self.nodes[node].ports) {
            command.args([flag, &port.address().to_string()]);
        }
        command.args(["--cluster-advertise", &self.address(node)]);
        command.args(["--shards", &self.shards.to_string(), "--disk-free-limit", "1MB"]);
        command.arg("--config").arg(config).arg("--data-dir").arg(self.data_dir(node));
        command.env("LEVERET_CLUSTER_SECRET", SECRET).env("RABBITMQ_NODENAME", name(node));
        command
    }

    /// Does not wait. [`Self::adopt`] does.
    pub fn spawn(&self, node: usize, command: &mut Command) -> Program {
        let program = Program::spawn(command);
        self.network.note_process(node, program.pid().as_raw_pid());
        program
    }

    pub fn adopt(&mut self, node: usize, program: Program) {
        self.nodes[node].broker = Some(Broker::once_ready(program));
    }

    pub fn launch(&mut self, node: usize, command: &mut Command) {
        self.adopt(node, self.spawn(node, command));
    }

    /// Returns when it takes clients. One that has its data does so without a majority, too.
    pub fn start_node(&mut self, node: usize) {
        self.launch(node, &mut self.command(node));
    }

    /// Starts all that are not running at once, and waits until each sees all.
    pub fn start_all(&mut self) {
        let stopped = (0..self.size()).filter(|&node| !self.is_running(node));
        let spawned = stopped.map(|node| (node, self.spawn(node, &mut self.command(node))));
        for (node, program) in spawned.collect::<Vec<_>>() {
            self.adopt(node, program);
        }
        self.await_whole();
    }

    /// By the commands.
    pub fn join(&self, node: usize, member: usize) {
        for command in [&["stop_app"][..], &["join_cluster", &self.address(member)], &["start_app"]]
        {
            self[node].ctl(command);
        }
    }

    /// Waits until each node lists exactly all of them, as disc nodes that are up.
    #[track_caller]
    pub fn await_whole(&self) {
        let whole: Vec<_> = (0..self.size()).map(|it| format!("{} disc up", name(it))).collect();
        for node in 0..self.size() {
            eventually("the cluster is whole", || self.roster(node) == whole);
        }
    }

    /// As the node sees it, in lines such as `n0@test disc up`.
    pub fn roster(&self, node: usize) -> Vec<String> {
        let line = |it: &serde_json::Value| {
            let [name, kind] = ["name", "type"].map(|field| it[field].as_str().unwrap());
            format!("{name} {kind} {}", if it["up"] == true { "up" } else { "down" })
        };
        self.api(node).read("cluster")["nodes"].as_array().unwrap().iter().map(line).collect()
    }

    pub fn kill(&mut self, node: usize) {
        assert_eq!(self.take(node).stop(Signal::KILL, || {}), None);
    }

    /// Cleanly.
    pub fn stop(&mut self, node: usize) {
        assert_eq!(self.take(node).stop(Signal::TERM, || {}), Some(0));
    }

    pub fn restart(&mut self, node: usize) {
        self.stop(node);
        self.start_node(node);
    }

    /// Of a node that is not running.
    pub fn wipe(&self, node: usize) {
        assert!(!self.is_running(node));
        fs::remove_dir_all(self.data_dir(node)).unwrap();
    }

    pub fn pause(&self, node: usize) {
        self[node].program().signal(Signal::STOP);
    }

    pub fn resume(&self, node: usize) {
        self[node].program().signal(Signal::CONT);
    }

    /// Silently, in both directions. Clients still reach both.
    pub fn cut(&self, one: usize, other: usize) {
        self.network.cut(one, other);
    }

    pub fn isolate(&self, node: usize) {
        (0..self.size()).filter(|&other| other != node).for_each(|other| self.cut(node, other));
    }

    pub fn heal(&self) {
        self.network.heal();
    }

    fn take(&mut self, node: usize) -> Broker {
        self.nodes[node].broker.take().expect("a node that is running")
    }
}

impl Index<usize> for Cluster {
    type Output = Broker;

    fn index(&self, node: usize) -> &Broker {
        self.nodes[node].broker.as_ref().expect("a node that is running")
    }
}

/// Reads the log up to a line that has `text`.
#[track_caller]
pub fn await_log(program: &Program, text: &str) {
    while !program.stderr.line().contains(text) {}
}
