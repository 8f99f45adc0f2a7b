//! The server's side of a handshake, with certificates that follow their files.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::Arc,
};

use anyhow::{Context, Error, Result, ensure};
use rustls::ServerConfig;
use tokio::{net::TcpStream, sync::watch, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Settings, files::Files, identity};

#[derive(Clone)]
pub struct Acceptor {
    settings: Arc<Settings>,
    config: watch::Receiver<Arc<ServerConfig>>,
}

pub struct Reloader {
    settings: Arc<Settings>,
    config: watch::Sender<Arc<ServerConfig>>,
    /// What the last look found, so that each change is acted on and logged once.
    seen: Result<Files, String>,
}

impl Acceptor {
    pub fn new(settings: &Settings) -> Result<(Self, Reloader)> {
        let (files, settings) = (Files::read(settings)?, Arc::new(settings.clone()));
        let (sender, config) = watch::channel(files.configure(&settings)?);
        let reloader = Reloader { settings: settings.clone(), config: sender, seen: Ok(files) };
        Ok((Self { settings, config }, reloader))
    }

    pub async fn accept(&self, socket: TcpStream) -> Result<TlsStream<TcpStream>> {
        let acceptor = TlsAcceptor::from(self.config.borrow().clone());
        let handshake = timeout(self.settings.handshake_timeout, acceptor.accept(socket));
        let stream = handshake.await.context("no TLS handshake in time")?.context("TLS failed")?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let intermediates = chain.iter().skip(1).filter(|it| !identity::is_root(it)).count();
        ensure!(intermediates <= self.settings.depth.into(), "the certificate chain is too deep");
        Ok(stream)
    }
}

/// A peer that merely hangs up is likely a load balancer's check, which comes every few seconds.
pub fn log_refusal(peer: SocketAddr, error: &Error) {
    match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
            tracing::debug!(%peer, "hung up before its handshake ended");
        }
        _ => tracing::warn!(%peer, "refusing a connection: {error:#}"),
    }
}

impl Reloader {
    /// Compares contents and not times, since tools renew by swapping links and keep old times.
    pub fn check(&mut self) {
        let found = Files::read(&self.settings).map_err(|error| format!("{error:#}"));
        if found == self.seen {
            return;
        }
        self.seen = found;
        let file = self.settings.certificate_file.as_deref().map(|it| it.display().to_string());
        let files = self.seen.as_ref().map_err(|error| Error::msg(error.clone()));
        match files.and_then(|files| files.configure(&self.settings)) {
            Ok(config) => {
                self.config.send_replace(config);
                tracing::info!(file, "reloaded the TLS certificates");
            }
            Err(error) => tracing::warn!(file, "keeping the old TLS certificates: {error:#}"),
        }
    }
}
