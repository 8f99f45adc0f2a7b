//! What a queue asks of the disk. It names messages by their positions, and knows no files.

use std::ops::Range;

use super::{Browse, Taken};
use crate::wire::Result;

pub const LEAST_PAGE_BYTES: usize = 1 << 10;

#[derive(Debug)]
pub enum Paging {
    Write(Taken),
    /// Whatever is stored of these is needed no more.
    Release(Range<u64>),
    /// The same for messages that were just written anew, under other positions.
    Supersede(Range<u64>),
    /// Asks for one [`Loaded`] with the first of these that are stored, about `bytes` of them.
    Load {
        positions: Range<u64>,
        bytes: usize,
    },
    /// Reads some of those that are stored at these positions, and leaves them where they are.
    Show(Range<u64>, Box<Browse>),
    /// Asks for the size of the bodies that are stored at these positions.
    Weigh(Range<u64>),
    /// For a clean stop: no message of its lane from this position on has been delivered.
    DeliveredBelow(u64),
}

/// An error means that the next message is damaged.
pub type Loaded = Result<Vec<Taken>>;

/// The messages that a lane has on disk when the broker starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub first_position: u64,
    pub count: u64,
    pub end_position: u64,
    pub stored_bytes: u64,
    /// Added up only for a queue whose arguments limit them.
    pub body_bytes: Option<u64>,
    /// Those below this position may have been delivered before.
    pub delivered_below: u64,
}

/// In bytes, how much a paged queue reads ahead, and how much it gathers before it writes.
#[derive(Clone, Copy, Debug)]
pub struct PageSizes {
    pub head: usize,
    pub tail: usize,
    /// Then nothing is read for consumers that might hold on to any amount.
    pub is_short_of_memory: bool,
}
