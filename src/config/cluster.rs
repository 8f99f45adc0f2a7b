//! The settings of a cluster's member: where it listens, what it is called, its secret and its peers.

use std::{
    fs,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    os::unix::{ffi::OsStringExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{Address, path_in, value::Value};
use crate::encoding;

const DEFAULT_PORT: u16 = 25672;
const SECRET_VARIABLES: [&str; 2] = ["LEVERET_CLUSTER_SECRET", "RABBITMQ_ERLANG_COOKIE"];
const COOKIE_FILE: &str = ".erlang.cookie";

#[derive(Debug, Default)]
pub struct Clustering {
    /// Without it, the node is in no cluster.
    pub listen: Option<Address>,
    pub advertise: Option<String>,
    pub node_name: Option<String>,
    pub cookie_file: Option<PathBuf>,
    pub peers: Vec<String>,
    pub joins_as_ram: bool,
}

impl Clustering {
    /// `false` if the key is not one of these.
    pub(super) fn set(&mut self, key: &[&str], value: Value) -> Result<bool> {
        match *key {
            ["leveret", "cluster_listen"] => self.listen = Some(parse_listen(value.0)?),
            ["leveret", "cluster_advertise"] => self.advertise = Some(parse_peer(value.0)?),
            ["leveret", "node_name"] => self.node_name = Some(parse_node_name(value.0)?),
            ["leveret", "cookie_file"] => self.cookie_file = Some(value.0.into()),
            ["cluster_formation", "classic_config", "nodes", _] => {
                self.peers.push(parse_peer(value.0)?);
            }
            ["cluster_formation", "node_type"] => {
                self.joins_as_ram =
                    value.one_of(&[("disc", false), ("disk", false), ("ram", true)])?;
            }
            ["cluster_formation", "peer_discovery_backend"] => {
                return Ok(value.0.ends_with("classic_config") || value.0 == "classic");
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `bound` is where the node listens for peers, if it does.
    pub fn name(&self, bound: Option<SocketAddr>) -> String {
        let given = || Some(path_in("RABBITMQ_NODENAME")?.to_string_lossy().into_owned());
        let name = self.node_name.clone().or_else(given).unwrap_or_else(|| match bound {
            // Nodes on one host differ in their ports.
            Some(bound) if bound.port() != DEFAULT_PORT => format!("leveret-{}", bound.port()),
            _ => "leveret".into(),
        });
        if name.contains('@') { name } else { format!("{name}@{}", host_name()) }
    }

    /// What peers dial.
    pub fn address(&self, bound: SocketAddr) -> String {
        self.advertise.clone().unwrap_or_else(|| match bound.ip().is_unspecified() {
            true => format!("{}:{}", host_name(), bound.port()),
            false => bound.to_string(),
        })
    }

    /// Adds to `warnings` if others can read it.
    pub fn secret(&self, warnings: &mut Vec<String>) -> Result<Vec<u8>> {
        let variable = SECRET_VARIABLES.into_iter().find_map(|it| Some((it, path_in(it)?)));
        let usual = || Some(dirs::home_dir()?.join(COOKIE_FILE)).filter(|file| file.exists());
        if let (None, Some((name, value))) = (&self.cookie_file, variable) {
            return trimmed(&value.into_os_string().into_vec()).context(name);
        }
        let file = self.cookie_file.clone().or_else(usual).context(
            "a node that listens for peers needs the cluster's secret: set \
             LEVERET_CLUSTER_SECRET, give --cookie-file, or write it to ~/.erlang.cookie",
        )?;
        read_cookie(&file, warnings).with_context(|| format!("cannot use {}", file.display()))
    }
}

fn read_cookie(file: &Path, warnings: &mut Vec<String>) -> Result<Vec<u8>> {
    if fs::metadata(file)?.permissions().mode() & 0o004 != 0 {
        warnings.push(format!("{}: every user can read the cluster's secret", file.display()));
    }
    trimmed(encoding::unmarked(&fs::read(file)?)?)
}

fn trimmed(secret: &[u8]) -> Result<Vec<u8>> {
    ensure!(!secret.trim_ascii().is_empty(), "the cluster's secret is empty");
    Ok(secret.trim_ascii().into())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// `ADDR:PORT`, or either alone.
pub fn parse_listen(text: &str) -> Result<Address> {
    let ip = text.trim_matches(['[', ']']).parse::<IpAddr>();
    let on_default_port = |ip| Address { ip: Some(ip), port: DEFAULT_PORT };
    ip.map(on_default_port).or_else(|_| Value(text).address())
}

/// Makes `HOST:PORT` of that or of `HOST`, with or without a node's name and `@` before it.
pub fn parse_peer(text: &str) -> Result<String> {
    let place = text.rsplit_once('@').map_or(text, |(_, place)| place);
    if let Ok(ip) = place.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Ok(SocketAddr::from((ip, DEFAULT_PORT)).to_string());
    }
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) => (host, port.parse().unwrap_or(0)),
        None => (place, DEFAULT_PORT),
    };
    let is_name = host.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
        && !host.chars().all(|it| it.is_ascii_digit());
    let is_host = is_name || place.parse::<SocketAddr>().is_ok();
    ensure!(is_host && port != 0, "expected HOST:PORT, HOST or NAME@HOST");
    Ok(format!("{host}:{port}"))
}

pub fn parse_node_name(text: &str) -> Result<String> {
    let is_word = |it: &str| !it.is_empty() && !it.contains(|c: char| c <= ' ' || c == '@');
    ensure!(text.len() <= 180 && text.splitn(2, '@').all(is_word), "expected NAME or NAME@HOST");
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_is_on_the_default_port_unless_it_names_one() {
        for (given, meant) in [
            ("rabbit@mq-1.example", "mq-1.example:25672"),
            ("rabbit@10.0.0.1:7", "10.0.0.1:7"),
            ("mq_1", "mq_1:25672"),
            ("::1", "[::1]:25672"),
            ("[::1]:7", "[::1]:7"),
        ] {
            assert_eq!(parse_peer(given).unwrap(), meant);
        }
        for wrong in ["", "rabbit@", "25672", "host:", "host:0", "host:99999", "a b", "tcp://host"]
        {
            assert!(parse_peer(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_listener_may_leave_out_its_address_or_its_port() {
        let listen = |text| parse_listen(text).map(|it| (it.ip.is_some(), it.port)).ok();
        let parsed = ["0.0.0.0", "[::]", "127.0.0.1:7", "7", "host"].map(listen);
        let on = |has_ip, port| Some((has_ip, port));
        assert_eq!(parsed, [on(true, 25672), on(true, 25672), on(true, 7), on(false, 7), None]);
    }
}
