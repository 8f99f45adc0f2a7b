//! Judges a command against the topology, and changes nothing.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Binding, Command, ExchangeDefinition, NoEffects, QueueDefinition, Space, Topology,
    command::{self, NamedBinding, Target},
    definitions::ALTERNATE_EXCHANGE,
    edit::Edit,
    equivalence, locked,
    queue_arguments::{self, DEAD_EXCHANGE},
};
use crate::{
    connection::{Access, Client, Outcome},
    queue::Kind,
    routing::{Destination, ExchangeId, ExchangeKind, QueueId, ShardId},
    wire::{Name, ReplyCode, Resource, Result, Text},
};

/// The answer to a command, and the edit that must hold before it is given.
pub(super) type Plan = (Outcome, Option<Edit>);

/// As the one that asks for a queue.
pub(super) const NO_SHARD: ShardId = ShardId::MAX;

impl Topology {
    /// Carries out a command on a copy that is not kept in step with the others.
    /// Returns whether it has changed anything.
    pub fn rehearse(&mut self, command: &Command, client: &Client) -> Result<bool> {
        let (_, edit) = self.plan(command, client)?;
        edit.iter().for_each(|edit| self.apply(edit, &mut NoEffects));
        Ok(edit.is_some())
    }

    pub fn would_change(&self, command: &Command, client: &Client) -> Result<bool> {
        Ok(self.plan(command, client)?.1.is_some())
    }

    pub(super) fn plan(&self, command: &Command, client: &Client) -> Result<Plan> {
        command.authorize(client)?;
        let edit = match command {
            Command::Put(record) => Some(self.plan_put(record)?),
            Command::Remove(key) => Some(self.plan_remove(key)?),
            Command::DeclareQueue(definition) => return self.declare_queue(definition, client),
            Command::FindQueue(name) => {
                let id = self.existing_queue(name, client)?;
                return Ok((Outcome::Queue { id, name: name.clone(), created: false }, None));
            }
            Command::ForgetQueue(id) => self.queue(*id).map(|_| Edit::RemoveQueues(vec![*id])),
            Command::DeleteExclusiveQueues => {
                let owned = self.exclusive_queues.get(&client.connection);
                owned.map(|ids| Edit::RemoveQueues(ids.iter().copied().collect()))
            }
            Command::DeclareExchange(definition) => self.declare_exchange(definition, client)?,
            Command::FindExchange(name) => self.existing_exchange(name, client).map(|_| None)?,
            Command::DeleteExchange { name, if_unused } => {
                self.delete_exchange(name, *if_unused, client)?
            }
            Command::Bind(named) => {
                let binding = self.resolve(named, client)?;
                let source = &self.exchanges[binding.source as usize];
                source
                    .definition
                    .behaviour
                    .kind
                    .check_binding(&binding.key, binding.arguments.as_table())?;
                (!self.has_binding(&binding)).then(|| Edit::Bind(Arc::new(binding)))
            }
            Command::Unbind(named) => match self.resolve(named, client) {
                Ok(binding) => self.has_binding(&binding).then_some(Edit::Unbind(binding)),
                Err(error) if error.code() == ReplyCode::NotFound => None,
                Err(error) => return Err(error),
            },
        };
        Ok((Outcome::Done, edit))
    }

    fn declare_queue(&self, definition: &Arc<QueueDefinition>, client: &Client) -> Result<Plan> {
        let name = definition.name.clone();
        let queue = Resource::queue(&name, &client.vhost_name);
        if let Some(id) = self.unlocked_queue(client, &name)? {
            let current = &self.queues[id.slot as usize].definition;
            if current.owner != definition.owner {
                return Err(locked(&name, client));
            }
            equivalence::check_same_queue(definition, current, queue)?;
            return Ok((Outcome::Queue { id, name, created: false }, None));
        }
        if let Some(exchange) =
            definition.arguments.as_table().get(DEAD_EXCHANGE).and_then(|it| it.as_str())
        {
            client.check_queue(Access::Read, &name)?;
            client.check_exchange(Access::Write, exchange)?;
        }
        queue_arguments::check(definition, queue)?;
        let count = self.space_of(client)?.queue_count;
        let limit = str::from_utf8(&client.vhost_name)
            .ok()
            .and_then(|it| self.vhost_record(it)?.max_queues);
        if let Some(limit) = limit.filter(|&limit| count >= limit && !definition.is_hidden) {
            return Err(ReplyCode::PreconditionFailed.because(format_args!(
                "cannot declare queue '{}': queue limit in vhost '{}' ({limit}) is reached",
                Text(&name),
                Text(&client.vhost_name)
            )));
        }
        // One that declares queue after queue is setting them up for others.
        let is_for_others =
            definition.owner.is_none() && self.last_declarer == Some(client.connection);
        let asker = if is_for_others { NO_SHARD } else { client.connection.shard };
        let id = self.new_queue_id(definition, asker);
        let edit = Edit::AddQueue(id, definition.clone(), None);
        Ok((Outcome::Queue { id, name, created: true }, Some(edit)))
    }

    pub(super) fn new_queue_id(&self, definition: &QueueDefinition, asker: ShardId) -> QueueId {
        QueueId {
            slot: self.queues.vacant_key() as u32,
            shard: self.place(definition, asker),
            durable: definition.durable,
            stores_all: definition.durable && definition.settings.kind != Kind::Classic,
            serial: self.queue_serial,
        }
    }

    pub(super) fn new_waiting_room(
        &self,
        of: &ExchangeDefinition,
        asker: ShardId,
    ) -> Option<QueueId> {
        of.behaviour
            .is_delaying
            .then(|| self.new_queue_id(&QueueDefinition::waiting_room(of), asker))
    }

    /// An exclusive queue lives with its connection. Any other goes to the shard with the fewest,
    /// and among equals to the one that asks, which is likely to use it. Failing that it goes by
    /// chance, or every n-th queue of a set-up, which may be all the busy ones, would share a shard.
    fn place(&self, definition: &QueueDefinition, asker: ShardId) -> ShardId {
        // Another node's connection has no shard here.
        if definition.owner.is_some() && usize::from(asker) < self.shared_queue_counts.len() {
            return asker;
        }
        let loads = (0..).zip(&self.shared_queue_counts);
        let lot = |shard: ShardId| xxh3_64_with_seed(&shard.to_le_bytes(), self.queue_serial);
        let least = loads.min_by_key(|&(shard, count)| (count, shard != asker, lot(shard)));
        least.expect("one shard or more").0
    }

    fn declare_exchange(
        &self,
        definition: &Arc<ExchangeDefinition>,
        client: &Client,
    ) -> Result<Option<Edit>> {
        let name = &definition.name;
        let exchange = Resource::exchange(name, &client.vhost_name);
        if let Some(value) = definition.arguments.as_table().get(ALTERNATE_EXCHANGE) {
            queue_arguments::check_exchange_name(ALTERNATE_EXCHANGE, value, exchange)?;
        }
        let Some(&id) = self.space_of(client)?.exchanges.get(name) else {
            command::check_unreserved("exchange", name)?;
            if let Some(alternate) = &definition.behaviour.alternate {
                client.check_exchange(Access::Read, name)?;
                client.check_exchange(Access::Write, alternate)?;
            }
            let waiting_room = self.new_waiting_room(definition, client.connection.shard);
            return Ok(Some(Edit::AddExchange(definition.clone(), waiting_room)));
        };
        let current = &self.exchanges[id as usize].definition;
        equivalence::check_same_exchange(definition, current, exchange).map(|()| None)
    }

    fn delete_exchange(
        &self,
        name: &Name,
        if_unused: bool,
        client: &Client,
    ) -> Result<Option<Edit>> {
        let exchange = Resource::exchange(name, &client.vhost_name);
        if command::is_reserved(name) {
            let reason = format_args!("deletion of system {exchange} not allowed");
            return Err(ReplyCode::AccessRefused.because(reason));
        }
        let Some(&id) = self.space_of(client)?.exchanges.get(name) else { return Ok(None) };
        if if_unused && !self.exchanges[id as usize].outgoing.is_empty() {
            return Err(ReplyCode::PreconditionFailed.because(format_args!("{exchange} in use")));
        }
        Ok(Some(Edit::RemoveExchange(id)))
    }

    fn resolve(&self, named: &NamedBinding, client: &Client) -> Result<Binding> {
        let source = self.existing_exchange(&named.source, client)?;
        if self.exchange(source).definition.behaviour.kind == ExchangeKind::Topic {
            client.check_topic(Access::Read, &named.source, &named.key)?;
        }
        let destination = match &named.destination {
            Target::Queue(name) => Destination::Queue(self.existing_queue(name, client)?),
            Target::Exchange(name) => Destination::Exchange(self.existing_exchange(name, client)?),
        };
        Ok(Binding {
            source,
            destination,
            key: named.key.clone(),
            arguments: named.arguments.clone(),
        })
    }

    /// A connection may act a moment longer than its vhost lasts.
    pub(super) fn space_of(&self, client: &Client) -> Result<&Space> {
        self.space(client.vhost).ok_or_else(|| {
            ReplyCode::NotFound.because(format_args!("no vhost '{}'", Text(&client.vhost_name)))
        })
    }

    pub(super) fn has_binding(&self, binding: &Binding) -> bool {
        self.exchanges[binding.source as usize].outgoing.contains(binding)
    }

    fn existing_queue(&self, name: &[u8], client: &Client) -> Result<QueueId> {
        let missing = || Resource::queue(name, &client.vhost_name).not_found();
        self.unlocked_queue(client, name)?.ok_or_else(missing)
    }

    pub(super) fn existing_exchange(&self, name: &[u8], client: &Client) -> Result<ExchangeId> {
        let missing = || Resource::exchange(name, &client.vhost_name).not_found();
        self.space_of(client)?.exchanges.get(name).copied().ok_or_else(missing)
    }
}
