//! A queue's messages wait in lanes, each first in, first out and paged on its own. Most queues
//! have one. The top bits of a position name its lane, so the store and the channels need no
//! idea of them.

use std::{collections::BTreeMap, iter};

use super::{Backlog, Ready};

pub type Lane = u16;

const LANE_SHIFT: u32 = 54;
/// The lanes from here on hold messages that are not ready for delivery.
pub(super) const FIRST_SIDE_LANE: Lane = 512;

#[inline]
pub fn lane_of(position: u64) -> Lane {
    (position >> LANE_SHIFT) as Lane
}

#[inline]
pub const fn lane_start(lane: Lane) -> u64 {
    (lane as u64) << LANE_SHIFT
}

/// Whether a queue can have numbered `count` messages from `first` on, with room to go on. The last
/// lane is no queue's.
pub fn are_positions(first: u64, count: u64) -> bool {
    let end = (first - lane_start(lane_of(first))).saturating_add(count);
    count > 0 && end <= lane_start(1) / 2 && lane_of(first) < lane_of(u64::MAX)
}

pub(super) struct Lanes {
    pub first: Ready,
    /// An emptied lane stays, since it must go on numbering where it was.
    others: BTreeMap<Lane, Ready>,
    /// How far into its range a lane starts to number.
    offset: u64,
}

impl Lanes {
    pub fn new(offset: u64, backlogs: &[Backlog]) -> Self {
        let first = Ready::new(offset, Backlog::default());
        let mut lanes = Self { first, others: BTreeMap::new(), offset };
        for &backlog in backlogs {
            let lane = lane_of(backlog.first_position);
            *lanes.get_mut(lane) = Ready::new(lane_start(lane) + offset, backlog);
        }
        lanes
    }

    #[inline]
    pub fn is_single(&self) -> bool {
        self.others.is_empty()
    }

    #[inline]
    pub fn get(&self, lane: Lane) -> Option<&Ready> {
        if lane == 0 { Some(&self.first) } else { self.others.get(&lane) }
    }

    #[inline]
    pub fn get_mut(&mut self, lane: Lane) -> &mut Ready {
        let new = || Ready::new(lane_start(lane) + self.offset, Backlog::default());
        if lane == 0 { &mut self.first } else { self.others.entry(lane).or_insert_with(new) }
    }

    #[inline]
    pub fn len_of(&self, lane: Lane) -> u64 {
        self.get(lane).map_or(0, Ready::len)
    }

    /// The highest with messages for delivery, or else 0.
    #[inline]
    pub fn highest(&self) -> Lane {
        let mut others = self.others.iter().rev();
        others.find(|&(&lane, it)| it.len() > 0 && lane < FIRST_SIDE_LANE).map_or(0, |it| *it.0)
    }

    #[inline]
    pub fn first_paged_from(&self, from: Lane) -> Option<Lane> {
        if from == 0 && self.first.is_paged() {
            return Some(0);
        }
        self.others.range(from..).find(|(_, it)| it.is_paged()).map(|(&lane, _)| lane)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Lane, &Ready)> {
        iter::once((0, &self.first)).chain(self.others.iter().map(|(&lane, it)| (lane, it)))
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Lane, &mut Ready)> {
        let others = self.others.iter_mut().map(|(&lane, it)| (lane, it));
        iter::once((0, &mut self.first)).chain(others)
    }

    /// The memory that paging out could free.
    #[inline]
    pub fn weight(&self) -> usize {
        self.first.weight() + self.others.values().map(Ready::weight).sum::<usize>()
    }

    #[inline]
    pub fn paged_count(&self) -> usize {
        usize::from(self.first.is_paged()) + self.others.values().filter(|it| it.is_paged()).count()
    }
}
