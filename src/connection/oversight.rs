//! What operators do to a connection, and learn of it.

use super::{Broker, Connection, ConnectionReport, Env, Flow, Origin, Phase, Profile, link::Cx};
use crate::wire::{Error, ReplyCode};

impl Connection {
    /// `None` unless it is open.
    pub fn profile(&self) -> Option<&Profile> {
        matches!(self.phase, Phase::Open).then_some(&self.link.profile)
    }

    pub fn origin(&self) -> &Origin {
        &self.link.profile.origin
    }

    /// How many consumers it has, and whether it has ever published.
    pub fn roles(&self) -> (usize, bool) {
        (self.link.consumer_count, self.link.has_published)
    }

    pub fn report(&self, is_alarmed: bool, with_channels: bool) -> Option<ConnectionReport> {
        let channels = self.channels.iter().take_while(|_| with_channels);
        self.profile().map(|_| ConnectionReport {
            id: self.id(),
            node: None,
            profile: self.link.profile.clone(),
            flow: match () {
                () if self.is_blocked => Flow::Blocked,
                () if is_alarmed => Flow::Blocking,
                () if !self.link.can_read() => Flow::Throttled,
                () => Flow::Running,
            },
            channel_count: self.channels.len(),
            received_bytes: self.received_bytes,
            sent_bytes: self.sent_bytes,
            channels: channels.map(|channel| channel.report(self.id())).collect(),
        })
    }

    /// Renews the client's rights if they may have changed, and acts on what it has lost.
    #[inline]
    pub fn review(&mut self, env: &mut Env<impl Broker>) {
        if self.link.rights_version != env.broker.rights_version() {
            self.renew_rights(env);
        }
    }

    #[cold]
    fn renew_rights(&mut self, env: &mut Env<impl Broker>) {
        let link = &mut self.link;
        link.rights_version = env.broker.rights_version();
        let Some(pass) = &link.pass else { return };
        match env.broker.review(&mut link.client, pass) {
            Err(gone) => self.close_over(gone, env),
            Ok(()) if link.client.rights.is_unrestricted || link.consumer_count == 0 => {}
            Ok(()) => self.channels.police(&mut Cx { link, env }),
        }
    }

    /// Closes the connection with 320.
    pub fn force_close(&mut self, reason: &str, env: &mut Env<impl Broker>) {
        self.close_over(ReplyCode::ConnectionForced.because(reason), env);
    }

    /// The same, because the broker is stopping.
    pub fn shut_down(&mut self, reason: &str, env: &mut Env<impl Broker>) {
        match self.phase {
            Phase::Open => {
                self.link.is_shut_down = true;
                self.force_close(reason, env);
            }
            Phase::AwaitingHeader | Phase::Handshake(_) => self.phase = Phase::Closed,
            _ => {}
        }
    }

    fn close_over(&mut self, error: Error, env: &mut Env<impl Broker>) {
        if matches!(self.phase, Phase::Open) {
            self.fail(error.into(), env);
        }
    }

    pub(super) fn log_close(&self, reason: &str) {
        let Profile { origin, user, vhost, .. } = &*self.link.profile;
        let (user, vhost) = (&*user.text(), &*vhost.text());
        tracing::warn!(connection = %origin, user, vhost, reason, "closing connection");
    }
}
