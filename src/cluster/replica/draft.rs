//! Gathers a leader's work into its next entry.

use std::ops::Range;

use rangemap::RangeSet;
use tokio::sync::oneshot;

use super::{
    command::{Command, STEP_BYTES, Step, Turn, Written},
    reading::Question,
    state::{Sequel, merge},
};
use crate::{
    cluster::raft::Payload,
    queue::{Paging, Span, Taken},
    remote::replication::{Accepted, Reign, Work},
};

/// An entry takes no further work once it has this much.
const ENTRY_BYTES: usize = 256 << 10;

pub(super) struct Draft {
    turn: Turn,
    steps: Vec<Step>,
    frames: Vec<Span>,
    bytes: usize,
    /// It waits for an entry, since without one it protects nothing from being taken twice.
    accepted: Vec<Accepted>,
    sequel: Sequel,
    /// While the oldest messages are being read: what has been released since they were chosen.
    released: Option<RangeSet<u64>>,
    follows_write: bool,
}

impl Draft {
    pub fn new(reign: Reign) -> Self {
        let (steps, frames, bytes, accepted, sequel, released) = Default::default();
        let turn = Turn { reign, number: 0 };
        Self { turn, steps, frames, bytes, accepted, sequel, released, follows_write: false }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= ENTRY_BYTES
    }

    /// Whether it has only acks, while messages are being published. Their sync would delay the
    /// next publish, which they can just as well go with.
    pub fn can_linger(&self) -> bool {
        let has_only_acks = self.frames.is_empty() && self.sequel.questions.is_empty();
        self.follows_write && has_only_acks && !self.steps.is_empty() && !self.is_full()
    }

    /// Drops the work of another reign.
    pub fn add(&mut self, work: Work) {
        if work.reign != self.turn.reign {
            return;
        }
        for paging in work.pagings {
            match paging {
                Paging::Write(taken) => self.write(taken),
                Paging::Release(positions) | Paging::Supersede(positions) => {
                    self.release(positions)
                }
                Paging::Load { positions, bytes } => self.ask(Question::Load(positions, bytes)),
                Paging::Show(positions, browse) => self.ask(Question::Show(positions, browse)),
                Paging::Weigh(positions) => self.ask(Question::Weigh(positions)),
                Paging::DeliveredBelow(_) => {}
            }
        }
        merge(&mut self.accepted, work.accepted);
        self.sequel.mark = Some(work.mark);
    }

    /// The answer is for [`Self::rewrite`].
    pub fn ask_for_oldest(&mut self) -> oneshot::Receiver<Vec<Taken>> {
        let (answer, answered) = oneshot::channel();
        self.ask(Question::Oldest(answer));
        self.released = Some(RangeSet::new());
        answered
    }

    /// The state cannot leave out the released ones itself: after a replay from a snapshot, it
    /// would not know the live ones either.
    pub fn rewrite(&mut self, oldest: Vec<Taken>) {
        let released = self.released.take().expect("they were asked for");
        for taken in oldest {
            for live in released.gaps(&taken.positions()) {
                self.write(taken.clone().clip(&live));
            }
        }
    }

    /// There is an entry only if something is written, released or noted.
    pub fn take(&mut self) -> (Option<Payload>, Sequel) {
        let sequel = std::mem::take(&mut self.sequel);
        if self.steps.is_empty() && !self.accepted.iter().any(Accepted::is_note) {
            return (None, sequel);
        }
        let (turn, frames) = (self.turn, std::mem::take(&mut self.frames));
        let (steps, accepted) =
            (std::mem::take(&mut self.steps), std::mem::take(&mut self.accepted));
        (self.turn.number, self.bytes) = (turn.number + 1, 0);
        self.follows_write = !frames.is_empty();
        (Some(Command::Work { turn, steps, accepted }.encode(&frames)), sequel)
    }

    fn write(&mut self, taken: Taken) {
        self.bytes += STEP_BYTES + taken.run.frames.len();
        self.steps.push(Step::Write(Written::of(&taken)));
        self.frames.push(taken.run.frames);
    }

    fn release(&mut self, positions: Range<u64>) {
        if positions.is_empty() {
            return;
        }
        if let Some(released) = &mut self.released {
            released.insert(positions.clone());
        }
        self.bytes += STEP_BYTES;
        self.steps.push(Step::Release(positions));
    }

    fn ask(&mut self, question: Question) {
        self.sequel.questions.push_back((self.steps.len(), question));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn note_gets_an_entry_of_its_own() {
        let offer = Accepted { node: 5, ..Accepted::SEEDED };
        for (accepted, is_logged) in
            [(offer, false), (Accepted::SEEDED, true), (Accepted::ENDED, true)]
        {
            let mut draft = Draft::new(0);
            draft.add(Work { accepted: vec![accepted], ..Work::default() });
            assert_eq!(draft.take().0.is_some(), is_logged);
        }
    }
}
