//! For how long a queue's messages have waited although it had consumers, and for what.

use super::{Nanos, Queue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Every consumer was out of prefetch.
    Prefetch,
    /// One that was not had a full socket.
    Socket,
    /// One could have taken more, had it been read from disk or had dead letters been stored.
    Disk,
}

#[derive(Default)]
pub(super) struct StallClock {
    current: Option<(Stall, Nanos)>,
    totals: [Nanos; 3],
}

impl StallClock {
    #[inline]
    pub fn note(&mut self, stall: Option<Stall>, now: Nanos) {
        if let Some((ended, since)) =
            std::mem::replace(&mut self.current, stall.map(|it| (it, now)))
        {
            self.totals[ended as usize] += now.saturating_sub(since);
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stalls {
    /// By [`Stall`].
    pub times: [Nanos; 3],
    /// The means over the consumers that have a prefetch, or 0 if none has.
    pub prefetch: u32,
    pub round_trip: Nanos,
}

impl Queue {
    /// Those since the last call, if there were any.
    pub fn take_stalls(&mut self, now: Nanos) -> Option<Stalls> {
        self.stalls.note(self.stalls.current.map(|(stall, _)| stall), now);
        let times = Some(std::mem::take(&mut self.stalls.totals)).filter(|it| *it != [0; 3])?;
        let (prefetch, round_trip) = self.consumers.mean_terms();
        Some(Stalls { times, prefetch, round_trip })
    }

    /// After a deal.
    #[inline]
    pub(super) fn stall(&self) -> Option<Stall> {
        (self.contents.len() > 0 && self.consumers.len() > 0).then(|| match &self.consumers {
            consumers if consumers.has_room() => Stall::Disk,
            consumers if consumers.has_full_socket() => Stall::Socket,
            _ => Stall::Prefetch,
        })
    }
}
