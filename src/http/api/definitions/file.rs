//! What is read of a definitions file. Any list may be missing, and other keys are ignored.

use serde::Deserialize;

use crate::{
    connection::Permission,
    http::api::{
        json::{Arguments, Short},
        resources::{bindings, exchanges, parameters, policies, queues, users, vhosts},
    },
    topology::records::{GlobalParameter, TopicPatterns},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub users: Vec<Named<users::Form>>,
    pub vhosts: Vec<Named<vhosts::Form>>,
    pub permissions: Vec<Permission>,
    pub topic_permissions: Vec<TopicPatterns>,
    pub global_parameters: Vec<GlobalParameter>,
    pub parameters: Vec<Named<Parameter>>,
    pub policies: Vec<Named<policies::Form>>,
    pub exchanges: Vec<Named<exchanges::Form>>,
    pub queues: Vec<Named<queues::Form>>,
    pub bindings: Vec<Binding>,
}

/// The body of a PUT, together with what its path would say.
#[derive(Deserialize)]
pub struct Named<F> {
    pub vhost: Option<String>,
    pub name: Short,
    #[serde(flatten)]
    pub form: F,
}

#[derive(Deserialize)]
pub struct Parameter {
    pub component: String,
    #[serde(flatten)]
    pub form: parameters::Form,
}

/// Spelt out, since flattening buffers every field and a file can have very many of these.
#[derive(Deserialize)]
pub struct Binding {
    pub vhost: Option<String>,
    pub source: Short,
    pub destination: Short,
    pub destination_type: bindings::Kind,
    #[serde(default)]
    pub routing_key: Short,
    #[serde(default)]
    pub arguments: Arguments,
}

impl Binding {
    pub fn row<'a>(&'a self, vhost: &'a str) -> bindings::Row<'a> {
        bindings::Row {
            vhost,
            source: &self.source,
            kind: self.destination_type,
            destination: &self.destination,
            key: &self.routing_key,
            arguments: self.arguments.as_table(),
        }
    }
}
