//! Carries out edits, with all that follows from them. An edit cannot fail: it was planned
//! against exactly the state that it is applied to.

use std::{mem::take, sync::Arc};

use super::{
    Binding, Bindings, Exchange, ExchangeDefinition, Queue, QueueDefinition, Topology,
    cluster::{Home, Standing},
    records::{Policies, Record, RecordKey},
};
use crate::{
    queue::{Kind, Settings},
    routing::{Destination, ExchangeId, ExchangeKey, QueueId, Router},
};

#[derive(Debug)]
pub(super) enum Edit {
    /// With its waiting room, if it delays.
    AddExchange(Arc<ExchangeDefinition>, Option<QueueId>),
    RemoveExchange(ExchangeId),
    AddQueue(QueueId, Arc<QueueDefinition>, Option<Arc<Home>>),
    RemoveQueues(Vec<QueueId>),
    Bind(Arc<Binding>),
    Unbind(Binding),
    Put(Record),
    Remove(RecordKey),
    Stand(Arc<Standing>),
    /// Of the queue in this slot.
    Rehome(u32, Arc<Home>),
}

impl Edit {
    pub fn concerns_policy(&self) -> bool {
        matches!(self, Self::Put(Record::Policy(_)) | Self::Remove(RecordKey::Policy { .. }))
    }
}

/// Hears of the queues that come, change and go, on every shard.
pub trait Effects {
    fn queue_added(&mut self, _queue: &Queue, _topology: &Topology) {}
    fn queue_rehomed(&mut self, _queue: &Queue, _topology: &Topology) {}
    fn queue_changed(&mut self, _id: QueueId, _settings: &Arc<Settings>) {}
    fn queue_removed(&mut self, _queue: &Queue) {}
}

/// For a copy that has no queues to keep.
pub struct NoEffects;

impl Effects for NoEffects {}

impl Topology {
    pub(super) fn apply(&mut self, edit: &Edit, effects: &mut impl Effects) {
        // Exchanges to remove. A list, since a chain of auto-delete exchanges may be long.
        let mut doomed = Vec::new();
        match edit {
            Edit::AddExchange(definition, waiting_room) => {
                if let Some(id) = *waiting_room {
                    let room = Arc::new(QueueDefinition::waiting_room(definition));
                    self.add_queue(id, room, None, effects);
                }
                self.add_exchange(definition.clone(), *waiting_room);
            }
            Edit::RemoveExchange(id) => doomed.push(*id),
            Edit::AddQueue(id, definition, home) => {
                self.add_queue(*id, definition.clone(), home.clone(), effects);
            }
            Edit::Stand(standing) => self.set_standing(standing.clone()),
            Edit::Rehome(slot, home) => self.rehome(*slot, home.clone(), effects),
            Edit::RemoveQueues(ids) => {
                ids.iter().for_each(|&id| self.remove_queue(id, &mut doomed, effects));
            }
            Edit::Put(record) => self.put(record, effects),
            Edit::Remove(key) => self.remove(key, effects),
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
        let space = self.space_mut(definition.vhost);
        space.exchanges.insert(&definition.name, id);
        let policies = Policies::choose(&space.policies, &definition.name, None);
        self.exchange_serial = self.exchange_serial.wrapping_add(1);
        let mut exchange = Exchange {
            key: ExchangeKey { slot: id, serial: self.exchange_serial },
            router: Router::new(definition.behaviour.kind),
            definition,
            waiting_room,
            policies: Policies::default(),
            alternate: None,
            is_plain: false,
            outgoing: Bindings::new(),
            incoming: Bindings::new(),
        };
        exchange.set_policies(policies);
        self.exchanges.insert(exchange);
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
        self.space_mut(definition.vhost).exchanges.remove(&definition.name);
    }

    fn add_queue(
        &mut self,
        id: QueueId,
        definition: Arc<QueueDefinition>,
        home: Option<Arc<Home>>,
        effects: &mut impl Effects,
    ) {
        self.queue_serial += 1;
        let (space, kind) = (self.space_mut(definition.vhost), definition.settings.kind);
        let all = if definition.is_hidden { &[] } else { &space.policies[..] };
        let policies = Policies::choose(all, &definition.name, Some(kind));
        let settings = policies.settings(&definition);
        space.queue_count += u64::from(!definition.is_hidden);
        if kind != Kind::WaitingRoom {
            space.queues.insert(&definition.name, id);
            self.note_queue(id.serial, &definition, true);
        }
        self.refusing_queue_count += usize::from(settings.may_refuse());
        match definition.owner {
            Some(owner) => drop(self.exclusive_queues.entry(owner).or_default().insert(id)),
            None => self.shared_queue_counts[usize::from(id.shard)] += 1,
        }
        let (is_remote, incoming) = Default::default();
        let queue = Queue { id, definition, policies, settings, home: None, is_remote, incoming };
        let slot = self.queues.insert(queue);
        assert_eq!(slot, id.slot as usize, "the copies of the topology have diverged");
        self.set_home(id.slot, home);
        effects.queue_added(&self.queues[slot], self);
    }

    fn remove_queue(
        &mut self,
        id: QueueId,
        doomed: &mut Vec<ExchangeId>,
        effects: &mut impl Effects,
    ) {
        effects.queue_removed(&self.queues[id.slot as usize]);
        for binding in take(self.incoming(Destination::Queue(id))) {
            self.unbind(&binding, doomed);
        }
        self.set_home(id.slot, None);
        let Queue { definition, settings, .. } = self.queues.remove(id.slot as usize);
        self.refusing_queue_count -= usize::from(settings.may_refuse());
        self.space_mut(definition.vhost).queue_count -= u64::from(!definition.is_hidden);
        if definition.settings.kind != Kind::WaitingRoom {
            self.note_queue(id.serial, &definition, false);
            self.space_mut(definition.vhost).queues.remove(&definition.name);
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
