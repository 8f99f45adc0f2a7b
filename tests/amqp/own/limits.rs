//! Each documented limit: what is just within it passes, and what is beyond is refused at once.

use std::time::{Duration, Instant};

use crate::connections::assert_never_opens;
use crate::support::*;

broker_tests!(own:
    oversized_body_is_refused_at_its_header,
    oversized_frame_is_refused_at_its_length,
    frame_max_below_4096_is_refused,
    channel_number_above_channel_max_is_refused,
    nesting_is_limited_to_64_levels,
);

fn oversized_body_is_refused_at_its_header(broker: &Broker) {
    let mut raw = broker.raw();
    for size in [16 * MIB as u64 + 1, 1 << 32, u64::MAX] {
        raw.send((start_publish("", ""), header_frame(size))).flush();
        // A client does not wait before sending the body, which must do no further harm.
        raw.send(body_frame("ignored"));
        raw.expect_close(&format!(
            "channel 406 60.40 PRECONDITION_FAILED - message size {size} ..."
        ));
        raw.open_channel(1).assert_served();
    }
}

fn oversized_frame_is_refused_at_its_length(broker: &Broker) {
    for frame_max in [4096, 131_072] {
        for size in [frame_max + 1, u32::MAX] {
            let mut raw = broker.raw_tuned(connection::TuneOk { frame_max, ..default_tuning() });
            raw.send([&[METHOD_FRAME, 0, 1][..], &size.to_be_bytes()].concat());
            raw.expect_close("connection 501 ...");
        }
    }
}

fn frame_max_below_4096_is_refused(broker: &Broker) {
    let tuning = connection::TuneOk { frame_max: 4095, ..default_tuning() };
    assert_never_opens(broker.logged_in().send((tuning, open_vhost("/"))));
}

/// RabbitMQ limits only how many channels are open.
fn channel_number_above_channel_max_is_refused(broker: &Broker) {
    broker.assert_refuses(&[
        (&channel::Open {}.encode(2048), "connection 530 ..."),
        (&channel::Open {}.encode(u16::MAX), "connection 530 ..."),
    ]);
}

/// The fields of a table in which containers nest `depth` deep, counting that table.
fn nested(depth: usize, container: u8) -> Vec<u8> {
    let wrap = |value: Vec<u8>| {
        let content = if container == b'F' { field("n", &value) } else { value };
        [vec![container], sized(&content)].concat()
    };
    field("n", &(1..depth).fold(b"V".to_vec(), |value, _| wrap(value)))
}

fn nesting_is_limited_to_64_levels(broker: &Broker) {
    let declare = |depth, container| declare_queue_with_fields("", &nested(depth, container));
    broker.raw().send(declare(64, b'F')).expect::<queue::DeclareOk>();
    let deep_headers = header_frame_with_fields(&nested(65, b'F'));
    let refusal = "connection 502 ...";
    broker.assert_refuses(&[
        (&declare(65, b'F'), refusal),
        (&declare(10_000, b'F'), refusal),
        (&declare(10_000, b'A'), refusal),
        (&(start_publish("amq.headers", ""), deep_headers), refusal),
    ]);
}

/// Runs at one shard count only, since it has to sit out the limit.
#[test]
fn unfinished_handshake_is_dropped_after_ten_seconds() {
    let broker = Broker::start(4);
    let started = Instant::now();
    let mut opened = broker.raw();
    let stalled = [broker.dial(), broker.greeted(), broker.logged_in()];
    for mut raw in stalled {
        assert_never_opens(&mut raw);
        assert!(started.elapsed() > Duration::from_secs(9), "dropped early");
    }
    opened.assert_served();
}
