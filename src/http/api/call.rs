//! A request that has been admitted, and what most handlers do with one.

use std::{collections::BTreeMap, sync::Arc};

use axum::extract::RawPathParams;
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::{
    Error, Rates, Result, Sessions,
    caller::{Access, Caller},
    json::{self, Document, Object, Short},
    query::Query,
};
use crate::{
    admin::{Admin, Intent},
    http::Door,
    routing::VhostId,
    topology::{
        Topology,
        records::{Record, RecordKey, Vhost},
    },
    wire::Method,
};

pub struct Call {
    pub admin: Arc<Admin>,
    pub rates: Arc<Rates>,
    pub sessions: Arc<Sessions>,
    pub door: Door,
    pub caller: Caller,
    pub access: Access,
    pub path: Path,
    pub query: Query,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The vhosts that a call is about.
pub type Scope<'a> = BTreeMap<VhostId, &'a Vhost>;

impl Call {
    pub fn form<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&self.body)
    }

    /// The vhost in the path or, without one, all that the route shows to the caller.
    pub fn scope<'a>(&self, topology: &'a Topology) -> Result<Scope<'a>> {
        let vhosts = match self.path.get("vhost") {
            Some(name) => vec![&**topology.vhost_record(name).ok_or_else(Error::not_found)?],
            None => topology.vhosts().map(Arc::as_ref).collect(),
        };
        let reached =
            vhosts.into_iter().filter(|it| self.caller.reaches(topology, &it.name, self.access));
        Ok(reached.filter_map(|it| Some((topology.find_vhost(it.name.as_bytes())?, it))).collect())
    }

    /// The same, for a record that names its vhost.
    pub fn covers(&self, topology: &Topology, vhost: &str) -> bool {
        self.path.allows("vhost", vhost.as_bytes())
            && self.caller.reaches(topology, vhost, self.access)
    }

    /// Fails if the path names a vhost or user that does not exist.
    pub fn check_parents(&self, topology: &Topology) -> Result<()> {
        let exist = self.path.get("vhost").is_none_or(|it| topology.vhost_record(it).is_some())
            && self.path.get("user").is_none_or(|it| topology.user(it).is_some());
        exist.then_some(()).ok_or_else(Error::not_found)
    }

    /// Answers with one object, or with 404.
    pub fn show<T>(
        &self,
        found: Option<T>,
        write: impl FnOnce(&mut Object, T),
    ) -> Result<Document> {
        let found = found.ok_or_else(Error::not_found)?;
        Ok(json::object(&self.query.columns(), |out| write(out, found)))
    }

    pub async fn put(&self, record: Record) -> Result<StatusCode> {
        self.put_with(|_| Ok(record.clone())).await
    }

    /// For a record that is made from the one that it replaces.
    pub async fn put_with(&self, make: impl Fn(&Topology) -> Result<Record>) -> Result<StatusCode> {
        self.revise(|topology| Ok(vec![Intent::replace(topology, make(topology)?)])).await
    }

    /// Plans again if another change gets in between. It answers 201 if the first record is new.
    pub async fn revise(
        &self,
        plan: impl Fn(&Topology) -> Result<Vec<Intent<'static>>>,
    ) -> Result<StatusCode> {
        let mut attempts = 0;
        loop {
            let intents = self.admin.read(&plan)?;
            let is_new = matches!(intents.first(), Some(Intent::Revise { seen: None, .. }));
            attempts += 1;
            match self.admin.apply_all(&self.caller.actor, &intents).await {
                Ok(_) => return Ok(created_if(is_new)),
                Err(failed) if failed.is_worth_retrying(attempts) => {}
                Err(failed) => return Err(failed.error.into()),
            }
        }
    }

    pub async fn remove(&self, key: RecordKey) -> Result<StatusCode> {
        self.apply(Intent::Remove(key)).await?;
        Ok(StatusCode::NO_CONTENT)
    }

    /// Carries out a method in the path's vhost, and tells whether it changed anything.
    pub async fn execute(&self, method: Method<'_>) -> Result<bool> {
        self.apply(Intent::Method(&self.path["vhost"], method)).await
    }

    async fn apply(&self, intent: Intent<'_>) -> Result<bool> {
        Ok(self.admin.apply(&self.caller.actor, &intent).await?)
    }
}

pub fn created_if(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::NO_CONTENT }
}

/// The decoded parameters of a route's path. Indexing is for those that the route always has.
pub struct Path(Vec<(String, Short)>);

impl Path {
    pub fn new(parameters: &RawPathParams, query: &Query) -> Result<Self> {
        // Browsers resolve `.` and `..` in a path however they are escaped.
        let prefix = query.text("name_prefix").unwrap_or_default();
        let checked = |(name, value): (&str, &str)| {
            let value = Short::of_any_length(value.strip_prefix(prefix).unwrap_or(value).into());
            // A binding's key comes escaped, and is only ever compared.
            if name != "key" {
                Short::check(&value).map_err(Error::bad_request)?;
            }
            Ok((name.into(), value))
        };
        parameters.iter().map(checked).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(Short::as_str)
    }

    /// A parameter that names a queue or an exchange, which need not be UTF-8.
    pub fn bytes(&self, name: &str) -> &[u8] {
        self.find(name).expect("the route has this parameter")
    }

    fn find(&self, name: &str) -> Option<&Short> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Whether the parameter is absent or has this value.
    pub fn allows(&self, name: &str, value: &[u8]) -> bool {
        self.get(name).is_none_or(|wanted| wanted.as_bytes() == value)
    }

    pub fn owned(&self, name: &str) -> String {
        self[name].into()
    }

    /// A parameter that names an exchange, where `amq.default` stands for the empty name.
    pub fn exchange(&self, name: &str) -> &[u8] {
        if &self[name] == crate::connection::DEFAULT_EXCHANGE { b"" } else { self.bytes(name) }
    }

    /// The vhost and the name of a queue.
    pub fn queue(&self) -> (&str, &[u8]) {
        (&self["vhost"], self.bytes("name"))
    }
}

impl std::ops::Index<&str> for Path {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.get(name).expect("the route has this parameter")
    }
}
