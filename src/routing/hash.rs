//! Consistent-hash exchanges: a key picks a bucket, and each bucket belongs to the destination
//! that draws the best lot for it (weighted rendezvous hashing).
//!
//! Lots depend on names and weights alone. So every shard agrees, a restart changes nothing, and
//! a new or lost destination moves only the keys that it gets or had.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Destination, Envelope};
use crate::wire::{ContentHeader, Name, ReplyCode, Result, Table, Text, Value};

const BUCKETS: usize = 1 << 13;

/// A binding's key is its weight.
pub(super) fn weight(key: &[u8]) -> Result<u64> {
    let refuse = |reason| Err(ReplyCode::PreconditionFailed.because(reason));
    match str::from_utf8(key).ok().and_then(|digits| digits.parse::<i64>().ok()) {
        Some(weight @ 1..) => Ok(weight as u64),
        Some(_) => refuse("The binding key must be greater than 0".into()),
        None if key.is_empty() => refuse("The binding key must be an integer: <<>>".into()),
        None => refuse(format!("The binding key must be an integer: <<\"{}\">>", Text(key))),
    }
}

#[derive(Clone)]
struct Member {
    seed: u64,
    /// One for each binding. The least counts, since their order is not stored.
    weights: Vec<u64>,
}

impl Member {
    /// The lowest wins.
    fn lot(&self, bucket: usize) -> f64 {
        let bits = xxh3_64_with_seed(&(bucket as u64).to_le_bytes(), self.seed);
        let weight = self.weights.iter().min().expect("a member has a binding");
        -((bits | 1) as f64 / u64::MAX as f64).ln() / *weight as f64
    }
}

#[derive(Clone, Default)]
pub(super) struct Ring {
    members: BTreeMap<Destination, Member>,
    /// Each one's owner and the owner's lot. Empty while there are no members.
    buckets: Vec<(Destination, f64)>,
}

impl Ring {
    pub fn bind(&mut self, key: &[u8], to: Destination, name: &[u8]) {
        let new = || Member { seed: xxh3_64(name), weights: Vec::new() };
        self.members.entry(to).or_insert_with(new).weights.extend(weight(key));
        self.buckets.resize(BUCKETS, (to, f64::INFINITY));
        self.redraw(to);
    }

    pub fn unbind(&mut self, key: &[u8], to: Destination) {
        let weights = &mut self.members.get_mut(&to).expect("it was bound").weights;
        weights.swap_remove(weights.iter().position(|&it| weight(key) == Ok(it)).expect("as well"));
        if weights.is_empty() {
            self.members.remove(&to);
        }
        if self.members.is_empty() { self.buckets = Vec::new() } else { self.redraw(to) }
    }

    #[inline(never)]
    pub fn route(&self, key: &[u8]) -> Option<Destination> {
        self.buckets.get(xxh3_64(key) as usize % BUCKETS).map(|&(owner, _)| owner)
    }

    /// Only the buckets that `changed` had need a draw among all.
    fn redraw(&mut self, changed: Destination) {
        let member = self.members.get_key_value(&changed);
        for (bucket, best) in self.buckets.iter_mut().enumerate() {
            let draw = |(&to, member): (&Destination, &Member)| (to, member.lot(bucket));
            let by_lot = |a: &(_, f64), b: &(_, f64)| a.1.total_cmp(&b.1);
            let winner = if best.0 == changed {
                self.members.iter().map(draw).min_by(by_lot)
            } else {
                member.map(draw).into_iter().chain([*best]).min_by(by_lot)
            };
            *best = winner.expect("there is a member");
        }
    }
}

/// What a consistent-hash exchange hashes in place of the routing key.
#[derive(Debug)]
pub enum HashSource {
    Header(Name),
    CorrelationId,
    MessageId,
    Timestamp,
}

impl HashSource {
    pub fn of(arguments: Table<'_>) -> Result<Option<Self>> {
        let refuse = |reason| Err(ReplyCode::PreconditionFailed.because(reason));
        Ok(Some(match (arguments.get("hash-header"), arguments.get("hash-property")) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => {
                return refuse("hash-header and hash-property are mutually exclusive".into());
            }
            (Some(header), _) => Self::Header(header.to_string().as_str().into()),
            (_, Some(Value::Str(b"correlation_id"))) => Self::CorrelationId,
            (_, Some(Value::Str(b"message_id"))) => Self::MessageId,
            (_, Some(Value::Str(b"timestamp"))) => Self::Timestamp,
            (_, Some(other)) => return refuse(format!("Unsupported property: {other}")),
        }))
    }

    /// A number is put in `digits`. All messages that lack the field have the same key.
    pub fn key<'a>(&self, envelope: &Envelope<'a>, digits: &'a mut [u8; 8]) -> &'a [u8] {
        let header = || ContentHeader::decode(envelope.content_header).unwrap_or_default();
        let number = match self {
            Self::CorrelationId => return header().properties.correlation_id.unwrap_or_default(),
            Self::MessageId => return header().properties.message_id.unwrap_or_default(),
            Self::Timestamp => header().properties.timestamp.unwrap_or_default(),
            Self::Header(name) => {
                let entry = envelope.headers.entries().find(|entry| entry.name() == &**name);
                // Clients differ in the width that they give an integer.
                match entry.and_then(|entry| entry.value().as_integer()) {
                    Some(number) => number as u64,
                    None => return entry.map_or(&[], |entry| entry.encoded()),
                }
            }
        };
        *digits = number.to_le_bytes();
        digits
    }
}
