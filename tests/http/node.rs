//! The overview, the node, its health and its controls.

use rustix::process::Signal;

use crate::api::*;

#[test]
fn the_overview_and_the_node_have_what_monitors_read() {
    let (broker, api) = start();
    let overview = api.read("overview");
    let totals =
        json!({"connections": 0, "channels": 0, "consumers": 0, "queues": 0, "exchanges": 8});
    assert_has(&overview, json!({"product_name": "Leveret", "object_totals": totals}));
    assert!(
        column(&overview["listeners"], "protocol").as_array().unwrap().contains(&json!("amqp"))
    );
    let path = format!("nodes/{}", overview["node"].as_str().unwrap());
    let node = api.read(&path);
    assert_has(&node, json!({"running": true, "mem_alarm": false, "disk_free_alarm": false}));
    for field in ["mem_used", "mem_limit", "disk_free", "disk_free_limit", "fd_used", "fd_total"] {
        assert!(node[field].as_u64().unwrap() > 0, "{field}");
    }
    assert!(api.read(&format!("{path}/memory"))["memory"]["total"]["rss"].as_u64().unwrap() > 0);
    api.get("nodes/absent").is(404);
    assert!(
        api.column("feature-flags", "name").as_array().unwrap().contains(&json!("stream_queue"))
    );

    api.read(&format!("health/checks/port-listener/{}", broker.uri.authority.port));
    api.get("health/checks/port-listener/1").is(503);
    api.read("health/checks/protocol-listener/amqp");
    api.get("health/checks/protocol-listener/amqp,mqtt").is(503);
    api.put("cluster-name", json!({"name": "warren"})).is(204);
    assert_eq!(api.read("overview")["cluster_name"], "warren");
}

#[test]
fn a_memory_alarm_shows_in_the_checks_and_on_connections() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let state_becomes = |state: &str| {
        eventually(state, || api.column("connections", "state") == json!([state]));
    };
    api.put("node/memory-limit", json!({"absolute": 1})).is(204);
    state_becomes("blocking");
    raw.send(publish("", "q", "")).flush();
    state_becomes("blocked");
    assert_has(&api.read("nodes"), json!([{"mem_alarm": true, "mem_limit": 1}]));
    let failure = json!({"status": "failed", "alarms": [{"resource": "memory"}]});
    assert_has(&api.get("health/checks/alarms").is(503), failure);
    api.publish("amq.default", "q", "").is(503);
    api.put("node/memory-limit", json!({"relative": 0.9})).is(204);
    state_becomes("running");
    assert_eq!(api.read("health/checks/alarms"), json!({"status": "ok"}));
}

#[test]
fn the_app_stops_starts_and_shuts_down() {
    let (broker, api) = start();
    let checks =
        ["aliveness-test/%2F", "healthchecks/node", "health/checks/ready-to-serve-clients"];
    let mut raw = broker.raw();
    std::thread::scope(|scope| {
        scope.spawn(|| raw.expect_close("connection 320 ..."));
        api.post("node/stop-app", json!({})).is(204);
    });
    assert_eq!(api.column("nodes", "running"), json!([false]));
    assert_eq!(checks.map(|check| api.get(check).status), [503; 3]);
    api.post("node/start-app", json!({})).is(204);
    assert_eq!(checks.map(|check| api.get(check).status), [200; 3]);
    broker.raw().assert_served();
    let shut_down = || drop(api.post("node/shutdown", json!({})).is(204));
    // This signal changes nothing.
    assert_eq!(broker.stop(Signal::CONT, shut_down), Some(0));
}
