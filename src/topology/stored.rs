//! The durable part of the topology as keys and values. A definition is stored as the AMQP method
//! that would make it, and keys sort so that whatever a binding joins comes before it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Binding, DEFAULT_VHOST, ExchangeDefinition, QueueDefinition, Topology,
    command::is_reserved,
    queue_arguments::MAX_BYTES,
    records::{Record, RecordKey},
};
use crate::{
    routing::{Destination, QueueId, VhostId},
    wire::{Frame, Method, Table},
};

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
    let records = first.iter().map(|record| record_change(&record.key(), Some(record)));
    let changes: Vec<_> = records.chain([(vec![SEEDED], Some(Vec::new()))]).collect();
    definitions
        .extend(changes.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
    Some(changes)
}

fn record_change(key: &RecordKey, record: Option<&Record>) -> Change {
    let value = record.map(|record| serde_json::to_vec(record).expect("it has only string keys"));
    (postcard::to_extend(key, vec![RECORD]).expect("it is plain data"), value)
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
    let definition = QueueDefinition::new(0, name, Table::default());
    (key(QUEUE, DEFAULT_VHOST.as_bytes(), &definition.name), queue_value(serial, &definition))
}

impl Topology {
    pub(super) fn note_record(&mut self, key: &RecordKey, record: Option<&Record>) {
        self.note(true, |_| record_change(key, record));
    }

    pub(super) fn note_exchange(
        &mut self,
        definition: &ExchangeDefinition,
        waiting_room: Option<QueueId>,
        exists: bool,
    ) {
        let ExchangeDefinition {
            vhost,
            name,
            behaviour,
            durable,
            auto_delete,
            internal,
            arguments,
        } = definition;
        let is_built_in = name.is_empty() || is_reserved(name);
        self.note(*durable && !is_built_in, |topology| {
            let declare = Method::ExchangeDeclare {
                exchange: name,
                kind: behaviour.type_name().as_bytes(),
                passive: false,
                durable: true,
                auto_delete: *auto_delete,
                internal: *internal,
                no_wait: false,
                arguments: arguments.as_table(),
            };
            let vhost = topology.stored_vhost(*vhost);
            let mut value = encode(&declare, Vec::new());
            value.extend(waiting_room.iter().flat_map(|id| id.serial.to_le_bytes()));
            (key(EXCHANGE, vhost, name), exists.then_some(value))
        });
    }

    pub(super) fn note_queue(&mut self, serial: u64, definition: &QueueDefinition, exists: bool) {
        self.note(definition.durable, |topology| {
            let vhost = topology.stored_vhost(definition.vhost);
            (key(QUEUE, vhost, &definition.name), exists.then(|| queue_value(serial, definition)))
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
        self.note(is_durable, |topology| {
            let from = &topology.exchanges[binding.source as usize].definition;
            let (source, routing_key) = (&*from.name, &*binding.key);
            let (no_wait, arguments) = (false, binding.arguments.as_table());
            let destination = &**topology.name_of(binding.destination);
            let bind = match binding.destination {
                Destination::Queue(_) => {
                    let (queue, exchange) = (destination, source);
                    Method::QueueBind { queue, exchange, routing_key, no_wait, arguments }
                }
                Destination::Exchange(_) => {
                    Method::ExchangeBind { destination, source, routing_key, no_wait, arguments }
                }
            };
            let vhost = topology.stored_vhost(from.vhost);
            (encode(&bind, key(BINDING, vhost, &[])), exists.then(Vec::new))
        });
    }

    fn stored_vhost(&self, vhost: VhostId) -> &[u8] {
        self.vhost_name(vhost).expect("a vhost outlives all that is in it")
    }

    fn note(&mut self, is_durable: bool, change: impl FnOnce(&Self) -> Change) {
        self.journal.is_durable |= is_durable;
        if let Some(mut changes) = self.journal.changes.take_if(|_| is_durable) {
            changes.push(change(self));
            self.journal.changes = Some(changes);
        }
    }
}

fn queue_value(serial: u64, definition: &QueueDefinition) -> Vec<u8> {
    let declare = Method::QueueDeclare {
        queue: &definition.name,
        passive: false,
        durable: true,
        exclusive: false,
        auto_delete: definition.auto_delete,
        no_wait: false,
        arguments: definition.arguments.as_table(),
    };
    encode(&declare, serial.to_le_bytes().into())
}

fn key(kind: u8, vhost: &[u8], name: &[u8]) -> Vec<u8> {
    [&[kind, vhost.len() as u8], vhost, name].concat()
}

fn encode(method: &Method<'_>, mut prefix: Vec<u8>) -> Vec<u8> {
    method.encode(0, &mut prefix);
    prefix
}
