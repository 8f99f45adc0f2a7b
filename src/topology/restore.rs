//! Builds the topology from what was stored.

use std::sync::Arc;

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
        for stored in declarations() {
            if let Some(edit) = topology.plan_stored(&stored, definitions, &shard_of) {
                topology.apply(&edit, &mut NoEffects);
            }
        }
        topology.queue_serial = first_serial;
        standing.into_iter().for_each(|it| topology.set_standing(it));
        Self { journal: Default::default(), ..topology }
    }

    /// What was once accepted is not checked again. `None` for a binding whose end was lost to
    /// damage.
    pub(super) fn plan_stored(
        &self,
        stored: &Stored<'_>,
        among: &Definitions,
        shard_of: impl Fn(u64) -> Option<ShardId>,
    ) -> Option<Edit> {
        let as_stored = |id: QueueId| {
            let serial = stored.serial.expect("it is stored with every queue");
            QueueId { serial, shard: shard_of(serial).unwrap_or(id.shard), ..id }
        };
        Some(match self.stored_command(stored)? {
            Command::DeclareQueue(mut definition) => {
                let home = stored::home(among, stored.serial?).map(Arc::new);
                if let Some(home) = &home {
                    definition = self.with_home(definition, home);
                }
                Edit::AddQueue(as_stored(self.new_queue_id(&definition, 0)), definition, home)
            }
            Command::DeclareExchange(definition) => {
                let waiting_room = self.new_waiting_room(&definition, 0);
                Edit::AddExchange(definition, waiting_room.map(as_stored))
            }
            _ => Edit::Bind(Arc::new(self.stored_binding(stored)?)),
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
        Some(Command::of_method(&stored.method, &client).expect("we stored it"))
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
