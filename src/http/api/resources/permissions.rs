//! A user's configure, write and read patterns in a vhost.

use super::prelude::*;
use crate::connection::{Pattern, Permission};

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        call.check_parents(topology)?;
        let rows = topology.permissions().filter(|it| is_named(&call, &it.vhost, &it.user));
        listing::list(
            &call.query,
            rows.collect(),
            |it| it.user.as_bytes(),
            |out, it| write(out, it),
        )
    })
}

pub async fn show(call: Call) -> Result<Document> {
    let (vhost, user) = (&call.path["vhost"], &call.path["user"]);
    call.admin
        .read(|topology| call.show(topology.permission(vhost, user), |out, it| write(out, it)))
}

pub async fn put(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        configure: Pattern,
        write: Pattern,
        read: Pattern,
    }
    let Form { configure, write, read } = call.form()?;
    let (vhost, user) = (call.path.owned("vhost"), call.path.owned("user"));
    let permission = Permission { user, vhost, configure, write, read };
    call.put(Record::Permission(permission.into())).await.map_err(Error::without_404)
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    let (vhost, user) = (call.path.owned("vhost"), call.path.owned("user"));
    call.remove(RecordKey::Permission { vhost, user }).await
}

pub fn is_named(call: &Call, vhost: &str, user: &str) -> bool {
    call.path.allows("vhost", vhost.as_bytes()) && call.path.allows("user", user.as_bytes())
}

pub fn write(out: &mut Object, permission: &Permission) {
    out.put("user", &permission.user)
        .put("vhost", &permission.vhost)
        .put("configure", permission.configure.as_str())
        .put("write", permission.write.as_str())
        .put("read", permission.read.as_str());
}
