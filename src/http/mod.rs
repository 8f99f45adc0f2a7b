//! HTTP: the management API and the metrics. They run on a thread of their own, off the shards.

pub mod api;
mod scrape;
mod serve;

use std::net::SocketAddr;

pub use serve::{Endpoint, spawn};

/// The Unix socket in the data folder.
pub const SOCKET_NAME: &str = "ctl.sock";

/// How a request has come. Handlers find it as `ConnectInfo<Door>`.
#[derive(Clone, Copy, Debug)]
pub enum Door {
    Network(SocketAddr),
    /// Whoever can reach the socket has the data folder, and needs no login.
    DataFolder,
}
