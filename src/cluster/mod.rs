//! Several nodes as one broker. All of this runs beside the shards, on threads of its own.

pub mod broker;
pub mod link;
pub mod log;
pub mod raft;
pub mod replica;
