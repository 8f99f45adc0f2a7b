//! The health checks of `rabbitmq-diagnostics`, whose exit codes orchestrators act on.

use std::{
    io,
    net::{IpAddr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use clap::Subcommand;
use serde_json::json;

use super::Ctl;
use crate::{
    console::Answer,
    failure::{Exit, Result},
    node::{Listener, Node},
    target::Endpoint,
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Checks that the broker's process answers
    Ping,
    /// Checks that the broker takes connections
    #[command(alias = "node_health_check")]
    CheckRunning,
    /// Says whether the broker takes connections, and succeeds either way
    IsRunning,
    /// Lists the memory and disk alarms, and succeeds even if there are some
    Alarms,
    /// Checks that this node has no memory or disk alarm
    CheckLocalAlarms,
    /// Checks that no node has a memory or disk alarm
    CheckAlarms,
    /// Checks that each listener accepts a TCP connection
    CheckPortConnectivity {
        /// Where to connect [default: the URL's host, or each listener's own address]
        #[arg(long)]
        address: Option<String>,
    },
    /// Checks that there is a listener on a port
    CheckPortListener { port: u16 },
    /// Checks that there is a listener for a protocol
    CheckProtocolListener { protocol: String },
    /// Checks that the virtual hosts are running
    CheckVirtualHosts,
    /// Lists the listeners
    Listeners,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        let node = api.node()?;
        let name = &node.name;
        let ask = |what: &str| console.banner(format!("Asking node {name} {what} ..."));
        let verdict = match self {
            Self::Ping => {
                let timeout = api.target.timeout().as_millis();
                console.banner(format!(
                    "Will ping {name}. This only checks if the OS process is running. \
                     Timeout: {timeout} ms."
                ));
                "Ping succeeded".into()
            }
            Self::CheckRunning => {
                console.banner(format!("Checking if RabbitMQ is running on node {name} ..."));
                check_running(&node)?;
                state_of(&node)
            }
            Self::IsRunning => {
                ask("for its status");
                let state = state_of(&node);
                let facts = json!({ "result": node.running, "message": state });
                return Ok(Answer::Report(vec![state], facts));
            }
            Self::Alarms => {
                ask("to report any known resource alarms");
                return Ok(report_alarms(name, api.nodes()?));
            }
            Self::CheckVirtualHosts => {
                console.banner(format!("Checking if all vhosts are running on node {name} ..."));
                // A vhost has no process of its own that could fail.
                check_running(&node)?;
                format!("Node {name} reported all vhosts as running")
            }
            Self::CheckLocalAlarms => {
                ask("to report any local resource alarms");
                check_alarms(std::slice::from_ref(&node))?;
                format!("Node {name} reported no local alarms")
            }
            Self::CheckAlarms => {
                ask("to report any local resource alarms");
                check_alarms(&api.nodes()?)?;
                no_alarms(name)
            }
            Self::CheckPortConnectivity { address } => {
                console.banner(format!(
                    "Testing TCP connections to all active listeners on node {name} ..."
                ));
                check_running(&node)?;
                let ports = connect_to_all(ctl, address.as_deref())?;
                format!("Successfully connected to ports {ports} on node {name}")
            }
            Self::CheckPortListener { port } => {
                ask(&format!("if there's an active listener on port {port}"));
                check_listener(ctl, &node, &format!("port {port}"), |it| it.port == port)?
            }
            Self::CheckProtocolListener { protocol } => {
                ask(&format!("if there's an active listener for protocol {protocol}"));
                let known_as = match protocol.as_str() {
                    "amqps" => "amqp/ssl",
                    "prometheus" => "http/prometheus",
                    other => other,
                };
                let what = format!("protocol {protocol}");
                check_listener(ctl, &node, &what, |it| it.protocol == known_as)?
            }
            Self::Listeners => {
                ask("to report its protocol listeners");
                let listeners = api.listeners()?;
                let lines = listeners.iter().map(Listener::to_string).collect();
                let facts = json!({ "result": "ok", "node": name, "listeners": listeners });
                return Ok(Answer::Report(lines, facts));
            }
        };
        Ok(Answer::message(verdict))
    }
}

fn state_of(Node { name, running, .. }: &Node) -> String {
    match running {
        true => format!("RabbitMQ on node {name} is fully booted and running"),
        false => format!("RabbitMQ on node {name} is not running or has not fully booted yet"),
    }
}

fn check_running(node: &Node) -> Result<()> {
    node.running.then_some(()).ok_or_else(|| Exit::Unavailable.because(state_of(node)))
}

fn no_alarms(name: &str) -> String {
    format!("Node {name} reported no alarms, local or clusterwide")
}

fn alarm_lines(nodes: &[Node]) -> Vec<String> {
    nodes.iter().flat_map(Node::alarms).map(|it| it.to_string()).collect()
}

fn report_alarms(name: &str, nodes: Vec<Node>) -> Answer {
    let lines = alarm_lines(&nodes);
    if lines.is_empty() {
        let facts = json!({ "result": "ok", "node": name, "alarms": [] });
        return Answer::Report(vec![no_alarms(name)], facts);
    }
    let (own, others): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|it| it.name == name);
    let facts = json!({
        "result": "ok",
        "local": alarm_lines(&own),
        "global": alarm_lines(&others),
        "message": format!("Node {name} reported alarms"),
    });
    Answer::Report(lines, facts)
}

fn check_alarms(nodes: &[Node]) -> Result<()> {
    let alarms = alarm_lines(nodes);
    if alarms.is_empty() { Ok(()) } else { Err(Exit::Unavailable.because(alarms.join("\n"))) }
}

fn check_listener(
    ctl: &Ctl,
    node: &Node,
    what: &str,
    wanted: impl Fn(&Listener) -> bool,
) -> Result<String> {
    check_running(node)?;
    let name = &node.name;
    if ctl.api.listeners()?.iter().any(wanted) {
        return Ok(format!("A listener for {what} is running on node {name}."));
    }
    Err(Exit::Unavailable.because(format_args!("No listener for {what} is active on node {name}.")))
}

/// Returns the ports, as a list to show.
fn connect_to_all(Ctl { api, console, .. }: &Ctl, address: Option<&str>) -> Result<String> {
    let mut listeners = api.listeners()?;
    listeners.sort_by_key(|listener| listener.port);
    for Listener { interface, port, protocol, .. } in &listeners {
        let everywhere = interface.parse().is_ok_and(|it: IpAddr| it.is_unspecified());
        let host = address.unwrap_or(match &api.endpoint {
            Endpoint::Remote { host, .. } => host,
            Endpoint::Local(_) if everywhere => "localhost",
            Endpoint::Local(_) => interface,
        });
        console.banner(format!("Will connect to {host}:{port}"));
        connect(host, *port, api.target.timeout()).map_err(|error| {
            Exit::Unavailable.because(format_args!(
                "Connection to {host}:{port} (protocol {protocol}) failed: {error}"
            ))
        })?;
    }
    Ok(listeners.iter().map(|it| it.port.to_string()).collect::<Vec<_>>().join(", "))
}

fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<()> {
    let mut error = io::ErrorKind::AddrNotAvailable.into();
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(_) => return Ok(()),
            Err(latest) => error = latest,
        }
    }
    Err(error)
}
