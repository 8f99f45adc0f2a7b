//! For how long a queue's messages have waited although it had consumers, and for what.

use serde::{Deserialize, Serialize};

use super::{Nanos, Queue, RoundTrip};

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
    settled: Settled,
}

/// What consumers have acknowledged or given back, and in how many batches. A batch is what
/// arrives together, whether in one frame or in many.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Settled {
    pub messages: u64,
    pub batches: u64,
}

impl StallClock {
    #[inline]
    pub fn note_settled(&mut self, count: u32, is_new_batch: bool) {
        self.settled.messages += u64::from(count);
        self.settled.batches += u64::from(is_new_batch);
    }

    #[inline]
    pub fn note(&mut self, stall: Option<Stall>, now: Nanos) {
        if let Some((ended, since)) =
            std::mem::replace(&mut self.current, stall.map(|it| (it, now)))
        {
            self.totals[ended as usize] += now.saturating_sub(since);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stalls {
    /// By [`Stall`].
    pub times: [Nanos; 3],
    pub settled: Settled,
    /// The means over the consumers that have a prefetch, or 0 if none has. One that has only its
    /// channel's counts with the highest.
    pub prefetch: u32,
    pub has_channel_prefetch: bool,
    pub round_trip: RoundTrip,
}

impl Stalls {
    /// The consumers' terms are those of the `later` ones.
    pub fn add(&mut self, later: &Self) {
        if later.times != [0; 3] {
            let times = std::array::from_fn(|at| self.times[at] + later.times[at]);
            let settled = Settled {
                messages: self.settled.messages + later.settled.messages,
                batches: self.settled.batches + later.settled.batches,
            };
            *self = Self { times, settled, ..*later };
        }
    }
}

impl Queue {
    /// Those since the last call, if there were any.
    pub fn take_stalls(&mut self, now: Nanos) -> Option<Stalls> {
        self.stalls.note(self.stalls.current.map(|(stall, _)| stall), now);
        let settled = std::mem::take(&mut self.stalls.settled);
        let times = Some(std::mem::take(&mut self.stalls.totals)).filter(|it| *it != [0; 3])?;
        let (prefetch, has_channel_prefetch, round_trip) = self.consumers.mean_terms();
        Some(Stalls { times, settled, prefetch, has_channel_prefetch, round_trip })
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
