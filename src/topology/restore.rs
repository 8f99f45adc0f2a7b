//! Builds the topology from what was stored.

use std::sync::Arc;

use super::{
    Command, NoEffects, Topology,
    edit::Edit,
    records::{Record, Vhost},
    stored::{self, Definitions, Stored},
};
use crate::{
    connection::Client,
    routing::{QueueId, ShardId, VhostId},
};

impl Topology {
    /// New queues get serials from `first_serial` on. `home` names the shard of a queue that has
    /// messages on disk.
    pub fn restore(
        definitions: &Definitions,
        shard_count: usize,
        first_serial: u64,
        home: impl Fn(u64) -> Option<ShardId>,
    ) -> Self {
        let mut topology = Self { shared_queue_counts: vec![0; shard_count], ..Self::default() };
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
            let client = Client::own(topology.vhost_for(stored.vhost), stored.vhost.into());
            let as_stored = |id: QueueId| {
                let serial = stored.serial.expect("it is stored with every queue");
                QueueId { serial, shard: home(serial).unwrap_or(id.shard), ..id }
            };
            // What was once accepted is not checked again.
            let edit = match Command::of_method(&stored.method, &client).expect("we stored it") {
                Command::DeclareQueue(definition) => {
                    Edit::AddQueue(as_stored(topology.new_queue_id(&definition, 0)), definition)
                }
                Command::DeclareExchange(definition) => {
                    let waiting_room = topology.new_waiting_room(&definition, 0);
                    Edit::AddExchange(definition, waiting_room.map(as_stored))
                }
                command => match topology.plan(&command, &client) {
                    Ok((_, Some(edit))) => edit,
                    // A binding whose end was lost to damage.
                    _ => continue,
                },
            };
            topology.apply(&edit, &mut NoEffects);
        }
        Self { queue_serial: first_serial, journal: Default::default(), ..topology }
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
