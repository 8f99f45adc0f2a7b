//! Direct exchanges: one hash look-up.

use super::{Destination, Destinations, HashMap};

#[derive(Default)]
pub(super) struct Index(HashMap<Box<[u8]>, Destinations>);

impl Index {
    pub fn bind(&mut self, key: &[u8], to: Destination) {
        self.0.entry(key.into()).or_default().add(to);
    }

    pub fn unbind(&mut self, key: &[u8], to: Destination) {
        let destinations = self.0.get_mut(key).expect("the key was bound");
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
