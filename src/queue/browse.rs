//! Showing messages without taking them.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Host, Loaded, Paging, Queue, Taken, lanes::FIRST_SIDE_LANE};

/// Asks for copies of up to `count` messages from the `from`th on. It may be given fewer, and is
/// given none only at the end.
#[derive(Serialize, Deserialize)]
pub struct Browse {
    pub from: u64,
    pub count: u64,
    /// Called on the shard or on a thread of the store, so it must not block.
    #[serde(skip, default = "Browse::nowhere")]
    pub show: Box<dyn FnOnce(Loaded) + Send>,
}

impl fmt::Debug for Browse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Browse({} from {})", self.count, self.from)
    }
}

/// Some of a lane's messages.
pub(super) enum Piece<'a> {
    InMemory(&'a Taken),
    /// This many of those at these positions are on disk.
    Paged(u64, Range<u64>),
}

impl Browse {
    pub fn nowhere() -> Box<dyn FnOnce(Loaded) + Send> {
        Box::new(drop)
    }

    /// Takes its part of the next messages in line, and leaves out those before it.
    pub fn clip(&mut self, taken: Taken) -> Option<Taken> {
        if self.skips(taken.run.count.into()) || self.count == 0 {
            return None;
        }
        let first = taken.position + std::mem::take(&mut self.from);
        let count = self.count.min(taken.positions().end - first);
        self.count -= count;
        Some(taken.clip(&(first..first + count)))
    }

    /// Whether the next `count` messages all come before its own.
    pub fn skips(&mut self, count: u64) -> bool {
        let rest = self.from.checked_sub(count);
        self.from = rest.unwrap_or(self.from);
        rest.is_some()
    }
}

impl Queue {
    pub(super) fn browse(&self, mut browse: Box<Browse>, host: &mut impl Host) {
        let lanes: Vec<_> =
            self.contents.lanes.iter().filter(|it| it.0 < FIRST_SIDE_LANE).collect();
        let mut shown = Vec::new();
        for piece in lanes.into_iter().rev().flat_map(|(_, ready)| ready.pieces()) {
            match piece {
                _ if browse.count == 0 => break,
                Piece::InMemory(taken) => shown.extend(browse.clip(taken.clone())),
                Piece::Paged(count, _) if browse.skips(count) => {}
                Piece::Paged(..) if !shown.is_empty() => break,
                Piece::Paged(_, positions) => {
                    return host.page(self.id(), Paging::Show(positions, browse));
                }
            }
        }
        (browse.show)(Ok(shown));
    }
}
