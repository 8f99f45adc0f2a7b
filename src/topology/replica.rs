//! Keeps the copies of the topology in step, through a shared list of edits that only grows at
//! its end. A shard appends with one compare-and-swap, and tries again if another was faster.
//!
//! A shard catches up after it has read a socket or a ring, and before it acts on what it read.
//! Whoever could know of an edit sent those bytes after the edit was appended, so a change holds
//! on every shard as soon as it is in the list, and nobody waits for anybody.

use std::{mem::take, sync::Arc};

use once_cell::race::OnceBox;

use super::{
    Command, Effects, Topology,
    edit::Edit,
    stored::{self, Definitions, Stored},
};
use crate::{
    connection::{Client, Outcome},
    routing::{QueueId, ShardId},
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

pub struct Replica {
    topology: Topology,
    position: Arc<Position>,
    version: u64,
    durable_version: u64,
}

impl Replica {
    /// One copy for each shard. New queues get serials from `first_serial` on.
    pub fn set_of(shard_count: usize, first_serial: u64) -> impl Iterator<Item = Self> {
        std::iter::repeat_n(Arc::default(), shard_count).map(move |position| Self {
            topology: Topology::new(shard_count, first_serial),
            position,
            version: 0,
            durable_version: 0,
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
            if self.position.0.set(Box::new((edit, Arc::default()))).is_ok() {
                self.topology.journal.changes = Some(Vec::new());
                self.step(effects);
                let changes = self.topology.journal.changes.take().filter(|it| !it.is_empty());
                return Ok((outcome, changes.map_or(Made::Transient, Made::Durable)));
            }
            self.catch_up(effects);
        }
    }

    /// Brings in what was stored, before anything else is done with this copy. Each copy does
    /// so on its own. `home` names the shard of a queue that has messages on disk.
    pub fn restore(
        &mut self,
        definitions: &Definitions,
        home: impl Fn(u64) -> Option<ShardId>,
        effects: &mut impl Effects,
    ) {
        for stored in definitions.iter().filter_map(|(key, value)| Stored::decode(key, value)) {
            let vhost = self.topology.find_vhost(stored.vhost).expect("vhosts are not deleted");
            let client = Client::own(vhost, stored.vhost.into());
            let as_stored = |id: QueueId| {
                let serial = stored.serial.expect("it is stored with every queue");
                QueueId { serial, shard: home(serial).unwrap_or(id.shard), ..id }
            };
            // What was once accepted is not checked again.
            let edit = match Command::of_method(&stored.method, &client).expect("we stored it") {
                Command::DeclareQueue(definition) => Edit::AddQueue(
                    as_stored(self.topology.new_queue_id(&definition, 0)),
                    definition,
                ),
                Command::DeclareExchange(definition) => {
                    let waiting_room = self.topology.new_waiting_room(&definition, 0);
                    Edit::AddExchange(definition, waiting_room.map(as_stored))
                }
                command => match self.topology.plan(&command, &client) {
                    Ok((_, Some(edit))) => edit,
                    // A binding whose end was lost to damage.
                    _ => continue,
                },
            };
            self.topology.apply(&edit, effects);
        }
        self.topology.journal.is_durable = false;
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
