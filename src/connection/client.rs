//! Who is asking, and what they may do in their vhost.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::{
    queue::{ConnectionId, Kind},
    routing::{HashMap, VhostId},
    wire::{Name, ReplyCode, Resource, Result, Text},
};

/// What permissions call the default exchange.
pub const DEFAULT_EXCHANGE: &str = "amq.default";

/// The user and vhost are known once the handshake is over.
#[derive(Clone, Debug)]
pub struct Client {
    pub connection: ConnectionId,
    pub user: Name,
    pub vhost: VhostId,
    pub vhost_name: Name,
    pub rights: Rights,
}

/// A copy from the topology, which is renewed whenever a user, vhost or permission changes.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// Whether no name or key needs a look.
    pub is_unrestricted: bool,
    pub permission: Option<Arc<Permission>>,
    /// By exchange.
    pub topics: Option<Arc<HashMap<Name, Arc<TopicRules>>>>,
    /// Tells these rights from all others, so that a verdict can be kept.
    pub serial: u64,
    /// Whether a message may bear another's `user_id`.
    pub may_impersonate: bool,
    pub max_channels: Option<u64>,
    pub default_queue_kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Configure,
    Write,
    Read,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permission {
    pub user: String,
    pub vhost: String,
    pub configure: Pattern,
    pub write: Pattern,
    pub read: Pattern,
}

/// The routing keys with which a user may publish to a topic exchange, and bind to it.
#[derive(Debug)]
pub struct TopicRules {
    pub write: Pattern,
    pub read: Pattern,
}

impl Access {
    fn name(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Write => "write",
            Self::Read => "read",
        }
    }
}

impl Permission {
    pub fn full(vhost: &str, user: &str) -> Self {
        let all = || Pattern::new(".*").expect("it is valid");
        Self { user: user.into(), vhost: vhost.into(), configure: all(), write: all(), read: all() }
    }

    pub fn pattern(&self, access: Access) -> &Pattern {
        match access {
            Access::Configure => &self.configure,
            Access::Write => &self.write,
            Access::Read => &self.read,
        }
    }
}

impl Client {
    /// One that has not logged in, and may do nothing.
    pub fn unknown(connection: ConnectionId) -> Self {
        let (user, vhost, vhost_name, rights) = Default::default();
        Self { connection, user, vhost, vhost_name, rights }
    }

    /// The broker itself, or whoever has its data folder.
    pub fn own(vhost: VhostId, vhost_name: Name) -> Self {
        let rights = Rights { is_unrestricted: true, may_impersonate: true, ..Rights::default() };
        Self { vhost, vhost_name, rights, ..Self::unknown(ConnectionId::own(0)) }
    }

    pub fn may(&self, access: Access, name: &[u8]) -> bool {
        self.rights.is_unrestricted
            || self.rights.permission.as_ref().is_some_and(|it| it.pattern(access).permits(name))
    }

    pub fn check_queue(&self, access: Access, name: &[u8]) -> Result<()> {
        self.check(self.may(access, name), access, &Resource::queue(name, &self.vhost_name))
    }

    pub fn check_exchange(&self, access: Access, name: &[u8]) -> Result<()> {
        let name = if name.is_empty() { DEFAULT_EXCHANGE.as_bytes() } else { name };
        self.check(self.may(access, name), access, &Resource::exchange(name, &self.vhost_name))
    }

    /// For a topic exchange. One for which the user has no topic permission is open.
    pub fn check_topic(&self, access: Access, exchange: &[u8], key: &[u8]) -> Result<()> {
        let Some(rules) = self.rights.topics.as_ref().and_then(|it| it.get(exchange)) else {
            return Ok(());
        };
        let pattern = if access == Access::Read { &rules.read } else { &rules.write };
        let exchange = Resource::exchange(exchange, &self.vhost_name);
        self.check(
            pattern.permits(key),
            access,
            &format_args!("topic '{}' in {exchange}", Text(key)),
        )
    }

    /// Checks the `user_id` of a message.
    #[inline(always)]
    pub fn check_claim(&self, user_id: Option<&[u8]>) -> Result<()> {
        match user_id {
            Some(claimed) if claimed != &*self.user && !self.rights.may_impersonate => {
                Err(ReplyCode::PreconditionFailed.because(format_args!(
                    "user_id property set to '{}' but authenticated user was '{}'",
                    Text(claimed),
                    Text(&self.user)
                )))
            }
            _ => Ok(()),
        }
    }

    fn check(&self, is_permitted: bool, access: Access, to: &dyn std::fmt::Display) -> Result<()> {
        if is_permitted {
            return Ok(());
        }
        let (access, user) = (access.name(), Text(&self.user));
        let reason = format_args!("{access} access to {to} refused for user '{user}'");
        Err(ReplyCode::AccessRefused.because(reason))
    }
}

/// How many of something a user or a vhost has open, on all shards.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Arc<AtomicU64>);

/// One place on a [`Gauge`], which is given back when this is dropped.
#[derive(Debug)]
pub struct Seat(Gauge);

impl Gauge {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Fails with the limit.
    pub fn take_seat(&self, limit: Option<u64>) -> Result<Seat, u64> {
        let limit = limit.unwrap_or(u64::MAX);
        let taken = self.0.try_update(Relaxed, Relaxed, |used| (used < limit).then_some(used + 1));
        taken.map(|_| Seat(self.clone())).map_err(|_| limit)
    }
}

impl Seat {
    pub fn is_on(&self, gauge: &Gauge) -> bool {
        Arc::ptr_eq(&self.0.0, &gauge.0)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

/// What a connection holds while it is open.
#[derive(Debug)]
pub struct Pass {
    pub of_user: Seat,
    pub of_vhost: Seat,
    pub of_node: Seat,
    pub user_channels: Gauge,
}
