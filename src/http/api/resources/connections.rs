//! Connections. Without the tag `monitoring` users see only their own, and without
//! `administrator` they close only their own.

use std::net::SocketAddr;

use super::prelude::*;
use crate::{
    admin::Chosen,
    connection::{ConnectionReport, Profile},
    http::api::{
        caller::require,
        rates::{View, measures},
    },
    queue::MILLISECOND,
};

const NOT_YOURS: &str = "User not authorised to access object";

pub struct Row<'a> {
    pub name: String,
    pub report: &'a ConnectionReport,
}

pub async fn list(call: Call) -> Result<Document> {
    let reports = call.admin.connections(false).await;
    call.rates.watch_connections(&reports);
    let (rows, view) = (select(&call, &reports, None)?, View::brief(&call));
    listing::list(
        &call.query,
        rows,
        |row| row.name.as_bytes(),
        |out, row| row.write(out, &call, &view),
    )
}

pub async fn show(call: Call) -> Result<Document> {
    let reports = call.admin.connections(false).await;
    call.rates.watch_connections(&reports);
    let (mut rows, view) = (select(&call, &reports, call.path.get("name"))?, View::of(&call)?);
    call.show(rows.pop(), |out, row| row.write(out, &call, &view))
}

pub async fn close(call: Call) -> Result<StatusCode> {
    let reports = call.admin.connections(false).await;
    let row = select(&call, &reports, call.path.get("name"))?.pop().ok_or_else(Error::not_found)?;
    close_chosen(&call, Chosen::one(&row.report.profile)).await
}

pub async fn close_of_user(call: Call) -> Result<StatusCode> {
    close_chosen(&call, Chosen::OfUser(call.path["user"].as_bytes().into())).await
}

async fn close_chosen(call: &Call, chosen: Chosen) -> Result<StatusCode> {
    require(call.caller.is_administrator() || call.caller.is_named(chosen.user()), NOT_YOURS)?;
    let reason = call.headers.get("x-reason").map(|it| String::from_utf8_lossy(it.as_bytes()));
    let reason = reason.unwrap_or("Closed via management plugin".into());
    call.admin.close_connections(chosen, &reason).await;
    Ok(StatusCode::NO_CONTENT)
}

pub fn is_visible(call: &Call, user: &[u8]) -> bool {
    call.caller.is_monitor() || call.caller.is_named(user)
}

/// The one with this `name`, or else those of the path's vhost and user that the caller may see.
pub fn select<'a>(
    call: &Call,
    all: &'a [ConnectionReport],
    name: Option<&str>,
) -> Result<Vec<Row<'a>>> {
    require(call.path.get("user").is_none_or(|it| is_visible(call, it.as_bytes())), NOT_YOURS)?;
    call.admin.read(|topology| call.check_parents(topology))?;
    let mut rows = all.iter().map(|report| Row { name: report.profile.origin.to_string(), report });
    if let Some(name) = name {
        let row = rows.find(|row| row.name == name).ok_or_else(Error::not_found)?;
        return require(is_visible(call, &row.report.profile.user), NOT_YOURS).map(|()| vec![row]);
    }
    let is_shown = |Profile { user, vhost, .. }: &Profile| {
        is_visible(call, user)
            && call.path.allows("user", user)
            && call.path.allows("vhost", vhost)
            && call.query.text("vhost").is_none_or(|it| it.as_bytes() == &**vhost)
    };
    let mut rows: Vec<_> = rows.filter(|row| is_shown(&row.report.profile)).collect();
    rows.sort_unstable_by_key(|row| (&row.report.profile.vhost, row.report.profile.origin.peer));
    Ok(rows)
}

pub fn write_peer(out: &mut Object, peer: SocketAddr) {
    out.put("peer_host", peer.ip().to_canonical()).put("peer_port", peer.port());
}

impl Row<'_> {
    fn write(&self, out: &mut Object, call: &Call, view: &View) {
        let (report, profile) = (self.report, &*self.report.profile);
        let (local, tls) = (profile.origin.local, profile.origin.tls.as_deref());
        let properties = profile.client_properties.as_table();
        out.put("name", &self.name)
            .text("vhost", &profile.vhost)
            .text("user", &profile.user)
            .put("node", call.admin.node_of(report))
            .put("state", report.flow.name())
            .put("channels", report.channel_count)
            .put("type", "network")
            .put("protocol", "AMQP 0-9-1")
            .text("auth_mechanism", &profile.mechanism)
            .put("connected_at", profile.connected_at / MILLISECOND)
            .put("timeout", profile.heartbeat_seconds)
            .put("frame_max", profile.frame_max)
            .put("channel_max", profile.channel_max)
            .put("client_properties", Json(properties))
            .put_some("user_provided_name", properties.get("connection_name").map(Json))
            .put("ssl", tls.is_some())
            .put("ssl_protocol", tls.map(|it| &it.protocol))
            .put("ssl_cipher", tls.map(|it| &it.cipher))
            .put("peer_cert_subject", tls.map(|it| &it.peer_subject))
            .put("peer_cert_issuer", tls.map(|it| &it.peer_issuer))
            .put("host", local.ip().to_canonical())
            .put("port", local.port());
        write_peer(out, profile.origin.peer);
        let (histories, current) = (call.rates.histories(), measures::of_connection(report));
        let series = histories.connections.history.series(&report.id, view.now, current);
        view.bytes(out, measures::CONNECTION, &[series]);
    }
}
