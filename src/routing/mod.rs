//! The exchange types: a key and headers in, destinations out.

mod destinations;
mod direct;
mod envelope;
mod hash;
mod headers;
mod key_map;
mod topic;

use serde::{Deserialize, Serialize};

use crate::wire::{Result, Table};
use destinations::Destinations;
pub use envelope::{BCC, CC, DELAY, Envelope, delay_millis};
pub use hash::HashSource;
pub use key_map::KeyMap;

/// Names a queue from any shard. A slot is reused, but never with the same serial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueueId {
    pub slot: u32,
    pub shard: ShardId,
    pub durable: bool,
    /// Whether it stores a message whatever its delivery mode.
    pub stores_all: bool,
    pub serial: u64,
}

impl QueueId {
    #[inline]
    pub fn stores(self, is_persistent: bool) -> bool {
        self.stores_all | (self.durable & is_persistent)
    }
}

/// A member of a cluster. It is random, and lasts as long as the member's data.
pub type NodeId = u64;
pub type ShardId = u16;
pub type VhostId = u32;

/// An exchange's slot. It is the same on every shard, and never outlives the exchange's bindings.
pub type ExchangeId = u32;

/// Tells an exchange from those that had its slot before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ExchangeKey {
    pub slot: ExchangeId,
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Destination {
    Queue(QueueId),
    Exchange(ExchangeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExchangeKind {
    Direct,
    Fanout,
    Topic,
    Headers,
    ConsistentHash,
}

impl ExchangeKind {
    /// Those of the AMQP specification.
    pub const STANDARD: [Self; 4] = [Self::Direct, Self::Fanout, Self::Topic, Self::Headers];

    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
            Self::ConsistentHash => "x-consistent-hash",
        }
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        let mut all = Self::STANDARD.into_iter().chain([Self::ConsistentHash]);
        all.find(|kind| kind.name().as_bytes() == name)
    }

    /// Checks a binding from an exchange of this kind.
    pub fn check_binding(self, key: &[u8], arguments: Table<'_>) -> Result<()> {
        match self {
            Self::Headers => headers::Mode::of(arguments).map(drop),
            Self::ConsistentHash => hash::weight(key).map(drop),
            _ => Ok(()),
        }
    }
}

/// The bindings of one exchange, indexed for its kind.
#[derive(Clone)]
pub struct Router(Index);

#[derive(Clone)]
enum Index {
    Direct(direct::Index),
    /// A fanout needs no index: everything goes everywhere.
    Fanout(Destinations),
    Topic(topic::Trie),
    Headers(Box<headers::Index>),
    ConsistentHash(hash::Ring),
}

/// Working space that routing reuses, so that it allocates nothing.
#[derive(Default)]
pub struct Scratch {
    topic: topic::Scratch,
    headers: headers::Scratch,
}

impl Router {
    pub fn new(kind: ExchangeKind) -> Self {
        Self(match kind {
            ExchangeKind::Direct => Index::Direct(Default::default()),
            ExchangeKind::Fanout => Index::Fanout(Default::default()),
            ExchangeKind::Topic => Index::Topic(Default::default()),
            ExchangeKind::Headers => Index::Headers(Default::default()),
            ExchangeKind::ConsistentHash => Index::ConsistentHash(Default::default()),
        })
    }

    /// Adds a binding that passed [`ExchangeKind::check_binding`]. `name` is the destination's.
    pub fn bind(&mut self, key: &[u8], arguments: Table<'_>, to: Destination, name: &[u8]) {
        match &mut self.0 {
            Index::Direct(index) => index.bind(key, to),
            Index::Fanout(all) => all.add(to),
            Index::Topic(trie) => trie.bind(key, to),
            Index::Headers(index) => index.bind(arguments, to),
            Index::ConsistentHash(ring) => ring.bind(key, to, name),
        }
    }

    /// Removes a binding that was added with the same values.
    pub fn unbind(&mut self, key: &[u8], arguments: Table<'_>, to: Destination) {
        match &mut self.0 {
            Index::Direct(index) => index.unbind(key, to),
            Index::Fanout(all) => all.remove(to),
            Index::Topic(trie) => trie.unbind(key, to),
            Index::Headers(index) => index.unbind(arguments, to),
            Index::ConsistentHash(ring) => ring.unbind(key, to),
        }
    }

    /// Reports each matching destination, more than once if several bindings lead to it.
    /// The larger indexes are out of line, or a direct look-up would pay for their set-up.
    #[inline(always)]
    pub fn route(
        &self,
        key: &[u8],
        headers: Table<'_>,
        scratch: &mut Scratch,
        mut found: impl FnMut(Destination),
    ) {
        match &self.0 {
            Index::Direct(index) => index.route(key, &mut found),
            Index::Fanout(all) => all.report(&mut found),
            Index::Topic(trie) => trie.route(key, &mut scratch.topic, &mut found),
            Index::Headers(index) => index.route(headers, &mut scratch.headers, &mut found),
            Index::ConsistentHash(ring) => ring.route(key).into_iter().for_each(found),
        }
    }
}

/// Clients choose the keys, so the hash is randomly seeded.
pub type HashMap<K, V> = hashbrown::HashMap<K, V, ahash::RandomState>;
