//! Carries out a change to the records, with all that follows from it.

use std::sync::Arc;

use super::{Policies, Policy, Record, RecordKey};
use crate::{
    routing::{ExchangeId, ExchangeKind, VhostId},
    topology::{Effects, ExchangeDefinition, Space, Topology, definitions::Behaviour, edit::Edit},
    wire::TableBuf,
};

/// The exchanges that every vhost starts with, and whether each is internal.
const BUILT_IN_EXCHANGES: [(&str, ExchangeKind, bool); 8] = [
    ("", ExchangeKind::Direct, false),
    ("amq.direct", ExchangeKind::Direct, false),
    ("amq.fanout", ExchangeKind::Fanout, false),
    ("amq.topic", ExchangeKind::Topic, false),
    ("amq.headers", ExchangeKind::Headers, false),
    ("amq.match", ExchangeKind::Headers, false),
    ("amq.rabbitmq.trace", ExchangeKind::Topic, true),
    ("amq.rabbitmq.log", ExchangeKind::Topic, true),
];

impl Topology {
    pub(in crate::topology) fn put(&mut self, record: &Record, effects: &mut impl Effects) {
        let key = record.key();
        self.note_record(&key, Some(record));
        self.records_version += 1;
        let is_new = self.records.insert(key, record.clone()).is_none();
        match record {
            Record::Vhost(vhost) if is_new => self.add_space(&vhost.name),
            Record::Policy(policy) => self.apply_policy(policy, true, effects),
            _ => {}
        }
    }

    pub(in crate::topology) fn remove(&mut self, key: &RecordKey, effects: &mut impl Effects) {
        self.note_record(key, None);
        self.records_version += 1;
        let children = match self.records.remove(key) {
            Some(Record::Vhost(vhost)) => {
                self.remove_space(&vhost.name, effects);
                self.keys_in(&vhost.name, None)
            }
            Some(Record::User(user)) => {
                self.vhosts().flat_map(|it| self.keys_in(&it.name, Some(&user.name))).collect()
            }
            Some(Record::Policy(policy)) => return self.apply_policy(&policy, false, effects),
            _ => return,
        };
        for key in children {
            self.records.remove(&key);
            self.note_record(&key, None);
        }
    }

    /// Those of the records that belong to a vhost, or to one user there.
    fn keys_in(&self, vhost: &str, user: Option<&str>) -> Vec<RecordKey> {
        let (name, first_user) = (|| vhost.to_owned(), || user.unwrap_or_default().to_owned());
        let firsts = [
            RecordKey::Permission { vhost: name(), user: first_user() },
            RecordKey::TopicPermission {
                vhost: name(),
                user: first_user(),
                exchange: String::new(),
            },
            RecordKey::Policy { vhost: name(), is_operator: false, name: String::new() },
        ];
        let belongs = |key: &&RecordKey| {
            let (its_vhost, its_user) = key.parents();
            its_vhost == Some(vhost) && (user.is_none() || its_user == user)
        };
        let from = |first| self.records.range(first..).map(|(key, _)| key).take_while(belongs);
        firsts.into_iter().flat_map(from).cloned().collect()
    }

    fn add_space(&mut self, name: &str) {
        let vhost = self.spaces.len() as VhostId;
        self.vhost_ids.insert(name.as_bytes(), vhost);
        self.spaces.push(Some(Box::new(Space { name: name.into(), ..Space::default() })));
        for (name, kind, internal) in BUILT_IN_EXCHANGES {
            let definition = ExchangeDefinition {
                vhost,
                name: name.into(),
                behaviour: Behaviour {
                    kind,
                    is_delaying: false,
                    hash_source: None,
                    alternate: None,
                },
                durable: true,
                auto_delete: false,
                internal,
                arguments: TableBuf::default(),
            };
            self.add_exchange(Arc::new(definition), None);
        }
    }

    fn remove_space(&mut self, name: &str, effects: &mut impl Effects) {
        let vhost = self.find_vhost(name.as_bytes()).expect("it has had a record");
        let exchanges = self.exchanges.iter().filter(|(_, it)| it.definition.vhost == vhost);
        for id in exchanges.map(|(id, _)| id as ExchangeId).collect::<Vec<_>>() {
            self.apply(&Edit::RemoveExchange(id), effects);
        }
        let queues = self.queues.iter().filter(|(_, it)| it.definition.vhost == vhost);
        self.apply(&Edit::RemoveQueues(queues.map(|(_, it)| it.id).collect()), effects);
        self.vhost_ids.remove(name.as_bytes());
        self.spaces[vhost as usize] = None;
    }

    /// Only what the policy matches, or what its predecessor governed, needs another look.
    fn apply_policy(&mut self, policy: &Arc<Policy>, exists: bool, effects: &mut impl Effects) {
        let vhost = self.find_vhost(policy.vhost.as_bytes()).expect("a policy goes with its vhost");
        let Space { policies: all, queues, exchanges, .. } =
            &mut **self.spaces[vhost as usize].as_mut().expect("as well");
        all.retain(|other| !other.is_named_as(policy));
        if exists {
            all.insert(all.partition_point(|other| other.outranks(policy)), policy.clone());
        }
        let mut slots = Vec::from_iter(queues.values().map(|id| id.slot));
        // The effects must come in the same order on every run, for a simulation to repeat.
        slots.sort_unstable();
        for slot in slots {
            let queue = &mut self.queues[slot as usize];
            let (definition, kind) = (&queue.definition, queue.definition.settings.kind);
            if definition.is_hidden
                || !(queue.policies.include(policy) || policy.governs(&definition.name, Some(kind)))
            {
                continue;
            }
            queue.policies = Policies::choose(all, &definition.name, Some(kind));
            let settings = queue.policies.settings(definition);
            if settings != queue.settings {
                effects.queue_changed(queue.id, &settings);
                self.refusing_queue_count -= usize::from(queue.may_refuse());
                queue.settings = settings;
                self.refusing_queue_count += usize::from(queue.may_refuse());
            }
        }
        for &id in exchanges.values() {
            let exchange = &mut self.exchanges[id as usize];
            let name = &exchange.definition.name;
            if exchange.policies.include(policy) || policy.governs(name, None) {
                exchange.set_policies(Policies::choose(all, name, None));
            }
        }
    }
}
