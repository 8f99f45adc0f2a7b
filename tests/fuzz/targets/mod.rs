//! What the fuzzer runs. `tests/properties` runs it too, on its seeds and on damaged copies.

pub mod codec;
mod config;
mod connection;
pub mod files;
pub mod letters;
mod message;
pub mod orders;
pub mod raft;
pub mod raft_log;
pub mod script;
pub mod store;

use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    /// Panics at a fault.
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const ALL: [Target; 9] = [
    Target { name: "codec", run: codec::check_every_decoder, seeds: codec::seeds },
    Target { name: "message", run: message::run, seeds: message::seeds },
    Target { name: "connection", run: connection::run, seeds: connection::seeds },
    Target { name: "config", run: config::run, seeds: config::seeds },
    Target { name: "store", run: store::run, seeds: store::seeds },
    Target { name: "raft-log", run: raft_log::run, seeds: raft_log::seeds },
    Target { name: "raft", run: raft::run, seeds: raft::seeds },
    Target { name: "letters", run: letters::run, seeds: letters::seeds },
    Target { name: "orders", run: orders::run, seeds: orders::seeds },
];

/// Stands between the pieces of an input. Unlike a length, it survives the fuzzer's insertions.
const SEPARATOR: &[u8] = b"\xF5--\xF5";

fn pieces(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(input, SEPARATOR).chain([input.len()]);
    ends.map(move |end| &input[std::mem::replace(&mut start, end + SEPARATOR.len())..end])
}

fn joined(pieces: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    Vec::from_iter(pieces).join(SEPARATOR)
}

/// A tuple can stand for a struct or a variant whose type is private.
pub fn packed(value: impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&value).unwrap()
}
