//! The messages that wait in a lane, in the order in which they entered it: those that came
//! back, a head in memory, a stretch that is paged out to disk, and a tail in memory.
//!
//! A persistent message is on disk from its publish to its ack, so paging it out only drops it.
//! Any other is in one of the two places at a time.

use std::collections::VecDeque;

use super::{
    Backlog, PASSING_WASTE, PageSizes, Paging, Run, Taken, browse::Piece, requeued::Requeued,
};

/// An emptied queue keeps room for this many runs.
const SPARE_RUNS: usize = 64;
/// While a load is under way the tail may grow to this many pages. Were it always paged out, a
/// queue under steady traffic would never find its way back to memory.
const CATCH_UP_PAGES: usize = 4;

#[derive(Default)]
struct Stretch {
    runs: VecDeque<Taken>,
    weight: usize,
}

impl Stretch {
    #[inline(always)]
    fn push(&mut self, taken: Taken) {
        self.weight += taken.run.weight();
        self.runs.push_back(taken);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Load {
    None,
    OfRequeued,
    OfPaged,
    /// What it brings has been purged since.
    Stale,
}

pub(super) struct Ready {
    requeued: Requeued,
    head: Stretch,
    paged_from: u64,
    paged_count: u64,
    /// Empty unless something is paged out.
    tail: Stretch,
    load: Load,
    /// Whether anything was taken since the last page-out. Reading ahead for a queue that stands
    /// still would only have it paged out again, for ever.
    pub is_moving: bool,
    next_position: u64,
    /// No message from this position on has ever been taken.
    pub delivered_below: u64,
    len: u64,
}

impl Ready {
    pub fn new(next_position: u64, backlog: Backlog) -> Self {
        let (requeued, head, tail) = Default::default();
        Self {
            requeued,
            head,
            paged_from: backlog.first_position,
            paged_count: backlog.count,
            tail,
            load: Load::None,
            is_moving: false,
            next_position,
            delivered_below: backlog.delivered_below,
            len: backlog.count,
        }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The memory that paging out could free.
    #[inline]
    pub fn weight(&self) -> usize {
        self.requeued.weight + self.head.weight + self.tail.weight
    }

    pub fn is_loading(&self) -> bool {
        self.load != Load::None
    }

    #[inline]
    pub fn is_paged(&self) -> bool {
        self.paged_count > 0 || self.requeued.first_paged().is_some()
    }

    #[inline(always)]
    pub fn push(&mut self, run: Run, disk: &mut impl FnMut(Paging)) {
        let taken = self.number(run, disk);
        self.len += u64::from(taken.run.count);
        if self.paged_count > 0 { self.tail.push(taken) } else { self.head.push(taken) }
    }

    /// For an empty lane, the same as pushing a run and taking all of it.
    #[inline(always)]
    pub fn pass(&mut self, run: Run, disk: &mut impl FnMut(Paging)) -> Taken {
        let taken = self.number(run, disk);
        (self.is_moving, self.delivered_below) =
            (true, self.delivered_below.max(self.next_position));
        taken
    }

    #[inline(always)]
    fn number(&mut self, run: Run, disk: &mut impl FnMut(Paging)) -> Taken {
        let taken = Taken { position: self.next_position, run, redelivered: false };
        self.next_position += u64::from(taken.run.count);
        if taken.run.persistent {
            disk(Paging::Write(taken.clone()));
        }
        taken
    }

    pub fn requeue(&mut self, taken: Taken) {
        self.len += u64::from(taken.run.count);
        self.requeued.insert(taken);
    }

    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let end = self.tail.runs.front().map_or(self.next_position, |it| it.position);
        let paged = Piece::Paged(self.paged_count, self.paged_from..end);
        let [head, tail] = [&self.head, &self.tail].map(|it| it.runs.iter().map(Piece::InMemory));
        self.requeued.pieces().into_iter().chain(head).chain([paged]).chain(tail)
    }

    /// The first run, unless it is on disk.
    #[inline]
    pub fn front(&self) -> Option<&Run> {
        let front =
            if self.requeued.is_empty() { self.head.runs.front() } else { self.requeued.front() };
        front.map(|taken| &taken.run)
    }

    /// Takes `count` messages, at least one and at most all, of the front run.
    #[inline]
    pub fn take(&mut self, count: u32) -> Taken {
        self.len -= u64::from(count);
        self.is_moving = true;
        if !self.requeued.is_empty() {
            return self.requeued.take(count);
        }
        let Stretch { runs, weight } = &mut self.head;
        let taken = if count < runs[0].run.count {
            let taken = runs[0].split_to(count);
            runs[0].run.limit_waste(PASSING_WASTE);
            *weight -= taken.run.frames.len();
            taken
        } else {
            *weight -= runs[0].run.weight();
            runs.pop_front().expect("there is a front run")
        };
        if runs.is_empty() {
            runs.shrink_to(SPARE_RUNS);
        }
        self.delivered_below = self.delivered_below.max(taken.positions().end);
        taken
    }

    pub fn purge(&mut self, disk: &mut impl FnMut(Paging)) {
        self.requeued.stored().for_each(|positions| disk(Paging::Release(positions)));
        let first = self.head.runs.front().map(|taken| taken.position);
        if let Some(first) = first.or((self.paged_count > 0).then_some(self.paged_from)) {
            disk(Paging::Release(first..self.next_position));
        }
        let load = if self.load == Load::None { Load::None } else { Load::Stale };
        let none = Backlog { delivered_below: self.delivered_below, ..Backlog::default() };
        *self = Self { load, ..Self::new(self.next_position, none) };
    }

    /// Frees all the memory that it can.
    pub fn page_out(&mut self, with_head: bool, disk: &mut impl FnMut(Paging)) {
        self.is_moving = false;
        if with_head {
            self.requeued.page_out(disk);
        }
        // What a load brings must join on to the head.
        if let Some(first) =
            self.head.runs.front().filter(|_| with_head && self.load != Load::OfPaged)
        {
            self.paged_from = first.position;
            let head = std::mem::take(&mut self.head);
            self.write_out(head, disk);
        }
        let tail = std::mem::take(&mut self.tail);
        self.write_out(tail, disk);
    }

    /// Keeps the tail of a paged queue short and, if it `is_wanted`, a page in the head.
    pub fn turn_pages(&mut self, is_wanted: bool, sizes: PageSizes, disk: &mut impl FnMut(Paging)) {
        if is_wanted && self.load == Load::None {
            let (load, positions, held) = match self.requeued.first_paged() {
                // What is in memory behind the paged ones is no reason to wait.
                Some(positions) => (
                    Load::OfRequeued,
                    positions,
                    self.requeued.front().map_or(0, |_| self.requeued.weight),
                ),
                None => {
                    let end = self.tail.runs.front().map_or(self.next_position, |it| it.position);
                    (Load::OfPaged, self.paged_from..end, self.head.weight)
                }
            };
            if held < sizes.head {
                disk(Paging::Load { positions, bytes: sizes.head });
                self.load = load;
            }
        }
        let pages = if self.load == Load::OfPaged { CATCH_UP_PAGES } else { 1 };
        if self.tail.weight >= pages * sizes.tail {
            let tail = std::mem::take(&mut self.tail);
            self.write_out(tail, disk);
        }
    }

    /// Returns whether the failure still matters.
    pub fn fail_load(&mut self) -> bool {
        std::mem::replace(&mut self.load, Load::None) != Load::Stale
    }

    pub fn page_in(&mut self, runs: Vec<Taken>) {
        match std::mem::replace(&mut self.load, Load::None) {
            Load::OfPaged => self.extend_head(runs),
            Load::OfRequeued => runs.into_iter().for_each(|taken| self.requeued.page_in(taken)),
            Load::None | Load::Stale => {}
        }
    }

    fn extend_head(&mut self, runs: Vec<Taken>) {
        for mut taken in runs {
            self.paged_count -= u64::from(taken.run.count);
            self.paged_from = taken.positions().end;
            let seen = self.delivered_below.saturating_sub(taken.position);
            if (1..taken.run.count.into()).contains(&seen) {
                self.head.push(Taken { redelivered: true, ..taken.split_to(seen as u32) });
            }
            self.head.push(Taken { redelivered: taken.position < self.delivered_below, ..taken });
        }
        if self.paged_count == 0 {
            std::mem::take(&mut self.tail).runs.into_iter().for_each(|it| self.head.push(it));
        }
    }

    fn write_out(&mut self, stretch: Stretch, disk: &mut impl FnMut(Paging)) {
        for taken in stretch.runs {
            self.paged_count += u64::from(taken.run.count);
            if !taken.run.persistent {
                disk(Paging::Write(taken));
            }
        }
    }
}
