//! Messages that came back to their queue. They go out first, by position, from memory or disk.

use std::{collections::BTreeMap, ops::Range};

use rangemap::RangeMap;

use super::{Paging, STAYING_WASTE, Taken, browse::Piece};

#[derive(Default)]
pub(super) struct Requeued {
    in_memory: BTreeMap<u64, Taken>,
    /// With whether they count as redelivered. Unacknowledged messages may lie between them.
    paged: RangeMap<u64, bool>,
    pub weight: usize,
}

impl Requeued {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.in_memory.is_empty() && self.paged.is_empty()
    }

    /// The first stretch that is on disk.
    #[inline]
    pub fn first_paged(&self) -> Option<Range<u64>> {
        self.paged.first_range_value().map(|(positions, _)| positions.clone())
    }

    pub fn insert(&mut self, mut taken: Taken) {
        taken.run.limit_waste(STAYING_WASTE);
        self.weight += taken.run.weight();
        self.in_memory.insert(taken.position, taken);
    }

    /// The first run, unless it is on disk.
    pub fn front(&self) -> Option<&Taken> {
        let is_first =
            |it: &&Taken| self.first_paged().is_none_or(|paged| it.position < paged.start);
        self.in_memory.values().next().filter(is_first)
    }

    /// Takes `count` messages, at least one and at most all, of the front run.
    pub fn take(&mut self, count: u32) -> Taken {
        let (_, mut taken) = self.in_memory.pop_first().expect("there is a front run");
        self.weight -= taken.run.weight();
        if count == taken.run.count {
            return taken;
        }
        let front = taken.split_to(count);
        self.insert(taken);
        front
    }

    pub fn page_out(&mut self, disk: &mut impl FnMut(Paging)) {
        self.weight = 0;
        for taken in std::mem::take(&mut self.in_memory).into_values() {
            self.paged.insert(taken.positions(), taken.redelivered);
            if !taken.run.persistent {
                disk(Paging::Write(taken));
            }
        }
    }

    pub fn page_in(&mut self, taken: Taken) {
        let redelivered = *self.paged.get(&taken.position).expect("it was paged out");
        self.paged.remove(taken.positions());
        self.insert(Taken { redelivered, ..taken });
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let paged = self
            .paged
            .iter()
            .map(|(it, _)| (it.start, Piece::Paged(it.end - it.start, it.clone())));
        let in_memory = self.in_memory.iter().map(|(&at, taken)| (at, Piece::InMemory(taken)));
        BTreeMap::from_iter(in_memory.chain(paged)).into_values().collect()
    }

    /// The positions of those that the disk has.
    pub fn stored(&self) -> impl Iterator<Item = Range<u64>> {
        let persistent =
            self.in_memory.values().filter(|it| it.run.persistent).map(Taken::positions);
        persistent.chain(self.paged.iter().map(|(positions, _)| positions.clone()))
    }
}
