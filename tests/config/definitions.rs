//! `load_definitions`.

use rustix::process::Signal;

use crate::api::*;
use crate::fixture::*;

fn accounts() -> String {
    let all =
        json!({"user": "søren", "vhost": "räv", "configure": ".*", "write": ".*", "read": ".*"});
    let user = json!({"name": "søren", "password": "secret", "tags": ""});
    format!("{:#}", json!({"users": [user], "vhosts": [{"name": "räv"}], "permissions": [all]}))
}

fn queue(name: &str) -> String {
    let queue = json!({"name": name, "vhost": "räv", "durable": true, "auto_delete": false});
    json!({"queues": [queue]}).to_string()
}

fn enter(broker: &Broker) -> Raw {
    let mut raw = broker.dial();
    raw.enter(plain_login("søren", "secret"), "räv");
    raw
}

#[test]
fn file_takes_the_place_of_guest() {
    let site = Site::with("load_definitions = all.json");
    let broker =
        site.write("all.json", format!("\u{feff}{}", accounts().replace('\n', "\r\n"))).start();
    enter(&broker).assert_served();
    broker.dial().expect_refusal(guest());
}

#[test]
fn folder_is_imported_in_order_at_every_start() {
    let site =
        Site::with("definitions.import_backend = local_filesystem\ndefinitions.local.path = all");
    site.write("all/2.json", queue("first"))
        .write("all/1.json", accounts())
        .write("all/notes", "x")
        .write("all/._1.json", "x");
    site.start().stop(Signal::TERM, || ());
    let broker = site.write("all/2.json", queue("second")).start();
    let mut raw = enter(&broker);
    assert!(raw.has_queue("first") && raw.has_queue("second"));
}

#[test]
fn missing_or_bad_file_stops_the_start() {
    let site = Site::with("load_definitions = all.json");
    assert!(site.refusal().contains("cannot read all.json") && !site.path("data").exists());
    assert!(site.write("all.json", "{").refusal().contains("cannot import all.json"));
    assert!(!site.path("data").exists());
    assert_eq!(Program::spawn(site.command().arg("check-config")).exit_code(), Some(1));
    assert!(site.write("all.json", "\r\n").refusal().contains("the file is empty"));
    let refusal = site.write("all.json", accounts().replace("\"secret\"", "97531")).refusal();
    assert!(refusal.contains("must be a string") && !refusal.contains("97531"), "{refusal}");
    assert!(site.write("all.json", utf16(&accounts())).refusal().contains("UTF-16"));
    enter(&site.write("all.json", accounts()).start());
}
