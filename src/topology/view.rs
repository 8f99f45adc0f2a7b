//! Reading the topology.

use std::sync::Arc;

use super::{
    Binding, Exchange, Queue, Topology,
    records::{GlobalParameter, Policy, Record, RecordKey, TopicPermission, User, Vhost},
};
use crate::{
    connection::Permission,
    routing::{Destination, ExchangeId, QueueId, VhostId},
    wire::Name,
};

/// Declares a method for each kind of record, which lists those in the order of their keys.
macro_rules! lists {
    ($($name:ident: $kind:ident,)*) => {$(
        pub fn $name(&self) -> impl Iterator<Item = &Arc<$kind>> {
            self.records().filter_map(|it| if let Record::$kind(it) = it { Some(it) } else { None })
        }
    )*};
}

impl Topology {
    lists! {
        vhosts: Vhost,
        users: User,
        permissions: Permission,
        topic_permissions: TopicPermission,
        policies: Policy,
        global_parameters: GlobalParameter,
    }

    /// By kind, and then by vhost and name.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    pub fn record(&self, key: &RecordKey) -> Option<&Record> {
        self.records.get(key)
    }

    /// Changes whenever a record does.
    #[inline]
    pub fn records_version(&self) -> u64 {
        self.records_version
    }

    pub fn vhost_record(&self, name: &str) -> Option<&Arc<Vhost>> {
        let Record::Vhost(vhost) = self.record(&RecordKey::Vhost(name.into()))? else {
            return None;
        };
        Some(vhost)
    }

    pub fn user(&self, name: &str) -> Option<&Arc<User>> {
        let Record::User(user) = self.record(&RecordKey::User(name.into()))? else { return None };
        Some(user)
    }

    pub fn permission(&self, vhost: &str, user: &str) -> Option<&Arc<Permission>> {
        let key = RecordKey::Permission { vhost: vhost.into(), user: user.into() };
        let Record::Permission(permission) = self.record(&key)? else { return None };
        Some(permission)
    }

    pub fn find_vhost(&self, name: &[u8]) -> Option<VhostId> {
        self.vhost_ids.get(name).copied()
    }

    pub fn vhost_name(&self, vhost: VhostId) -> Option<&Name> {
        self.space(vhost).map(|space| &space.name)
    }

    /// Each vhost's default exchange is among them, under the empty name.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().map(|(_, exchange)| exchange)
    }

    pub fn exchange_named(&self, vhost: VhostId, name: &[u8]) -> Option<&Exchange> {
        self.space(vhost)?.exchanges.get(name).map(|&id| self.exchange(id))
    }

    /// Of an exchange that exists.
    pub fn exchange(&self, id: ExchangeId) -> &Exchange {
        &self.exchanges[id as usize]
    }

    /// Those that clients have declared.
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().map(|(_, queue)| queue).filter(|queue| !queue.definition.is_hidden)
    }

    #[inline]
    pub fn queue(&self, id: QueueId) -> Option<&Queue> {
        self.queues.get(id.slot as usize).filter(|queue| queue.id == id)
    }

    /// Whoever owns it.
    #[inline]
    pub fn queue_named(&self, vhost: VhostId, name: &[u8]) -> Option<QueueId> {
        self.space(vhost)?.queues.get(name).copied()
    }

    /// The same, but never a hidden one.
    pub fn declared_queue(&self, vhost: VhostId, name: &[u8]) -> Option<&Queue> {
        self.queue(self.queue_named(vhost, name)?).filter(|queue| !queue.definition.is_hidden)
    }

    /// Of a destination that exists.
    pub fn name_of(&self, destination: Destination) -> &Name {
        match destination {
            Destination::Queue(id) => &self.queues[id.slot as usize].definition.name,
            Destination::Exchange(id) => &self.exchange(id).definition.name,
        }
    }
}

impl Exchange {
    pub fn outgoing(&self) -> impl Iterator<Item = &Binding> {
        self.outgoing.iter().map(Arc::as_ref)
    }

    /// Without a look at the others.
    pub fn outgoing_to(&self, destination: Destination) -> impl Iterator<Item = &Binding> {
        let (key, arguments) = Default::default();
        let first = Binding { source: self.key.slot, destination, key, arguments };
        let rest = self.outgoing.range::<Binding, _>(first..).map(Arc::as_ref);
        rest.take_while(move |binding| binding.destination == destination)
    }

    pub fn incoming(&self) -> impl Iterator<Item = &Binding> {
        self.incoming.iter().map(Arc::as_ref)
    }
}

impl Queue {
    /// The one from the default exchange is not among them.
    pub fn incoming(&self) -> impl Iterator<Item = &Binding> {
        self.incoming.iter().map(Arc::as_ref)
    }
}
