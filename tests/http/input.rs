//! Requests that are malformed, oversized or merely unusual.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::api::*;

#[test]
fn a_bad_body_is_refused_with_the_reason() {
    let (_broker, api) = start();
    let deep = format!(r#"{{"arguments": {}1{}}}"#, r#"{"a":"#.repeat(70), "}".repeat(70));
    let long_key = json!({"arguments": {"k".repeat(256): 1}}).to_string();
    for (path, body, reason) in [
        ("queues/%2F/q", "{", "not_json"),
        ("queues/%2F/q", "[]", "not_json"),
        ("queues/%2F/q", "{} {}", "not_json"),
        ("queues/%2F/q", r#"{"durable": 3}"#, "durable: 3 is not true or false"),
        ("queues/%2F/q", r#"{"arguments": "x"}"#, "arguments"),
        ("queues/%2F/q", r#"{"arguments": {"n": 18446744073709551615}}"#, "64-bit"),
        ("queues/%2F/q", r#"{"arguments": {"x-message-ttl": -1}}"#, "x-message-ttl"),
        ("queues/%2F/q", &deep, "nested"),
        ("queues/%2F/q", &long_key, "255"),
        (&format!("queues/%2F/{}", "q".repeat(256)), "{}", "255"),
        ("queues/%2F/%FF", "{}", "UTF-8"),
        ("exchanges/%2F/x", r#"{"type": "x-unheard-of"}"#, "unknown exchange type"),
        ("users/u", r#"{"tags": 1}"#, "tags"),
        ("users/u", r#"{"tags": "", "password_hash": "AAAA"}"#, "password_hash"),
        ("permissions/%2F/guest", r#"{"configure": "(", "write": "", "read": ""}"#, "regular"),
        ("permissions/%2F/guest", r#"{"configure": ""}"#, "missing field"),
        ("policies/%2F/p", r#"{"pattern": "", "definition": {"nonsense": 1}}"#, "nonsense"),
        ("vhost-limits/%2F/max-nonsense", r#"{"value": 1}"#, "max-nonsense"),
        ("parameters/shovel/%2F/s", r#"{"value": {}}"#, "shovel"),
        ("node/memory-limit", r#"{"relative": 2}"#, "relative"),
    ] {
        api.send("PUT", path, body).refuses(400, reason);
    }
    assert_eq!(api.read("queues"), json!([]));
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let (_broker, api) = start();
    let mut socket = TcpStream::connect(&api.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = "PUT /api/queues/%2F/q HTTP/1.1\r\nHost: here\r\nContent-Length: 2000000\r\n\
                Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n";
    socket.write_all(head.as_bytes()).unwrap();
    let status = BufReader::new(socket).lines().next().unwrap().unwrap();
    assert!(status.starts_with("HTTP/1.1 413"), "{status}");
    api.send("POST", "definitions", format!("{{}}{}", " ".repeat(2_000_000))).is(204);
}

#[test]
fn loose_forms_are_accepted() {
    let (_broker, api) = start();
    api.send("PUT", "queues/%2f/empty", "").is(201);
    api.send("PUT", "queues/%2F/q", "\u{feff}{\"durable\": \"true\", \"arguments\": []}\r\n")
        .is(201);
    assert_eq!(api.column("queues/%2F/", "durable"), json!([false, true]));
    assert_eq!(api.publish("", "q", "by the empty name").is(200), json!({"routed": true}));
}

#[test]
fn unknown_paths_and_methods_get_errors_in_json() {
    let (_broker, api) = start();
    api.get("nothing/here").refuses(404, "Not Found");
    api.delete("overview").refuses(405, "DELETE");
}

#[test]
fn names_stay_text_in_headers() {
    let (_broker, api) = start();
    let name = escape("å\"\u{1b}/");
    api.create(&format!("queues/%2F/{name}"));
    let key = json!({"routing_key": "\r\nSet-Cookie: a"});
    let bound = api.post(&format!("bindings/%2F/e/amq.direct/q/{name}"), key);
    assert_eq!(bound.headers["location"], "%C3%A5%22%1B%2F/%250D%250ASet-Cookie%253A%2Ba");
    let export = api.get("definitions?download=a%22%0D%0Ab.json");
    assert_eq!(export.headers["content-disposition"], "attachment; filename=a%22%0D%0Ab.json");
    assert_eq!(export.headers["x-content-type-options"], "nosniff");
}
