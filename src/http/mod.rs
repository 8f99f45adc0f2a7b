//! HTTP: the management API, the web UI and the metrics, on a thread of their own.

pub mod api;
mod scrape;
mod serve;
mod ui;

use std::net::SocketAddr;

pub use serve::{Endpoint, spawn};

/// The Unix socket in the data folder.
pub const SOCKET_NAME: &str = "ctl.sock";

/// How a request has come. Handlers find it as `ConnectInfo<Door>`.
#[derive(Clone, Copy, Debug)]
pub enum Door {
    Network {
        peer: SocketAddr,
        is_secure: bool,
    },
    /// Whoever can reach the socket has the data folder, and needs no login.
    DataFolder,
}
