//! Keeps the copies of the topology in step, through a shared list of edits that only grows at
//! its end. A shard appends with one compare-and-swap, and tries again if another was faster.
//!
//! A shard catches up after it has read a socket or a ring, and before it acts on what it read.
//! Whoever could know of an edit sent those bytes after the edit was appended, so a change holds
//! on every shard as soon as it is in the list, and nobody waits for anybody.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::{Command, Effects, Topology, edit::Edit};
use crate::{
    connection::{Client, Outcome},
    wire::Result,
};

/// The point between two edits. It is freed when the last copy has passed it.
#[derive(Default)]
struct Position(OnceBox<(Edit, Arc<Position>)>);

pub struct Replica {
    topology: Topology,
    position: Arc<Position>,
    version: u64,
}

impl Replica {
    /// One copy for each shard.
    pub fn set_of(shard_count: usize) -> impl Iterator<Item = Self> {
        std::iter::repeat_n(Arc::default(), shard_count).map(move |position| Self {
            topology: Topology::new(shard_count),
            position,
            version: 0,
        })
    }

    #[inline]
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// How many edits this copy has applied.
    pub fn version(&self) -> u64 {
        self.version
    }

    #[inline]
    pub fn catch_up(&mut self, effects: &mut impl Effects) {
        while let Some((edit, next)) = self.position.0.get() {
            self.topology.apply(edit, effects);
            self.position = next.clone();
            self.version += 1;
        }
    }

    pub fn execute(
        &mut self,
        command: &Command,
        client: &Client,
        effects: &mut impl Effects,
    ) -> Result<Outcome> {
        loop {
            let (outcome, edit) = self.topology.plan(command, client)?;
            let holds = edit
                .is_none_or(|edit| self.position.0.set(Box::new((edit, Arc::default()))).is_ok());
            self.catch_up(effects);
            if holds {
                return Ok(outcome);
            }
        }
    }
}

impl Drop for Replica {
    /// Steps to the end, since dropping a long list from its start would overflow the stack.
    fn drop(&mut self) {
        while let Some((_, next)) = self.position.0.get() {
            self.position = next.clone();
        }
    }
}
