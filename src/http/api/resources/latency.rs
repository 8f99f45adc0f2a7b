//! How long messages take, and what holds them back.

use std::time::{Duration, UNIX_EPOCH};

use axum::response::IntoResponse;
use http::header;

use super::{prelude::*, queues};
use crate::{
    admin::latency::{KEPT, Sample, Window, advise, millis},
    connection::Stage,
    metrics::{DISTRIBUTIONS, Spread},
    queue::{QueueReport, Stall},
    routing::QueueId,
    topology::cluster::Home,
};

const DEFAULT_SECONDS: u64 = 10;
const PERCENTILES: [(&str, f64); 5] =
    [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

/// A queue that is busy, or that the path names.
struct Row<'a> {
    vhost: &'a str,
    name: &'a [u8],
    home: Option<&'a Home>,
    report: &'a QueueReport,
}

pub async fn list(call: Call) -> Result<Document> {
    reply(&call, |out, row, window| {
        let idle = Sample::default();
        let sample = window.queues.get(&row.report.id).unwrap_or(&idle);
        write_stages(out, sample);
        out.put("oldest_message_ms", row.report.oldest_age.map(|age| millis(age as f64)))
            .put("prefetch_wait_share", rounded(window.stall_share(sample, Stall::Prefetch)))
            .put("socket_wait_share", rounded(window.stall_share(sample, Stall::Socket)))
            .put("disk_wait_share", rounded(window.stall_share(sample, Stall::Disk)));
    })
    .await
}

pub async fn timeline(call: Call) -> Result<Document> {
    let (only, duration) = (named(&call)?, duration(&call)?);
    let chosen = call.admin.read(|topology| {
        let scope = call.scope(topology)?;
        let in_scope = topology.queues().filter(|it| scope.contains_key(&it.definition.vhost));
        Result::<_>::Ok(only.map_or_else(|| in_scope.map(|it| it.id).collect(), |it| vec![it]))
    })?;
    let intervals = call.admin.timeline(duration, &chosen).await;
    Ok(json::array(&call.query.columns(), intervals, |out, (end, sample)| {
        let timestamp = end.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        write_stages(out.put("timestamp", timestamp), &sample);
    }))
}

pub async fn advice(call: Call) -> Result<Document> {
    reply(&call, |out, row, window| {
        let advice = advise(row.report, window, row.home);
        out.put("bottleneck", advice.bottleneck.name())
            .put("evidence", advice.evidence)
            .put("remedy", advice.remedy)
            .put("prefetch", advice.prefetch);
    })
    .await
}

pub async fn interval_log(call: Call) -> Result<impl IntoResponse> {
    let stage = Stage::ALL.into_iter().find(|stage| stage.name() == &call.path["stage"]);
    let (stage, queue) = stage.zip(named(&call)?).ok_or_else(Error::not_found)?;
    let log = call.admin.latency().await.interval_log(queue, stage);
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], log))
}

pub async fn of_shards(call: Call) -> Result<Document> {
    let window = call.admin.own_window(duration(&call)?, None).await;
    let metrics = call.admin.metrics().await;
    Ok(json::array(
        &call.query.columns(),
        window.shards.iter().enumerate(),
        |out, (shard, spreads)| {
            let [busy, syncing] =
                [window.busy_share(shard), window.share(window.syncs(shard).sum)].map(rounded);
            out.put("shard", shard).put("seconds", rounded(window.duration.as_secs_f64()));
            out.put("busy_share", busy).put("sync_share", syncing);
            out.put("queues", metrics[shard].queues).put("connections", metrics[shard].connections);
            for ((name, ..), spread) in DISTRIBUTIONS.into_iter().zip(spreads) {
                match name.strip_suffix("_seconds") {
                    Some(name) => out.object(name, |out| write_spread(out, spread, millis)),
                    None => out.object(name, |out| write_spread(out, spread, rounded)),
                };
            }
        },
    ))
}

/// One object if the path names a queue, and else a list.
async fn reply(call: &Call, write: impl Fn(&mut Object, &Row<'_>, &Window)) -> Result<Document> {
    let only = named(call)?;
    let mut reports = match only {
        Some(queue) => Vec::from_iter(call.admin.queue(queue).await),
        None => call.admin.queues().await,
    };
    if only.is_some() && reports.iter().any(|it| !it.is_served()) {
        return Err(Error::unavailable("no node serves the queue"));
    }
    reports.retain(QueueReport::is_served);
    let window = call.admin.window(duration(call)?, only).await;
    let is_shown = |it: &&QueueReport| {
        only.is_some()
            || it.ready + it.counters.unacked() > 0
            || window.queues.contains_key(&it.id)
            || (it.counters.published > 0 && window.includes(it.idle_for))
    };
    let write = |out: &mut Object, row: &Row<'_>| {
        out.text("name", row.name).put("vhost", row.vhost);
        out.put("seconds", rounded(window.duration.as_secs_f64()));
        write(out, row, &window);
    };
    call.admin.read(|topology| {
        let scope = call.scope(topology)?;
        let rows = reports.iter().filter(is_shown).filter_map(|report| {
            let queue = topology.queue(report.id).filter(|it| !it.definition.is_hidden)?;
            let (name, home) = (&queue.definition.name, queue.home.as_deref());
            Some(Row { vhost: &scope.get(&queue.definition.vhost)?.name, name, home, report })
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| (row.vhost, row.name));
        match only {
            Some(_) => call.show(rows.first(), write),
            None => listing::list(&call.query, rows, |row| row.name, write),
        }
    })
}

fn named(call: &Call) -> Result<Option<QueueId>> {
    let find = |_| call.admin.read(|topology| queues::find(call, topology).map(|queue| queue.id));
    call.path.get("name").map(find).transpose()
}

fn duration(call: &Call) -> Result<Duration> {
    let duration = Duration::from_secs(call.query.get("seconds")?.unwrap_or(DEFAULT_SECONDS));
    if duration.is_zero() || duration > KEPT {
        return Err(Error::bad_request(format_args!(
            "seconds must be from 1 to {}",
            KEPT.as_secs()
        )));
    }
    Ok(duration)
}

fn write_stages(out: &mut Object, sample: &Sample) {
    for stage in Stage::ALL {
        out.object(stage.name(), |out| write_spread(out, sample.times(stage), millis));
    }
}

fn write_spread(out: &mut Object, spread: &Spread, shown: fn(f64) -> f64) {
    let known = |value: f64| (spread.count() > 0).then(|| shown(value));
    out.put("count", spread.count()).put("mean", known(spread.mean()));
    for (name, quantile) in PERCENTILES {
        out.put(name, known(spread.quantile(quantile) as f64));
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
