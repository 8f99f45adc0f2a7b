//! The types that all groups have in common.

use std::fmt;

use bytes::Bytes;
use openraft::type_config::alias::LogIdOf;
use serde::{Deserialize, Serialize};

use crate::routing::NodeId;

/// A replicated queue's group has the queue's serial, which is never 0.
pub type GroupId = u64;
pub const METADATA: GroupId = 0;

openraft::declare_raft_types!(
    pub Types: D = Payload, R = (), NodeId = NodeId, Node = Member
);

/// For an id from a file or a peer: whether a log can have got that far, so that counting on from
/// there cannot overflow.
pub fn is_reachable(id: &LogIdOf<Types>) -> bool {
    id.index < 1 << 62
}

/// Only its group's state machine knows what is in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Payload(pub Bytes);

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

/// The membership of the metadata's group is the cluster's. In a queue's, this is left empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Such as `leveret@host`.
    pub name: String,
    /// `HOST:PORT`, where it listens for peers.
    pub address: String,
}
