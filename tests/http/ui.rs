//! How the web UI's files are served, and what the API has for its sake. `tests/ui` runs it.

use crate::api::*;

#[test]
fn files_need_no_login_and_come_with_their_type_and_policy() {
    let (_broker, guest) = start();
    for (path, kind) in [
        ("/", "text/html; charset=utf-8"),
        ("/ui/main.js", "text/javascript; charset=utf-8"),
        ("/ui/style/base.css", "text/css; charset=utf-8"),
        ("/ui/icon.svg", "image/svg+xml"),
        ("/ui/vendor/uplot/LICENSE", "text/plain; charset=utf-8"),
    ] {
        let response = guest.anonymous().send_to("GET", path, "");
        let header = |name| response.headers()[name].to_str().unwrap();
        assert_eq!((response.status().as_u16(), header("content-type")), (200, kind), "{path}");
        let guards = ["x-frame-options", "x-content-type-options", "cache-control"].map(header);
        assert_eq!(guards, ["DENY", "nosniff", "no-cache"]);
        let policy = header("content-security-policy");
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"), "{policy}");

        let again = |tag| guest.with("if-none-match", tag).send_to("GET", path, "");
        let [known, stale] = [header("etag"), r#""older""#].map(again);
        assert_eq!((known.status().as_u16(), known.body().len()), (304, 0));
        assert_eq!(stale.body(), response.body());
    }
}

#[test]
fn nothing_else_is_served_as_a_file() {
    let (_broker, guest) = start();
    for path in ["absent.js", "style", "..%2Fmod.rs", "..%2F..%2F..%2F..%2Ftests/ui/broker.js"] {
        assert_eq!(guest.send_to("GET", &format!("/ui/{path}"), "").status(), 404, "{path}");
    }
}

#[test]
fn a_prefix_on_its_names_keeps_a_path_from_being_resolved() {
    let (_broker, api) = start();
    for path in ["vhosts/_detailed", "queues/_detailed/_..", "queues/_%2F/__."] {
        api.create(&format!("{path}?name_prefix=_"));
    }
    assert_eq!(api.column("queues", "name"), json!(["_.", ".."]));
    assert_eq!(api.column("queues/_detailed?name_prefix=_", "name"), json!([".."]));
}

#[test]
fn a_search_looks_at_the_fields_that_it_is_given() {
    let (_broker, api) = start();
    api.put("queues/%2F/first", json!({"arguments": {"owner": "Second team"}})).is(201);
    api.create("queues/%2F/second");
    api.create("queues/%2F/third");
    let found = |fields| api.column(&format!("queues?name=second&name_fields={fields}"), "name");
    assert_eq!(found("arguments.owner"), json!(["first"]));
    assert_eq!(found("name,arguments"), json!(["first", "second"]));
    assert_eq!(found("absent"), json!([]));
}

#[test]
fn queues_are_listed_by_shard_and_clients_by_vhost() {
    let (broker, api) = start();
    for path in ["vhosts/other", "queues/%2F/a", "queues/%2F/b", "queues/other/c"] {
        api.create(path);
    }
    assert_eq!(api.column("shards", "queues"), json!([2, 1]));
    assert_eq!(api.column("queues?shard=0", "shard"), json!([0, 0]));
    api.get("queues?shard=first").refuses(400, "shard");

    let _clients = ["/", "other"].map(|vhost| connect(&broker, "guest", "guest", vhost));
    assert_eq!(api.column("shards", "connections"), json!([1, 1]));
    for list in ["connections", "channels"] {
        assert_eq!(api.column(&format!("{list}?vhost=other"), "vhost"), json!(["other"]));
    }
}

#[test]
fn the_latency_timeline_joins_the_queues_that_a_user_may_see() {
    let (broker, guest) = start();
    let (outsider, mut raw) = (guest.add_user("outsider", "monitoring"), broker.raw());
    for (name, count) in [("a", 2), ("b", 3)] {
        let queue = raw.declare(declare_queue(name));
        raw.publish_numbered("", &queue, 0..count).await_ready(&queue, count).drain(&queue);
    }
    let waits = |api: &Api, path| -> u64 {
        let intervals = api.read(&format!("latency-timeline{path}?seconds=60"));
        intervals.as_array().unwrap().iter().map(|it| it["wait"]["count"].as_u64().unwrap()).sum()
    };
    eventually("an interval has ended", || waits(&guest, "") == 5);
    assert_eq!([waits(&guest, "/%2F"), waits(&guest, "/%2F/b"), waits(&outsider, "")], [5, 3, 0]);
    guest.get("latency-timeline/%2F/absent").is(404);
    guest.get("latency-timeline?seconds=61").refuses(400, "seconds");
}
