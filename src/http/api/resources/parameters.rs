//! A vhost's parameters, which is how RabbitMQ stores and exports its limits and its operator
//! policies. The parameters of plugins have no meaning here, and are refused.

use serde_json::Value;

use super::{
    limits::Limited,
    policies::{self, OPERATORS},
    prelude::*,
};
use crate::{
    http::api::json::Fields,
    topology::records::{Policy, Vhost},
};

const LIMITS: &str = "vhost-limits";
const OPERATOR_POLICY: &str = "operator_policy";

#[derive(Deserialize)]
pub struct Form {
    pub value: Value,
}

#[derive(Clone, Copy)]
pub enum Parameter<'a> {
    Limits(&'a Vhost),
    OperatorPolicy(&'a Policy),
}

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let rows = named(&call, topology).collect();
        listing::list(&call.query, rows, |it| it.name().as_bytes(), |out, it| it.write(out))
    })
}

pub async fn show(call: Call) -> Result<Document> {
    call.admin.read(|topology| call.show(named(&call, topology).next(), |out, it| it.write(out)))
}

pub async fn put(call: Call) -> Result<StatusCode> {
    let (Form { value }, path) = (call.form()?, &call.path);
    call.put_with(|topology| {
        let vhost = topology.vhost_record(&path["vhost"]).ok_or_else(Error::not_found)?;
        record(vhost, &path["component"], &path["name"], value.clone())
    })
    .await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    if &call.path["component"] == OPERATOR_POLICY {
        return policies::delete::<OPERATORS>(call).await;
    }
    call.put_with(|topology| match named(&call, topology).next() {
        Some(Parameter::Limits(vhost)) => record(vhost, LIMITS, "", Value::Null),
        _ => Err(Error::not_found()),
    })
    .await
}

pub fn record(vhost: &Vhost, component: &str, name: &str, value: Value) -> Result<Record> {
    match component {
        LIMITS => {
            let mut vhost = vhost.clone();
            vhost.set_limits(Fields::try_from(value).map_err(Error::bad_request)?)?;
            Ok(Record::Vhost(vhost.into()))
        }
        OPERATOR_POLICY => {
            let form = policies::Form::deserialize(value).map_err(Error::bad_request)?;
            Ok(form.record(&vhost.name, name, OPERATORS))
        }
        _ => Err(Error::bad_request(format_args!("{component} parameters are not supported"))),
    }
}

pub fn named<'a>(call: &Call, topology: &'a Topology) -> impl Iterator<Item = Parameter<'a>> {
    let limited = topology.vhosts().filter(|it| it.has_limits() && call.covers(topology, &it.name));
    let policies = policies::named(call, topology, OPERATORS).map(Parameter::OperatorPolicy);
    limited.map(|it| Parameter::Limits(it)).chain(policies).filter(|it| {
        call.path.allows("component", it.component().as_bytes())
            && call.path.allows("name", it.name().as_bytes())
    })
}

impl<'a> Parameter<'a> {
    pub fn vhost(self) -> &'a str {
        match self {
            Self::Limits(vhost) => &vhost.name,
            Self::OperatorPolicy(policy) => &policy.vhost,
        }
    }

    fn component(self) -> &'static str {
        if matches!(self, Self::Limits(_)) { LIMITS } else { OPERATOR_POLICY }
    }

    fn name(self) -> &'a str {
        if let Self::OperatorPolicy(policy) = self { &policy.name } else { "limits" }
    }

    pub fn write_definition(self, out: &mut Object) {
        out.put("component", self.component()).put("name", self.name());
        out.object("value", |out| match self {
            Self::Limits(vhost) => vhost.write_limits(out),
            Self::OperatorPolicy(policy) => policies::write_value(out, policy),
        });
    }

    fn write(self, out: &mut Object) {
        self.write_definition(out.put("vhost", self.vhost()));
    }
}
