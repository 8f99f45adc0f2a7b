//! Black-box tests of the real broker's configuration, TLS and PROXY protocol.

#[allow(dead_code, reason = "tests/http uses the rest")]
#[path = "../http/api.rs"]
mod api;
mod batching;
mod certificates;
mod definitions;
mod files;
mod fixture;
mod proxy;
mod settings;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
mod tls;
