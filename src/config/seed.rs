//! The vhost and the user that a new broker starts with.

use std::sync::Arc;

use serde_json::json;

use crate::{
    connection::Pattern,
    topology::{
        DEFAULT_VHOST, Topology,
        records::{PasswordHash, Record, User, first_records},
    },
};

/// Not `Debug`, since it holds a password. What is `None` stays as [`first_records`] has it.
pub struct Seed {
    pub(super) vhost: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) tags: Option<Vec<String>>,
    /// Configure, write and read.
    pub(super) patterns: [Option<Pattern>; 3],
}

impl Default for Seed {
    fn default() -> Self {
        let (vhost, user, password) = (DEFAULT_VHOST.into(), "guest".into(), "guest".into());
        Self { vhost, user, password, tags: None, patterns: Default::default() }
    }
}

impl Seed {
    pub fn records(&self) -> Vec<Record> {
        let mut records = first_records(&self.vhost, &self.user, &self.password);
        for record in &mut records {
            match record {
                Record::User(user) => replace(&mut Arc::make_mut(user).tags, &self.tags),
                Record::Permission(permission) => {
                    let (it, [configure, write, read]) =
                        (Arc::make_mut(permission), &self.patterns);
                    replace(&mut it.configure, configure);
                    replace(&mut it.write, write);
                    replace(&mut it.read, read);
                }
                _ => {}
            }
        }
        records
    }

    /// Whether a first start would make all that the topology has.
    pub fn accounts_for(&self, topology: &Topology) -> bool {
        let without_hash = |record: &Record| match record {
            Record::User(user) => json!(User { password: None, ..User::clone(user) }),
            other => json!(other),
        };
        let password = topology.user(&self.user).and_then(|user| user.password.as_ref());
        topology.has_only_records()
            && topology.records().map(without_hash).eq(self.records().iter().map(without_hash))
            && PasswordHash::verify(password, self.password.as_bytes())
    }
}

fn replace<T: Clone>(default: &mut T, chosen: &Option<T>) {
    if let Some(chosen) = chosen {
        default.clone_from(chosen);
    }
}
