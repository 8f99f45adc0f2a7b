//! Definitions are the same on every node.

use serde_json::{Value, json};

use crate::api::assert_has;
use crate::harness::*;
use crate::support::*;

/// In an order that depends on no node's slots.
fn definitions(cluster: &Cluster, node: usize) -> Value {
    let mut all = cluster.api(node).read("definitions");
    let lists = all.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut);
    lists.for_each(|list| list.sort_by_key(Value::to_string));
    all
}

#[test]
fn change_holds_on_every_node_once_it_is_answered() {
    let cluster = Cluster::start(3);
    let mut clients = [0, 1, 2].map(|node| cluster[node].confirming());
    for round in 0..30 {
        let (name, node) = (format!("round-{round}"), |step: usize| (round + step) % 3);
        clients[node(0)].send(declare_exchange(&name, "fanout")).expect::<exchange::DeclareOk>();
        clients[node(1)].declare(declare_queue(&name));
        clients[node(2)].bind(&name, &name, "");
        clients[node(0)].put(publish(&name, "", "routed"));
        assert_eq!(clients[node(2)].drain(&name), ["routed"]);
    }
    cluster.api(0).add_user("ann", "");
    cluster.api(1).permit("%2F", "ann", ["^ann", "", ""]);
    let mut ann = cluster[2].enter("ann", crate::api::PASSWORD, "/").unwrap();
    ann.declare(declare_queue("ann's"));
    ann.send(declare_queue("other")).expect_close("channel 403 50.10 ...");
    cluster.api(0).delete("users/ann").is(204);
    ann.expect_close("connection 320 0.0 CONNECTION_FORCED - user 'ann' is deleted");
}

#[test]
fn only_one_of_racing_declares_wins() {
    let cluster = Cluster::start(3);
    for round in 0..10 {
        let mut clients = [0, 1, 2].map(|node| cluster[node].raw());
        for client in &mut clients {
            client.send(declare_exclusive(&format!("lock-{round}"))).flush();
        }
        let answers = clients.each_mut().map(|it| it.reply::<queue::DeclareOk>().err());
        let refusals = Vec::from_iter(answers.into_iter().flatten());
        assert_eq!(refusals.len(), 2);
        assert!(refusals.iter().all(|it| it.starts_with("channel 405")), "{refusals:?}");
    }
}

#[test]
fn racing_changes_to_one_record_all_hold() {
    let cluster = Cluster::start(3);
    let apis = [0, 1, 2].map(|node| cluster.api(node));
    let race = |requests: &[(&str, String, Value)]| {
        std::thread::scope(|scope| {
            let racers =
                requests.iter().zip(apis.iter().cycle()).map(|((method, path, body), api)| {
                    scope.spawn(move || api.send(method, path, body.to_string()).status)
                });
            let racers = Vec::from_iter(racers);
            let mut statuses = Vec::from_iter(racers.into_iter().map(|it| it.join().unwrap()));
            statuses.sort();
            statuses
        })
    };
    for name in numbered(0..5) {
        let (user, vhost) = (format!("users/{name}"), format!("vhosts/{name}"));
        let limit =
            |kind, which| ("PUT", format!("{kind}-limits/{name}/max-{which}"), json!({"value": 7}));
        let bodies = [json!({"description": "new"}), json!({"tags": ["new"]}), json!({})];
        assert_eq!(race(&bodies.map(|it| ("PUT", vhost.clone(), it))), [201, 204, 204]);
        apis[0].add_user(&name, "");
        let import = json!({"users": [{"name": name, "tags": ["monitoring"]}]});
        let changes = [
            limit("user", "connections"),
            limit("user", "channels"),
            ("POST", "definitions".into(), import),
            limit("vhost", "connections"),
            limit("vhost", "queues"),
        ];
        assert_eq!(race(&changes), [204; 5]);
        let limits = json!({"max-connections": 7, "max-channels": 7});
        assert_has(&apis[1].read(&user), json!({"tags": ["monitoring"], "limits": limits}));
        assert_has(&apis[1].read(&vhost), json!({"description": "new", "tags": ["new"]}));
        let limits = apis[2].column(&format!("vhost-limits/{name}"), "value");
        assert_eq!(limits, json!([{"max-connections": 7, "max-queues": 7}]));

        race(&[limit("user", "channels"), ("DELETE", user.clone(), json!({}))]);
        apis[0].get(&user).is(404);
    }
}

#[test]
fn minority_refuses_changes_and_heals() {
    let cluster = Cluster::start(3);
    let mut raw = cluster[0].confirming();
    raw.declare(declare_queue("local"));
    cluster.isolate(0);
    [1, 2].into_iter().for_each(|node| cluster.await_down(0, node));
    cluster[1].raw().declare(Classic.declare("meanwhile", &[]));

    let refusal = "INTERNAL_ERROR - this node cannot reach a majority of the cluster...";
    cluster[0]
        .raw()
        .send(declare_queue("new"))
        .expect_close(&format!("connection 541 50.10 {refusal}"));
    raw.put(publish("", "local", "kept")).declare(declare_queue("local"));
    raw.send(delete_queue("local")).expect_close(&format!("connection 541 50.40 {refusal}"));
    cluster.api(0).put("vhosts/new", json!({})).refuses(503, "majority");
    let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
    cluster.api(0).put("permissions/%2F/guest", everything).refuses(503, "majority");
    let import = json!({"vhosts": [{"name": "new"}]});
    cluster.api(0).post("definitions", import).refuses(503, "majority");
    cluster.api(0).delete("queues/%2F/local").refuses(503, "majority");

    cluster.heal();
    cluster.await_whole();
    eventually("it has caught up", || definitions(&cluster, 0) == definitions(&cluster, 1));
    assert_eq!(cluster[2].take_all("local"), ["kept"]);
    assert!(cluster[0].raw().has_queue("meanwhile") && !cluster[1].raw().has_queue("new"));
}

#[test]
fn node_that_has_missed_the_log_catches_up_and_keeps_its_messages() {
    let mut cluster = Cluster::listed(3);
    cluster.config += "log.console.level = debug\n";
    cluster.start_all();
    let mut raw = cluster[2].raw();
    raw.send(declare_exchange("events", "topic")).expect::<exchange::DeclareOk>();
    for queue in ["kept", "replaced"] {
        raw.declare(Classic.declare(queue, &[]));
        raw.bind(queue, "events", "old");
        cluster[2].store_numbered(queue, 0..3);
    }
    cluster.api(2).add_user("old", "");
    cluster.kill(2);

    let api = cluster.api(0);
    api.delete("queues/%2F/replaced").is(204);
    api.delete("users/old").is(204);
    let queues =
        ["replaced", "new"].map(|name| json!({"vhost": "/", "name": name, "durable": true}));
    api.post("definitions", json!({"queues": queues, "vhosts": [{"name": "other"}]})).is(204);
    // So many entries that the others drop the first.
    let mut raw = cluster[0].raw();
    raw.send(unbind("kept", "events", "old")).expect::<queue::UnbindOk>();
    let channels = 2..=100;
    channels.clone().for_each(|channel| _ = raw.open_channel(channel));
    for (round, channel) in (0..22).flat_map(|round| channels.clone().map(move |it| (round, it))) {
        let key = format!("{round}.{channel}");
        raw.switch_to(channel).send(queue::Bind { nowait: true, ..bind("kept", "events", &key) });
    }
    channels.for_each(|channel| _ = raw.switch_to(channel).round_trip());
    [0, 1]
        .into_iter()
        .for_each(|node| await_log(cluster[node].program(), "trimming the metadata's log"));

    cluster.start_all();
    eventually("it has caught up", || definitions(&cluster, 2) == definitions(&cluster, 0));
    cluster.restart(2);
    cluster.await_whole();
    assert!(definitions(&cluster, 2) == definitions(&cluster, 0));
    cluster[2].confirming().put(publish("events", "3.7", "3"));
    assert_eq!(cluster[1].take_all("kept"), numbered(0..4));
    assert!(cluster[2].take_all("replaced").is_empty());
}
