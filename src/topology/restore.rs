//! Builds the topology from what was stored.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Binding, Command, NoEffects, Topology,
    command::Target,
    edit::Edit,
    records::{Record, Vhost},
    stored::{self, Definitions, Stored},
};
use crate::{
    connection::Client,
    routing::{Destination, QueueId, ShardId, VhostId},
};

impl Topology {
    /// A single node's new queues get serials from `first_serial` on. `shard_of` names the shard
    /// of a queue that has messages on disk.
    pub fn restore(
        definitions: &Definitions,
        shard_count: usize,
        first_serial: u64,
        shard_of: impl Fn(u64) -> Option<ShardId>,
    ) -> Self {
        let (shared_queue_counts, run) = (vec![0; shard_count], rand::random());
        let mut topology = Self { shared_queue_counts, run, ..Self::default() };
        let standing = stored::standing(definitions).map(Arc::new);
        standing.iter().for_each(|it| topology.set_standing(it.clone()));
        let declarations =
            || definitions.iter().filter_map(|(key, value)| Stored::decode(key, value));
        declarations().for_each(|stored| _ = topology.vhost_for(stored.vhost));
        for record in stored::records(definitions) {
            // Only damage leaves a permission or a policy without its vhost or user.
            if let Ok(edit) = topology.plan_put(&record) {
                topology.apply(&edit, &mut NoEffects);
            }
        }
        // Two queues with one serial would take each other's messages.
        let mut serials = BTreeSet::new();
        for stored in declarations().filter(|it| it.serial.is_none_or(|it| serials.insert(it))) {
            if let Some(edit) = topology.plan_stored(&stored, definitions, &shard_of) {
                topology.apply(&edit, &mut NoEffects);
            }
        }
        topology.queue_serial = first_serial;
        standing.into_iter().for_each(|it| topology.set_standing(it));
        Self { journal: Default::default(), ..topology }
    }

    /// What was once accepted is not judged again. `None` for what damage has made unusable, such as
    /// a binding whose end is lost or is now an exchange of another kind.
    pub(super) fn plan_stored(
        &self,
        stored: &Stored<'_>,
        among: &Definitions,
        shard_of: impl Fn(u64) -> Option<ShardId>,
    ) -> Option<Edit> {
        let as_stored = |id: QueueId| {
            let serial = stored.serial?;
            Some(QueueId { serial, shard: shard_of(serial).unwrap_or(id.shard), ..id })
        };
        Some(match self.stored_command(stored)? {
            Command::DeclareQueue(it) if self.queue_named(it.vhost, &it.name).is_some() => {
                return None;
            }
            Command::DeclareExchange(it) if self.exchange_named(it.vhost, &it.name).is_some() => {
                return None;
            }
            Command::DeclareQueue(mut definition) => {
                let home = stored::home(among, stored.serial?).map(Arc::new);
                if let Some(home) = &home {
                    definition = self.with_home(definition, home);
                }
                Edit::AddQueue(
                    as_stored(self.new_queue_id(&definition, super::plan::NO_SHARD))?,
                    definition,
                    home,
                )
            }
            Command::DeclareExchange(definition) => {
                let waiting_room = match self.new_waiting_room(&definition, 0) {
                    Some(id) => Some(as_stored(id)?),
                    None => None,
                };
                Edit::AddExchange(definition, waiting_room)
            }
            _ => {
                let binding = self.stored_binding(stored).filter(|it| !self.has_binding(it))?;
                let kind = self.exchanges[binding.source as usize].definition.behaviour.kind;
                kind.check_binding(&binding.key, binding.arguments.as_table()).ok()?;
                Edit::Bind(Arc::new(binding))
            }
        })
    }

    pub(super) fn stored_binding(&self, stored: &Stored<'_>) -> Option<Binding> {
        let Command::Bind(named) = self.stored_command(stored)? else { return None };
        let vhost = self.find_vhost(stored.vhost)?;
        let exchange = |name| Some(self.exchange_named(vhost, name)?.key.slot);
        let destination = match &named.destination {
            Target::Queue(name) => Destination::Queue(self.queue_named(vhost, name)?),
            Target::Exchange(name) => Destination::Exchange(exchange(name)?),
        };
        let source = exchange(&named.source)?;
        Some(Binding { source, destination, key: named.key, arguments: named.arguments })
    }

    fn stored_command(&self, stored: &Stored<'_>) -> Option<Command> {
        let client = Client::own(self.find_vhost(stored.vhost)?, stored.vhost.into());
        Command::of_method(&stored.method, &client).ok()
    }

    /// Makes it if need be. Format 1 has no records of vhosts, and damage may have taken one.
    fn vhost_for(&mut self, name: &[u8]) -> VhostId {
        self.find_vhost(name).unwrap_or_else(|| {
            let vhost = Vhost { name: String::from_utf8_lossy(name).into(), ..Vhost::default() };
            self.put(&Record::Vhost(Arc::new(vhost)), &mut NoEffects);
            self.spaces.len() as VhostId - 1
        })
    }
}
