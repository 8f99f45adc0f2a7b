//! Makes the topology that of another node, and touches only what differs.

use std::sync::Arc;

use super::{Batch, Standing};
use crate::{
    topology::{
        Effects,
        edit::Edit,
        stored::{self, Definitions, Stored},
    },
    wire::Method,
};

impl<E: Effects> Batch<'_, E> {
    pub fn install(&mut self, target: &Definitions) {
        let present = self.topology().definitions();
        // Bindings go before their ends.
        for (key, value) in present.iter().rev().filter(|(key, it)| target.get(*key) != Some(it)) {
            if let Some(edit) = Stored::decode(key, value).and_then(|it| self.removal(&it)) {
                self.edit(edit);
            }
        }
        for record in stored::records(&present) {
            let key = record.key();
            if !target.contains_key(&stored::record_key(&key))
                && self.topology().record(&key).is_some()
            {
                self.edit(Edit::Remove(key));
            }
        }
        // A removal may have taken more with it.
        let present = self.topology().definitions();
        let mut missing = target.clone();
        missing.retain(|key, value| present.get(key) != Some(value));
        for record in stored::records(&missing) {
            if let Ok(edit) = self.topology().plan_put(&record) {
                self.edit(edit);
            }
        }
        for stored in missing.iter().filter_map(|(key, value)| Stored::decode(key, value)) {
            if let Some(edit) = self.topology().plan_stored(&stored, target, |_| None) {
                self.edit(edit);
            }
        }
        let moved = self.topology().homes().filter_map(|(queue, home)| {
            let new = stored::home(target, queue.id.serial).filter(|it| it != home)?;
            Some(Edit::Rehome(queue.id.slot, Arc::new(new)))
        });
        Vec::from_iter(moved).into_iter().for_each(|edit| self.edit(edit));
        let theirs = stored::standing(target).expect("a cluster's definitions have one");
        self.edit(Edit::Stand(Arc::new(Standing { me: self.standing().me, ..theirs })));
    }

    fn removal(&self, stored: &Stored<'_>) -> Option<Edit> {
        let topology = self.topology();
        let vhost = topology.find_vhost(stored.vhost)?;
        match stored.method {
            Method::ExchangeDeclare { exchange, .. } => {
                Some(Edit::RemoveExchange(topology.exchange_named(vhost, exchange)?.key.slot))
            }
            Method::QueueDeclare { queue, .. } => {
                Some(Edit::RemoveQueues(vec![topology.queue_named(vhost, queue)?]))
            }
            _ => topology
                .stored_binding(stored)
                .filter(|it| topology.has_binding(it))
                .map(Edit::Unbind),
        }
    }
}
