//! Reads a listener's certificates and key, and makes a rustls configuration of them.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use rustls::{
    ALL_VERSIONS, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
};

use super::{Settings, identity};
use crate::encoding;

#[derive(PartialEq, Eq)]
pub(super) struct Files {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    authorities: Vec<CertificateDer<'static>>,
}

impl Files {
    pub fn read(settings: &Settings) -> Result<Self> {
        let certificate_file = settings.certificate_file.as_ref().context("certfile is not set")?;
        let key_file = settings.key_file.as_ref().unwrap_or(certificate_file);
        let authorities = settings.authorities_file.as_deref().map(certificates).transpose()?;
        Ok(Self {
            chain: certificates(certificate_file)?,
            // The parser's error could quote the file.
            key: (PrivateKeyDer::from_pem_slice(&read(key_file)?).ok()).with_context(|| {
                format!("{} holds no unencrypted private key in PEM", key_file.display())
            })?,
            authorities: authorities.unwrap_or_default(),
        })
    }

    pub fn configure(&self, settings: &Settings) -> Result<Arc<ServerConfig>> {
        let mut provider = provider();
        if let Some(suites) = &settings.cipher_suites {
            provider.cipher_suites.clone_from(suites);
        }
        let provider = Arc::new(provider);
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(settings.versions.as_deref().unwrap_or(ALL_VERSIONS))
            .context("the versions and ciphers leave nothing that Leveret supports")?
            .with_client_cert_verifier(self.verifier(settings, provider)?)
            .with_single_cert(self.full_chain(), self.key.clone_key())
            .context("certfile and keyfile are not a usable pair")?;
        config.ignore_client_order = settings.prefers_own_order;
        if !settings.resumes_sessions {
            config.session_storage = Arc::new(NoServerSessionStorage {});
        }
        Ok(Arc::new(config))
    }

    fn verifier(
        &self,
        settings: &Settings,
        provider: Arc<CryptoProvider>,
    ) -> Result<Arc<dyn ClientCertVerifier>> {
        if !settings.verifies_clients {
            let is_required = settings.requires_certificate == Some(true);
            ensure!(!is_required, "fail_if_no_peer_cert needs verify = verify_peer");
            return Ok(WebPkiClientVerifier::no_client_auth());
        }
        ensure!(!self.authorities.is_empty(), "verify_peer needs a cacertfile");
        let mut roots = RootCertStore::empty();
        for authority in &self.authorities {
            roots.add(authority.clone()).context("cacertfile holds a bad certificate")?;
        }
        let mut verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
        if settings.requires_certificate == Some(false) {
            verifier = verifier.allow_unauthenticated();
        }
        Ok(verifier.build()?)
    }

    /// RabbitMQ finds the server's intermediate certificates among the authorities, so its
    /// operators keep them there.
    fn full_chain(&self) -> Vec<CertificateDer<'static>> {
        let mut chain = self.chain.clone();
        while let Some(issuer) = self.authorities.iter().find(|it| {
            chain.last().is_some_and(|last| identity::names_as_issuer(last, it))
                && !identity::is_root(it)
                && !chain.contains(it)
        }) {
            chain.push(issuer.clone());
        }
        chain
    }
}

#[expect(
    deprecated,
    reason = "ring only lacks post-quantum key exchange, and is far less to build"
)]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    (all.ok().filter(|all| !all.is_empty()))
        .with_context(|| format!("{} holds no certificates in PEM", file.display()))
}

/// The PEM parser would skip a block that has a byte-order mark before it, and joining files can
/// leave one before any.
fn read(file: &Path) -> Result<Vec<u8>> {
    let decode = || -> Result<_> {
        let bytes = fs::read(file)?;
        Ok(String::from_utf8_lossy(encoding::unmarked(&bytes)?).replace('\u{feff}', "").into())
    };
    decode().with_context(|| format!("cannot read {}", file.display()))
}
