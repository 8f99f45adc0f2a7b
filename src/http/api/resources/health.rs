//! Health checks. Each fails while the app is stopped, and none changes anything.

use serde_json::{Value, json};

use super::{nodes, prelude::*};

type Verdict = Result<(StatusCode, Document)>;

pub async fn alive(call: Call) -> Verdict {
    nodes::named(&call).ok_or_else(Error::not_found)?;
    // A shard that hangs makes the probe time out.
    call.admin.ping().await;
    verdict(&call, None, json!({}))
}

pub async fn alarms(call: Call) -> Verdict {
    let (node, resources) = (&call.admin.node.name, call.admin.node.resources());
    let raised = [("memory", resources.memory_alarm), ("disk", resources.disk_alarm)];
    let raised = raised.into_iter().filter(|&(_, is_raised)| is_raised);
    let alarms =
        Vec::from_iter(raised.map(|(resource, _)| json!({"node": node, "resource": resource})));
    match alarms.is_empty() {
        true => verdict(&call, None, json!({})),
        false => verdict(
            &call,
            Some("There are alarms in effect in the cluster"),
            json!({"alarms": alarms}),
        ),
    }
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
