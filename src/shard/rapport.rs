//! Whether a client or another shard is in lockstep with this one. Falling asleep and being woken
//! costs about as much CPU time as waiting for a prompt answer, and more than doubles a round trip.

use crate::queue::Nanos;

/// An answer within this time is prompt, and the next is awaited for as long without sleeping.
const PROMPTLY: Nanos = 75_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Rapport {
    /// When it was first told something that it has not answered yet.
    told_at: Option<Nanos>,
    is_prompt: bool,
}

impl Rapport {
    /// Returns until when its answer is worth staying awake for, which may be in the past.
    #[inline]
    pub fn tell(&mut self, now: Nanos) -> Nanos {
        let told_at = *self.told_at.get_or_insert(now);
        if self.is_prompt { told_at + PROMPTLY } else { 0 }
    }

    /// Returns whether that is an answer.
    #[inline]
    pub fn hear(&mut self, now: Nanos) -> bool {
        let told_at = self.told_at.take();
        told_at.inspect(|&at| self.is_prompt = now <= at + PROMPTLY).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_whose_last_answer_was_prompt_is_awaited() {
        let mut rapport = Rapport::default();
        assert_eq!(rapport.tell(1000), 0);
        assert!(rapport.hear(2000) && !rapport.hear(3000));
        assert_eq!(rapport.tell(4000), 4000 + PROMPTLY);
        // One that never answers is not awaited anew for each delivery.
        assert_eq!(rapport.tell(9_000_000), 4000 + PROMPTLY);
        assert!(rapport.hear(9_000_001));
        assert_eq!(rapport.tell(9_000_002), 0);
    }
}
