//! Raft groups, on `openraft`.

mod appends;
mod election;
mod founding;
mod group;
mod groups;
mod machine;
mod network;
mod signs;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod types;
pub mod wire;

pub use election::NOBODY;
pub use group::{Group, NoMajority, Status};
pub use groups::Groups;
pub use machine::AnyMachine;
pub use types::{GroupId, METADATA, Member, Payload, Types, is_reachable};

pub type Raft = openraft::Raft<Types, AnyMachine>;
