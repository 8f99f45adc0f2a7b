//! What the listener lets in before any route is chosen.

use std::net::TcpStream;
use std::process::Command;

use tempfile::TempDir;

use crate::api::*;

#[test]
fn guest_is_refused_through_a_proxy_or_under_a_foreign_name() {
    let (_broker, api) = start();
    api.add_user("ann", "management");
    for (header, value, status) in [
        ("host", "localhost:15672", 200),
        ("host", "[::1]:15672", 200),
        ("host", "broker.example.com", 401),
        ("x-forwarded-for", "192.0.2.1", 401),
        ("forwarded", "for=192.0.2.1", 401),
    ] {
        assert_eq!(api.with(header, value).get("whoami").status, status, "{header}: {value}");
        api.login("ann", PASSWORD).with(header, value).read("whoami");
    }
}

#[test]
fn silent_clients_leave_descriptors_for_amqp() {
    let (folder, mut broker) = (TempDir::new().unwrap(), leveret_on_free_ports());
    broker.args(["--shards", "1", "--data-dir"]).arg(folder.path());
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n 128 && exec "$0" "$@""#]).arg(broker.get_program());
    let broker = Broker::launch(shell.args(broker.get_args()));
    let api = Api::of(&broker);
    let silent: Vec<_> = (0..200).map(|_| TcpStream::connect(&api.address).unwrap()).collect();
    // The HTTP thread has had its turn once it has answered on another port.
    Scrape::of(&broker);
    broker.raw().assert_served();
    drop(silent);
    api.read("whoami");
}
