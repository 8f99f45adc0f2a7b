//! What a user who is let in may see and do, and who is kept out.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::api::*;

#[test]
fn lists_show_only_the_vhosts_that_a_user_has_permissions_in() {
    let (broker, guest) = start();
    let mut connections = Vec::new();
    for vhost in ["mine", "theirs"] {
        guest.create(&format!("vhosts/{vhost}"));
        guest.create(&format!("queues/{vhost}/q"));
        let policy = json!({"pattern": "q", "definition": {"max-length": 1}});
        guest.put(&format!("policies/{vhost}/p"), policy.clone()).is(201);
        guest.put(&format!("operator-policies/{vhost}/p"), policy).is(201);
        guest.put(&format!("vhost-limits/{vhost}/max-queues"), json!({"value": 9})).is(204);
        let mut raw = connect(&broker, "guest", "guest", vhost);
        raw.subscribe(consume("q"));
        connections.push(raw);
    }
    let [maker, monitor, admin] = ["policymaker", "monitoring", "administrator"].map(|role| {
        let api = guest.add_user(role, role);
        guest.permit("mine", role, [""; 3]);
        api
    });
    let shows_theirs = |api: &Api, path| {
        let text = api.read(path).to_string();
        assert!(text.contains("mine"), "{path}: {text}");
        text.contains("theirs")
    };
    for path in ["queues", "exchanges", "bindings", "consumers", "policies", "operator-policies"] {
        let shown = [&maker, &monitor, &admin].map(|api| shows_theirs(api, path));
        assert_eq!(shown, [false, false, true], "{path}");
    }
    for path in ["vhosts", "vhost-limits"] {
        assert_eq!([&maker, &monitor].map(|api| shows_theirs(api, path)), [false, true], "{path}");
    }
    assert!(!shows_theirs(&maker, "parameters"));
    let totals = json!({"queues": 1, "connections": 0, "consumers": 1});
    assert_has(&maker.read("overview")["object_totals"], totals);
    assert_has(&monitor.read("overview")["object_totals"], json!({"queues": 2, "connections": 2}));
}

#[test]
fn only_monitors_see_the_connections_of_others_and_only_administrators_close_them() {
    let (broker, guest) = start();
    let (user, monitor) =
        (guest.add_user("user", "management"), guest.add_user("eye", "monitoring"));
    guest.permit("%2F", "user", EVERYTHING);
    let mut theirs = broker.raw();
    let name = escape(guest.read("connections")[0]["name"].as_str().unwrap());
    let mut own = connect(&broker, "user", PASSWORD, "/");
    for list in ["connections", "channels"] {
        assert_eq!(user.column(list, "user"), json!(["user"]));
        assert_eq!(monitor.column(&format!("{list}?sort=user"), "user"), json!(["guest", "user"]));
    }
    for path in [
        format!("connections/{name}"),
        format!("connections/{name}/channels"),
        format!("channels/{name}%20(1)"),
        "connections/username/guest".into(),
    ] {
        user.get(&path).is(401);
        monitor.read(&path);
    }
    for api in [&user, &monitor] {
        api.delete(&format!("connections/{name}")).is(401);
        api.delete("connections/username/guest").is(401);
    }
    user.delete("connections/username/user").is(204);
    own.expect_close("connection 320 ...");
    theirs.assert_served();
}

#[test]
fn each_operation_needs_the_permissions_that_it_needs_over_amqp() {
    let (_broker, guest) = start();
    let user = guest.add_user("user", "administrator");
    let message = json!({"routing_key": "", "payload": "", "payload_encoding": "string"});
    let get = json!({"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"});
    let none = json!({});
    // The configure, write and read patterns, of which each that is not empty is needed.
    let cases = [
        ("PUT", "exchanges/%2F/x", &none, ["^x$", "", ""]),
        ("PUT", "queues/%2F/q", &none, ["^q$", "", ""]),
        ("POST", "bindings/%2F/e/x/q/q", &none, ["", "^q$", "^x$"]),
        ("POST", "bindings/%2F/e/x/e/amq.topic", &none, ["", "^amq.topic$", "^x$"]),
        ("POST", "exchanges/%2F/x/publish", &message, ["", "^x$", ""]),
        ("POST", "exchanges/%2F/amq.default/publish", &message, ["", "^amq.default$", ""]),
        ("GET", "queues/%2F/q/messages", &none, ["", "", "^q$"]),
        ("POST", "queues/%2F/q/get", &get, ["", "", "^q$"]),
        ("DELETE", "queues/%2F/q/contents", &none, ["", "", "^q$"]),
        ("DELETE", "bindings/%2F/e/x/q/q/~", &none, ["", "^q$", "^x$"]),
        ("DELETE", "queues/%2F/q", &none, ["^q$", "", ""]),
        ("DELETE", "exchanges/%2F/x", &none, ["^x$", "", ""]),
    ];
    for (method, path, body, needed) in cases {
        let status = |patterns| {
            guest.permit("%2F", "user", patterns);
            user.send(method, path, if method == "GET" { "".into() } else { body.to_string() })
                .status
        };
        for withheld in (0..3).filter(|&at| !needed[at].is_empty()) {
            let mut patterns = EVERYTHING;
            patterns[withheld] = "^other$";
            assert_eq!(status(patterns), 401, "{method} {path} with {patterns:?}");
        }
        assert!(status(needed) < 300, "{method} {path}");
    }
}

#[test]
fn topic_permissions_and_the_user_id_are_checked() {
    let (_broker, guest) = start();
    let user = guest.add_user("user", "management");
    guest.permit("%2F", "user", EVERYTHING);
    let topics = json!({"exchange": "amq.topic", "write": "^out", "read": "^in"});
    guest.put("topic-permissions/%2F/user", topics).is(201);
    user.publish("amq.topic", "out", "").is(200);
    user.publish("amq.topic", "in", "").is(401);
    user.create("queues/%2F/q");
    user.post("bindings/%2F/e/amq.topic/q/q", json!({"routing_key": "in"})).is(201);
    user.post("bindings/%2F/e/amq.topic/q/q", json!({"routing_key": "out"})).is(401);
    let forged = json!({"routing_key": "q", "payload": "", "properties": {"user_id": "guest"}});
    user.post("exchanges/%2F/amq.default/publish", forged).refuses(400, "user_id");
}

#[test]
fn a_change_to_a_user_holds_from_the_next_request() {
    let (_broker, guest) = start();
    let user = guest.add_user("user", "management");
    assert_has(&user.read("whoami"), json!({"name": "user", "tags": ["management"]}));
    guest.put("users/user", json!({"tags": ""})).is(204);
    user.get("whoami").refuses(401, "Not management user");
    guest.put("users/user", json!({"tags": "management"})).is(204);
    user.read("whoami");
    guest.put("users/user", json!({"tags": "management", "password_hash": ""})).is(204);
    user.get("whoami").is(401);
    let refused = guest.login("user", "").get("whoami");
    assert!(refused.headers["www-authenticate"].as_bytes().starts_with(b"Basic "));
    refused.is(401);
}

#[test]
fn another_site_cannot_use_a_browsers_login() {
    let (_broker, guest) = start();
    let definitions = json!({"vhosts": [{"name": "planted"}]});
    for (header, value) in [
        ("origin", "http://elsewhere.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        guest.with(header, value).post("definitions", definitions.clone()).refuses(403, "site");
    }
    guest.get("vhosts/planted").is(404);
    guest.with("origin", &format!("http://{}", guest.address)).create("vhosts/own");
    // Behind a proxy, the browser's word counts and the host does not.
    guest
        .with("origin", "https://mq.example")
        .with("sec-fetch-site", "same-origin")
        .create("vhosts/b");
}

#[test]
fn the_data_folders_socket_needs_no_login_and_no_user() {
    let (broker, guest) = start();
    guest.delete("users/guest").is(204);
    guest.get("whoami").is(401);
    let path = Path::new(broker.banner("data")).join(leveret::http::SOCKET_NAME);
    for (request, status) in [("PUT /api/queues/%2F/q", 201), ("GET /api/users", 200)] {
        let (mut socket, mut answer) = (UnixStream::connect(&path).unwrap(), String::new());
        write!(socket, "{request} HTTP/1.1\r\nHost: here\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
}

#[test]
fn a_refused_login_is_logged_on_one_line_without_the_password() {
    let (broker, guest) = start();
    guest.login("evil\nforged", "hunter2").get("whoami").is(401);
    let mut lines = std::iter::repeat_with(|| broker.program().stderr.line());
    let line = lines.find(|line| line.contains("login refused")).unwrap();
    assert!(line.contains(r"evil\nforged") && !line.contains("hunter2"), "{line}");
}
