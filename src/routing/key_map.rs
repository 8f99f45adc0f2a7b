//! A hash map for the short byte strings that every publish is looked up by.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use crate::wire::same_bytes;

/// Unlike a general map, it hashes no length in front of a key and compares keys without a call.
#[derive(Clone)]
pub struct KeyMap<V> {
    entries: HashTable<(Box<[u8]>, V)>,
    /// Clients choose the keys, so this is randomly seeded.
    seed: ahash::RandomState,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { entries: HashTable::new(), seed: ahash::RandomState::new() }
    }
}

impl<V> KeyMap<V> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        if self.is_empty() {
            return None;
        }
        self.entries.find(hash(&self.seed, key), is(key)).map(|(_, value)| value)
    }

    pub fn get_or_insert_with(&mut self, key: &[u8], new: impl FnOnce() -> V) -> &mut V {
        let rehash = |(key, _): &(Box<[u8]>, V)| hash(&self.seed, key);
        let entry = self.entries.entry(hash(&self.seed, key), is(key), rehash);
        &mut entry.or_insert_with(|| (key.into(), new())).into_mut().1
    }

    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// Adds a key that is not there.
    pub fn insert(&mut self, key: &[u8], value: V) {
        self.get_or_insert_with(key, || value);
    }

    pub fn remove(&mut self, key: &[u8]) {
        if let Ok(entry) = self.entries.find_entry(hash(&self.seed, key), is(key)) {
            entry.remove();
        }
    }
}

#[inline(always)]
fn hash(seed: &ahash::RandomState, key: &[u8]) -> u64 {
    let mut hasher = seed.build_hasher();
    hasher.write(key);
    hasher.finish()
}

#[inline(always)]
fn is<V>(key: &[u8]) -> impl Fn(&(Box<[u8]>, V)) -> bool {
    #[inline(always)]
    move |entry| same_bytes(&entry.0, key)
}
