//! A vhost with a user, both for one test alone.

use std::thread;

pub use crate::fixture::*;

pub const PASSWORD: &str = "pässword of the tenant";
pub const ALL: &str = ".*";

/// What to send, and the close that it must provoke, or `None` if it must pass.
pub type Case<'a> = (&'a dyn Encode, Option<String>);

pub struct Tenant<'a> {
    pub broker: &'a Broker,
    pub vhost: String,
    pub user: String,
}

impl<'a> Tenant<'a> {
    /// The user may do anything in the vhost.
    pub fn new(broker: &'a Broker) -> Self {
        let tenant = Self { broker, vhost: broker.name(), user: broker.name() };
        tenant.ctl(&["add_vhost", &tenant.vhost]);
        tenant.ctl(&["add_user", &tenant.user, PASSWORD]);
        tenant.permit([ALL; 3]);
        tenant
    }

    /// Runs `leveretctl` in the vhost.
    #[track_caller]
    pub fn ctl(&self, arguments: &[&str]) -> String {
        self.broker.ctl(&[arguments, &["-p", &self.vhost]].concat())
    }

    pub fn permit(&self, [configure, write, read]: [&str; 3]) {
        self.ctl(&["set_permissions", &self.user, configure, write, read]);
    }

    pub fn try_connect(&self) -> Result<Raw, String> {
        self.broker.enter(&self.user, PASSWORD, &self.vhost)
    }

    #[track_caller]
    pub fn connect(&self) -> Raw {
        self.try_connect().unwrap()
    }

    pub fn confirming(&self) -> Raw {
        let mut raw = self.connect();
        raw.enable_confirms();
        raw
    }

    /// The close for a lack of `access` to `resource`, in answer to the method `ids`.
    pub fn refusal(&self, ids: &str, access: &str, resource: &str) -> String {
        let Self { vhost, user, .. } = self;
        format!(
            "channel 403 {ids} ACCESS_REFUSED - {access} access to {resource} in vhost '{vhost}' \
             refused for user '{user}'"
        )
    }

    /// Tries each case on a channel of its own, and reports every mismatch.
    #[track_caller]
    pub fn assert_outcomes(&self, cases: &[Case]) {
        let mut raw = self.connect();
        let mismatches: Vec<_> = (cases.iter().enumerate())
            .filter_map(|(index, (frames, expected))| {
                let actual = raw.outcome(*frames);
                let matches = match (&actual, expected) {
                    (Some(actual), Some(expected)) => close_matches(actual, expected),
                    _ => actual == *expected,
                };
                (!matches).then(|| {
                    format!("case {index}\n  expected {expected:?}\n  received {actual:?}")
                })
            })
            .collect();
        assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    }
}

impl Drop for Tenant<'_> {
    fn drop(&mut self) {
        if !self.broker.is_own() && !thread::panicking() {
            self.broker.try_ctl(&["delete_vhost", &self.vhost]);
            self.broker.try_ctl(&["delete_user", &self.user]);
        }
    }
}

impl Raw {
    /// The close that `frames` provoke on channel 1, if any. The channel is new afterwards.
    pub fn outcome(&mut self, frames: &dyn Encode) -> Option<String> {
        // Not every method has an answer, so one follows that is sure to close the channel.
        const LAST: &str = "the end of the case";
        let close = self.send((frames.encode(1), inspect_exchange(LAST))).next_close();
        assert!(close.starts_with("channel"), "{close}");
        self.open_channel(1);
        (!close.contains(LAST)).then_some(close)
    }
}

#[track_caller]
pub fn assert_turned_away(attempt: Result<Raw, String>, expected: &str) {
    let close = attempt.err().expect("a refusal");
    assert!(close_matches(&close, expected), "expected {expected}\nreceived {close}");
}

/// A refusal of `connection.open`.
pub fn not_allowed(reason: &str) -> String {
    format!("connection 530 10.40 NOT_ALLOWED - {reason}")
}

/// A close that the client did nothing to provoke.
pub fn forced(reason: &str) -> String {
    format!("connection 320 0.0 CONNECTION_FORCED - {reason}")
}

pub const LOGIN_REFUSED: &str = "connection 403 0.0 ACCESS_REFUSED - Login was refused using \
    authentication mechanism PLAIN. For details see the broker logfile.";
