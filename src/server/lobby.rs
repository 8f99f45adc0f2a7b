//! Where a new connection gets through its PROXY header and its TLS handshake, off the shards.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use mio::net::TcpStream;
use rustls::ServerConnection;
use tokio::{runtime::Runtime, time::timeout};

use super::proxy::{self, Route};
use crate::{
    config::Config,
    connection::{Origin, Tls},
    shard::{Handle, Stream},
    tls::{self, LoginName},
};

#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// How long a PROXY header may take, if one is expected.
    proxy_timeout: Option<Duration>,
    login_name: LoginName,
}

impl Rules {
    pub fn of(config: &Config) -> Self {
        let proxy_timeout = config
            .expects_proxy_header
            .then_some(Duration::from_nanos(config.tunables.handshake_timeout));
        Self { proxy_timeout, login_name: config.login_name }
    }
}

/// Dropping it ends the connections that are still in it.
pub(super) struct Lobby {
    rules: Rules,
    /// `None` if no connection has anything to do here.
    runtime: Option<Runtime>,
}

impl Lobby {
    pub fn new(rules: Rules, has_tls: bool, shard_count: usize) -> io::Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        // A storm of handshakes must leave the shards some of their cores.
        builder.worker_threads(shard_count.div_ceil(2)).thread_name("lobby").enable_all();
        let runtime = (has_tls || rules.proxy_timeout.is_some()).then(|| builder.build());
        Ok(Self { rules, runtime: runtime.transpose()? })
    }

    /// Hands the connection to `shard` once it is ready for AMQP.
    pub fn admit(
        &self,
        socket: TcpStream,
        mut route: Route,
        tls: Option<&tls::Acceptor>,
        shard: &Handle,
    ) {
        let has_errand = tls.is_some() || self.rules.proxy_timeout.is_some();
        let Some(runtime) = self.runtime.as_ref().filter(|_| has_errand) else {
            return shard.adopt(Stream::Plain(socket), origin(route, None));
        };
        let (rules, tls, shard) = (self.rules, tls.cloned(), shard.clone());
        runtime.spawn(async move {
            match prepare(socket, &mut route, tls, rules).await {
                Ok((stream, origin)) => shard.adopt(stream, origin),
                Err(error) => tls::log_refusal(route.0, &error),
            }
        });
    }
}

/// A PROXY header replaces `route`, so that a later failure is logged with the client's address.
async fn prepare(
    socket: TcpStream,
    route: &mut Route,
    tls: Option<tls::Acceptor>,
    rules: Rules,
) -> Result<(Stream, Origin)> {
    let mut socket = tokio::net::TcpStream::from_std(socket.into())?;
    if let Some(time) = rules.proxy_timeout {
        let header = timeout(time, proxy::read_header(&mut socket, *route));
        *route = header.await.context("no PROXY header in time")??;
    }
    let for_shard = |socket: tokio::net::TcpStream| socket.into_std().map(TcpStream::from_std);
    let Some(tls) = tls else {
        return Ok((Stream::Plain(for_shard(socket)?), origin(*route, None)));
    };
    let (socket, session) = tls.accept(socket).await?.into_inner();
    let origin = origin(*route, Some(Box::new(describe(&session, rules.login_name))));
    Ok((Stream::new(for_shard(socket)?, Some(session.into())), origin))
}

fn origin((peer, local): (SocketAddr, SocketAddr), tls: Option<Box<Tls>>) -> Origin {
    Origin { peer, local, tls }
}

/// rustls has a client's certificate only if it has verified it.
fn describe(session: &ServerConnection, login_name: LoginName) -> Tls {
    let certificate = session.peer_certificates().and_then(<[_]>::first);
    let (protocol, cipher) =
        session.negotiated_cipher_suite().map(tls::names_of).unwrap_or_default();
    Tls {
        protocol: protocol.into(),
        cipher: cipher.into(),
        peer_subject: certificate.and_then(|it| LoginName::Distinguished.find_in(it)),
        peer_issuer: certificate.and_then(|it| tls::issuer_of(it)),
        login: certificate.and_then(|it| login_name.find_in(it)),
    }
}
