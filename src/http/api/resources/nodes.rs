//! The nodes' facts, and the controls of this one that leveretctl uses.

use serde_json::{Map, Value};

use super::{overview, prelude::*};
use crate::{
    admin::{Control, Member, MemoryLimit, NodeReport},
    config::batching,
    shard::Pace,
};

pub async fn list(call: Call) -> Result<Document> {
    listing::list(&call.query, call.admin.members().await, |it| it.name.as_bytes(), write)
}

pub async fn show(call: Call) -> Result<Document> {
    let with_memory = call.query.flag("memory")?;
    call.show(named(&call).await, |out, member| {
        write(out, &member);
        if let Some(report) = member.report.filter(|_| with_memory) {
            write_memory(out, &report);
        }
    })
}

pub async fn memory(call: Call) -> Result<Document> {
    let member = named(&call).await.ok_or_else(Error::not_found)?;
    let report = member.report.ok_or_else(|| Error::unavailable("the node is down"))?;
    call.show(Some(&report), write_memory)
}

pub async fn show_batching(call: Call) -> Document {
    let pace = *call.admin.node.pace.lock().await;
    json::value(Map::from_iter(batching::list(&pace)))
}

pub async fn set_batching(call: Call) -> Result<StatusCode> {
    let changes: Map<String, Value> = call.form()?;
    let change = |pace: &mut Pace| {
        changes.iter().try_for_each(|(key, value)| match value {
            Value::String(text) => batching::set(pace, key, text),
            other => batching::set(pace, key, &other.to_string()),
        })
    };
    let changed = call.admin.change_pace(change).await;
    changed.map_err(|error| Error::bad_request(format_args!("{error:#}")))?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn set_memory_limit(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        relative: Option<f64>,
        absolute: Option<u64>,
    }
    let limit = match call.form()? {
        Form { relative: Some(share @ 0.0..=1.0), absolute: None } => MemoryLimit::Relative(share),
        Form { relative: None, absolute: Some(bytes) } => MemoryLimit::Absolute(bytes),
        _ => {
            return Err(Error::bad_request(
                "give either relative, from 0 to 1, or absolute, in bytes",
            ));
        }
    };
    control(call, Control::SetMemoryLimit(limit)).await
}

pub async fn stop_app(call: Call) -> Result<StatusCode> {
    control(call, Control::StopApp).await
}

pub async fn start_app(call: Call) -> Result<StatusCode> {
    control(call, Control::StartApp).await
}

pub async fn shut_down(call: Call) -> StatusCode {
    // The task gets this thread only after the answer is written, so the exit cannot cut it off.
    tokio::spawn(control(call, Control::Shutdown));
    StatusCode::NO_CONTENT
}

async fn control(call: Call, control: Control) -> Result<StatusCode> {
    call.admin.node.control(control).await.map_err(Error::unavailable)?;
    Ok(StatusCode::NO_CONTENT)
}

/// This node, unless the path names another.
pub async fn named(call: &Call) -> Option<Member> {
    match call.path.get("node").filter(|&name| name != call.admin.node.name) {
        Some(name) => call.admin.members().await.into_iter().find(|it| it.name == name),
        None => Some(call.admin.own_member()),
    }
}

fn write(out: &mut Object, member: &Member) {
    out.put("name", &member.name)
        .put("type", if member.is_voter { "disc" } else { "ram" })
        .put("running", member.is_running())
        .put("being_drained", false)
        .put("partitions", [(); 0]);
    let Some(report) = &member.report else { return };
    let (resources, (fd_used, fd_total)) = (report.resources, report.descriptors);
    overview::write_versions(out);
    out.put("os_pid", report.process_id.to_string())
        .put("uptime", report.uptime.as_millis() as u64)
        .put("processors", report.shard_count)
        .put("rates_mode", "basic")
        .put("enabled_plugins", ["rabbitmq_management", "rabbitmq_prometheus"])
        .put("db_dir", &report.data_dir)
        .put("mem_used", resources.memory_used)
        .put("mem_limit", resources.memory_limit)
        .put("mem_alarm", resources.memory_alarm)
        .put("disk_free", resources.disk_free)
        .put("disk_free_limit", resources.disk_free_limit)
        .put("disk_free_alarm", resources.disk_alarm)
        .put("fd_used", fd_used)
        .put("fd_total", fd_total);
}

/// Parts of the Erlang runtime, all of which rabbitmqadmin 2 insists on.
const UNUSED_MEMORY_CATEGORIES: &str = "allocated_unused atom binary code connection_channels \
    connection_other connection_readers connection_writers metadata_store metadata_store_ets \
    metrics mgmt_db mnesia msg_index other_ets other_proc plugins queue_procs quorum_ets \
    quorum_queue_procs reserved_unallocated stream_queue_coordinator_procs stream_queue_procs \
    stream_queue_replica_reader_procs";

fn write_memory(out: &mut Object, report: &NodeReport) {
    let used = report.resources.memory_used;
    out.object("memory", |out| {
        for category in UNUSED_MEMORY_CATEGORIES.split(' ') {
            out.put(category, 0);
        }
        out.put("strategy", "rss").put("other_system", used).object("total", |out| {
            out.put("rss", used).put("allocated", used).put("erlang", used);
        });
    });
}
