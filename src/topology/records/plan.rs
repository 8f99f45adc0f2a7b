//! Judges a change to the records.

use std::sync::Arc;

use super::{Json, Record, RecordKey, User, Vhost};
use crate::{
    queue::Kind,
    topology::{Topology, edit::Edit, stored::record_value},
    wire::{MAX_NESTING, ReplyCode, Result},
};

impl Topology {
    /// Fails with 405 unless the record with this key is `seen`.
    pub fn check_unchanged(&self, key: &RecordKey, seen: Option<&Record>) -> Result<()> {
        if self.record(key).map(record_value) == seen.map(record_value) {
            return Ok(());
        }
        Err(ReplyCode::ResourceLocked.because("it keeps being changed by others"))
    }

    pub(in crate::topology) fn plan_put(&self, record: &Record) -> Result<Edit> {
        let key = record.key();
        let (vhost, user) = key.parents();
        if let Some(name) = vhost.filter(|name| self.vhost_record(name).is_none()) {
            return Err(ReplyCode::NotFound.because(format_args!("vhost '{name}' does not exist")));
        }
        if let Some(name) = user.filter(|name| self.user(name).is_none()) {
            return Err(ReplyCode::NotFound.because(format_args!("user '{name}' does not exist")));
        }
        Ok(Edit::Put(match record {
            Record::Vhost(new) => {
                check_name("vhost", &new.name)?;
                if let Some(name) = &new.default_queue_type
                    && Kind::from_type(name).is_none()
                {
                    let reason = format_args!("unsupported default queue type '{name}'");
                    return Err(ReplyCode::PreconditionFailed.because(reason));
                }
                let old = self.vhost_record(&new.name);
                let connections = old.map(|it| it.connections.clone()).unwrap_or_default();
                Record::Vhost(Arc::new(Vhost { connections, ..Vhost::clone(new) }))
            }
            Record::User(new) => {
                check_name("user", &new.name)?;
                let old =
                    self.user(&new.name).map(|it| (it.connections.clone(), it.channels.clone()));
                let (connections, channels) = old.unwrap_or_default();
                Record::User(Arc::new(User { connections, channels, ..User::clone(new) }))
            }
            Record::Policy(policy) => {
                check_name("policy", &policy.name)?;
                policy.check().map(|()| record.clone())?
            }
            Record::GlobalParameter(it) => {
                check_name("parameter", &it.name)?;
                // Its stored and exported forms add levels, and must stay within the parser's.
                if depth(&it.value) > MAX_NESTING {
                    let reason = format_args!("the value is nested more than {MAX_NESTING} deep");
                    return Err(ReplyCode::PreconditionFailed.because(reason));
                }
                record.clone()
            }
            Record::Permission(_) | Record::TopicPermission(_) => record.clone(),
        }))
    }

    pub(in crate::topology) fn plan_remove(&self, key: &RecordKey) -> Result<Edit> {
        if !self.records.contains_key(key) {
            return Err(ReplyCode::NotFound.because("Not Found"));
        }
        Ok(Edit::Remove(key.clone()))
    }
}

fn check_name(of: &str, name: &str) -> Result<()> {
    if (1..=u8::MAX.into()).contains(&name.len()) {
        return Ok(());
    }
    Err(ReplyCode::PreconditionFailed.because(format_args!("a {of} name must have 1 to 255 bytes")))
}

fn depth(value: &Json) -> usize {
    match value {
        Json::Array(members) => 1 + members.iter().map(depth).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
