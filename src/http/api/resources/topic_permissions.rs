//! The routing keys that a user may use with a topic exchange.

use super::{permissions::is_named, prelude::*};
use crate::{admin::Intent, topology::records::TopicPatterns};

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        call.check_parents(topology)?;
        reply(&call, named(&call, topology))
    })
}

/// One for each exchange, so it is a list too.
pub async fn show(call: Call) -> Result<Document> {
    call.admin.read(|topology| reply(&call, at_least_one(&call, topology)?))
}

pub async fn put(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        exchange: String,
        write: String,
        read: String,
    }
    let Form { exchange, write, read } = call.form()?;
    let (vhost, user) = (call.path.owned("vhost"), call.path.owned("user"));
    call.put(record(TopicPatterns { user, vhost, exchange, write, read })?)
        .await
        .map_err(Error::without_404)
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    call.revise(|topology| {
        let removal = |it: &TopicPatterns| {
            let TopicPatterns { vhost, user, exchange, .. } = it.clone();
            Intent::removal(topology, RecordKey::TopicPermission { vhost, user, exchange })
        };
        Ok(at_least_one(&call, topology)?.into_iter().filter_map(removal).collect())
    })
    .await
}

pub fn record(patterns: TopicPatterns) -> Result<Record> {
    Ok(Record::TopicPermission(Arc::new(patterns.try_into()?)))
}

pub fn write(out: &mut Object, patterns: &TopicPatterns) {
    out.put("user", &patterns.user)
        .put("vhost", &patterns.vhost)
        .put("exchange", &patterns.exchange)
        .put("write", &patterns.write)
        .put("read", &patterns.read);
}

fn named<'a>(call: &Call, topology: &'a Topology) -> Vec<&'a TopicPatterns> {
    let is_wanted = |it: &&TopicPatterns| {
        is_named(call, &it.vhost, &it.user) && call.path.allows("exchange", it.exchange.as_bytes())
    };
    topology.topic_permissions().map(|it| &it.patterns).filter(is_wanted).collect()
}

fn at_least_one<'a>(call: &Call, topology: &'a Topology) -> Result<Vec<&'a TopicPatterns>> {
    Some(named(call, topology)).filter(|rows| !rows.is_empty()).ok_or_else(Error::not_found)
}

fn reply(call: &Call, rows: Vec<&TopicPatterns>) -> Result<Document> {
    listing::list(&call.query, rows, |it| it.user.as_bytes(), |out, it| write(out, it))
}
