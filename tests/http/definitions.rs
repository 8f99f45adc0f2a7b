//! Exports and imports.

use crate::api::*;

/// Exported by RabbitMQ, and indented.
const FROM_4_2: &str = include_str!("exports/rabbitmq-4.2.5.json");
/// Written in the forms that 3.x used.
const FROM_3_X: &str = include_str!("exports/form-3.x.json");

#[test]
fn an_export_of_rabbitmq_imports_and_comes_out_the_same() {
    let (broker, api) = start();
    api.send("POST", "definitions", FROM_4_2).is(204);
    api.login("bob", "builder").read("nodes");
    let mut raw = connect(&broker, "alice", "wonder", "shop");
    assert_eq!(raw.send(publish("events", "order.new", "one")).drain("orders"), ["one"]);

    let (theirs, ours): (Value, _) = (FROM_4_2.parse().unwrap(), api.read("definitions"));
    for (kind, list) in theirs.as_object().unwrap() {
        let Some(list) = list.as_array() else { continue };
        // RabbitMQ's own identity, and limits that limit nothing, are not taken over.
        let is_kept = |it: &&Value| {
            it["name"] != "internal_cluster_id"
                && (it["name"] != "limits" || it["value"] != json!([]))
        };
        let (expected, found): (Vec<_>, _) =
            (list.iter().filter(is_kept).collect(), ours[kind].as_array().unwrap());
        assert_eq!(found.len(), expected.len(), "{kind}: {found:?}");
        expected.iter().for_each(|it| assert!(found.contains(it), "{it} is not in {found:?}"));
    }

    let (_other, other) = start();
    for _ in 0..2 {
        other.post("definitions", ours.clone()).is(204);
        assert_eq!(other.read("definitions"), ours);
    }
}

#[test]
fn the_forms_of_3_x_import_as_an_upload_with_a_byte_order_mark() {
    let (broker, api) = start();
    let form = format!(
        "--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"d.json\"\r\n\r\n\
         \u{feff}{}\r\n--edge--\r\n",
        FROM_3_X.replace('\n', "\r\n")
    );
    let browser = api.with("content-type", "multipart/form-data; boundary=edge");
    browser.send("POST", "definitions", "--edge--\r\n").refuses(400, "file");
    browser.send("POST", "definitions", form).is(204);
    api.login("elder", "ancient").read("nodes");
    let queue = api.login("admin", "secret").read("queues/l%C3%A9gacy/jobs");
    assert_has(
        &queue,
        json!({"policy": "ha", "effective_policy_definition": {"ha-mode": "exactly"}}),
    );
    let mut raw = connect(&broker, "app", "plain", "légacy");
    assert_eq!(raw.send(publish("work", "job", "one")).drain("jobs"), ["one"]);
    assert_eq!(api.read("cluster-name"), json!({"name": "rabbit@old"}));
}

#[test]
fn one_vhost_moves_under_another_name() {
    let (_broker, api) = start();
    api.send("POST", "definitions", FROM_4_2).is(204);
    let export = api.read("definitions/shop");
    assert!(export["users"].is_null() && export["queues"][0]["vhost"].is_null());
    api.post("definitions/copy", export.clone()).is(404);
    api.create("vhosts/copy");
    api.post("definitions/copy", export.clone()).is(204);
    let copy = api.read("definitions/copy");
    for kind in ["parameters", "policies", "queues", "exchanges", "bindings"] {
        assert_eq!(copy[kind], export[kind]);
    }
}

#[test]
fn a_faulty_import_changes_nothing_and_names_every_fault() {
    let (_broker, api) = start();
    let before = api.read("definitions");
    let definitions = json!({
        "vhosts": [{"name": "v"}],
        "parameters": [
            {"vhost": "v", "component": "shovel", "name": "mover", "value": {}},
            {"vhost": "v", "component": "federation-upstream", "name": "far", "value": {}},
        ],
        "policies": [{"vhost": "v", "name": "odd", "pattern": "", "definition": {"nonsense": 1}}],
        "queues": [
            {"vhost": "v", "name": "fine", "durable": true},
            {"vhost": "v", "name": "log", "durable": true, "arguments": {"x-queue-type": "stream"}},
            {"vhost": "absent", "name": "stray"},
        ],
        "exchanges": [{"vhost": "v", "name": "lottery", "type": "x-random"}],
        "bindings": [
            {"vhost": "v", "source": "gone", "destination": "fine", "destination_type": "queue"},
        ],
    });
    let reason = api.post("definitions", definitions).is(400)["reason"].to_string();
    for fault in
        ["shovel", "federation-upstream", "nonsense", "stream", "absent", "x-random", "gone"]
    {
        assert!(reason.contains(fault), "{fault} is not in {reason}");
    }
    let mistyped = json!({"vhosts": [{"name": "v"}], "queues": [{"name": "q", "durable": 1}]});
    api.post("definitions", mistyped).refuses(400, "queues[0]");
    assert_eq!(api.read("definitions"), before);
}

#[test]
fn an_import_keeps_a_queue_that_exists_and_an_export_omits_what_a_connection_owns() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    raw.declare(declare_exclusive("owned"));
    raw.bind("owned", "amq.fanout", "");
    api.create("queues/%2F/q");
    api.post("definitions", json!({"queues": [{"vhost": "/", "name": "q", "durable": true}]}))
        .is(204);
    let expected =
        json!({"queues": [{"name": "q", "durable": false}], "exchanges": [], "bindings": []});
    assert_has(&api.read("definitions"), expected);
}

/// Work that grew with the square of the size would not end in time.
#[test]
fn a_large_import_is_applied_whole() {
    let (_broker, api) = start();
    let binding = |number| {
        json!({
            "vhost": "/", "source": "amq.topic", "destination": "q", "destination_type": "queue",
            "routing_key": format!("key.{number}"),
        })
    };
    let bindings: Vec<_> = (0..20_000).map(binding).collect();
    let queues = json!([{"vhost": "/", "name": "q", "durable": true}]);
    api.post("definitions", json!({"queues": queues, "bindings": bindings})).is(204);
    assert_eq!(api.read("bindings?page=1")["total_count"], 20_001);
    assert_eq!(api.publish("amq.topic", "key.19999", "").is(200)["routed"], true);
}

#[test]
fn bytes_and_fractions_come_back_exactly() {
    let (broker, api) = start();
    let mut raw = broker.raw();
    let fields = [
        ("bytes", AMQPValue::LongString(vec![0xff, 0].into())),
        ("fraction", AMQPValue::Double(51.248178375505404)),
    ];
    raw.declare(declare_queue("q"));
    raw.send(queue::Bind { arguments: table(&fields), ..bind("q", "amq.headers", "") })
        .expect::<queue::BindOk>();
    // It stands for 255 bytes, so it is longer than any name that stands for itself.
    let key = format!("Not UTF-8, base64 is: {}", "/".repeat(340));
    api.post("bindings/%2F/e/amq.direct/q/q", json!({"routing_key": key})).is(201);
    api.put(&format!("queues/%2F/{}", escape(&key)), json!({})).is(201);
    api.post(&format!("bindings/%2F/e/amq.fanout/q/{}", escape(&key)), json!({})).is(201);
    assert_eq!(api.read(&format!("queues/%2F/{}", escape(&key)))["name"], key);

    let (export, (other, other_api)) = (api.read("definitions"), start());
    other_api.post("definitions", export.clone()).is(204);
    assert_eq!(other_api.read("definitions"), export);
    let message = publish("amq.headers", "", "matched").with_headers(&fields);
    assert_eq!(other.confirming().put(message).drain("q"), ["matched"]);
}

#[test]
fn a_vhost_with_more_queues_than_its_limit_imports() {
    let (_broker, api) = start();
    api.create("queues/%2F/a");
    api.create("queues/%2F/b");
    api.put("vhost-limits/%2F/max-queues", json!({"value": 1})).is(204);
    let (export, (_other, other)) = (api.read("definitions"), start());
    other.post("definitions", export.clone()).is(204);
    assert_eq!(other.read("definitions"), export);
    other.put("queues/%2F/c", json!({})).refuses(400, "limit");
}

#[test]
fn a_parameter_too_deep_to_be_read_back_is_refused() {
    let (_broker, api) = start();
    let nested = |depth| format!(r#"{{"value": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    api.send("PUT", "global-parameters/deep", nested(126)).refuses(400, "nested");
    api.send("PUT", "global-parameters/deep", nested(64)).is(201);
    api.post("definitions", api.read("definitions")).is(204);
}

#[test]
fn other_requests_are_served_during_an_import() {
    let (_broker, api) = start();
    let queues = ["first", "last"].map(|name| json!({"name": name, "durable": true}));
    let binding = |queue: &str, key: &str| json!({"source": "amq.direct", "destination": queue, "destination_type": "queue", "routing_key": key});
    let mut bindings = Vec::from_iter(numbered(0..40_000).iter().map(|key| binding("first", key)));
    bindings.push(binding("last", "last"));
    let is_routed = |key| api.publish("amq.direct", key, "").is(200)["routed"] == true;
    std::thread::scope(|scope| {
        let file = json!({"queues": queues, "bindings": bindings});
        scope.spawn(|| api.post("definitions/%2F", file).is(204));
        eventually("it has begun", || is_routed("0"));
        assert!(!is_routed("last"));
    });
    assert!(is_routed("last"));
}
