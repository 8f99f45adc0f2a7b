//! What a group's committed entries add up to, and what its leader is told as they are applied.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex, MutexGuard},
};

use openraft::{EntryPayload, StoredMembership, type_config::alias::EntryOf};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};

use super::{
    command::{Command, Step, Turn},
    index::{Index, Point},
    reading::{Plan, Question},
    trimming::Trimming,
};
use crate::{
    cluster::raft::Types,
    queue::{lane_of, lane_start},
    remote::replication::{Accepted, Progress, Reign},
};

/// About what an entry takes on disk beside its payload.
const ENTRY_BYTES: u64 = 64;

pub(super) type Tell = Arc<dyn Fn(Progress) + Send + Sync>;

#[derive(Default)]
pub(super) struct Shared {
    state: Mutex<State>,
    pub trimming: Trimming,
    /// More of the log may be dead.
    pub changed: Notify,
    /// So much is dead that trimming should not wait.
    pub overgrown: Notify,
    /// A few old messages keep much of the log.
    pub pinned: Notify,
}

impl Shared {
    pub fn new(trimming: Trimming) -> Arc<Self> {
        Arc::new(Self { trimming, ..Self::default() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic stops the broker")
    }
}

/// It has no messages, so it can stand only for entries whose writes have all been released or
/// written anew.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub point: Point,
    /// These two may be from later entries, whose replay brings them back to the same.
    position_limit: u64,
    accepted: Vec<Accepted>,
}

/// What is due to the leader as an entry is applied.
#[derive(Default)]
pub(super) struct Sequel {
    /// Each after so many of the entry's steps.
    pub questions: VecDeque<(usize, Question)>,
    pub mark: Option<u64>,
}

struct Leading {
    tell: Tell,
    plans: mpsc::UnboundedSender<Plan>,
    /// One for each entry that is on its way.
    sequels: VecDeque<Sequel>,
}

#[derive(Default)]
pub(super) struct State {
    now: Summary,
    index: Index,
    pub snapshot: Option<Summary>,
    /// Only ever of the latest reign.
    leading: Option<Leading>,
}

impl State {
    pub fn point(&self) -> &Point {
        &self.now.point
    }

    pub fn restore(&mut self, snapshot: Summary) {
        self.end_reign();
        *self = Self { now: snapshot.clone(), snapshot: Some(snapshot), ..Self::default() };
    }

    pub fn apply(&mut self, entry: EntryOf<Types>) -> io::Result<()> {
        let (index, mut bytes) = (entry.log_id.index, ENTRY_BYTES);
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(it) => {
                self.now.point.membership = StoredMembership::new(Some(entry.log_id), it).into();
            }
            EntryPayload::Normal(payload) => {
                bytes += payload.0.len() as u64;
                match Command::decode(&payload.0)?.0 {
                    Command::Begin => {
                        self.end_reign();
                        self.now.point.next_turn = Turn { reign: index, number: 0 };
                    }
                    Command::Work { turn, steps, accepted } if turn == self.point().next_turn => {
                        self.work(steps, accepted);
                    }
                    Command::Work { .. } => self.index.leave_out(index),
                }
            }
        }
        self.now.point.applied = Some(entry.log_id);
        self.now.point.log_bytes += bytes;
        Ok(())
    }

    fn work(&mut self, steps: Vec<Step>, accepted: Vec<Accepted>) {
        let sequel = self.leading.as_mut().and_then(|leading| leading.sequels.pop_front());
        let mut sequel = sequel.unwrap_or_default();
        for (done, step) in steps.into_iter().enumerate() {
            while let Some((_, question)) = sequel.questions.pop_front_if(|it| it.0 <= done) {
                self.plan(question);
            }
            match step {
                Step::Write(written) => {
                    self.index.write(&written, &self.now.point);
                    let positions = written.positions();
                    let lane_end = positions.end - lane_start(lane_of(positions.start));
                    self.now.position_limit = self.now.position_limit.max(lane_end);
                }
                Step::Release(positions) => self.index.release(positions),
            }
        }
        merge(&mut self.now.accepted, accepted);
        self.now.point.next_turn.number += 1;
        self.finish(sequel);
    }

    /// Returns false if a later reign has begun already.
    pub fn begin_reign(
        &mut self,
        reign: Reign,
        tell: Tell,
        plans: mpsc::UnboundedSender<Plan>,
    ) -> bool {
        let is_latest = self.point().next_turn.reign == reign;
        if is_latest {
            let (first_position, accepted) = (self.now.position_limit, self.now.accepted.clone());
            let backlogs = self.index.backlogs();
            tell(Progress::Promoted { reign, first_position, backlogs, accepted });
            self.leading = Some(Leading { tell, plans, sequels: VecDeque::new() });
        }
        is_latest
    }

    pub fn end_reign(&mut self) {
        if let Some(leading) = self.leading.take() {
            (leading.tell)(Progress::Demoted);
        }
    }

    /// Says nothing once the reign has ended.
    pub fn tell(&self, progress: Progress) {
        if let Some(leading) = &self.leading {
            (leading.tell)(progress);
        }
    }

    /// To be called for each entry of the reign before it is proposed.
    pub fn expect(&mut self, sequel: Sequel) {
        if let Some(leading) = &mut self.leading {
            leading.sequels.push_back(sequel);
        }
    }

    /// For work without an entry, which only has to wait for the entries before it.
    pub fn follow_up(&mut self, sequel: Sequel) {
        match self.leading.as_mut().and_then(|leading| leading.sequels.back_mut()) {
            Some(last) => {
                last.questions.extend(sequel.questions.into_iter().map(|it| (usize::MAX, it.1)));
                last.mark = sequel.mark.or(last.mark);
            }
            None => self.finish(sequel),
        }
    }

    fn finish(&mut self, sequel: Sequel) {
        sequel.questions.into_iter().for_each(|(_, question)| self.plan(question));
        if let Some(mark) = sequel.mark {
            self.tell(Progress::Committed(mark));
        }
    }

    fn plan(&mut self, question: Question) {
        if let Some(leading) = &self.leading {
            let _ = leading.plans.send(Plan::new(question, &mut self.index));
        }
    }

    /// The latest snapshot that can be taken.
    pub fn summary(&mut self) -> Summary {
        Summary { point: self.safe_point(), ..self.now.clone() }
    }

    /// How much of the log a snapshot would free.
    pub fn trimmable_bytes(&mut self) -> u64 {
        let trimmed = self.snapshot.as_ref().map_or(0, |it| it.point.log_bytes);
        self.safe_point().log_bytes - trimmed
    }

    /// Whether more is dead behind the oldest message than is live, and than `slack`. Then writing
    /// the messages anew is paid for by the space that it frees.
    pub fn is_pinned(&self, slack: u64) -> bool {
        let (start, live) = (self.index.start(), self.index.live_bytes());
        let kept = start.map_or(0, |start| self.point().log_bytes - start.log_bytes);
        self.leading.is_some() && kept > live + live.max(slack)
    }

    fn safe_point(&mut self) -> Point {
        self.index.needed_from().as_deref().unwrap_or(&self.now.point).clone()
    }
}

/// Each of the `newer` replaces the last of its node.
pub(super) fn merge(all: &mut Vec<Accepted>, newer: Vec<Accepted>) {
    for accepted in newer {
        match all.iter_mut().find(|it| it.node == accepted.node) {
            Some(last) => *last = accepted,
            None => all.push(accepted),
        }
    }
}
