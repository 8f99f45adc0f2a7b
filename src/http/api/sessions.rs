//! Logins that a browser keeps in place of the password. They live in memory only.
//!
//! A session is proven by two secrets together. Its cookie is hidden from scripts, but a browser
//! sends it to every port of the host and with requests that other pages start. Its token comes in
//! a header, which only a script of the same origin can set.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, header, uri::Authority};
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use crate::topology::records::{PasswordHash, User};

/// Empty while a page has no session yet.
pub const TOKEN_HEADER: &str = "x-session-token";
/// Beyond either, a login ends the oldest session.
const MAX_SESSIONS: usize = 10_000;
const MAX_SESSIONS_OF_USER: usize = 100;

/// A hash of both secrets, so that the time of a look-up tells nothing about them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionKey([u8; 32]);

impl SessionKey {
    fn new(cookie: &[u8], token: &[u8]) -> Self {
        let hasher = Sha256::new().chain_update(Sha256::digest(cookie));
        Self(hasher.chain_update(token).finalize().into())
    }

    /// `None` for a request without a token, whatever its cookies.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let token = headers.get(TOKEN_HEADER).filter(|it| !it.is_empty())?;
        let prefix = format!("{}=", cookie_name(headers));
        let lines = headers.get_all(header::COOKIE).iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let cookie = cookies.find_map(|it| it.trim_ascii().strip_prefix(prefix.as_bytes()));
        Some(Self::new(cookie.unwrap_or_default(), token.as_bytes()))
    }
}

/// Has the port in it, or two brokers on one host would overwrite each other's cookie.
pub fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    format!("leveret_session_{}", host.and_then(|it| it.port_u16()).unwrap_or_default())
}

pub struct Secrets {
    pub cookie: String,
    pub token: String,
}

#[derive(Clone)]
pub struct Session {
    pub user: String,
    password_hash: Option<String>,
    started: Instant,
}

impl Session {
    pub fn has_password_of(&self, user: &User) -> bool {
        self.password_hash == password_hash(user)
    }
}

fn password_hash(user: &User) -> Option<String> {
    user.password.as_ref().map(PasswordHash::to_base64)
}

pub struct Sessions {
    pub lifetime: Duration,
    /// The oldest first.
    open: Mutex<IndexMap<SessionKey, Session>>,
}

impl Sessions {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, open: Mutex::default() }
    }

    pub fn start(&self, user: &User, now: Instant) -> Secrets {
        let mut open = self.unexpired(now);
        let mut own = open.values().enumerate().filter(|(_, it)| it.user == user.name);
        let oldest_own = own.next().filter(|_| 1 + own.count() >= MAX_SESSIONS_OF_USER);
        let oldest = (open.len() >= MAX_SESSIONS).then_some(0);
        if let Some(index) = oldest_own.map(|(index, _)| index).or(oldest) {
            open.shift_remove_index(index);
        }
        let secret = || BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        let (cookie, token) = (secret(), secret());
        let session =
            Session { user: user.name.clone(), password_hash: password_hash(user), started: now };
        open.insert(SessionKey::new(cookie.as_bytes(), token.as_bytes()), session);
        Secrets { cookie, token }
    }

    pub fn find(&self, key: SessionKey, now: Instant) -> Option<Session> {
        self.unexpired(now).get(&key).cloned()
    }

    pub fn end(&self, key: SessionKey) {
        self.lock().shift_remove(&key);
    }

    fn unexpired(&self, now: Instant) -> MutexGuard<'_, IndexMap<SessionKey, Session>> {
        let mut open = self.lock();
        let expired = open.values().take_while(|it| now - it.started >= self.lifetime).count();
        open.drain(..expired);
        open
    }

    fn lock(&self) -> MutexGuard<'_, IndexMap<SessionKey, Session>> {
        self.open.lock().expect("a panic ends the process")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_secs(60);

    fn start(sessions: &Sessions, name: impl ToString, now: Instant) -> SessionKey {
        let user = User { name: name.to_string(), ..User::default() };
        let Secrets { cookie, token } = sessions.start(&user, now);
        SessionKey::new(cookie.as_bytes(), token.as_bytes())
    }

    #[test]
    fn a_session_ends_with_its_lifetime_however_much_it_is_used() {
        let (sessions, now) = (Sessions::new(LIFETIME), Instant::now());
        let keys = [now, now + LIFETIME / 2].map(|time| start(&sessions, "ann", time));
        let open_at = |time| keys.map(|key| sessions.find(key, time).is_some());
        assert_eq!(open_at(now + LIFETIME - Duration::from_millis(1)), [true, true]);
        assert_eq!(open_at(now + LIFETIME), [false, true]);
    }

    #[test]
    fn a_user_with_too_many_sessions_loses_only_their_own_oldest() {
        let (sessions, now) = (Sessions::new(LIFETIME), Instant::now());
        let other = start(&sessions, "other", now);
        let own = Vec::from_iter((0..=MAX_SESSIONS_OF_USER).map(|_| start(&sessions, "ann", now)));
        let are_open = [other, own[0], own[1]].map(|key| sessions.find(key, now).is_some());
        assert_eq!(are_open, [true, false, true]);
    }

    #[test]
    fn the_sessions_of_all_users_are_bounded() {
        let (sessions, now) = (Sessions::new(LIFETIME), Instant::now());
        let oldest = start(&sessions, "first", now);
        let session = sessions.find(oldest, now).unwrap();
        let key = |number: usize| SessionKey::new(&number.to_be_bytes(), b"");
        sessions.lock().extend((1..MAX_SESSIONS).map(|it| (key(it), session.clone())));
        let newest = start(&sessions, "last", now);
        assert_eq!([oldest, newest].map(|key| sessions.find(key, now).is_some()), [false, true]);
        assert_eq!(sessions.lock().len(), MAX_SESSIONS);
    }
}
