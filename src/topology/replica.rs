//! Keeps the copies of the topology in step, through a shared list of edits that only grows at
//! its end. A shard appends with one compare-and-swap, and tries again if another was faster.
//!
//! A shard catches up after it has read a socket or a ring, and before it acts on what it read.
//! Whoever could know of an edit sent those bytes after the edit was appended, so a change holds
//! on every shard as soon as it is in the list, and nobody waits for anybody.

use std::{mem::take, sync::Arc};

use once_cell::race::OnceBox;

use super::{Command, Effects, Topology, edit::Edit, stored};
use crate::{
    connection::{Client, Outcome},
    wire::Result,
};

/// The point between two edits. It is freed when the last copy has passed it.
#[derive(Default)]
struct Position(OnceBox<(Edit, Arc<Position>)>);

/// What a command did.
pub enum Made {
    Nothing,
    Transient,
    /// Its number is now [`Replica::durable_version`].
    Durable(Vec<stored::Change>),
}

/// A clone is one more copy that keeps in step.
#[derive(Clone)]
pub struct Replica {
    topology: Topology,
    position: Arc<Position>,
    version: u64,
    durable_version: u64,
}

impl Replica {
    pub fn new(topology: Topology) -> Self {
        Self { topology, position: Arc::default(), version: 0, durable_version: 0 }
    }

    /// Tells of the queues that it has had from the start.
    pub fn introduce_queues(&self, effects: &mut impl Effects) {
        self.topology
            .queues
            .iter()
            .for_each(|(_, queue)| effects.queue_added(queue, &self.topology));
    }

    #[inline]
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// How many edits this copy has applied.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// How many of those since the start have to be stored.
    pub fn durable_version(&self) -> u64 {
        self.durable_version
    }

    #[inline]
    pub fn catch_up(&mut self, effects: &mut impl Effects) {
        while self.step(effects) {}
    }

    pub fn execute(
        &mut self,
        command: &Command,
        client: &Client,
        effects: &mut impl Effects,
    ) -> Result<(Outcome, Made)> {
        loop {
            let (outcome, edit) = self.topology.plan(command, client)?;
            let Some(edit) = edit else { return Ok((outcome, Made::Nothing)) };
            if let Some(made) = self.append(edit, effects) {
                if matches!(outcome, Outcome::Queue { .. }) {
                    self.topology.last_declarer = Some(client.connection);
                }
                return Ok((outcome, made));
            }
            self.catch_up(effects);
        }
    }

    /// `None` if another copy was faster.
    pub(super) fn append(&mut self, edit: Edit, effects: &mut impl Effects) -> Option<Made> {
        self.position.0.set(Box::new((edit, Arc::default()))).ok()?;
        self.topology.journal.changes = Some(Vec::new());
        self.step(effects);
        let changes = self.topology.journal.changes.take().filter(|it| !it.is_empty());
        Some(changes.map_or(Made::Transient, Made::Durable))
    }

    #[inline]
    fn step(&mut self, effects: &mut impl Effects) -> bool {
        let Some((edit, next)) = self.position.0.get() else { return false };
        self.topology.apply(edit, effects);
        self.position = next.clone();
        self.version += 1;
        self.durable_version += u64::from(take(&mut self.topology.journal.is_durable));
        true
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
