//! Black-box tests of the real broker's configuration, TLS and PROXY protocol.

mod certificates;
mod files;
mod fixture;
mod proxy;
mod settings;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
mod tls;
