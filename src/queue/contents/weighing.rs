//! The size of the bodies that were on disk at the start. No index has it, so it becomes known
//! as they are read, or all at once when a limit needs it.

use std::ops::Range;

use super::Contents;
use crate::queue::{Backlog, Host, Paging, Taken};

#[derive(Default)]
pub(super) struct Unweighed {
    /// One for each lane.
    positions: Vec<Range<u64>>,
    /// What they take on disk, which is more than their bodies.
    stored_bytes: u64,
    /// How many answers the disk owes.
    asked: usize,
}

impl Unweighed {
    pub fn of<'a>(backlogs: impl Iterator<Item = &'a Backlog>) -> Option<Box<Self>> {
        let mut unweighed = None::<Box<Self>>;
        for backlog in backlogs.filter(|backlog| backlog.body_bytes.is_none()) {
            let all = unweighed.get_or_insert_default();
            all.positions.push(backlog.first_position..backlog.end_position);
            all.stored_bytes += backlog.stored_bytes;
        }
        unweighed
    }
}

impl Contents {
    /// Of the ready messages. It is too low while some are unweighed.
    pub fn body_bytes(&self) -> u64 {
        self.body_bytes.max(0) as u64
    }

    /// The same, but too high.
    pub fn estimated_body_bytes(&self) -> u64 {
        self.body_bytes() + self.unweighed.as_ref().map_or(0, |it| it.stored_bytes)
    }

    pub fn weigh_loaded(&mut self, runs: &[Taken]) {
        let Some(unweighed) = &mut self.unweighed else { return };
        for taken in runs {
            let Some(rest) = unweighed.positions.iter_mut().find(|it| it.contains(&taken.position))
            else {
                continue;
            };
            rest.start = taken.positions().end;
            self.body_bytes += i64::from(taken.run.body_bytes);
            unweighed.stored_bytes =
                unweighed.stored_bytes.saturating_sub(taken.run.frames.len() as u64);
        }
        if unweighed.asked == 0 && unweighed.positions.iter().all(Range::is_empty) {
            self.unweighed = None;
        }
    }

    #[inline]
    pub fn weigh_if_limited(&mut self, host: &mut impl Host) {
        if let Some(unweighed) = &mut self.unweighed
            && self.settings.max_body_bytes.is_some()
        {
            for positions in unweighed.positions.drain(..) {
                host.page(self.queue, Paging::Weigh(positions));
                unweighed.asked += 1;
            }
        }
    }

    /// An answer that comes after a purge finds nothing unweighed.
    pub fn weighed(&mut self, bytes: u64) {
        if let Some(unweighed) = &mut self.unweighed {
            unweighed.asked -= 1;
            self.body_bytes += bytes as i64;
            self.unweighed.take_if(|it| it.asked == 0);
        }
    }
}
