//! Something for each of a stretch of log indexes.

use std::{collections::VecDeque, ops::Range};

pub(super) struct Window<T> {
    first: u64,
    items: VecDeque<T>,
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self { first: 0, items: VecDeque::new() }
    }
}

impl<T> Window<T> {
    pub fn get(&self, index: u64) -> Option<&T> {
        self.items.get(index.checked_sub(self.first)? as usize)
    }

    pub fn get_mut(&mut self, index: u64) -> Option<&mut T> {
        self.items.get_mut(index.checked_sub(self.first)? as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }

    /// `index` must be the next, unless the window is empty.
    pub fn push(&mut self, index: u64, item: T) {
        if self.items.is_empty() {
            self.first = index;
        }
        assert_eq!(index, self.first + self.items.len() as u64);
        self.items.push_back(item);
    }

    pub fn keep(&mut self, indexes: Range<u64>, mut dropped: impl FnMut(T)) {
        let end = indexes.end.saturating_sub(self.first).min(self.items.len() as u64);
        let start = indexes.start.saturating_sub(self.first).min(end);
        self.items.drain(end as usize..).for_each(&mut dropped);
        self.items.drain(..start as usize).for_each(dropped);
        self.first += start;
        self.shrink();
    }

    pub fn drop_first_while(&mut self, is_dropped: impl Fn(&T) -> bool) {
        let count = self.items.iter().take_while(|item| is_dropped(item)).count();
        self.keep(self.first + count as u64..u64::MAX, drop);
    }

    fn shrink(&mut self) {
        if self.items.capacity() > 4 * self.items.len().max(4) {
            self.items.shrink_to(2 * self.items.len());
        }
    }
}
