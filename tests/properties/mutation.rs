//! Damage to well-formed bytes, which gets much further into a decoder than random ones do.

use proptest::{collection, prelude::*, sample::Index};

#[derive(Clone, Debug)]
pub enum Mutation {
    Replace(Index, u8),
    /// Makes a length slightly wrong, or a type its neighbour.
    Nudge(Index, i8),
    Insert(Index, Vec<u8>),
    Remove(Index, usize),
    Truncate(Index),
}

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let (at, garbage) = (any::<Index>, collection::vec(any::<u8>(), 1..20));
    let mutation = prop_oneof![
        4 => (at(), any::<u8>()).prop_map(|(at, byte)| Mutation::Replace(at, byte)),
        4 => (at(), -2i8..=2).prop_map(|(at, by)| Mutation::Nudge(at, by)),
        1 => (at(), garbage).prop_map(|(at, bytes)| Mutation::Insert(at, bytes)),
        1 => (at(), 1usize..20).prop_map(|(at, len)| Mutation::Remove(at, len)),
        1 => at().prop_map(Mutation::Truncate),
    ];
    collection::vec(mutation, 0..4)
}

pub fn mutate(bytes: &[u8], mutations: &[Mutation]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for mutation in mutations {
        let len = bytes.len();
        match mutation {
            _ if len == 0 => break,
            Mutation::Replace(at, byte) => *at.get_mut(&mut bytes) = *byte,
            Mutation::Nudge(at, by) => {
                *at.get_mut(&mut bytes) = at.get(&bytes).wrapping_add_signed(*by);
            }
            Mutation::Insert(at, more) => {
                bytes.splice(at.index(len)..at.index(len), more.iter().copied());
            }
            Mutation::Remove(at, count) => {
                bytes.drain(at.index(len)..len.min(at.index(len) + count));
            }
            Mutation::Truncate(at) => bytes.truncate(at.index(len)),
        }
    }
    bytes
}
