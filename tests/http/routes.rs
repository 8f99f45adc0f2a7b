//! Every route against every role. A route that is missing here fails the test.

use std::collections::BTreeSet;

use crate::api::*;

/// Each role is a user of that name, with every permission in the vhost `open` and none in `shut`.
const ROLES: [&str; 5] = ["untagged", "management", "policymaker", "monitoring", "administrator"];

/// The roles that get in where a path names no vhost, or `open`; and where it names `shut`.
struct Rule(&'static [&'static str], &'static [&'static str]);

const ADMIN: &[&str] = &["administrator"];
const MONITORS: &[&str] = &["monitoring", "administrator"];
const TAGGED: &[&str] = &["management", "policymaker", "monitoring", "administrator"];

const RULES: [(Rule, &str); 6] = [
    (
        Rule(TAGGED, ADMIN),
        "GET /overview; GET /whoami; POST,DELETE /session
        GET /version; GET /cluster-name; GET /extensions
        GET /feature-flags; GET /deprecated-features; GET /deprecated-features/used
        GET /aliveness-test/{vhost}; GET /healthchecks/node; GET /healthchecks/node/{node}
        GET /health/checks/alarms; GET /health/checks/local-alarms
        GET /health/checks/virtual-hosts; GET /health/checks/is-in-service
        GET /health/checks/ready-to-serve-clients; GET /health/checks/node-is-quorum-critical
        GET /health/checks/below-node-connection-limit
        GET /health/checks/port-listener/{port}; GET /health/checks/protocol-listener/{protocols}
        GET /connections; GET,DELETE /connections/{name}; GET /connections/{name}/channels
        GET,DELETE /connections/username/{user}
        GET /channels; GET /channels/{name}; GET /consumers; GET /consumers/{vhost}
        GET /exchanges; GET /exchanges/{vhost}; GET /exchanges/{vhost}/{name}
        GET /exchanges/{vhost}/{name}/bindings/source
        GET /exchanges/{vhost}/{name}/bindings/destination
        GET /queues; GET /queues/detailed; GET /queues/{vhost}; GET /queues/{vhost}/{name}
        GET /queues/quorum/{vhost}/{name}/status
        GET /queues/{vhost}/{name}/bindings; GET /bindings; GET /bindings/{vhost}
        GET /bindings/{vhost}/e/{source}/{kind}/{destination}
        GET /bindings/{vhost}/e/{source}/{kind}/{destination}/{key}
        GET /latency; GET /latency/{vhost}; GET /latency/{vhost}/{name}
        GET /latency/{vhost}/{name}/log/{stage}
        GET /latency-timeline; GET /latency-timeline/{vhost}; GET /latency-timeline/{vhost}/{name}
        GET /advice; GET /advice/{vhost}; GET /advice/{vhost}/{name}
        GET /vhosts; GET /vhost-limits; GET /user-limits; GET /user-limits/{user}
        GET /policies; GET /policies/{vhost}; GET /policies/{vhost}/{name}
        GET /operator-policies; GET /operator-policies/{vhost}
        GET /operator-policies/{vhost}/{name}",
    ),
    (
        Rule(TAGGED, &[]),
        "PUT,DELETE /exchanges/{vhost}/{name}; POST /exchanges/{vhost}/{name}/publish
        POST /exchanges/{vhost}/{name}/route
        PUT,DELETE /queues/{vhost}/{name}; DELETE /queues/{vhost}/{name}/contents
        POST /queues/{vhost}/{name}/get; GET /queues/{vhost}/{name}/messages
        POST /bindings/{vhost}/e/{source}/{kind}/{destination}
        DELETE /bindings/{vhost}/e/{source}/{kind}/{destination}/{key}",
    ),
    (Rule(TAGGED, MONITORS), "GET /vhost-limits/{vhost}"),
    (
        Rule(&["policymaker", "administrator"], ADMIN),
        "PUT,DELETE /policies/{vhost}/{name}; GET /parameters; GET /parameters/{component}
        GET /parameters/{component}/{vhost}; GET /parameters/{component}/{vhost}/{name}
        GET /global-parameters; GET /global-parameters/{name}",
    ),
    (
        Rule(MONITORS, MONITORS),
        "GET /cluster; GET /nodes; GET /shards; GET /nodes/{node}; GET /nodes/{node}/memory
        GET /node/batching; GET /federation-links; GET /shovels",
    ),
    (
        Rule(ADMIN, ADMIN),
        "PUT /cluster-name; GET,POST /definitions; GET,POST /definitions/{vhost}
        GET,PUT,DELETE /vhosts/{vhost}; GET /vhosts/{vhost}/permissions
        GET /vhosts/{vhost}/topic-permissions; GET /vhosts/{vhost}/connections
        GET /vhosts/{vhost}/channels; PUT,DELETE /vhost-limits/{vhost}/{name}
        POST /queues/quorum/{vhost}/{name}/replicas/add; POST /queues/{vhost}/{name}/actions
        DELETE /queues/quorum/{vhost}/{name}/replicas/delete; POST /rebalance/queues
        POST /queues/quorum/replicas/on/{node}/grow; DELETE /queues/quorum/replicas/on/{node}/shrink
        GET /users; GET /users/without-permissions; POST /users/bulk-delete
        GET,PUT,DELETE /users/{user}; GET /users/{user}/permissions
        GET /users/{user}/topic-permissions; PUT,DELETE /user-limits/{user}/{name}
        GET /permissions; GET,PUT,DELETE /permissions/{vhost}/{user}
        GET /topic-permissions; GET,PUT,DELETE /topic-permissions/{vhost}/{user}
        DELETE /topic-permissions/{vhost}/{user}/{exchange}
        PUT,DELETE /operator-policies/{vhost}/{name}; PUT,DELETE /global-parameters/{name}
        PUT,DELETE /parameters/{component}/{vhost}/{name}; PUT /feature-flags/{name}/enable
        PUT /node/batching
        POST /cluster/join; DELETE /cluster/nodes/{node}; PUT /node/type; POST /node/reset
        PUT /node/memory-limit; POST /node/stop-app; POST /node/start-app; POST /node/shutdown",
    ),
];

fn cases() -> impl Iterator<Item = (&'static Rule, &'static str, &'static str)> {
    RULES.iter().flat_map(|(rule, routes)| {
        routes.split([';', '\n']).flat_map(move |route| {
            let (methods, path) = route.trim().split_once(' ').unwrap();
            methods.split(',').map(move |method| (rule, method, path))
        })
    })
}

fn set_up(api: &Api) {
    let user = |role| json!({"name": role, "password": PASSWORD, "tags": role});
    let all = ".*";
    let permission =
        |it| json!({"user": it, "vhost": "open", "configure": all, "write": all, "read": all});
    let (users, permissions) = (ROLES.map(user), ROLES.map(permission));
    let vhosts = json!([{"name": "open"}, {"name": "shut"}]);
    api.post("node/start-app", json!({})).is(204);
    api.post("definitions", json!({"vhosts": vhosts, "users": users, "permissions": permissions}))
        .is(204);
    // Whoever makes a vhost is given every permission in it.
    api.delete("permissions/shut/administrator");
}

#[test]
fn the_rules_name_every_route() {
    let served = leveret::http::api::endpoints().map(|(method, path)| format!("{method} {path}"));
    let served: BTreeSet<_> = served.collect();
    let named: BTreeSet<_> = cases().map(|(_, method, path)| format!("{method} {path}")).collect();
    assert_eq!(served.symmetric_difference(&named).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_route_admits_its_roles_and_no_others() {
    let (_broker, guest) = start();
    set_up(&guest);
    let mut callers = ROLES.map(|role| (role, guest.login(role, PASSWORD))).to_vec();
    callers.push(("anonymous", guest.anonymous()));
    callers.push(("impostor", guest.login("administrator", "wrong")));
    let mut mistakes = Vec::new();
    for (Rule(open, shut), method, pattern) in cases() {
        let vhosts = [("open", open), ("shut", shut)];
        for (vhost, admitted) in &vhosts[..if pattern.contains("{vhost}") { 2 } else { 1 }] {
            for (role, api) in &callers {
                let is_admitted = admitted.contains(role);
                if is_admitted && pattern == "/node/shutdown" {
                    continue;
                }
                let user = if pattern.contains("username") { role } else { "other" };
                let path = pattern[1..].replace("{vhost}", vhost).replace("{user}", user);
                let path =
                    path.replace("{kind}", "q").replace("{port}", "1").replace(['{', '}'], "");
                let status = api.send(method, &path, "").status;
                if (status == 401) == is_admitted || matches!(status, 405 | 500) {
                    mistakes.push(format!("{role}: {method} {path} gave {status}"));
                }
                if method != "GET" && status < 300 {
                    set_up(&guest);
                }
            }
        }
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}
