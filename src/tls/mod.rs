//! What a TLS listener is set up with, and what a finished handshake says about the client.
//! Handshakes never run on a shard: one signature takes as long as thousands of messages.

mod acceptor;
mod files;
mod identity;
mod settings;
mod suites;

pub use acceptor::{Acceptor, Reloader, log_refusal};
pub use files::{certificates, provider};
pub use identity::{AltName, LoginName, issuer_of};
pub use settings::Settings;
pub use suites::{cipher_suite, names_of};
