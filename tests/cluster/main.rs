//! Clusters of the real binary, on loopback.

#[allow(dead_code, reason = "tests/http uses the rest")]
#[path = "../http/api.rs"]
mod api;
mod ending;
mod failover;
mod faults;
#[allow(dead_code, unused_imports, reason = "tests/storage uses the rest")]
#[path = "../storage/fixture.rs"]
mod fixture;
mod forming;
mod forwarding;
mod harness;
mod leaving;
mod metadata;
mod mirroring;
#[allow(dead_code, reason = "tests/ctl uses the rest")]
#[path = "../ctl/operator.rs"]
mod operator;
mod proxy;
mod queues;
mod replicas;
#[allow(dead_code, reason = "tests/simulation uses the rest")]
#[path = "../in_process/seeds.rs"]
mod seeds;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
mod view;
