//! The handshake, tuning, heartbeats and closing.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

broker_tests!(
    repeated_close_is_answered_again,
    start_offers_mechanisms_and_capabilities,
    tune_proposes_the_default_limits,
    amqplain_logs_in,
    other_protocols_are_answered_with_a_supported_header,
    bad_credentials_are_refused,
    refused_client_without_the_capability_is_just_dropped,
    unknown_mechanism_is_dropped,
    missing_vhost_is_refused,
    tuning_above_the_proposal_is_refused,
    handshake_cannot_skip_the_login,
    handshake_may_be_pipelined,
    negotiated_frame_max_bounds_frames_from_the_broker,
    negotiated_channel_max_bounds_open_channels,
    silent_client_is_sent_heartbeats_then_dropped,
    heartbeats_keep_an_idle_connection_open,
    close_is_answered_before_the_socket_ends,
    methods_after_a_connection_error_are_ignored,
);

fn start_offers_mechanisms_and_capabilities(broker: &Broker) {
    let start = broker.dial().greet();
    assert_eq!((start.version_major, start.version_minor), (0, 9));
    assert_eq!(start.locales.to_string(), "en_US");
    let mechanisms = start.mechanisms.to_string();
    for mechanism in ["PLAIN", "AMQPLAIN"] {
        assert!(mechanisms.split(' ').any(|offered| offered == mechanism), "{mechanisms}");
    }
    let capabilities = start.server_properties.inner()["capabilities"].as_field_table().unwrap();
    for name in [
        "authentication_failure_close",
        "basic.nack",
        "consumer_cancel_notify",
        "exchange_exchange_bindings",
        "per_consumer_qos",
        "publisher_confirms",
    ] {
        assert_eq!(capabilities.inner().get(name), Some(&true.into()), "{name}");
    }
}

fn tune_proposes_the_default_limits(broker: &Broker) {
    let tune: connection::Tune = broker.greeted().send(broker.login()).expect();
    assert_eq!((tune.channel_max, tune.frame_max, tune.heartbeat), (2047, 131_072, 60));
}

fn amqplain_logs_in(broker: &Broker) {
    let user = &broker.uri.authority.userinfo;
    let entry = |name, text: &str| field(name, &[b"S", &sized(text.as_bytes())[..]].concat());
    // The response is a table without its length.
    let response = [entry("LOGIN", &user.username), entry("PASSWORD", &user.password)].concat();
    let (mechanism, response) = ("AMQPLAIN".into(), response.into());
    let mut raw = broker.greeted();
    raw.send(connection::StartOk { mechanism, response, ..broker.login() });
    raw.expect::<connection::Tune>();
    raw.open(default_tuning());
    raw.assert_served();
}

fn other_protocols_are_answered_with_a_supported_header(broker: &Broker) {
    // Which version is named differs: RabbitMQ offers AMQP 1.0.
    let mut raw = broker.dial();
    assert!(raw.send(b"AMQP\0\0\x09\x02".to_vec()).read_bytes(8).unwrap().starts_with(b"AMQP"));
    raw.expect_hang_up();
}

fn bad_credentials_are_refused(broker: &Broker) {
    let known_user = broker.uri.authority.userinfo.username.as_str();
    for user in [known_user, "nobody"] {
        broker.greeted().send(plain_login(user, "wrong")).expect_close(
            "connection 403 0.0 ACCESS_REFUSED - Login was refused using authentication \
             mechanism PLAIN...",
        );
    }
}

fn refused_client_without_the_capability_is_just_dropped(broker: &Broker) {
    let client_properties = FieldTable::default();
    let login = connection::StartOk { client_properties, ..plain_login("nobody", "wrong") };
    broker.greeted().send(login).expect_hang_up();
}

fn unknown_mechanism_is_dropped(broker: &Broker) {
    let login = connection::StartOk { mechanism: "UNKNOWN".into(), ..broker.login() };
    assert_never_opens(broker.greeted().send(login));
}

fn missing_vhost_is_refused(broker: &Broker) {
    let mut raw = broker.logged_in();
    raw.send((default_tuning(), open_vhost("absent")));
    raw.expect_close("connection 530 10.40 NOT_ALLOWED - vhost absent not found");
}

fn tuning_above_the_proposal_is_refused(broker: &Broker) {
    for tuning in [
        connection::TuneOk { frame_max: 131_073, ..default_tuning() },
        connection::TuneOk { channel_max: 2048, ..default_tuning() },
    ] {
        assert_never_opens(broker.logged_in().send((tuning, open_vhost("/"))));
    }
}

fn handshake_cannot_skip_the_login(broker: &Broker) {
    assert_never_opens(broker.greeted().send((default_tuning(), open_vhost("/"))));
    assert_never_opens(broker.greeted().switch_to(1).send(channel::Open {}));
}

/// Until the connection is open, a broker may hang up with or without giving a reason.
#[track_caller]
pub fn assert_never_opens(raw: &mut Raw) {
    let refusal = raw.reply::<connection::OpenOk>().unwrap_err();
    assert!(refusal == HANG_UP || refusal.starts_with("connection 5"), "{refusal}");
}

fn handshake_may_be_pipelined(broker: &Broker) {
    let mut raw = broker.dial();
    raw.send((PROTOCOL_HEADER.to_vec(), broker.login(), (default_tuning(), open_vhost("/"))));
    raw.send(channel::Open {}.encode(1));
    raw.expect::<connection::Start>();
    raw.expect::<connection::Tune>();
    raw.expect::<connection::OpenOk>();
    raw.switch_to(1).expect::<channel::OpenOk>();
}

fn negotiated_frame_max_bounds_frames_from_the_broker(broker: &Broker) {
    assert_reframes_to(broker, 8192);
}

/// The raw client checks the size of every frame that it reads.
pub fn assert_reframes_to(broker: &Broker, frame_max: u32) {
    let publisher = broker.client();
    let queue = publisher.queue();
    let body = patterned(300_000);
    let mut consumer = broker.raw_tuned(connection::TuneOk { frame_max, ..default_tuning() });
    consumer.subscribe(consume(&queue));
    publisher.send(publish("", &queue, &body));
    assert!(consumer.delivery().body == body);
}

fn negotiated_channel_max_bounds_open_channels(broker: &Broker) {
    let mut raw = broker.raw_tuned(connection::TuneOk { channel_max: 2, ..default_tuning() });
    raw.open_channel(2).assert_served();
    raw.switch_to(3).send(channel::Open {});
    raw.expect_close("connection 530 0.0 NOT_ALLOWED - ...");
}

fn one_second_heartbeat() -> connection::TuneOk {
    connection::TuneOk { heartbeat: 1, ..default_tuning() }
}

fn silent_client_is_sent_heartbeats_then_dropped(broker: &Broker) {
    let started = Instant::now();
    let mut raw = broker.raw_tuned(one_second_heartbeat());
    assert_eq!(raw.next_frame(), Some((0, heartbeat())));
    raw.expect_hang_up();
    assert!(started.elapsed() > Duration::from_millis(1500), "dropped before two missed beats");
}

fn heartbeats_keep_an_idle_connection_open(broker: &Broker) {
    let mut beating = broker.raw_tuned(one_second_heartbeat());
    let mut without_heartbeats = broker.raw();
    // A silent client would be dropped within three seconds.
    for _ in 0..14 {
        beating.send(heartbeat().encode(0)).flush();
        thread::sleep(Duration::from_millis(250));
    }
    beating.assert_served();
    without_heartbeats.assert_served();
}

fn close_is_answered_before_the_socket_ends(broker: &Broker) {
    let mut raw = broker.raw();
    raw.open_channel(2).close();
    raw.socket().shutdown(std::net::Shutdown::Write).unwrap();
    raw.expect_hang_up();
}

fn methods_after_a_connection_error_are_ignored(broker: &Broker) {
    let queue = broker.name();
    let mut raw = broker.raw();
    raw.send((channel::Flow { active: false }, declare_queue(&queue)));
    raw.expect_close("connection 540 ...");
    raw.expect_hang_up();
    assert!(!broker.raw().has_queue(&queue));
}

fn repeated_close_is_answered_again(broker: &Broker) {
    let mut raw = broker.raw();
    raw.close();
    raw.close();
}
