//! The durable part of the topology as keys and values. A definition is stored as the AMQP method
//! that would make it, and keys sort so that whatever a binding joins comes before it.
//! In a cluster all of the topology is stored, since a node's stop ends only what was on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Binding, DEFAULT_VHOST, ExchangeDefinition, Queue, QueueDefinition, Topology,
    cluster::{Home, Standing},
    queue_arguments::MAX_BYTES,
    records::{Record, RecordKey},
};
use crate::{
    routing::{Destination, QueueId, VhostId},
    wire::{Frame, Method, Table},
};

type Entry = (Vec<u8>, Vec<u8>);
pub type Definitions = BTreeMap<Vec<u8>, Vec<u8>>;
/// A key, with its new value or `None` to remove it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

/// The first byte of a key. The vhost follows, and then a name or a binding's method.
const EXCHANGE: u8 = 1;
const QUEUE: u8 = 2;
const BINDING: u8 = 3;
/// A [`RecordKey`] follows this one, and the value is the [`Record`] in JSON.
const RECORD: u8 = 4;
/// The whole key of a mark that the folder has had its first records.
const SEEDED: u8 = 5;
/// The whole key of the node's [`Standing`] in its cluster.
const STANDING: u8 = 6;
/// A queue's serial follows this one, and the value is its [`Home`].
const HOME: u8 = 7;

/// What the edit being applied has done to durable things.
#[derive(Clone, Default)]
pub(super) struct Journal {
    pub is_durable: bool,
    /// `Some` on the one copy that made the edit.
    pub changes: Option<Vec<Change>>,
}

/// A stored definition, decoded.
pub(super) struct Stored<'a> {
    pub vhost: &'a [u8],
    pub method: Method<'a>,
    /// Of a queue, or of an exchange's waiting room.
    pub serial: Option<u64>,
}

impl<'a> Stored<'a> {
    pub fn decode(key: &'a [u8], value: &'a [u8]) -> Option<Self> {
        let (&[kind, vhost_len], rest) = key.split_first_chunk()?;
        let (vhost, rest) = rest.split_at_checked(vhost_len.into())?;
        let (serial, frame) = match kind {
            QUEUE => {
                value.split_first_chunk().map(|(it, rest)| (Some(u64::from_le_bytes(*it)), rest))?
            }
            BINDING => (None, rest),
            EXCHANGE => (None, value),
            _ => return None,
        };
        let parsed = Frame::parse(frame, usize::MAX).ok()??;
        let waiting_room = frame[parsed.size()..].try_into().map(u64::from_le_bytes).ok();
        Some(Self {
            vhost,
            method: Method::decode(parsed.payload).ok()?,
            serial: serial.or(waiting_room),
        })
    }
}

/// Vhosts and users come before what refers to them.
pub(super) fn records(definitions: &Definitions) -> impl Iterator<Item = Record> {
    definitions.range(vec![RECORD]..vec![SEEDED]).filter_map(|(_, value)| {
        let unreadable = |error: &_| tracing::error!("leaving out a stored record: {error}");
        serde_json::from_slice(value).inspect_err(unreadable).ok()
    })
}

/// Adds the `first` records unless that has been done, and returns the changes to be stored.
pub fn seed(definitions: &mut Definitions, first: &[Record]) -> Option<Vec<Change>> {
    // If only the mark was lost to damage, a deleted default user must not come back.
    if definitions.range(vec![RECORD]..).next().is_some() {
        return None;
    }
    let entries = Vec::from_iter(first.iter().map(record_entry).chain([(vec![SEEDED], vec![])]));
    definitions.extend(entries.clone());
    Some(entries.into_iter().map(|(key, value)| (key, Some(value))).collect())
}

pub(super) fn record_key(key: &RecordKey) -> Vec<u8> {
    packed(key, vec![RECORD])
}

pub(super) fn record_value(record: &Record) -> Vec<u8> {
    serde_json::to_vec(record).expect("it has only string keys")
}

fn record_entry(record: &Record) -> Entry {
    (record_key(&record.key()), record_value(record))
}

pub(super) fn standing(definitions: &Definitions) -> Option<Standing> {
    postcard::from_bytes(definitions.get(&[STANDING][..])?).ok()
}

pub(super) fn home(definitions: &Definitions, serial: u64) -> Option<Home> {
    postcard::from_bytes(definitions.get(&packed(&serial, vec![HOME]))?).ok()
}

fn home_entry(serial: u64, home: Option<&Home>) -> Entry {
    (packed(&serial, vec![HOME]), home.map(|it| packed(it, vec![])).unwrap_or_default())
}

/// Those of waiting rooms too.
pub fn queue_serials(definitions: &Definitions) -> BTreeSet<u64> {
    declarations(definitions).filter_map(|stored| stored.serial).collect()
}

pub fn serials_with_byte_limit(definitions: &Definitions) -> BTreeSet<u64> {
    let has_limit = |stored: &Stored<'_>| {
        matches!(stored.method, Method::QueueDeclare { arguments, .. }
            if arguments.get(MAX_BYTES).is_some())
    };
    declarations(definitions).filter(has_limit).filter_map(|stored| stored.serial).collect()
}

fn declarations(definitions: &Definitions) -> impl Iterator<Item = Stored<'_>> {
    definitions.range(..vec![BINDING]).filter_map(|(key, value)| Stored::decode(key, value))
}

/// A queue for messages that have outlived the definition of their own.
pub fn stand_in_queue(serial: u64) -> (Vec<u8>, Vec<u8>) {
    let name = format!("salvaged-{serial}").as_str().into();
    let queue =
        QueueDefinition { durable: true, ..QueueDefinition::new(0, name, Table::default()) };
    queue_entry(DEFAULT_VHOST.as_bytes(), serial, &queue)
}

impl Topology {
    /// All that a node of a cluster stores.
    pub fn definitions(&self) -> Definitions {
        let mut all = Definitions::from_iter(self.records().map(record_entry));
        for exchange in self.exchanges() {
            let declared = Some(&exchange.definition).filter(|it| !it.is_built_in());
            all.extend(declared.map(|it| self.exchange_entry(it, exchange.waiting_room)));
            all.extend(exchange.outgoing().map(|binding| self.binding_entry(binding)));
        }
        for (Queue { id, definition, .. }, home) in self.homes() {
            let queue = queue_entry(self.stored_vhost(definition.vhost), id.serial, definition);
            all.extend([queue, home_entry(id.serial, Some(home))]);
        }
        all.extend([self.standing_entry()]);
        all
    }

    pub(super) fn note_record(&mut self, key: &RecordKey, record: Option<&Record>) {
        let value = || record.map(record_value).unwrap_or_default();
        self.note(true, record.is_some(), |_| (record_key(key), value()));
    }

    pub(super) fn note_standing(&mut self) {
        self.note(true, true, Self::standing_entry);
    }

    pub(super) fn note_home(&mut self, serial: u64, home: Option<&Home>) {
        self.note(true, home.is_some(), |_| home_entry(serial, home));
    }

    pub(super) fn note_exchange(
        &mut self,
        definition: &ExchangeDefinition,
        waiting_room: Option<QueueId>,
        exists: bool,
    ) {
        if !definition.is_built_in() {
            self.note(definition.durable, exists, |it| it.exchange_entry(definition, waiting_room));
        }
    }

    pub(super) fn note_queue(&mut self, serial: u64, definition: &QueueDefinition, exists: bool) {
        self.note(definition.durable, exists, |topology| {
            queue_entry(topology.stored_vhost(definition.vhost), serial, definition)
        });
    }

    /// Both of the binding's ends must still exist.
    pub(super) fn note_binding(&mut self, binding: &Binding, exists: bool) {
        let reaches_durable = match binding.destination {
            Destination::Queue(id) => id.durable,
            Destination::Exchange(id) => self.exchanges[id as usize].definition.durable,
        };
        let is_durable =
            reaches_durable && self.exchanges[binding.source as usize].definition.durable;
        self.note(is_durable, exists, |topology| topology.binding_entry(binding));
    }

    fn standing_entry(&self) -> Entry {
        (vec![STANDING], packed(&self.cluster().expect("it is in a cluster").standing, vec![]))
    }

    fn exchange_entry(
        &self,
        exchange: &ExchangeDefinition,
        waiting_room: Option<QueueId>,
    ) -> Entry {
        let mut value = encode(&exchange.declare(), Vec::new());
        value.extend(waiting_room.iter().flat_map(|id| id.serial.to_le_bytes()));
        (key(EXCHANGE, self.stored_vhost(exchange.vhost), &exchange.name), value)
    }

    fn binding_entry(&self, binding: &Binding) -> Entry {
        let from = &self.exchanges[binding.source as usize].definition;
        let (source, routing_key) = (&*from.name, &*binding.key);
        let (no_wait, arguments) = (false, binding.arguments.as_table());
        let destination = &**self.name_of(binding.destination);
        let bind = match binding.destination {
            Destination::Queue(_) => {
                let (queue, exchange) = (destination, source);
                Method::QueueBind { queue, exchange, routing_key, no_wait, arguments }
            }
            Destination::Exchange(_) => {
                Method::ExchangeBind { destination, source, routing_key, no_wait, arguments }
            }
        };
        (encode(&bind, key(BINDING, self.stored_vhost(from.vhost), &[])), Vec::new())
    }

    fn stored_vhost(&self, vhost: VhostId) -> &[u8] {
        self.vhost_name(vhost).expect("a vhost outlives all that is in it")
    }

    fn note(&mut self, is_durable: bool, exists: bool, entry: impl FnOnce(&Self) -> Entry) {
        let is_stored = is_durable || self.cluster.is_some();
        self.journal.is_durable |= is_stored;
        if let Some(mut changes) = self.journal.changes.take_if(|_| is_stored) {
            let (key, value) = entry(self);
            changes.push((key, exists.then_some(value)));
            self.journal.changes = Some(changes);
        }
    }
}

fn queue_entry(vhost: &[u8], serial: u64, queue: &QueueDefinition) -> Entry {
    (key(QUEUE, vhost, &queue.name), encode(&queue.declare(), serial.to_le_bytes().into()))
}

fn packed(value: &impl Serialize, prefix: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, prefix).expect("it is plain data")
}

fn key(kind: u8, vhost: &[u8], name: &[u8]) -> Vec<u8> {
    [&[kind, vhost.len() as u8], vhost, name].concat()
}

pub(super) fn encode(method: &Method<'_>, mut prefix: Vec<u8>) -> Vec<u8> {
    method.encode(0, &mut prefix);
    prefix
}
