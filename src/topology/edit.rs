//! Carries out edits, with all that follows from them. An edit cannot fail: it was planned
//! against exactly the state that it is applied to.

use std::{mem::take, sync::Arc};

use super::{Binding, Bindings, Exchange, ExchangeDefinition, Queue, QueueDefinition, Topology};
use crate::routing::{Destination, ExchangeId, QueueId, Router};

#[derive(Debug)]
pub(super) enum Edit {
    AddExchange(Arc<ExchangeDefinition>),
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
            Edit::AddExchange(definition) => self.add_exchange(definition.clone()),
            Edit::RemoveExchange(id) => doomed.push(*id),
            Edit::AddQueue(id, definition) => {
                self.add_queue(*id, definition.clone());
                effects.queue_added(*id, definition);
            }
            Edit::RemoveQueues(ids) => {
                for &id in ids {
                    self.remove_queue(id, &mut doomed);
                    effects.queue_removed(id);
                }
            }
            Edit::Bind(binding) => self.bind(binding),
            Edit::Unbind(binding) => self.unbind(binding, &mut doomed),
        }
        while let Some(id) = doomed.pop() {
            self.remove_exchange(id, &mut doomed);
        }
    }

    pub(super) fn add_exchange(&mut self, definition: Arc<ExchangeDefinition>) {
        self.note_exchange(&definition, true);
        let id = self.exchanges.vacant_key() as ExchangeId;
        self.vhosts[definition.vhost as usize].exchanges.insert(&definition.name, id);
        let (router, (outgoing, incoming)) = (Router::new(definition.kind), Default::default());
        self.exchanges.insert(Exchange { definition, router, outgoing, incoming });
    }

    fn remove_exchange(&mut self, id: ExchangeId, doomed: &mut Vec<ExchangeId>) {
        // In a cycle, an exchange is doomed a second time by its own removal.
        let Some(exchange) = self.exchanges.get_mut(id as usize) else { return };
        for binding in take(&mut exchange.incoming) {
            self.unbind(&binding, doomed);
        }
        for binding in take(&mut self.exchanges[id as usize].outgoing) {
            self.note_binding(&binding, false);
            self.incoming(binding.destination).remove(&binding);
        }
        let definition = self.exchanges.remove(id as usize).definition;
        self.note_exchange(&definition, false);
        self.vhosts[definition.vhost as usize].exchanges.remove(&definition.name);
    }

    fn add_queue(&mut self, id: QueueId, definition: Arc<QueueDefinition>) {
        self.note_queue(id.serial, &definition, true);
        self.queue_serial += 1;
        self.vhosts[definition.vhost as usize].queues.insert(&definition.name, id);
        match definition.owner {
            Some(owner) => drop(self.exclusive_queues.entry(owner).or_default().insert(id)),
            None => self.shared_queue_counts[usize::from(id.shard)] += 1,
        }
        let slot = self.queues.insert(Queue { id, definition, incoming: Bindings::new() });
        assert_eq!(slot, id.slot as usize, "the copies of the topology have diverged");
    }

    fn remove_queue(&mut self, id: QueueId, doomed: &mut Vec<ExchangeId>) {
        for binding in take(self.incoming(Destination::Queue(id))) {
            self.unbind(&binding, doomed);
        }
        let definition = self.queues.remove(id.slot as usize).definition;
        self.note_queue(id.serial, &definition, false);
        self.vhosts[definition.vhost as usize].queues.remove(&definition.name);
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
        let source = &mut self.exchanges[binding.source as usize];
        source.router.bind(&binding.key, binding.arguments.as_table(), binding.destination);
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
