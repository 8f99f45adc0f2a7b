//! An operator's choices for a TLS listener.

use std::{path::PathBuf, time::Duration};

use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

#[derive(Clone, Debug)]
pub struct Settings {
    pub certificate_file: Option<PathBuf>,
    /// If there is none, the key is in the certificate's file.
    pub key_file: Option<PathBuf>,
    pub authorities_file: Option<PathBuf>,
    pub verifies_clients: bool,
    /// If unset, a listener that verifies certificates also requires them.
    pub requires_certificate: Option<bool>,
    /// How many intermediate certificates a client may present.
    pub depth: u8,
    /// `None` allows all that rustls has. A list may be empty, if rustls has none of those named.
    pub versions: Option<Vec<&'static SupportedProtocolVersion>>,
    pub cipher_suites: Option<Vec<SupportedCipherSuite>>,
    pub prefers_own_order: bool,
    pub resumes_sessions: bool,
    pub handshake_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            certificate_file: None,
            key_file: None,
            authorities_file: None,
            verifies_clients: false,
            requires_certificate: None,
            depth: 10,
            versions: None,
            cipher_suites: None,
            prefers_own_order: false,
            resumes_sessions: true,
            handshake_timeout: Duration::from_secs(5),
        }
    }
}
