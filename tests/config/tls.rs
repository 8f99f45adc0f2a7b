//! TLS for AMQP and HTTP: traffic, client certificates, and renewal.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustls::crypto::cipher::OutboundPlainMessage;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CipherSuite, ClientConnection, ConnectionTrafficSecrets, ContentType, ProtocolVersion,
    StreamOwned, SupportedCipherSuite,
};

use crate::api::*;
use crate::certificates::*;
use crate::fixture::*;

const AMQPS: &str = "listeners.ssl.default = 127.0.0.1:0
    ssl_options.cacertfile = ca.pem
    ssl_options.certfile = cert.pem
    ssl_options.keyfile = key.pem";
const VERIFY: &str = "ssl_options.verify = verify_peer";

pub fn site_with_tls(more: &str) -> (Site, Authority) {
    let (site, authority) = (Site::with(&format!("{AMQPS}\n{more}")), Authority::root());
    authority.equip(&site);
    (site, authority)
}

fn dial(broker: &Broker, client: ClientConnection) -> Raw {
    let mut raw = Raw::to(broker.banner("amqps"));
    raw.start_tls(client);
    raw
}

fn stream_to(address: &str, client: ClientConnection) -> StreamOwned<ClientConnection, TcpStream> {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    StreamOwned::new(client, socket)
}

/// Goes as far as the first byte of `connection.start`, since in TLS 1.3 a client finishes its
/// handshake before the server has judged it.
fn greet(broker: &Broker, client: ClientConnection) -> io::Result<ClientConnection> {
    let mut stream = stream_to(broker.banner("amqps"), client);
    stream.write_all(PROTOCOL_HEADER)?;
    stream.read_exact(&mut [0])?;
    Ok(stream.conn)
}

fn external() -> connection::StartOk {
    connection::StartOk { mechanism: "EXTERNAL".into(), response: "".into(), ..guest() }
}

#[test]
fn messages_of_every_size_arrive_whole() {
    let (site, authority) = site_with_tls("");
    let broker = site.start();
    for version in [&TLS12, &TLS13] {
        let mut raw = dial(&broker, authority.client_of(&[version], None));
        let queue = raw.enter(guest(), "/").declare(declare_exclusive(""));
        let sizes = [0, 1, 4096, 16_383, 16_384, 16_385, 300_000, 3_000_000, 7];
        for size in sizes {
            raw.send(publish("", &queue, patterned(size)));
        }
        raw.publish_numbered("", &queue, 0..5000).subscribe(consume_no_ack(&queue));
        assert!(sizes.iter().all(|&size| raw.delivery().body == patterned(size)));
        assert_eq!(raw.bodies(5000), numbered(0..5000));
        raw.close();
    }
}

#[test]
fn consumer_that_stalls_misses_nothing() {
    let (site, authority) = site_with_tls("tcp_listen_options.sndbuf = 65536");
    let broker = site.start();
    let mut raw = dial(&broker, authority.client(None));
    let queue = raw.enter(guest(), "/").declare(declare_exclusive(""));
    for _ in 0..40 {
        raw.send(publish("", &queue, patterned(100_000)));
    }
    raw.subscribe(consume_no_ack(&queue));
    thread::sleep(Duration::from_millis(200));
    assert!((0..40).all(|_| raw.delivery().body == patterned(100_000)));
    raw.round_trip();
}

#[test]
fn records_may_come_byte_by_byte_and_keys_may_change() {
    let (site, authority) = site_with_tls("");
    let broker = site.start();
    let StreamOwned { mut conn, mut sock } =
        stream_to(broker.banner("amqps"), authority.client(None));
    sock.set_nodelay(true).unwrap();
    conn.complete_io(&mut sock).unwrap();
    conn.refresh_traffic_keys().unwrap();
    conn.writer().write_all(PROTOCOL_HEADER).unwrap();
    let mut records = Vec::new();
    conn.write_tls(&mut records).unwrap();
    for byte in records {
        sock.write_all(&[byte]).unwrap();
        thread::sleep(Duration::from_millis(1));
    }
    StreamOwned::new(conn, sock).read_exact(&mut [0]).unwrap();
}

#[test]
fn a_renegotiation_is_refused_without_waiting_for_other_output() {
    let (site, authority) = site_with_tls("handshake_timeout = 3600000");
    let (broker, client) = (site.start(), || authority.client_of(&[&TLS12], None));
    let StreamOwned { mut conn, mut sock } = stream_to(broker.banner("amqps"), client());
    conn.complete_io(&mut sock).unwrap();
    // rustls never renegotiates, so the second hello is sealed here.
    let suite = conn.negotiated_cipher_suite();
    let (number, secrets) = conn.dangerous_extract_secrets().unwrap().tx;
    let (Some(SupportedCipherSuite::Tls12(suite)), ConnectionTrafficSecrets::Aes256Gcm { key, iv }) =
        (suite, secrets)
    else {
        panic!("the broker has chosen {suite:?}");
    };
    let ((salt, nonce), mut hello) = (iv.as_ref().split_at(4), Vec::new());
    client().write_tls(&mut hello).unwrap();
    let (typ, version) = (ContentType::Handshake, ProtocolVersion::TLSv1_2);
    let hello = OutboundPlainMessage { typ, version, payload: hello[5..].into() };
    let sealed = suite.aead_alg.encrypter(key, salt, nonce).encrypt(hello, number).unwrap();
    sock.write_all(&sealed.encode()).unwrap();
    let mut record_type = [0];
    sock.read_exact(&mut record_type).unwrap();
    assert_eq!(ContentType::from(record_type[0]), ContentType::Alert);
}

#[test]
fn what_was_sent_before_hanging_up_counts() {
    let (site, authority) = site_with_tls("");
    let broker = site.start();
    let (mut plain, mut raw) = (broker.raw(), dial(&broker, authority.client(None)));
    let (queue, own) = (broker.queue(&mut plain), broker.name());
    raw.enter(guest(), "/").declare(declare_exclusive(&own));
    raw.publish_numbered("", &queue, 0..20_000).flush();
    drop(raw);
    plain.await_ready(&queue, 20_000);
    eventually("the connection has ended", || !plain.has_queue(&own));
}

#[test]
fn broken_and_silent_clients_are_dropped() {
    let (site, authority) = site_with_tls("ssl_handshake_timeout = 500");
    let broker = site.start();
    let mut silent = Raw::to(broker.banner("amqps"));
    let mut plain = Raw::to(broker.banner("amqps"));
    let mut garbling = dial(&broker, authority.client(None));
    garbling.enter(guest(), "/").socket().write_all(&[23, 3, 3, 0, 1, 0]).unwrap();
    plain.send(PROTOCOL_HEADER.to_vec()).flush();
    for raw in [&mut silent, &mut plain, &mut garbling] {
        raw.socket().read_to_end(&mut Vec::new()).unwrap();
    }
    dial(&broker, authority.client(None)).enter(guest(), "/").assert_served();
}

#[test]
fn client_certificates_are_verified() {
    for is_required in [true, false] {
        let (site, authority) = site_with_tls(&format!(
            "{VERIFY}\nssl_options.fail_if_no_peer_cert = {is_required}\nssl_options.depth = 0"
        ));
        let (broker, middle) = (site.start(), authority.intermediate());
        let mut deep = middle.issue("ann");
        deep.chain += &middle.pem();
        let admits = |identity| greet(&broker, authority.client(identity)).is_ok();
        let (own, foreign) = (authority.issue("ann"), Authority::root().issue("ann"));
        assert!(admits(Some(&own)) && !admits(Some(&foreign)) && !admits(Some(&deep)));
        assert_eq!(admits(None), !is_required);
    }
}

#[test]
fn external_logs_in_as_a_name_of_the_certificate() {
    for (source, user) in [
        ("distinguished_name", "CN=ann,O=Burrow"),
        ("common_name", "ann"),
        ("subject_alternative_name", "ann.test"),
    ] {
        let (site, authority) = site_with_tls(&format!(
            "{VERIFY}\nauth_mechanisms.1 = EXTERNAL\nssl_cert_login_from = {source}
             default_user = {user}"
        ));
        let broker = site.start();
        let dial_as = |name| dial(&broker, authority.client(Some(&authority.issue(name))));
        assert_eq!(dial_as("ann").greet().mechanisms.to_string(), "EXTERNAL");
        dial_as("ann").enter(external(), "/").assert_served();
        dial_as("bob").expect_refusal(external());
        // Passwords are not among the mechanisms, and a plain socket has no certificate.
        for login in [plain_login(user, "guest"), external()] {
            assert!(broker.greeted().send(login).reply::<connection::Tune>().is_err());
        }
    }
}

#[test]
fn external_is_off_unless_it_is_listed() {
    let (site, authority) = site_with_tls(&format!("{VERIFY}\nssl_cert_login_from = common_name"));
    let broker = site.start();
    let mut raw = dial(&broker, authority.client(Some(&authority.issue("guest"))));
    assert!(!raw.greet().mechanisms.to_string().contains("EXTERNAL"));
    assert!(raw.send(external()).reply::<connection::Tune>().is_err());
}

#[test]
fn versions_and_ciphers_are_restricted() {
    let (site, authority) = site_with_tls(
        "ssl_options.versions.1 = tlsv1.2
         ssl_options.ciphers.1 = DHE-RSA-AES256-GCM-SHA384
         ssl_options.ciphers.2 = ECDHE-ECDSA-CHACHA20-POLY1305",
    );
    let broker = site.start();
    assert!(greet(&broker, authority.client_of(&[&TLS13], None)).is_err());
    let suite = greet(&broker, authority.client(None)).unwrap().negotiated_cipher_suite().unwrap();
    assert_eq!(suite.suite(), CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256);
}

#[test]
fn unusable_settings_stop_the_start() {
    for (line, expected) in [
        ("ssl_options.versions.1 = tlsv1.1", "leave nothing"),
        ("ssl_options.ciphers.1 = RC4-SHA", "leave nothing"),
        ("ssl_options.fail_if_no_peer_cert = true", "needs verify = verify_peer"),
        ("ssl_options.keyfile = ca.pem", "ca.pem holds no unencrypted private key"),
        ("ssl_options.certfile = ca.pem", "not a usable pair"),
        ("ssl_options.certfile = missing.pem", "cannot read missing.pem"),
    ] {
        let refusal = site_with_tls(line).0.refusal();
        assert!(refusal.contains("ssl_options") && refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn files_may_come_from_windows() {
    let (site, authority) = site_with_tls("");
    for name in ["cert.pem", "key.pem", "ca.pem"] {
        let text = std::fs::read_to_string(site.path(name)).unwrap();
        site.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    greet(&site.start(), authority.client(None)).unwrap();
    assert!(site.write("ca.pem", utf16(&authority.pem())).refusal().contains("UTF-16"));
}

#[test]
fn intermediates_are_taken_from_the_authorities() {
    let (site, root) = site_with_tls("");
    root.intermediate().equip(&site);
    greet(&site.start(), root.client(None)).unwrap();
}

#[test]
fn certificates_are_renewed_and_a_bad_file_changes_nothing() {
    let ((site, old), new) = (site_with_tls(""), Authority::root());
    let (broker, renewal) = (site.start(), new.issue("broker"));
    let mut open = dial(&broker, old.client(None));
    open.enter(guest(), "/");

    site.write("cert.pem", renewal.chain);
    broker.await_log("keeping the old TLS certificates");
    greet(&broker, old.client(None)).unwrap();

    site.write("key.pem", renewal.key);
    broker.await_log("reloaded the TLS certificates");
    greet(&broker, new.client(None)).unwrap();
    open.assert_served();
}

#[test]
fn http_and_metrics_are_served_over_tls() {
    let keys = |prefix| {
        ["ip = 127.0.0.1", "port = 0", "certfile = cert.pem", "keyfile = key.pem"]
            .map(|setting| format!("{prefix}.ssl.{setting}\n"))
            .concat()
    };
    let hsts = "management.hsts.policy = max-age=60";
    let (site, authority) = site_with_tls(&(keys("management") + &keys("prometheus") + hsts));
    let broker = site.start();
    let ask = |listener, request| {
        let _silent = TcpStream::connect(broker.banner(listener)).unwrap();
        let mut stream = stream_to(broker.banner(listener), authority.client(None));
        let login = "Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=";
        write!(stream, "{request} HTTP/1.0\r\n{login}\r\n\r\n").unwrap();
        io::read_to_string(stream).unwrap()
    };
    assert!(ask("metrics-tls", "GET /metrics").contains("leveret_connections"));
    let answer = ask("https", "GET /api/whoami");
    assert!(answer.contains(r#""name":"guest""#), "{answer}");
    assert!(answer.contains("strict-transport-security: max-age=60"), "{answer}");
    assert!(ask("https", "POST /api/session").contains("SameSite=Strict; Secure"));
}

#[test]
fn connections_are_listed_and_follow_stop_app_and_start_app() {
    let (site, authority) = site_with_tls(VERIFY);
    let (broker, ann) = (site.start(), authority.issue("ann"));
    let (api, mut raw) = (Api::of(&broker), dial(&broker, authority.client(Some(&ann))));
    raw.enter(guest(), "/");
    let listed = &api.read("connections")[0];
    let facts = ["ssl_protocol", "peer_cert_subject", "peer_cert_issuer"].map(|it| &listed[it]);
    assert_eq!(facts, ["tlsv1.3", "CN=ann,O=Burrow", "CN=root,O=Burrow"]);

    api.post("node/stop-app", json!({})).is(204);
    raw.expect_close("connection 320 ...");
    assert!(TcpStream::connect(broker.banner("amqps")).is_err());
    api.post("node/start-app", json!({})).is(204);
    dial(&broker, authority.client(Some(&ann))).enter(guest(), "/").assert_served();
}

#[test]
fn load_generator_speaks_tls() {
    let (site, _) = site_with_tls("");
    let broker = site.start();
    let (address, file) = (broker.banner("amqps"), site.path("ca.pem"));
    let mut perf = Command::new(env!("CARGO_BIN_EXE_leveret-perf"));
    perf.args(["--uri", &format!("amqps://{address}?cacertfile={}", file.display())]);
    let output = perf.args(["-C", "2000", "-s", "5000", "--json"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
