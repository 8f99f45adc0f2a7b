//! The destinations at one place in an index.

use indexmap::IndexMap;

use super::Destination;

/// A multiset, since bindings that differ in ways an exchange ignores meet in the same place.
/// Nearly all places hold one destination, which is kept inline.
#[derive(Clone, Default)]
pub(super) enum Destinations {
    #[default]
    None,
    One(Destination),
    Many(Box<IndexMap<Destination, u32, ahash::RandomState>>),
}

impl Destinations {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn add(&mut self, destination: Destination) {
        match self {
            Self::None => *self = Self::One(destination),
            Self::One(first) => {
                *self = Self::Many(Box::new(IndexMap::from_iter([(*first, 1)])));
                self.add(destination);
            }
            Self::Many(counts) => *counts.entry(destination).or_default() += 1,
        }
    }

    /// Takes back one earlier `add` of `destination`.
    pub fn remove(&mut self, destination: Destination) {
        if let Self::Many(counts) = self {
            counts[&destination] -= 1;
            if counts[&destination] == 0 {
                counts.swap_remove(&destination);
            }
            if !counts.is_empty() {
                return;
            }
        }
        *self = Self::None;
    }

    #[inline(always)]
    pub fn report(&self, found: &mut impl FnMut(Destination)) {
        match self {
            Self::None => {}
            Self::One(destination) => found(*destination),
            Self::Many(counts) => counts.keys().copied().for_each(found),
        }
    }
}
