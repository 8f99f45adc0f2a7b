//! Policies and operator policies, which differ only in a flag.

use super::prelude::*;
use crate::{
    connection::Pattern,
    http::api::json::{Fields, Number},
    topology::records::{ApplyTo, Policies, Policy},
};

/// Whose policies a handler deals with.
pub const USERS: bool = false;
pub const OPERATORS: bool = true;

#[derive(Deserialize)]
pub struct Form {
    pattern: Pattern,
    definition: Fields,
    priority: Option<Number<i64>>,
    #[serde(rename = "apply-to")]
    apply_to: Option<ApplyTo>,
}

impl Form {
    pub fn record(self, vhost: &str, name: &str, is_operator: bool) -> Record {
        Record::Policy(Arc::new(Policy {
            vhost: vhost.into(),
            name: name.into(),
            is_operator,
            pattern: self.pattern,
            apply_to: self.apply_to.unwrap_or_default(),
            priority: self.priority.unwrap_or_default().0,
            definition: self.definition.0,
        }))
    }
}

pub async fn list<const WHOSE: bool>(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let rows = named(&call, topology, WHOSE).collect();
        listing::list(&call.query, rows, |it| it.name.as_bytes(), |out, it| write(out, it))
    })
}

pub async fn show<const WHOSE: bool>(call: Call) -> Result<Document> {
    call.admin.read(|topology| call.show(named(&call, topology, WHOSE).next(), write))
}

pub async fn put<const WHOSE: bool>(call: Call) -> Result<StatusCode> {
    call.put(call.form::<Form>()?.record(&call.path["vhost"], &call.path["name"], WHOSE)).await
}

pub async fn delete<const WHOSE: bool>(call: Call) -> Result<StatusCode> {
    let (vhost, name) = (call.path.owned("vhost"), call.path.owned("name"));
    call.remove(RecordKey::Policy { vhost, is_operator: WHOSE, name }).await
}

pub fn named<'a>(
    call: &Call,
    topology: &'a Topology,
    whose: bool,
) -> impl Iterator<Item = &'a Policy> {
    topology.policies().map(Arc::as_ref).filter(move |it| {
        it.is_operator == whose
            && call.path.allows("name", it.name.as_bytes())
            && call.covers(topology, &it.vhost)
    })
}

/// What a [`Form`] takes.
pub fn write_value(out: &mut Object, policy: &Policy) {
    out.put("pattern", policy.pattern.as_str())
        .put("apply-to", policy.apply_to)
        .put("definition", &policy.definition)
        .put("priority", policy.priority);
}

/// For the queue or exchange that they govern.
pub fn write_applied(out: &mut Object, policies: &Policies) {
    out.put_some("policy", policies.policy.as_ref().map(|it| &it.name))
        .put_some("operator_policy", policies.operator_policy.as_ref().map(|it| &it.name));
    let name = "effective_policy_definition";
    match (&policies.policy, &policies.operator_policy) {
        (None, None) => out.object(name, |_| {}),
        // Merging copies, which would be most of the work of a long list.
        (Some(only), None) | (None, Some(only)) => out.put(name, &only.definition),
        _ => out.put(name, policies.definition()),
    };
}

fn write(out: &mut Object, policy: &Policy) {
    write_value(out.put("vhost", &policy.vhost).put("name", &policy.name), policy);
}
