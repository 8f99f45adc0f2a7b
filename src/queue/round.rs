//! How long the turns of competing consumers are when very many messages wait. Single messages
//! would each bear the cost of a whole run.

use super::ConsumerKey;

/// Fewer waiting messages than this are dealt one by one.
const FLOOD: u64 = 512;
const LONGEST_TURN: u64 = 64;

/// One turn for each consumer, all of the same length.
#[derive(Default)]
pub(super) struct Round {
    turns_left: usize,
    turn: u32,
    /// Who has how much of its turn left.
    unfinished: Option<(ConsumerKey, u32)>,
}

impl Round {
    /// Begins a deal, and returns whether it is of a flood. A turn that the end of a page has
    /// interrupted goes on.
    #[inline]
    pub fn begin(&mut self, waiting: u64) -> bool {
        self.turns_left = 0;
        waiting >= FLOOD
    }

    pub fn turn_of(&mut self, key: ConsumerKey, waiting: u64, consumers: usize) -> u32 {
        if let Some((_, rest)) = self.unfinished.take().filter(|it| it.0 == key) {
            return rest;
        }
        if self.turns_left == 0 {
            self.turns_left = consumers;
            self.turn = (waiting / consumers as u64).clamp(1, LONGEST_TURN) as u32;
        }
        self.turns_left -= 1;
        self.turn
    }

    pub fn interrupt(&mut self, key: ConsumerKey, rest: u32) {
        self.unfinished = Some((key, rest));
    }
}
