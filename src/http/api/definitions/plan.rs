//! Turns a definitions file into intents. As in RabbitMQ they add and replace but never delete, and
//! they leave a queue or exchange that exists as it is.

use std::{collections::BTreeMap, mem::take, sync::Arc};

use super::{file::File, is_built_in};
use crate::{
    admin::{Actor, Intent},
    http::api::{
        Error, Result,
        resources::{bindings, exchanges, parameters, policies, queues, topic_permissions, vhosts},
    },
    routing::HashMap,
    topology::{
        Topology,
        records::{Record, Vhost},
    },
};

const PARAMETERS: &str = "parameters";
pub const BINDINGS: &str = "bindings";
/// It identifies the cluster that made the export.
const CLUSTER_ID: &str = "internal_cluster_id";

/// A list of the file, and an index in it.
pub type Place = (&'static str, usize);

#[derive(Default)]
pub struct Plan<'a> {
    only_vhost: Option<&'a str>,
    pub intents: Vec<Intent<'a>>,
    /// Of each intent.
    pub places: Vec<Place>,
    pub faults: Vec<(Place, Error)>,
    /// As the intents so far leave them.
    vhosts: HashMap<String, Arc<Vhost>>,
}

impl<'a> Plan<'a> {
    pub fn of(
        file: &'a mut File,
        actor: &Actor,
        only_vhost: Option<&'a str>,
        topology: &Topology,
    ) -> Self {
        let mut plan = Self { only_vhost, ..Self::default() };
        if only_vhost.is_none() {
            plan.add_accounts(file, actor, topology);
        }
        plan.add_settings(file, topology);
        plan.add_topology(file, topology);
        plan.add_bindings(file);
        plan.defer_queue_limits();
        plan.guard_accounts(topology);
        plan
    }

    fn add_accounts(&mut self, file: &mut File, actor: &Actor, topology: &Topology) {
        self.add("users", take(&mut file.users), |_, it| {
            Ok([Intent::Put(it.form.record(it.name.as_str(), topology)?)])
        });
        self.add("vhosts", take(&mut file.vhosts), |plan, it| {
            let (name, old) = (it.name.as_str(), plan.vhost(it.name.as_str(), topology));
            let mut vhost = vhosts::draft(name, old);
            it.form.update(&mut vhost)?;
            let grant = vhosts::grant(actor, name).filter(|_| old.is_none());
            Ok([Record::Vhost(vhost.into())].into_iter().chain(grant).map(Intent::Put))
        });
        self.add("permissions", take(&mut file.permissions), |_, it| {
            Ok([Intent::Put(Record::Permission(it.into()))])
        });
        self.add("topic_permissions", take(&mut file.topic_permissions), |_, it| {
            Ok([Intent::Put(topic_permissions::record(it)?)])
        });
        self.add("global_parameters", take(&mut file.global_parameters), |_, it| {
            Ok((it.name != CLUSTER_ID).then(|| Intent::Put(Record::GlobalParameter(it.into()))))
        });
    }

    /// Policies come before queues, so that each queue is matched once.
    fn add_settings(&mut self, file: &mut File, topology: &Topology) {
        self.add(PARAMETERS, take(&mut file.parameters), |plan, it| {
            let name = plan.vhost_name(&it.vhost)?;
            let missing = || Error::bad_request(format_args!("vhost '{name}' does not exist"));
            let (vhost, parameter) = (plan.vhost(name, topology).ok_or_else(missing)?, it.form);
            let record = parameters::record(
                vhost,
                &parameter.component,
                it.name.as_str(),
                parameter.form.value,
            );
            Ok([Intent::Put(record?)])
        });
        self.add("policies", take(&mut file.policies), |plan, it| {
            let vhost = plan.vhost_name(&it.vhost)?;
            Ok([Intent::Put(it.form.record(vhost, it.name.as_str(), policies::USERS))])
        });
    }

    fn add_topology(&mut self, file: &'a File, topology: &Topology) {
        self.add("exchanges", &file.exchanges, |plan, it| {
            let vhost = plan.vhost_name(&it.vhost)?;
            let is_new =
                !is_built_in(&it.name) && exchanges::named(topology, vhost, &it.name).is_none();
            Ok(is_new.then(|| Intent::Method(vhost, it.form.declare(&it.name))))
        });
        self.add("queues", &file.queues, |plan, it| {
            let vhost = plan.vhost_name(&it.vhost)?;
            let is_new =
                !is_built_in(&it.name) && queues::named(topology, vhost, &it.name).is_none();
            Ok(is_new.then(|| Intent::Method(vhost, it.form.declare(&it.name))))
        });
    }

    /// In order, since each copy of the topology keeps them in a tree, and a large one is several
    /// times slower to fill at random.
    fn add_bindings(&mut self, file: &'a File) {
        let mut rows = Vec::with_capacity(file.bindings.len());
        for (index, it) in file.bindings.iter().enumerate() {
            match self.vhost_name(&it.vhost) {
                Ok(vhost) => rows.push((index, it.row(vhost))),
                Err(error) => self.faults.push(((BINDINGS, index), error)),
            }
        }
        rows.retain(|(_, row)| {
            !(row.source.is_empty()
                || row.kind == bindings::Kind::Queue && is_built_in(row.destination))
        });
        rows.sort_by_key(|(_, row)| row.order());
        for (index, row) in rows {
            self.push((BINDINGS, index), Intent::Method(row.vhost, row.bind()));
        }
    }

    /// A limit may have been lowered below the number of queues, so the file's own holds last.
    fn defer_queue_limits(&mut self) {
        for index in 0..self.intents.len() {
            if let place @ (PARAMETERS, _) = self.places[index]
                && let Intent::Put(Record::Vhost(vhost)) = &mut self.intents[index]
            {
                let limited = vhost.clone();
                Arc::make_mut(vhost).max_queues = None;
                self.push(place, Intent::Put(Record::Vhost(limited)));
            }
        }
    }

    /// Users and vhosts keep what the file leaves out, which must not undo a change made meanwhile.
    fn guard_accounts(&mut self, topology: &Topology) {
        let mut latest = BTreeMap::new();
        for intent in &mut self.intents {
            if let Intent::Put(new @ (Record::User(_) | Record::Vhost(_))) = intent {
                let (key, new) = (new.key(), new.clone());
                let seen = latest.insert(key.clone(), new.clone());
                let seen = seen.or_else(|| topology.record(&key).cloned());
                *intent = Intent::Revise { key, seen, new: Some(new) };
            }
        }
    }

    fn add<T, I: IntoIterator<Item = Intent<'a>>>(
        &mut self,
        list: &'static str,
        entries: impl IntoIterator<Item = T>,
        intents_of: impl Fn(&Self, T) -> Result<I>,
    ) {
        for (index, entry) in entries.into_iter().enumerate() {
            match intents_of(self, entry) {
                Ok(intents) => intents.into_iter().for_each(|it| self.push((list, index), it)),
                Err(error) => self.faults.push(((list, index), error)),
            }
        }
    }

    fn push(&mut self, place: Place, intent: Intent<'a>) {
        if let Intent::Put(Record::Vhost(vhost)) = &intent {
            self.vhosts.insert(vhost.name.clone(), vhost.clone());
        }
        self.intents.push(intent);
        self.places.push(place);
    }

    fn vhost_name<'b>(&self, stated: &'b Option<String>) -> Result<&'b str>
    where
        'a: 'b,
    {
        let missing = || Error::bad_request("no vhost is named, here or in the URL");
        self.only_vhost.or(stated.as_deref()).ok_or_else(missing)
    }

    fn vhost<'b>(&'b self, name: &str, topology: &'b Topology) -> Option<&'b Vhost> {
        self.vhosts.get(name).or_else(|| topology.vhost_record(name)).map(Arc::as_ref)
    }
}
