//! What the leader of a replicated queue and its Raft group say to each other. The leader is an
//! ordinary queue, and the group is its disk.

use crate::{
    queue::{Backlog, Lane, Loaded, Paging},
    routing::NodeId,
};

/// One spell as leader. A later one has a higher number, on whichever node.
pub type Reign = u64;

/// How far the queue has got in what one node's stand-in has offered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Accepted {
    pub node: NodeId,
    /// Tells the stand-in from those of the node's earlier runs.
    pub stand_in: u64,
    pub through: u64,
}

/// A group keeps its own notes in the same form, under ids that no node has.
impl Accepted {
    /// It has all the messages that its queue had before.
    pub const SEEDED: Self = Self { node: 0, stand_in: 0, through: 1 };
    /// Its queue has ended, and no later leader may start it again.
    pub const ENDED: Self = Self { node: NodeId::MAX, ..Self::SEEDED };

    pub fn is_note(&self) -> bool {
        [Self::SEEDED, Self::ENDED].contains(self)
    }
}

/// Takes effect whole or not at all, and never unless all earlier work of its reign has.
#[derive(Debug, Default)]
pub struct Work {
    pub reign: Reign,
    /// Each sees what those before it did. Every message that is written is persistent.
    pub pagings: Vec<Paging>,
    /// Each replaces the last of its node.
    pub accepted: Vec<Accepted>,
    /// Rises within a reign.
    pub mark: u64,
}

#[derive(Debug)]
pub enum Progress {
    /// This node leads, and these are all the committed messages. Any may have been delivered.
    Promoted {
        reign: Reign,
        /// Beyond the offset within its lane of any message that is stored.
        first_position: u64,
        backlogs: Vec<Backlog>,
        accepted: Vec<Accepted>,
    },
    /// Ends the reign. What was not reported as committed may or may not be.
    Demoted,
    /// A majority has synced the work up to this mark.
    Committed(u64),
    Loaded(Lane, Loaded),
    Weighed(u64),
}
