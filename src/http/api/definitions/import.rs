//! Turns a definitions file into intents, tries them all on a copy of the topology, and applies
//! them only if none fails. As in RabbitMQ it adds and replaces but never deletes, and it leaves
//! a queue or exchange that exists as it is.

use std::{borrow::Cow, collections::BTreeMap, fmt::Write, mem::take, sync::Arc};

use super::{file::File, is_built_in};
use crate::{
    admin::{Actor, Admin, Intent},
    encoding,
    http::api::{
        Error, Result, json,
        resources::{bindings, exchanges, parameters, policies, queues, topic_permissions, vhosts},
    },
    routing::HashMap,
    topology::{
        Topology,
        records::{Record, Vhost},
    },
    wire::{self, ReplyCode},
};

const MAX_FAULTS_SHOWN: usize = 50;
const PARAMETERS: &str = "parameters";
const BINDINGS: &str = "bindings";
/// It identifies the cluster that made the export.
const CLUSTER_ID: &str = "internal_cluster_id";

/// Finds the faults that do not depend on what the broker already holds: those of form.
pub fn check_form(text: &[u8]) -> Result<()> {
    parse(text).map(drop)
}

/// An empty file is what a failed export leaves, and importing it must not pass for success.
fn parse(text: &[u8]) -> Result<File> {
    if encoding::unmarked(text).is_ok_and(|it| it.trim_ascii().is_empty()) {
        return Err(Error::bad_request("not_json: the file is empty"));
    }
    json::parse(text)
}

/// Imports on the broker's own behalf. An error names the faults, and nothing has changed.
pub async fn import(admin: &Admin, text: &[u8]) -> Result<()> {
    import_as(admin, &Actor::Owner, None, text).await
}

/// With a `vhost`, everything goes there, and what belongs to no vhost is left out.
pub(super) async fn import_as(
    admin: &Admin,
    actor: &Actor,
    vhost: Option<&str>,
    text: &[u8],
) -> Result<()> {
    let (_turn, mut attempts) = (admin.importing.lock().await, 0);
    loop {
        let (mut file, copy) = (parse(text)?, admin.read(Topology::clone));
        let Plan { intents, places, mut faults, .. } = Plan::of(&mut file, actor, vhost, &copy);
        // An administrator may import what their own patterns would not let them declare.
        let rehearsed = match admin.rehearse(Cow::Owned(copy), &Actor::Owner, &intents) {
            Ok(rehearsed) if faults.is_empty() => rehearsed,
            rehearsed => {
                let failures = rehearsed.err().into_iter().flatten();
                faults.extend(failures.map(|it| (places[it.index], it.error.into())));
                return Err(refusal(faults, attempts > 0));
            }
        };
        attempts += 1;
        match admin.carry_out(rehearsed).await {
            Ok(_) => return Ok(()),
            Err(failed) if failed.is_worth_retrying(attempts) => {}
            Err(failed) => return Err(interruption(places[failed.index], &failed.error)),
        }
    }
}

/// A list of the file, and an index in it.
type Place = (&'static str, usize);

#[derive(Default)]
struct Plan<'a> {
    only_vhost: Option<&'a str>,
    intents: Vec<Intent<'a>>,
    /// Of each intent.
    places: Vec<Place>,
    faults: Vec<(Place, Error)>,
    /// As the intents so far leave them.
    vhosts: HashMap<String, Arc<Vhost>>,
}

impl<'a> Plan<'a> {
    fn of(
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

fn interruption((list, index): Place, error: &wire::Error) -> Error {
    let reason = format_args!("the import at {list}[{index}]: {}", error.reason());
    match error.code() {
        ReplyCode::InternalError => {
            Error::unavailable(format_args!("could not go on with {reason}"))
        }
        _ => Error::bad_request(format_args!("a change made meanwhile stopped {reason}")),
    }
}

fn refusal(mut faults: Vec<(Place, Error)>, has_begun: bool) -> Error {
    // Back into the file's order.
    faults.sort_by_key(|&((list, index), _)| (list == BINDINGS).then_some(index));
    let mut reason = String::from(match has_begun {
        true => "a change made meanwhile stopped the import:",
        false => "nothing was imported:",
    });
    for ((list, index), error) in faults.iter().take(MAX_FAULTS_SHOWN) {
        // One line each, whatever the names in it hold.
        let text = error.to_string().trim().replace(char::is_control, " ");
        _ = write!(reason, "\n{list}[{index}]: {text}");
    }
    if let more @ 1.. = faults.len().saturating_sub(MAX_FAULTS_SHOWN) {
        _ = write!(reason, "\nand {more} more");
    }
    Error::bad_request(reason)
}
