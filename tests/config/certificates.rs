//! Certificates that are made for one test, and clients that use them.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ALL_VERSIONS, ClientConfig, ClientConnection, SupportedProtocolVersion};

use crate::fixture::Site;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM.
pub struct Identity {
    pub chain: String,
    pub key: String,
}

fn named(common_name: &str) -> CertificateParams {
    let mut params =
        CertificateParams::new([format!("{common_name}.test"), "127.0.0.1".into()]).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "Burrow");
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn authority_named(name: &str) -> CertificateParams {
    let mut params = named(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().unwrap()
}

impl Authority {
    pub fn root() -> Self {
        Self(CertifiedIssuer::self_signed(authority_named("root"), new_key()).unwrap())
    }

    pub fn intermediate(&self) -> Self {
        Self(CertifiedIssuer::signed_by(authority_named("middle"), new_key(), &self.0).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Its alternative names are `{name}.test` and the loopback address.
    pub fn issue(&self, name: &str) -> Identity {
        let key = new_key();
        let chain = named(name).signed_by(&key, &self.0).unwrap().pem();
        Identity { chain, key: key.serialize_pem() }
    }

    /// Writes the files of a broker that this authority vouches for, and that trusts it.
    pub fn equip(&self, site: &Site) {
        let Identity { chain, key } = self.issue("broker");
        site.write("ca.pem", self.pem()).write("cert.pem", chain).write("key.pem", key);
    }

    /// A client that trusts this authority.
    pub fn client(&self, identity: Option<&Identity>) -> ClientConnection {
        self.client_of(ALL_VERSIONS, identity)
    }

    pub fn client_of(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        identity: Option<&Identity>,
    ) -> ClientConnection {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(Arc::new(leveret::tls::provider()));
        let builder =
            builder.with_protocol_versions(versions).unwrap().with_root_certificates(roots);
        let mut config = match identity {
            None => builder.with_no_client_auth(),
            Some(Identity { chain, key }) => {
                let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).map(Result::unwrap);
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
                builder.with_client_auth_cert(chain.collect(), key).unwrap()
            }
        };
        config.enable_secret_extraction = true;
        ClientConnection::new(Arc::new(config), "broker.test".try_into().unwrap()).unwrap()
    }
}
