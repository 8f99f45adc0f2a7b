//! TLS between nodes, and the proof that both ends know the cluster's secret.
//!
//! Certificates are thrown away and prove nothing. The proof covers a key that is exported from the
//! TLS session, so somebody in the middle, who has two sessions, cannot pass it on.

use std::{fmt, io, sync::Arc};

use hmac::{Hmac, KeyInit, Mac};
use rustls::{
    CipherSuite::TLS13_AES_128_GCM_SHA256,
    ClientConfig, ConnectionCommon, DigitallySignedStruct, ServerConfig, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    version::TLS13,
};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use super::Failure;
use crate::tls;

const NAME: &str = "leveret";
const EXPORTER_LABEL: &[u8] = b"EXPORTER-leveret-cluster";
/// Left to itself, rustls reads 4 KiB with each system call, and writes 64 KiB.
const BUFFER_BYTES: usize = 256 * 1024;

pub(super) type Stream = TlsStream<BufReader<TcpStream>>;
type Proof = [u8; 32];

/// What RabbitMQ calls the cookie.
#[derive(Clone)]
pub struct Secret(pub Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

pub(super) struct Credentials {
    secret: Secret,
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl Credentials {
    pub fn new(secret: Secret) -> anyhow::Result<Self> {
        let mut provider = tls::provider();
        // Encrypting is a link's main cost, and this takes a quarter less than the first choice.
        provider.cipher_suites.sort_by_key(|it| it.suite() != TLS13_AES_128_GCM_SHA256);
        let provider = Arc::new(provider);
        let made = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into())?;
        server.send_tls13_tickets = 0;
        let verifier = AnyCertificate(provider.signature_verification_algorithms);
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        client.resumption = Resumption::disabled();
        Ok(Self { secret, connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }

    pub async fn dial(&self, address: &str) -> Result<Stream, Failure> {
        let name = ServerName::try_from(NAME).expect("it is a valid name");
        let socket = buffered(TcpStream::connect(address).await?)?;
        let mut stream = self.connector.connect(name, socket).await?;
        let (dialler, acceptor) = self.prepare(stream.get_mut().1)?;
        let mut stream = stream.into();
        show(&mut stream, &dialler).await?;
        if is_shown(&mut stream, &acceptor).await? { Ok(stream) } else { Err(Failure::WrongSecret) }
    }

    pub async fn accept(&self, socket: TcpStream) -> Result<Stream, Failure> {
        let mut stream = self.acceptor.accept(buffered(socket)?).await?;
        let (dialler, acceptor) = self.prepare(stream.get_mut().1)?;
        let mut stream = stream.into();
        let is_known = is_shown(&mut stream, &dialler).await?;
        // A stranger could try guesses against a true proof at leisure.
        show(&mut stream, &if is_known { acceptor } else { Proof::default() }).await?;
        if is_known { Ok(stream) } else { Err(Failure::WrongSecret) }
    }

    /// Gives the dialler's proof and the acceptor's.
    fn prepare<Side>(&self, session: &mut ConnectionCommon<Side>) -> io::Result<(Proof, Proof)> {
        session.set_buffer_limit(Some(BUFFER_BYTES));
        let exported = (session.export_keying_material([0; 32], EXPORTER_LABEL, None))
            .map_err(io::Error::other)?;
        let proof = |role: &[u8]| {
            let mac = Hmac::<Sha256>::new_from_slice(&self.secret.0).expect("any length will do");
            mac.chain_update(exported).chain_update(role).finalize().into_bytes().into()
        };
        Ok((proof(b"dialler"), proof(b"acceptor")))
    }
}

fn buffered(socket: TcpStream) -> io::Result<BufReader<TcpStream>> {
    socket.set_nodelay(true)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, socket))
}

async fn show(stream: &mut Stream, proof: &Proof) -> io::Result<()> {
    stream.write_all(proof).await?;
    stream.flush().await
}

async fn is_shown(stream: &mut Stream, expected: &Proof) -> io::Result<bool> {
    let mut shown = Proof::default();
    stream.read_exact(&mut shown).await?;
    Ok(shown.ct_eq(expected).into())
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
