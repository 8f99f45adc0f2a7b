//! When to send a heartbeat, and when to give up on a silent peer.

use crate::queue::{Nanos, SECOND};

pub(super) struct Heartbeat {
    interval: Nanos,
    pub next_check: Nanos,
    pub heard_at: Nanos,
    pub has_sent: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Fine,
    Send,
    PeerIsSilent,
}

impl Heartbeat {
    /// `None` if heartbeats are off.
    pub fn new(seconds: u16, now: Nanos) -> Option<Self> {
        let interval = Nanos::from(seconds) * SECOND;
        let next_check = now + interval / 2;
        (seconds > 0).then_some(Self { interval, next_check, heard_at: now, has_sent: false })
    }

    /// `is_excused` if the peer cannot be blamed for its silence since the last check.
    pub fn check(&mut self, now: Nanos, is_excused: bool) -> Verdict {
        self.next_check = now + self.interval / 2;
        if is_excused {
            self.heard_at = now;
        }
        if now - self.heard_at > 2 * self.interval {
            Verdict::PeerIsSilent
        } else if std::mem::take(&mut self.has_sent) {
            Verdict::Fine
        } else {
            Verdict::Send
        }
    }
}
