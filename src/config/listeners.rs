//! Where the broker listens, and how.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Result;

use super::value::Value;
use crate::tls;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// `None` is every interface.
    pub ip: Option<IpAddr>,
    pub port: u16,
}

impl Address {
    pub(super) fn set(&mut self, part: &str, value: Value) -> Result<()> {
        match part {
            "ip" => self.ip = Some(value.ip()?),
            _ => self.port = value.port()?,
        }
        Ok(())
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self { ip: Some(address.ip()), port: address.port() }
    }
}

/// The listeners for one protocol.
#[derive(Debug, Default)]
pub struct Service {
    pub plain: Vec<Address>,
    pub secure: Vec<Address>,
    pub tls: tls::Settings,
}

/// What the keys have said about a protocol, in whatever order.
#[derive(Default)]
pub(super) struct Draft {
    /// `None` until a key speaks of them.
    pub plain: Option<Vec<Address>>,
    pub secure: Vec<Address>,
    pub has_no_plain: bool,
    pub has_no_secure: bool,
    pub tls: tls::Settings,
}

/// Where a protocol listens unless it is told otherwise.
#[derive(Clone, Copy)]
pub(super) struct Defaults {
    ip: Option<IpAddr>,
    pub plain_port: u16,
    secure_port: u16,
    /// Whether a TLS listener takes the place of a plain one that was not asked for.
    tls_replaces_plain: bool,
}

pub(super) const AMQP: Defaults =
    Defaults { ip: None, plain_port: 5672, secure_port: 5671, tls_replaces_plain: false };
pub(super) const HTTP: Defaults =
    Defaults { ip: None, plain_port: 15672, secure_port: 15671, tls_replaces_plain: true };
/// Metrics need no login, so other hosts see them only if an address says so.
pub(super) const METRICS: Defaults = Defaults {
    ip: Some(IpAddr::V4(Ipv4Addr::LOCALHOST)),
    plain_port: 15692,
    secure_port: 15691,
    tls_replaces_plain: false,
};

impl Draft {
    /// The one listener of its kind, for a protocol that has a key each for address and port.
    pub fn only(&mut self, is_secure: bool, defaults: Defaults) -> &mut Address {
        let (list, port) = match is_secure {
            true => (&mut self.secure, defaults.secure_port),
            false => (self.plain.get_or_insert_default(), defaults.plain_port),
        };
        list.resize(1, Address { ip: defaults.ip, port });
        &mut list[0]
    }

    pub fn finish(self, defaults: Defaults) -> Service {
        let secure = if self.has_no_secure { Vec::new() } else { self.secure };
        let plain = match self.plain {
            _ if self.has_no_plain => Vec::new(),
            Some(plain) => plain,
            None if defaults.tls_replaces_plain && !secure.is_empty() => Vec::new(),
            None => vec![Address { ip: defaults.ip, port: defaults.plain_port }],
        };
        Service { plain, secure, tls: self.tls }
    }
}

/// For the AMQP listeners, whose connections inherit them.
#[derive(Clone, Copy, Debug)]
pub struct SocketOptions {
    pub backlog: i32,
    pub no_delay: bool,
    pub keep_alive: bool,
    pub send_buffer_bytes: Option<usize>,
    pub receive_buffer_bytes: Option<usize>,
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self {
            // The kernel lowers this to its own limit.
            backlog: 65_535,
            // Shards batch their writes themselves.
            no_delay: true,
            keep_alive: false,
            send_buffer_bytes: None,
            receive_buffer_bytes: None,
        }
    }
}
