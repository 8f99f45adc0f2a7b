//! Vhosts, users, permissions, limits, policies and parameters: what is written reads back.

use crate::api::*;

#[test]
fn each_kind_is_put_read_back_listed_and_deleted() {
    let (_broker, api) = start();
    let policy = json!({
        "pattern": "^q", "apply-to": "queues", "priority": 3, "definition": {"max-length": 5},
    });
    let cases = [
        ("vhosts", "v", json!({"description": "d", "tags": ["t"], "default_queue_type": "quorum"})),
        ("users", "u", json!({"tags": ["monitoring", "own"]})),
        ("permissions", "v/u", json!({"configure": "^c", "write": "", "read": ".*"})),
        ("policies", "v/p", policy.clone()),
        ("operator-policies", "v/p", policy.clone()),
        ("parameters", "operator_policy/v/other", json!({"value": policy})),
        ("global-parameters", "g", json!({"value": {"any": ["thing"]}})),
    ];
    for (kind, name, body) in &cases {
        let path = format!("{kind}/{name}");
        api.get(&path).is(404);
        api.put(&path, body.clone()).is(201);
        api.put(&path, body.clone()).is(204);
        let shown = api.read(&path);
        assert_has(&shown, body.clone());
        assert!(api.read(kind).as_array().unwrap().contains(&shown), "{path}");
    }
    for (kind, name, _) in cases.iter().rev() {
        api.delete(&format!("{kind}/{name}")).is(204);
        api.delete(&format!("{kind}/{name}")).is(404);
    }
}

#[test]
fn permissions_are_listed_by_user_and_by_vhost() {
    let (_broker, api) = start();
    api.create("vhosts/v");
    api.add_user("u", "");
    assert_eq!(api.column("users/without-permissions", "name"), json!(["u"]));
    api.permit("v", "u", EVERYTHING);
    assert_eq!(api.column("vhosts/v/permissions", "user"), json!(["guest", "u"]));
    assert_eq!(api.column("users/guest/permissions", "vhost"), json!(["/", "v"]));
    for exchange in ["a", "b", "c"] {
        api.put("topic-permissions/v/u", json!({"exchange": exchange, "write": "", "read": ""}))
            .is(201);
    }
    api.delete("topic-permissions/v/u/b").is(204);
    for path in ["topic-permissions/v/u", "users/u/topic-permissions", "vhosts/v/topic-permissions"]
    {
        assert_eq!(api.column(path, "exchange"), json!(["a", "c"]));
    }
    api.delete("topic-permissions/v/u").is(204);
    api.get("topic-permissions/v/u").is(404);
    let patterns = json!({"configure": "", "write": "", "read": ""});
    api.put("permissions/v/absent", patterns).refuses(400, "absent");
    api.post("users/bulk-delete", json!({"users": ["u", "absent"]})).is(204);
    assert_eq!(api.column("users", "name"), json!(["guest"]));
}

#[test]
fn limits_are_set_one_at_a_time_and_outlast_other_changes() {
    let (_broker, api) = start();
    api.put("vhost-limits/%2F/max-queues", json!({"value": 1})).is(204);
    api.put("vhost-limits/%2F/max-connections", json!({"value": 7})).is(204);
    api.put("vhosts/%2F", json!({"description": "changed"})).is(204);
    let limits = json!({"max-connections": 7, "max-queues": 1});
    assert_eq!(api.read("vhost-limits"), json!([{"vhost": "/", "value": limits}]));
    api.create("queues/%2F/first");
    api.put("queues/%2F/second", json!({})).refuses(400, "limit");
    api.delete("vhost-limits/%2F/max-queues").is(204);
    api.put("vhost-limits/%2F/max-connections", json!({"value": -1})).is(204);
    assert_eq!(api.read("vhost-limits/%2F"), json!([]));

    api.put("user-limits/guest/max-channels", json!({"value": 3})).is(204);
    api.put("users/guest", json!({"tags": "administrator"})).is(204);
    assert_eq!(api.read("user-limits"), json!([{"user": "guest", "value": {"max-channels": 3}}]));
    api.delete("user-limits/guest/max-channels").is(204);
    assert_eq!(api.read("users/guest")["limits"], json!({}));
}

#[test]
fn a_queue_shows_the_policies_that_govern_it() {
    let (_broker, api) = start();
    api.create("queues/%2F/q");
    let definition = json!({"max-length": 9, "message-ttl": 5});
    api.put("policies/%2F/mine", json!({"pattern": "q", "definition": definition})).is(201);
    let cap = json!({"pattern": "", "definition": {"max-length": 2}});
    api.put("operator-policies/%2F/cap", cap).is(201);
    let effective = json!({"max-length": 2, "message-ttl": 5});
    assert_has(
        &api.read("queues/%2F/q"),
        json!({
            "policy": "mine", "operator_policy": "cap", "effective_policy_definition": effective,
        }),
    );
}
