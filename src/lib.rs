//! Leveret, a shard-per-core AMQP 0-9-1 broker. `docs/architecture.md` is the map.
//!
//! Each module imports only from those before it here: [`encoding`], [`wire`], [`routing`],
//! [`queue`], [`connection`], [`topology`], [`store`], [`remote`], [`metrics`], [`shard`], [`tls`],
//! [`config`], [`cluster`], [`admin`], [`http`], [`server`].

pub mod admin;
pub mod cluster;
pub mod config;
pub mod connection;
pub mod encoding;
pub mod http;
pub mod metrics;
pub mod queue;
pub mod remote;
pub mod routing;
pub mod server;
pub mod shard;
pub mod store;
pub mod tls;
pub mod topology;
pub mod wire;
