//! A connection's round trip, from how soon the client follows up the first answers that it gets.
//! Unlike the kernel's figure, this includes every proxy on the way.

use crate::queue::{Nanos, RoundTrip};

/// Enough for the handshake and for setting up a consumer. The least of many more would lie well
/// below the usual trip.
const SAMPLES: usize = 8;

#[derive(Default)]
pub(super) struct Trips {
    /// The last answer's channel and time, until it is followed up.
    answered: Option<(u16, Nanos)>,
    /// In order of length.
    samples: [u32; SAMPLES],
    len: u8,
}

impl Trips {
    /// The client has been sent something that it waits for before its next request.
    #[inline]
    pub fn answered(&mut self, channel: u16, now: Nanos) {
        self.answered = (usize::from(self.len) < SAMPLES).then_some((channel, now));
    }

    /// Requests on other channels may be another thread's, and need not have waited.
    pub fn asked(&mut self, channel: u16, now: Nanos) {
        let Some((_, since)) = self.answered.take_if(|(on, _)| [0, channel].contains(on)) else {
            return;
        };
        // One that was already there has not waited either.
        if now > since {
            self.samples[usize::from(self.len)] = (now - since).try_into().unwrap_or(u32::MAX);
            self.len += 1;
            self.samples[..self.len.into()].sort_unstable();
        }
    }

    #[inline]
    pub fn estimate(&self) -> RoundTrip {
        let samples = &self.samples[..self.len.into()];
        let Some(&least) = samples.first() else { return RoundTrip::default() };
        // The longer half may include whatever else the client did.
        let median = samples[(samples.len() - 1) / 2];
        RoundTrip { least: least.into(), jitter: (median - least).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is the channel of an answer, that of the next request, and the time between.
    fn estimate(steps: &[(u16, u16, Nanos)]) -> (Nanos, Nanos) {
        let mut trips = Trips::default();
        for &(answered, asked, time) in steps {
            trips.answered(answered, 0);
            trips.asked(asked, time);
        }
        (trips.estimate().least, trips.estimate().jitter)
    }

    #[test]
    fn slow_handshake_and_pauses_of_the_client_are_ignored() {
        assert_eq!(
            estimate(&[(0, 0, 90), (0, 0, 12), (0, 1, 10), (1, 1, 11), (1, 1, 900)]),
            (10, 2)
        );
    }

    #[test]
    fn requests_that_did_not_wait_are_ignored() {
        assert_eq!(estimate(&[(0, 0, 10), (0, 1, 0), (1, 2, 3)]), (10, 0));
    }

    #[test]
    fn only_the_first_samples_count() {
        assert_eq!(estimate(&[&[(1, 1, 10); SAMPLES][..], &[(1, 1, 5)]].concat()), (10, 0));
    }
}
