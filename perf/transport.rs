//! A blocking socket that may speak TLS.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    sync::Arc,
};

use anyhow::{Context, Result};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, Stream,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};

/// Whom a broker must prove to be, and who must vouch for that.
#[derive(Clone)]
pub struct Trust(ServerName<'static>, Arc<ClientConfig>);

impl Trust {
    pub fn new(host: &str, authorities_file: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        let all = CertificateDer::pem_file_iter(authorities_file);
        for authority in all.with_context(|| format!("cannot read {authorities_file}"))? {
            roots.add(authority?)?;
        }
        let config = ClientConfig::builder_with_provider(Arc::new(leveret::tls::provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self(host.trim_matches(['[', ']']).to_owned().try_into()?, Arc::new(config)))
    }
}

pub struct Transport {
    pub socket: TcpStream,
    pub session: Option<ClientConnection>,
}

impl Transport {
    pub fn new(mut socket: TcpStream, trust: Option<Trust>) -> Result<Self> {
        let start = |Trust(name, config)| ClientConnection::new(config, name);
        let mut session = trust.map(start).transpose()?;
        if let Some(session) = &mut session {
            session.complete_io(&mut socket).context("the TLS handshake failed")?;
        }
        Ok(Self { socket, session })
    }

    pub fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        match &mut self.session {
            Some(session) => Stream::new(session, &mut self.socket).read_exact(bytes),
            None => self.socket.read_exact(bytes),
        }
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.session {
            Some(session) => Stream::new(session, &mut self.socket).write_all(bytes),
            None => self.socket.write_all(bytes),
        }
    }
}
