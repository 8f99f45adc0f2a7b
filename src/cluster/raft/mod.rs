//! Raft groups, on `openraft`.

mod types;

pub use types::{GroupId, METADATA, Member, Payload, Types};
