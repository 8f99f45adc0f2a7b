//! Direct exchanges: one hash look-up.

use super::{Destination, Destinations, KeyMap};

#[derive(Clone, Default)]
pub(super) struct Index(KeyMap<Destinations>);

impl Index {
    pub fn bind(&mut self, key: &[u8], to: Destination) {
        self.0.get_or_insert_with(key, Destinations::default).add(to);
    }

    pub fn unbind(&mut self, key: &[u8], to: Destination) {
        let destinations = self.0.get_or_insert_with(key, || unreachable!("the key was bound"));
        destinations.remove(to);
        if destinations.is_empty() {
            self.0.remove(key);
        }
    }

    #[inline]
    pub fn route(&self, key: &[u8], found: &mut impl FnMut(Destination)) {
        if let Some(destinations) = self.0.get(key) {
            destinations.report(found);
        }
    }
}
