//! Carries out edits, with all that follows from them. An edit cannot fail: it was planned
//! against exactly the state that it is applied to.

use std::{mem::take, sync::Arc};

use super::{Binding, Bindings, Exchange, ExchangeDefinition, Queue, QueueDefinition, Topology};
use crate::{
    queue::Kind,
    routing::{Destination, ExchangeId, QueueId},
};

#[derive(Debug)]
pub(super) enum Edit {
    /// With its waiting room, if it delays.
    AddExchange(Arc<ExchangeDefinition>, Option<QueueId>),
    RemoveExchange(ExchangeId),
    AddQueue(QueueId, Arc<QueueDefinition>),
    RemoveQueues(Vec<QueueId>),
    Bind(Arc<Binding>),
    Unbind(Binding),
}

/// Hears of the queues that come and go, on every shard.
pub trait Effects {
    fn queue_added(&mut self, id: QueueId, definition: &QueueDefinition);
    fn queue_removed(&mut self, id: QueueId);
}

impl Topology {
    pub(super) fn apply(&mut self, edit: &Edit, effects: &mut impl Effects) {
        // Exchanges to remove. A list, since a chain of auto-delete exchanges may be long.
        let mut doomed = Vec::new();
        match edit {
            Edit::AddExchange(definition, waiting_room) => {
                if let Some(id) = *waiting_room {
                    self.add_queue(
                        id,
                        Arc::new(QueueDefinition::waiting_room(definition)),
                        effects,
                    );
                }
                self.add_exchange(definition.clone(), *waiting_room);
            }
            Edit::RemoveExchange(id) => doomed.push(*id),
            Edit::AddQueue(id, definition) => self.add_queue(*id, definition.clone(), effects),
            Edit::RemoveQueues(ids) => {
                ids.iter().for_each(|&id| self.remove_queue(id, &mut doomed, effects));
            }
            Edit::Bind(binding) => self.bind(binding),
            Edit::Unbind(binding) => self.unbind(binding, &mut doomed),
        }
        while let Some(id) = doomed.pop() {
            self.remove_exchange(id, &mut doomed, effects);
        }
    }

    pub(super) fn add_exchange(
        &mut self,
        definition: Arc<ExchangeDefinition>,
        waiting_room: Option<QueueId>,
    ) {
        self.note_exchange(&definition, waiting_room, true);
        let id = self.exchanges.vacant_key() as ExchangeId;
        self.vhosts[definition.vhost as usize].exchanges.insert(&definition.name, id);
        self.exchanges.insert(Exchange::new(definition, waiting_room));
    }

    fn remove_exchange(
        &mut self,
        id: ExchangeId,
        doomed: &mut Vec<ExchangeId>,
        effects: &mut impl Effects,
    ) {
        // In a cycle, an exchange is doomed a second time by its own removal.
        let Some(exchange) = self.exchanges.get_mut(id as usize) else { return };
        for binding in take(&mut exchange.incoming) {
            self.unbind(&binding, doomed);
        }
        for binding in take(&mut self.exchanges[id as usize].outgoing) {
            self.note_binding(&binding, false);
            self.incoming(binding.destination).remove(&binding);
        }
        let Exchange { definition, waiting_room, .. } = self.exchanges.remove(id as usize);
        self.note_exchange(&definition, waiting_room, false);
        waiting_room.into_iter().for_each(|id| self.remove_queue(id, doomed, effects));
        self.vhosts[definition.vhost as usize].exchanges.remove(&definition.name);
    }

    fn add_queue(
        &mut self,
        id: QueueId,
        definition: Arc<QueueDefinition>,
        effects: &mut impl Effects,
    ) {
        effects.queue_added(id, &definition);
        self.queue_serial += 1;
        self.refusing_queue_count += usize::from(definition.settings.may_refuse());
        if definition.settings.kind != Kind::WaitingRoom {
            self.note_queue(id.serial, &definition, true);
            self.vhosts[definition.vhost as usize].queues.insert(&definition.name, id);
        }
        match definition.owner {
            Some(owner) => drop(self.exclusive_queues.entry(owner).or_default().insert(id)),
            None => self.shared_queue_counts[usize::from(id.shard)] += 1,
        }
        let slot = self.queues.insert(Queue { id, definition, incoming: Bindings::new() });
        assert_eq!(slot, id.slot as usize, "the copies of the topology have diverged");
    }

    fn remove_queue(
        &mut self,
        id: QueueId,
        doomed: &mut Vec<ExchangeId>,
        effects: &mut impl Effects,
    ) {
        effects.queue_removed(id);
        for binding in take(self.incoming(Destination::Queue(id))) {
            self.unbind(&binding, doomed);
        }
        let definition = self.queues.remove(id.slot as usize).definition;
        self.refusing_queue_count -= usize::from(definition.settings.may_refuse());
        if definition.settings.kind != Kind::WaitingRoom {
            self.note_queue(id.serial, &definition, false);
            self.vhosts[definition.vhost as usize].queues.remove(&definition.name);
        }
        let Some(owner) = definition.owner else {
            self.shared_queue_counts[usize::from(id.shard)] -= 1;
            return;
        };
        let owned = self.exclusive_queues.get_mut(&owner).expect("listed when it was added");
        owned.remove(&id);
        if owned.is_empty() {
            self.exclusive_queues.remove(&owner);
        }
    }

    fn bind(&mut self, binding: &Arc<Binding>) {
        self.note_binding(binding, true);
        self.incoming(binding.destination).insert(binding.clone());
        let name = self.name_of(binding.destination).clone();
        let source = &mut self.exchanges[binding.source as usize];
        source.router.bind(&binding.key, binding.arguments.as_table(), binding.destination, &name);
        source.outgoing.insert(binding.clone());
    }

    fn unbind(&mut self, binding: &Binding, doomed: &mut Vec<ExchangeId>) {
        self.note_binding(binding, false);
        self.incoming(binding.destination).remove(binding);
        let source = &mut self.exchanges[binding.source as usize];
        source.router.unbind(&binding.key, binding.arguments.as_table(), binding.destination);
        source.outgoing.remove(binding);
        if source.definition.auto_delete && source.outgoing.is_empty() {
            doomed.push(binding.source);
        }
    }

    fn incoming(&mut self, destination: Destination) -> &mut Bindings {
        match destination {
            Destination::Queue(id) => &mut self.queues[id.slot as usize].incoming,
            Destination::Exchange(id) => &mut self.exchanges[id as usize].incoming,
        }
    }
}
