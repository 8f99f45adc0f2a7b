//! The PROXY protocol. That `guest` is judged by the client's address shows what was understood.

use std::io::Read;

use crate::fixture::*;
use crate::support::*;
use crate::tls::site_with_tls;

const ON: &str = "proxy_protocol = true";
const V2_PROXY: u8 = 0x21;
const V2_LOCAL: u8 = 0x20;

fn v1(line: &str) -> Vec<u8> {
    format!("PROXY {line}\r\n").into()
}

fn v2(command: u8, family: u8, rest: &[u8]) -> Vec<u8> {
    let len = (rest.len() as u16).to_be_bytes();
    [b"\r\n\r\n\0\r\nQUIT\n", &[command, family][..], &len, rest].concat()
}

/// With an extension after the addresses, as cloud load balancers send.
fn v2_from(client: [u8; 4]) -> Vec<u8> {
    v2(V2_PROXY, 0x11, &[&client[..], &[192, 0, 2, 9], &[1, 1, 2, 2], &[0xea, 0, 1, 7]].concat())
}

#[test]
fn client_is_known_by_the_address_in_the_header() {
    let site = Site::with(ON);
    let broker = site.start();
    for local in [
        v1("TCP4 127.0.0.1 192.0.2.9 1000 5672"),
        v1("TCP6 ::1 2001:db8::9 1000 5672"),
        v2_from([127, 0, 0, 1]),
        v2(V2_LOCAL, 0, &[]),
    ] {
        broker.dial().send(local).enter(guest(), "/").assert_served();
    }
    for remote in [
        v1("TCP4 192.0.2.1 127.0.0.1 1000 5672"),
        v1("TCP6 2001:db8::1 ::1 1000 5672"),
        v1("UNKNOWN"),
        v2_from([192, 0, 2, 1]),
        v2(V2_PROXY, 0, &[]),
    ] {
        broker.dial().send(remote).expect_refusal(guest());
    }
}

#[test]
fn loopback_users_can_be_changed() {
    for (setting, is_admitted) in [
        ("loopback_users = none", true),
        ("loopback_users.guest = false", true),
        ("default_user = a.b", true),
        ("default_user = a.b\nloopback_users.a\\.b = true", false),
    ] {
        let site = Site::with(&format!("{ON}\n{setting}"));
        let broker = site.start();
        let user = if setting.contains("a.b") { "a.b" } else { "guest" };
        let mut raw = broker.dial();
        raw.send(v2_from([192, 0, 2, 1])).greet();
        let reply = raw.send(plain_login(user, "guest")).reply::<connection::Tune>();
        assert_eq!(reply.is_ok(), is_admitted, "{setting}");
    }
}

#[test]
fn header_comes_before_tls() {
    let (site, authority) = site_with_tls(ON);
    let broker = site.start();
    let dial_from = |client| {
        let mut raw = Raw::to(broker.banner("amqps"));
        raw.send(v2_from(client)).flush().start_tls(authority.client(None));
        raw
    };
    dial_from([127, 0, 0, 1]).enter(guest(), "/").assert_served();
    dial_from([192, 0, 2, 1]).expect_refusal(guest());
    let mut plain = Raw::to(broker.banner("amqps"));
    plain.send([&v2_from([192, 0, 2, 7])[..], PROTOCOL_HEADER].concat()).flush();
    assert!(broker.await_log("TLS failed").contains("192.0.2.7"));
}

#[test]
fn missing_bad_long_and_slow_headers_end_the_connection() {
    let site = Site::with(&format!("{ON}\nhandshake_timeout = 500"));
    let broker = site.start();
    for header in [
        PROTOCOL_HEADER.to_vec(),
        v1("TCP4 nowhere 127.0.0.1 1 2"),
        v1(&"UNKNOWN ".repeat(20)),
        v2(V2_PROXY, 0x11, &[1, 2, 3]),
        v2(V2_LOCAL, 0, &[0; 5000]),
        b"PROXY TCP4".to_vec(),
    ] {
        broker.dial().send(header).expect_hang_up();
    }
    broker.dial().send(v2_from([127, 0, 0, 1])).enter(guest(), "/");
}

#[test]
fn header_is_not_believed_unless_switched_on() {
    let (broker, mut answer) = (Broker::start(1), Vec::new());
    let mut raw = broker.dial();
    raw.send(v1("TCP4 127.0.0.1 127.0.0.1 1 2")).flush().socket().read_to_end(&mut answer).unwrap();
    assert_eq!(answer, PROTOCOL_HEADER);
}
