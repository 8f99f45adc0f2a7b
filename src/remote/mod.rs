//! A shard's part in a cluster. Channels reach a queue that is served elsewhere through its
//! [`StandIn`], which answers them as the queue would, whatever becomes of the other node. There a
//! [`Guest`] uses the queue as a channel would. Like those, they know no socket and no clock.

mod guest;
mod letter;
mod post;
mod reign;
pub mod replication;
mod stand_in;
mod stand_ins;

pub use guest::{Act, Guest};
pub use letter::{Body, Down, Letter, Session, Up};
pub use post::{Incoming, Outgoing, Post, Uplink};
pub use reign::{Leader, Word};
pub use stand_in::{GONE_AFTER, Hosts, StandIn};
pub use stand_ins::StandIns;
