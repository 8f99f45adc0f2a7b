//! Real shards with in-memory sockets, an in-memory disk and a clock that the caller moves.

#![allow(dead_code, reason = "each test and benchmark program uses its own part")]

pub mod client;
pub mod disk;
pub mod flow;
pub mod methods;
pub mod seeds;
pub mod socket;
pub mod world;

pub type Shard = leveret::shard::Shard<socket::MemorySocket>;
