//! Who is asking, and what their tags allow. The permission patterns are `Admin`'s to check.

use std::{net::IpAddr, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, header, uri::Authority};

use super::{Error, Result, Sessions, sessions::SessionKey};
use crate::{
    admin::Actor,
    connection::{Credential, Tunables},
    http::Door,
    topology::Topology,
};

const MAX_NAME_BYTES: usize = u8::MAX as usize;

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
    /// Unless the request came with a password, or needed none.
    pub session: Option<SessionKey>,
}

impl Caller {
    pub fn log_in(
        topology: &Topology,
        tunables: &Tunables,
        sessions: &Sessions,
        door: Door,
        headers: &HeaderMap,
    ) -> Result<Self> {
        let Door::Network { peer, .. } = door else {
            return Ok(Self { actor: Actor::Owner, session: None });
        };
        let is_loopback = peer.ip().to_canonical().is_loopback() && is_addressed_locally(headers);
        let authenticate = |name: &[u8], credential| {
            let user = topology.authenticate(name, credential, is_loopback, tunables);
            user.map(|user| Self { actor: Actor::User(user.clone()), session: None }).map_err(
                |reason| {
                    let user = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME_BYTES)]);
                    tracing::warn!(?user, %peer, reason, "HTTP login refused");
                    Error::not_authorised("Login failed")
                },
            )
        };
        let credentials = credentials(topology, headers);
        // A browser may add a password that it remembers, which must not outrank a session.
        match (SessionKey::of(headers), &credentials) {
            // The session stands for the proof, as a certificate would.
            (Some(key), _) => Self::resume(topology, sessions, key, |name| {
                authenticate(name.as_bytes(), Credential::Certificate)
            }),
            (None, Some((name, password))) => authenticate(name, Credential::Password(password)),
            (None, None) => Err(Error::not_authorised("Login required")),
        }
    }

    /// A session ends for good once its user could no longer start it.
    fn resume(
        topology: &Topology,
        sessions: &Sessions,
        key: SessionKey,
        admit: impl FnOnce(&str) -> Result<Self>,
    ) -> Result<Self> {
        let session = sessions.find(key, Instant::now());
        let current = session.filter(|session| {
            topology.user(&session.user).is_some_and(|user| session.has_password_of(user))
        });
        let caller = current.and_then(|session| admit(&session.user).ok());
        let Some(caller) = caller.filter(|it| it.check_tags(Access::Viewer).is_ok()) else {
            sessions.end(key);
            return Err(Error::session_ended("The session has ended"));
        };
        Ok(Self { session: Some(key), ..caller })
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

/// The name ends at the first colon, unless that names nobody and a later one does.
fn credentials(topology: &Topology, headers: &HeaderMap) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok();
    let pair = pair.filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let names_user =
        |&end: &usize| str::from_utf8(&pair[..end]).is_ok_and(|it| topology.user(it).is_some());
    let mut colons = memchr::memchr_iter(b':', &pair);
    let of_user = colons.clone().take_while(|&end| end <= MAX_NAME_BYTES).find(names_user);
    let colon = of_user.or_else(|| colons.next())?;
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
            let door = Door::Network { peer: peer.parse().unwrap(), is_secure: false };
            let sessions = Sessions::new(Default::default());
            Caller::log_in(&topology, &Tunables::default(), &sessions, door, &headers).is_ok()
        };
        assert_eq!(["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(admits), [true; 3]);
        assert_eq!(["192.0.2.1:1", "[2001:db8::1]:1"].map(admits), [false; 2]);
    }
}
