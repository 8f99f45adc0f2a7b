//! Cipher suites by OpenSSL's names, which are the ones that operators know.

use rustls::{
    CipherSuite::{self, *},
    SupportedCipherSuite,
    crypto::ring::ALL_CIPHER_SUITES,
};

const NAMES: [(CipherSuite, &str); 9] = [
    (TLS13_AES_128_GCM_SHA256, "TLS_AES_128_GCM_SHA256"),
    (TLS13_AES_256_GCM_SHA384, "TLS_AES_256_GCM_SHA384"),
    (TLS13_CHACHA20_POLY1305_SHA256, "TLS_CHACHA20_POLY1305_SHA256"),
    (TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256"),
    (TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384"),
    (TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305"),
    (TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256"),
    (TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384"),
    (TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305"),
];

pub fn cipher_suite(name: &str) -> Option<SupportedCipherSuite> {
    ALL_CIPHER_SUITES.iter().copied().find(|suite| NAMES.contains(&(suite.suite(), name)))
}

/// The protocol version's, and the suite's own.
pub fn names_of(suite: SupportedCipherSuite) -> (&'static str, &'static str) {
    let name = NAMES.iter().find(|(id, _)| *id == suite.suite()).map_or("", |(_, name)| name);
    (if suite.tls13().is_some() { "tlsv1.3" } else { "tlsv1.2" }, name)
}
