//! Clusters of the real binary, on loopback.

#[allow(dead_code, reason = "tests/http uses the rest")]
#[path = "../http/api.rs"]
mod api;
mod forming;
mod harness;
#[allow(dead_code, reason = "tests/ctl uses the rest")]
#[path = "../ctl/operator.rs"]
mod operator;
mod proxy;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
