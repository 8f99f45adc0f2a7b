//! Channels, which are seen by those who see their connections.

use super::{connections, consumers::Consumers, prelude::*};
use crate::{
    connection::{ChannelReport, ConnectionReport, Flow, Profile},
    http::api::rates::{View, measures},
};

struct Row<'a> {
    name: String,
    connection: &'a ConnectionReport,
    report: &'a ChannelReport,
}

pub async fn list(call: Call) -> Result<Document> {
    let reports = call.admin.connections(true).await;
    call.rates.watch_channels(&reports);
    let (rows, view) = (select(&call, &reports, call.path.get("name"))?, View::brief(&call));
    listing::list(
        &call.query,
        rows,
        |row| row.name.as_bytes(),
        |out, row| row.write(out, &call, &view),
    )
}

pub async fn show(call: Call) -> Result<Document> {
    let (consumers, name) = (Consumers::all(&call).await, &call.path["name"]);
    call.rates.watch_channels(&consumers.connections);
    let (connection, _) = name.rsplit_once(" (").ok_or_else(Error::not_found)?;
    let (rows, view) = (select(&call, &consumers.connections, Some(connection))?, View::of(&call)?);
    call.admin.read(|topology| {
        call.show(rows.iter().find(|row| row.name == name), |out, row| {
            row.write(out, &call, &view);
            let own = consumers.rows(topology).filter(|it| it.channel == row.report.id);
            out.array("consumer_details", own, |out, consumer| consumer.write(out, &call));
        })
    })
}

pub fn name(connection: &Profile, number: u16) -> String {
    format!("{} ({number})", connection.origin)
}

fn select<'a>(
    call: &Call,
    all: &'a [ConnectionReport],
    connection: Option<&str>,
) -> Result<Vec<Row<'a>>> {
    let mut rows = Vec::new();
    for connection in connections::select(call, all, connection)?.iter().map(|row| row.report) {
        let first = rows.len();
        rows.extend(connection.channels.iter().map(|report| Row {
            name: name(&connection.profile, report.id.number),
            connection,
            report,
        }));
        rows[first..].sort_unstable_by_key(|row| row.report.id.number);
    }
    Ok(rows)
}

impl Row<'_> {
    fn write(&self, out: &mut Object, call: &Call, view: &View) {
        let (report, profile) = (self.report, &self.connection.profile);
        let flow =
            if self.connection.flow == Flow::Throttled { Flow::Throttled } else { Flow::Running };
        out.put("name", &self.name)
            .put("number", report.id.number)
            .text("vhost", &profile.vhost)
            .text("user", &profile.user)
            .put("node", call.admin.node_of(self.connection))
            .put("state", flow.name())
            .put("confirm", report.confirms)
            .put("transactional", report.is_transactional)
            .put("consumer_count", report.consumers.len())
            .put("prefetch_count", report.prefetch)
            .put("global_prefetch_count", report.channel_prefetch)
            .put("messages_unacknowledged", report.unacked)
            .put("messages_unconfirmed", report.unconfirmed)
            .put("messages_uncommitted", report.uncommitted_messages)
            .put("acks_uncommitted", report.uncommitted_acks);
        out.object("connection_details", |out| {
            out.put("name", format_args!("{}", profile.origin));
            connections::write_peer(out, profile.origin.peer);
        });
        out.object("message_stats", |out| {
            let (histories, current) = (call.rates.histories(), measures::of_channel(report));
            let key = (report.id.connection, report.id.number);
            let series = histories.channels.history.series(&key, view.now, current);
            view.counters(out, measures::CHANNEL, 0..current.len(), &[series]);
        });
    }
}
