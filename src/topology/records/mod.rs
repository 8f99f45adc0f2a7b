//! What operators define: vhosts, users, permissions, policies and parameters. Each is put or
//! removed whole, and stored as JSON.

mod apply;
mod password;
mod plan;
mod policy;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    connection::{Gauge, Pattern, Permission, TopicRules},
    wire::{Error, Result},
};
pub use password::{Algorithm, PasswordHash};
pub use policy::{ApplyTo, Policies, Policy};

pub type Json = serde_json::Value;
pub type JsonMap = serde_json::Map<String, Json>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Vhost(Arc<Vhost>),
    User(Arc<User>),
    Permission(Arc<Permission>),
    TopicPermission(Arc<TopicPermission>),
    Policy(Arc<Policy>),
    GlobalParameter(Arc<GlobalParameter>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RecordKey {
    Vhost(String),
    User(String),
    Permission { vhost: String, user: String },
    TopicPermission { vhost: String, user: String, exchange: String },
    Policy { vhost: String, is_operator: bool, name: String },
    GlobalParameter(String),
}

impl Record {
    pub fn key(&self) -> RecordKey {
        match self {
            Self::Vhost(it) => RecordKey::Vhost(it.name.clone()),
            Self::User(it) => RecordKey::User(it.name.clone()),
            Self::Permission(it) => {
                RecordKey::Permission { vhost: it.vhost.clone(), user: it.user.clone() }
            }
            Self::TopicPermission(it) => {
                let TopicPatterns { vhost, user, exchange, .. } = it.patterns.clone();
                RecordKey::TopicPermission { vhost, user, exchange }
            }
            Self::Policy(it) => {
                let (vhost, name) = (it.vhost.clone(), it.name.clone());
                RecordKey::Policy { vhost, is_operator: it.is_operator, name }
            }
            Self::GlobalParameter(it) => RecordKey::GlobalParameter(it.name.clone()),
        }
    }
}

impl RecordKey {
    /// The vhost and the user that it cannot exist without.
    fn parents(&self) -> (Option<&str>, Option<&str>) {
        match self {
            Self::Permission { vhost, user } | Self::TopicPermission { vhost, user, .. } => {
                (Some(vhost), Some(user))
            }
            Self::Policy { vhost, .. } => (Some(vhost), None),
            Self::Vhost(_) | Self::User(_) | Self::GlobalParameter(_) => (None, None),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vhost {
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    /// `classic` or `quorum`. Without one, the broker's own setting counts.
    pub default_queue_type: Option<String>,
    pub max_connections: Option<u64>,
    pub max_queues: Option<u64>,
    /// A record that replaces another takes over its gauge.
    #[serde(skip)]
    pub connections: Gauge,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    /// Without one, only a certificate logs the user in.
    pub password: Option<PasswordHash>,
    pub tags: Vec<String>,
    pub max_connections: Option<u64>,
    pub max_channels: Option<u64>,
    /// A record that replaces another takes over its gauges.
    #[serde(skip)]
    pub connections: Gauge,
    #[serde(skip)]
    pub channels: Gauge,
}

impl User {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|it| it == tag)
    }
}

/// A topic permission as it is written, where `{username}` and `{vhost}` stand for those names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TopicPatterns {
    pub user: String,
    pub vhost: String,
    pub exchange: String,
    pub write: String,
    pub read: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "TopicPatterns", into = "TopicPatterns")]
pub struct TopicPermission {
    pub patterns: TopicPatterns,
    pub(super) rules: Arc<TopicRules>,
}

impl TryFrom<TopicPatterns> for TopicPermission {
    type Error = Error;

    fn try_from(patterns: TopicPatterns) -> Result<Self> {
        let variables = [("{username}", &*patterns.user), ("{vhost}", &*patterns.vhost)];
        let expand = |text| Pattern::with_variables(text, &variables);
        let rules = TopicRules { write: expand(&patterns.write)?, read: expand(&patterns.read)? };
        Ok(Self { rules: Arc::new(rules), patterns })
    }
}

impl From<TopicPermission> for TopicPatterns {
    fn from(permission: TopicPermission) -> Self {
        permission.patterns
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GlobalParameter {
    pub name: String,
    pub value: Json,
}

/// What a broker starts with on a data folder that has never had any records.
pub fn first_records(vhost: &str, user: &str, password: &str) -> Vec<Record> {
    let permission = Permission::full(vhost, user);
    let (vhost, user) = (vhost.to_owned(), user.to_owned());
    let password = Some(PasswordHash::new(password.as_bytes()));
    let tags = vec!["administrator".into()];
    vec![
        Record::Vhost(Arc::new(Vhost {
            name: vhost,
            description: "Default virtual host".into(),
            ..Vhost::default()
        })),
        Record::User(Arc::new(User { name: user, password, tags, ..User::default() })),
        Record::Permission(Arc::new(permission)),
    ]
}
