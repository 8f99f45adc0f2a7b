//! Who is asking, and what their tags allow. The permission patterns are `Admin`'s to check.

use std::net::IpAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, header, uri::Authority};

use super::{Error, Result};
use crate::{
    admin::Actor,
    connection::{Credential, Tunables},
    http::Door,
    topology::Topology,
};

/// What a route needs. Each level needs one of the four management tags, and what is said of a
/// vhost holds both for the one in the path and for the rows of a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Permissions in the vhost, or the tag `administrator`.
    Viewer,
    /// Permissions in the vhost, or the tag `monitoring` or `administrator`.
    Observer,
    /// Permissions in the vhost, whatever the tags.
    Member,
    /// The tag `policymaker` and permissions in the vhost, or the tag `administrator`.
    Policymaker,
    Monitoring,
    Administrator,
}

pub struct Caller {
    pub actor: Actor,
}

impl Caller {
    pub fn log_in(
        topology: &Topology,
        tunables: &Tunables,
        door: Door,
        headers: &HeaderMap,
    ) -> Result<Self> {
        let Door::Network(peer) = door else { return Ok(Self { actor: Actor::Owner }) };
        let (name, password) =
            credentials(headers).ok_or_else(|| Error::not_authorised("Login required"))?;
        let is_loopback = peer.ip().to_canonical().is_loopback() && is_addressed_locally(headers);
        let user =
            topology.authenticate(&name, Credential::Password(&password), is_loopback, tunables);
        user.map(|user| Self { actor: Actor::User(user.clone()) }).map_err(|reason| {
            let user = String::from_utf8_lossy(&name[..name.len().min(u8::MAX.into())]);
            tracing::warn!(?user, %peer, reason, "HTTP login refused");
            Error::not_authorised("Login failed")
        })
    }

    /// `None` for the data folder's owner.
    pub fn name(&self) -> Option<&str> {
        if let Actor::User(user) = &self.actor { Some(&user.name) } else { None }
    }

    pub fn is_named(&self, name: &[u8]) -> bool {
        self.name().is_some_and(|own| own.as_bytes() == name)
    }

    pub fn is_administrator(&self) -> bool {
        self.counts_as("administrator")
    }

    pub fn is_monitor(&self) -> bool {
        self.counts_as("monitoring")
    }

    pub fn check_tags(&self, access: Access) -> Result<()> {
        let (tags, role): (&[_], _) = match access {
            Access::Viewer | Access::Observer | Access::Member => {
                (&["management", "policymaker", "monitoring"], "management")
            }
            Access::Policymaker => (&["policymaker"], "policymaker"),
            Access::Monitoring => (&["monitoring"], "monitor"),
            Access::Administrator => (&["administrator"], "administrator"),
        };
        require(tags.iter().any(|tag| self.counts_as(tag)), format_args!("Not {role} user"))
    }

    pub fn reaches(&self, topology: &Topology, vhost: &str, access: Access) -> bool {
        let is_exempt = match access {
            Access::Member => false,
            Access::Observer | Access::Monitoring => self.is_monitor(),
            Access::Viewer | Access::Policymaker | Access::Administrator => self.is_administrator(),
        };
        is_exempt || self.name().is_none_or(|user| topology.permission(vhost, user).is_some())
    }

    fn counts_as(&self, tag: &str) -> bool {
        let Actor::User(user) = &self.actor else { return true };
        user.has_tag(tag) || user.has_tag("administrator")
    }
}

pub fn require(is_allowed: bool, otherwise: impl std::fmt::Display) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(Error::not_authorised(otherwise)) }
}

/// A request also comes from loopback if a proxy on this host has passed it on, or a browser here
/// has been led to take this host for a foreign site. Both show in its headers.
fn is_addressed_locally(headers: &HeaderMap) -> bool {
    let is_local = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        host.parse::<IpAddr>().is_ok()
            || !host.contains('.')
            || host.ends_with(".localhost")
            || host.as_bytes().eq_ignore_ascii_case(rustix::system::uname().nodename().to_bytes())
    };
    let host = headers.get(header::HOST);
    host.is_none_or(|host| Authority::try_from(host.as_bytes()).is_ok_and(is_local))
        && !["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|&it| headers.contains_key(it))
}

fn credentials(headers: &HeaderMap) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    let colon = memchr::memchr(b':', &pair).filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some((pair[..colon].into(), pair[colon + 1..].into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        connection::Client,
        topology::{Command, records::first_records},
    };

    #[test]
    fn guest_is_let_in_from_loopback_only() {
        let mut topology = Topology::default();
        for record in first_records("/", "guest", "guest") {
            topology.rehearse(&Command::Put(record), &Client::own(0, "".into())).unwrap();
        }
        let login = format!("Basic {}", BASE64_STANDARD.encode("guest:guest"));
        let headers = HeaderMap::from_iter([(header::AUTHORIZATION, login.parse().unwrap())]);
        let admits = |peer: &str| {
            let door = Door::Network(peer.parse().unwrap());
            Caller::log_in(&topology, &Tunables::default(), door, &headers).is_ok()
        };
        assert_eq!(["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(admits), [true; 3]);
        assert_eq!(["192.0.2.1:1", "[2001:db8::1]:1"].map(admits), [false; 2]);
    }
}
