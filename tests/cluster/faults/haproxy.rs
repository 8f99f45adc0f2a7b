//! HAProxy with the configuration that the docs give, on the test's own ports.

use std::{fs, net::TcpStream, process::Command};

use lapin::Connection;
use tempfile::NamedTempFile;

use super::NODES;
use crate::{
    harness::{Cluster, Port, await_log},
    support::{Program, Wait, eventually},
};

const CONFIG: &str = include_str!("../../../docs/deploy/haproxy.cfg");

pub struct Haproxy {
    port: Port,
    program: Program,
}

/// Nothing runs yet.
pub fn cluster() -> Cluster {
    let mut cluster = Cluster::listed(NODES);
    cluster.config += "proxy_protocol = true\n";
    cluster
}

impl Haproxy {
    pub fn start(cluster: &Cluster) -> Self {
        let (port, file) = (Port::reserve(), NamedTempFile::new().unwrap());
        let nodes = (0..NODES).map(|node| cluster.amqp_address(node));
        let mut addresses = [port.address()].into_iter().chain(nodes);
        let mut own = |word: &str| match word.starts_with("127.0.0.1:") {
            true => addresses.next().unwrap().to_string(),
            false => word.to_owned(),
        };
        let lines = CONFIG
            .lines()
            .map(|line| Vec::from_iter(line.split(' ').map(&mut own)).join(" ") + "\n");
        fs::write(&file, String::from_iter(lines)).unwrap();
        assert_eq!(addresses.next(), None);
        let program = Program::spawn(Command::new("/usr/sbin/haproxy").arg("-f").arg(file.path()));
        eventually("HAProxy listens", || TcpStream::connect(port.address()).is_ok());
        Self { port, program }
    }

    pub fn uri(&self) -> String {
        format!("amqp://guest:guest@{}/%2f?heartbeat=2", self.port.address())
    }
}

#[test]
#[ignore = "needs haproxy"]
fn its_checks_are_not_logged_and_its_clients_are() {
    let mut cluster = cluster();
    let proxy = Haproxy::start(&cluster);
    (0..NODES).for_each(|_| await_log(&proxy.program, "is DOWN"));
    cluster.start_all();
    (0..NODES).for_each(|_| await_log(&proxy.program, "is UP"));

    let _clients =
        [proxy.uri().as_str(); NODES].map(|it| Connection::connect(it, Default::default()).wait());
    for node in 0..NODES {
        let mut log = std::iter::repeat_with(|| cluster[node].program().stderr.line());
        let of_clients = ["connection opened", "closing connection", "refusing a connection"];
        let first = log.find(|line| of_clients.iter().any(|it| line.contains(it))).unwrap();
        assert!(first.contains("connection opened"), "{first}");
        // Only a PROXY header can have told the node of this address.
        assert!(first.contains(&proxy.port.address().to_string()), "{first}");
    }
}
