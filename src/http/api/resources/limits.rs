//! The limits of vhosts and of users.

use super::{connections, prelude::*};
use crate::{
    http::api::json::{Fields, Number},
    topology::records::{User, Vhost},
};

pub trait Limited: Clone {
    const NAMES: [&str; 2];

    fn limits(&self) -> [Option<u64>; 2];
    fn limits_mut(&mut self) -> [&mut Option<u64>; 2];

    fn has_limits(&self) -> bool {
        self.limits() != [None; 2]
    }

    /// A negative value is no limit.
    fn set_limit(&mut self, name: &str, value: i64) -> Result<()> {
        let found = Self::NAMES.into_iter().zip(self.limits_mut()).find(|(it, _)| *it == name);
        let (_, limit) = found.ok_or_else(|| {
            Error::bad_request(format_args!("'{name}' is not one of {:?}", Self::NAMES))
        })?;
        *limit = value.try_into().ok();
        Ok(())
    }

    /// Replaces all.
    fn set_limits(&mut self, Fields(limits): Fields) -> Result<()> {
        self.limits_mut().into_iter().for_each(|limit| *limit = None);
        limits.into_iter().try_for_each(|(name, value)| {
            self.set_limit(&name, Number::try_from(value).map_err(Error::bad_request)?.0)
        })
    }

    fn write_limits(&self, out: &mut Object) {
        for (name, limit) in Self::NAMES.into_iter().zip(self.limits()) {
            out.put_some(name, limit);
        }
    }
}

impl Limited for Vhost {
    const NAMES: [&str; 2] = ["max-connections", "max-queues"];

    fn limits(&self) -> [Option<u64>; 2] {
        [self.max_connections, self.max_queues]
    }

    fn limits_mut(&mut self) -> [&mut Option<u64>; 2] {
        [&mut self.max_connections, &mut self.max_queues]
    }
}

impl Limited for User {
    const NAMES: [&str; 2] = ["max-connections", "max-channels"];

    fn limits(&self) -> [Option<u64>; 2] {
        [self.max_connections, self.max_channels]
    }

    fn limits_mut(&mut self) -> [&mut Option<u64>; 2] {
        [&mut self.max_connections, &mut self.max_channels]
    }
}

pub async fn list_of_vhosts(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let vhosts = topology.vhosts().filter(|it| call.covers(topology, &it.name));
        reply(&call, "vhost", vhosts.map(|it| (&*it.name, &**it)))
    })
}

/// Those who cannot see another user's connections do not learn of that user here either.
pub async fn list_of_users(call: Call) -> Result<Document> {
    let is_shown =
        |name: &[u8]| call.path.allows("user", name) && connections::is_visible(&call, name);
    call.admin.read(|topology| {
        let users = topology.users().filter(|it| is_shown(it.name.as_bytes()));
        reply(&call, "user", users.map(|it| (&*it.name, &**it)))
    })
}

pub async fn put(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        value: Number<i64>,
    }
    set(&call, call.form::<Form>()?.value.0).await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    set(&call, -1).await
}

async fn set(call: &Call, value: i64) -> Result<StatusCode> {
    fn changed<T: Limited>(old: Option<&Arc<T>>, name: &str, value: i64) -> Result<Arc<T>> {
        let mut new = T::clone(old.ok_or_else(Error::not_found)?);
        new.set_limit(name, value).map(|()| new.into())
    }
    let name = &call.path["name"];
    call.put_with(|topology| match call.path.get("vhost") {
        Some(vhost) => changed(topology.vhost_record(vhost), name, value).map(Record::Vhost),
        None => changed(topology.user(&call.path["user"]), name, value).map(Record::User),
    })
    .await
}

fn reply<'a, T: Limited + 'a>(
    call: &Call,
    kind: &'static str,
    rows: impl Iterator<Item = (&'a str, &'a T)>,
) -> Result<Document> {
    let rows = rows.filter(|(_, it)| it.has_limits()).collect();
    listing::list(
        &call.query,
        rows,
        |(name, _)| name.as_bytes(),
        |out, (name, it)| {
            out.put(kind, name).object("value", |out| it.write_limits(out));
        },
    )
}
