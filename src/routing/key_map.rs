//! A hash map for the short byte strings that every publish is looked up by.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use crate::wire::{ShortBytes, same_bytes};

/// Inline, it takes hardly more room than a pointer and a length do.
type Key = ShortBytes<22>;

/// Unlike a general map, it hashes no length in front of a key and compares keys without a call.
#[derive(Clone)]
pub struct KeyMap<V> {
    entries: HashTable<(Key, V)>,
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
        // Unlike `find`, this has the comparison inlined.
        for (known, value) in self.entries.iter_hash(hash(&self.seed, key)) {
            if same_bytes(known, key) {
                return Some(value);
            }
        }
        None
    }

    pub fn get_or_insert_with(&mut self, key: &[u8], new: impl FnOnce() -> V) -> &mut V {
        let rehash = |(key, _): &(Key, V)| hash(&self.seed, key);
        let entry = self.entries.entry(hash(&self.seed, key), is(key), rehash);
        &mut entry.or_insert_with(|| (Key::new(key), new())).into_mut().1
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

fn is<V>(key: &[u8]) -> impl Fn(&(Key, V)) -> bool {
    move |entry| same_bytes(&entry.0, key)
}
