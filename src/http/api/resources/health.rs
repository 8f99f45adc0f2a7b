//! Health checks. Each fails while the app is stopped, and none changes anything.

use serde_json::{Value, json};

use super::{nodes, prelude::*};
use crate::{admin::Member, topology::Queue, wire::Resource};

type Verdict = Result<(StatusCode, Document)>;

pub async fn alive(call: Call) -> Verdict {
    let member = nodes::named(&call).await.ok_or_else(Error::not_found)?;
    // A shard that hangs makes the probe time out.
    call.admin.ping().await;
    verdict(&call, (!member.is_running()).then_some("The node is not running"), json!({}))
}

pub async fn alarms(call: Call) -> Verdict {
    alarms_of(&call, &call.admin.members().await)
}

pub async fn local_alarms(call: Call) -> Verdict {
    alarms_of(&call, &[call.admin.own_member()])
}

fn alarms_of(call: &Call, members: &[Member]) -> Verdict {
    let up = members.iter().filter_map(|it| Some((&it.name, it.report.as_ref()?.resources)));
    let alarms = Vec::from_iter(up.flat_map(|(node, resources)| {
        let raised = [("memory", resources.memory_alarm), ("disk", resources.disk_alarm)];
        let raised = raised.into_iter().filter(|&(_, is_raised)| is_raised);
        raised.map(move |(resource, _)| json!({"node": node, "resource": resource}))
    }));
    let failure = "There are alarms in effect in the cluster";
    match alarms.is_empty() {
        true => verdict(call, None, json!({})),
        false => verdict(call, Some(failure), json!({"alarms": alarms})),
    }
}

/// Whether stopping this node would leave a queue or the metadata without a majority. All queues
/// count, but only those that the caller may see are named.
pub async fn quorum_critical(call: Call) -> Verdict {
    let replication = call.admin.replication(None).await;
    let (failure, queues) = call.admin.read(|topology| {
        let Some(cluster) = topology.cluster().filter(|it| it.standing.roster.len() > 1) else {
            return Ok((None, Vec::new()));
        };
        let grouped = topology.homes().filter(|(_, home)| home.is_replicated()).map(|it| it.0);
        let critical = Vec::from_iter(
            grouped.filter(|it| replication.depends_on_me(&replication.members(it))),
        );
        let failure = match critical.is_empty() {
            true => (replication.depends_on_me(&cluster.voters().collect()))
                .then_some("The metadata would lose its quorum if this node were shut down"),
            false => {
                Some("There are queues that would lose their quorum if this node were shut down")
            }
        };
        let scope = call.scope(topology)?;
        let named = critical.into_iter().filter_map(|Queue { definition, settings, .. }| {
            let (name, vhost) = (&*definition.name, &scope.get(&definition.vhost)?.name);
            Some(json!({
                "name": Json(name),
                "virtual_host": vhost,
                "readable_name": Resource::queue(name, vhost.as_bytes()).to_string(),
                "type": settings.kind.type_name(),
            }))
        });
        Result::<_>::Ok((failure, named.collect()))
    })?;
    verdict(&call, failure, failure.map_or(json!({}), |_| json!({"queues": queues})))
}

pub async fn port(call: Call) -> Verdict {
    let port: u16 = call.path["port"].parse().map_err(|_| Error::bad_request("Invalid port"))?;
    let ports = Vec::from_iter(call.admin.node.listeners.iter().map(|it| it.address.port()));
    match ports.contains(&port) {
        true => verdict(&call, None, json!({"port": port})),
        false => {
            verdict(&call, Some("No active listener"), json!({"missing": port, "ports": ports}))
        }
    }
}

pub async fn protocols(call: Call) -> Verdict {
    let protocols = Vec::from_iter(call.admin.node.listeners.iter().map(|it| it.protocol));
    let wanted = call.path["protocols"].to_lowercase();
    let wanted = wanted.split(',').map(|name| match name {
        "amqp091" | "amqp0-9-1" | "amqp0.9.1" => "amqp",
        "amqps" => "amqp/ssl",
        "prometheus" => "http/prometheus",
        other => other,
    });
    let missing = Vec::from_iter(wanted.filter(|name| !protocols.contains(name)));
    match missing.is_empty() {
        true => verdict(&call, None, json!({"protocols": protocols})),
        false => verdict(
            &call,
            Some("No active listener"),
            json!({"missing": missing, "protocols": protocols}),
        ),
    }
}

fn verdict(call: &Call, failure: Option<&str>, mut body: Value) -> Verdict {
    let stopped = call.admin.node.resources().is_app_stopped.then_some("The app is stopped");
    let Some(reason) = stopped.or(failure) else {
        body["status"] = "ok".into();
        return Ok((StatusCode::OK, json::value(body)));
    };
    (body["status"], body["reason"]) = ("failed".into(), reason.into());
    Ok((StatusCode::SERVICE_UNAVAILABLE, json::value(body)))
}
