//! The AMQP listeners: takes new connections and deals them to the shards.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    os::fd::AsRawFd,
};

use anyhow::Result;
use mio::{Interest, Registry, Token, net::TcpListener};
use rustix::{
    io::Errno,
    process::{Resource, getrlimit},
};

use super::{
    listen,
    lobby::{Lobby, Rules},
    placement::Dealer,
};
use crate::{
    config::{Config, SocketOptions},
    http::Endpoint,
    shard::Handle,
    tls,
};

/// Each of a shard's two logs opens up to two files beside its active one.
const RESERVED_PER_SHARD: u64 = 4;

pub(super) struct Entrance {
    ports: Vec<(SocketAddr, Option<tls::Acceptor>)>,
    options: SocketOptions,
    rules: Rules,
    shard_count: usize,
    /// A listener for each port. `None` while the app is stopped.
    open: Option<(Vec<TcpListener>, Lobby)>,
    dealer: Dealer,
    is_paused: bool,
}

impl Entrance {
    pub fn new(endpoints: Vec<Endpoint>, config: &Config, shard_count: usize) -> io::Result<Self> {
        let split = |it: Endpoint| ((it.address, it.tls), TcpListener::from_std(it.listener));
        let (ports, listeners) = endpoints.into_iter().map(split).unzip();
        let (options, rules) = (config.socket_options, Rules::of(config));
        let dealer = Dealer::new(shard_count);
        let mut entrance =
            Self { ports, options, rules, shard_count, open: None, dealer, is_paused: false };
        entrance.open_with(listeners).map(|()| entrance)
    }

    pub fn watch(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        let mut listeners = self.open.iter_mut().flat_map(|(listeners, _)| listeners);
        listeners.try_for_each(|it| registry.register(it, token, Interest::READABLE))
    }

    pub fn is_closed(&self) -> bool {
        self.open.is_none()
    }

    /// Once this returns, no further connection reaches a shard.
    pub fn close(&mut self) {
        self.open = None;
    }

    pub fn reopen(&mut self) -> Result<()> {
        let open = |&(address, _): &(_, _)| {
            Ok(TcpListener::from_std(listen::on(address, self.options, "AMQP")?.0))
        };
        let listeners = self.ports.iter().map(open).collect::<Result<_>>()?;
        Ok(self.open_with(listeners)?)
    }

    pub fn accept_all(&mut self, shards: &[Handle]) {
        let was_paused = std::mem::take(&mut self.is_paused);
        let Some((listeners, lobby)) = &self.open else { return };
        for (listener, (address, tls)) in listeners.iter().zip(&self.ports) {
            let error = loop {
                match leave_descriptors(listener, shards.len()).and_then(|()| listener.accept()) {
                    Ok((socket, peer)) => {
                        let route = (peer, socket.local_addr().unwrap_or(*address));
                        lobby.admit(socket, route, tls.as_ref(), &shards[self.dealer.deal()]);
                    }
                    Err(error) => match error.kind() {
                        ErrorKind::Interrupted | ErrorKind::ConnectionAborted => {}
                        _ => break error,
                    },
                }
            };
            if error.kind() != ErrorKind::WouldBlock {
                if !was_paused {
                    tracing::warn!("pausing new connections: {error}");
                }
                return self.is_paused = true;
            }
        }
    }

    fn open_with(&mut self, listeners: Vec<TcpListener>) -> io::Result<()> {
        let has_tls = self.ports.iter().any(|(_, tls)| tls.is_some());
        self.open = Some((listeners, Lobby::new(self.rules, has_tls, self.shard_count)?));
        Ok(())
    }
}

/// Fails if a further connection would take a descriptor that the store may need. The kernel gives
/// out the lowest that is free, so a copy shows how many are in use.
fn leave_descriptors(listener: &TcpListener, shard_count: usize) -> io::Result<()> {
    let lowest_free = rustix::io::dup(listener)?.as_raw_fd() as u64;
    let reserved = RESERVED_PER_SHARD * (shard_count as u64 + 1);
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    if lowest_free + reserved < limit { Ok(()) } else { Err(Errno::MFILE.into()) }
}
