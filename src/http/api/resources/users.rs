//! Users.

use std::collections::BTreeSet;

use serde::{Deserializer, de::Error as _};

use super::{limits::Limited, prelude::*};
use crate::{
    admin::{Actor, Intent},
    http::api::json::{Fields, Tags},
    topology::records::{Algorithm, PasswordHash, User},
};

/// What is left out stays as it was. An empty password or hash takes the password away.
#[derive(Deserialize)]
pub struct Form {
    #[serde(default, deserialize_with = "secret")]
    password: Option<String>,
    password_hash: Option<String>,
    hashing_algorithm: Option<Algorithm>,
    tags: Option<Tags>,
    limits: Option<Fields>,
}

/// The usual error would quote a password of digits that lacks its quotes, and may reach a log.
fn secret<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Deserialize::deserialize(input).map_err(|_| D::Error::custom("the password must be a string"))
}

impl Form {
    pub fn record(self, name: &str, topology: &Topology) -> Result<Record> {
        let new = || User { name: name.into(), ..User::default() };
        let mut user = topology.user(name).map_or_else(new, |old| User::clone(old));
        let is_mentioned = self.password.is_some() || self.password_hash.is_some();
        let given = [self.password, self.password_hash].map(|it| it.filter(|it| !it.is_empty()));
        user.password = match given {
            [Some(_), Some(_)] => {
                return Err(Error::bad_request("both_password_and_password_hash_are_provided"));
            }
            [Some(password), None] => Some(PasswordHash::with(
                self.hashing_algorithm.unwrap_or_default(),
                password.as_bytes(),
            )),
            [None, Some(hash)] => Some(parse_hash(self.hashing_algorithm, &hash)?),
            [None, None] => user.password.filter(|_| !is_mentioned),
        };
        if let Some(Tags(tags)) = self.tags {
            user.tags = tags;
        }
        if let Some(limits) = self.limits {
            user.set_limits(limits)?;
        }
        Ok(Record::User(user.into()))
    }
}

/// Exports from before 3.6 name no algorithm and mean MD5, which the length gives away.
fn parse_hash(algorithm: Option<Algorithm>, text: &str) -> Result<PasswordHash> {
    let parse = |default| PasswordHash::from_base64(algorithm.unwrap_or(default), text);
    Ok(parse(Algorithm::Md5).or_else(|_| parse(Algorithm::default()))?)
}

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| reply(&call, topology.users()))
}

pub async fn list_without_permissions(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let permitted: BTreeSet<_> = topology.permissions().map(|it| &it.user).collect();
        reply(&call, topology.users().filter(|user| !permitted.contains(&user.name)))
    })
}

pub async fn show(call: Call) -> Result<Document> {
    call.admin
        .read(|topology| call.show(topology.user(&call.path["user"]), |out, it| write(out, it)))
}

pub async fn put(call: Call) -> Result<StatusCode> {
    call.put_with(|topology| call.form::<Form>()?.record(&call.path["user"], topology)).await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    call.remove(RecordKey::User(call.path.owned("user"))).await
}

pub async fn delete_many(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        users: BTreeSet<String>,
    }
    let Form { users } = call.form()?;
    let keys = || users.iter().cloned().map(RecordKey::User);
    call.revise(|topology| Ok(keys().filter_map(|it| Intent::removal(topology, it)).collect()))
        .await
}

pub async fn whoami(call: Call) -> Document {
    json::value(match &call.caller.actor {
        Actor::User(user) => serde_json::json!({"name": user.name, "tags": user.tags}),
        Actor::Owner => serde_json::json!({"name": "", "tags": ["administrator"]}),
    })
}

pub fn write(out: &mut Object, user: &User) {
    let password = user.password.as_ref();
    out.put("name", &user.name)
        .put("password_hash", password.map(PasswordHash::to_base64).unwrap_or_default())
        .put("hashing_algorithm", password.map(|it| it.algorithm).unwrap_or_default())
        .put("tags", &user.tags)
        .object("limits", |out| user.write_limits(out));
}

fn reply<'a>(call: &Call, users: impl Iterator<Item = &'a Arc<User>>) -> Result<Document> {
    listing::list(&call.query, users.collect(), |it| it.name.as_bytes(), |out, it| write(out, it))
}
