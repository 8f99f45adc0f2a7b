//! Tells whoever started the broker where it listens, and how far it has come.

use std::{
    fmt::Display,
    io::{self, Write},
    net::SocketAddr,
};

use sd_notify::NotifyState;

use crate::{
    admin::{Listener, Node},
    http::Endpoint,
};

/// A listener's name in the HTTP API and at the start: for each protocol, plain and then with TLS.
const NAMES: [[(&str, &str); 2]; 3] = [
    [("amqp", "amqp"), ("amqp/ssl", "amqps")],
    [("http", "http"), ("https", "https")],
    [("http/prometheus", "metrics"), ("https/prometheus", "metrics-tls")],
];
const PEERS: (&str, &str) = ("clustering", "cluster");

/// Takes those for AMQP, the HTTP API and metrics.
pub(super) fn listeners(endpoints: [&[Endpoint]; 3], peers: Option<SocketAddr>) -> Vec<Listener> {
    let named = endpoints.into_iter().zip(NAMES).flat_map(|(endpoints, names)| {
        endpoints.iter().map(move |it| (names[usize::from(it.tls.is_some())].0, it.address))
    });
    let named = named.chain(peers.map(|address| (PEERS.0, address)));
    named.map(|(protocol, address)| Listener { protocol, address }).collect()
}

pub(super) fn ready(node: &Node, shard_count: usize) {
    let mut text = format!("Leveret {}\n", env!("CARGO_PKG_VERSION"));
    let mut add = |name: &str, value: &dyn Display| text += &format!("{name:8} {value}\n");
    for (protocol, name) in NAMES.as_flattened().iter().chain([&PEERS]) {
        let listeners = node.listeners.iter().filter(|it| it.protocol == *protocol);
        listeners.for_each(|it| add(name, &it.address));
    }
    if node.clustering.cluster.is_some() {
        add("node", &node.name);
    }
    add("data", &node.data_dir.display());
    add("shards", &shard_count);
    // A broker whose output nobody reads still serves.
    let _ = writeln!(io::stdout(), "{text}ready");
    notify(NotifyState::Ready);
}

pub(super) fn stopping() {
    notify(NotifyState::Stopping);
}

/// Does nothing unless systemd has asked for it.
fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
