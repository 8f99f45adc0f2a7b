//! Malformed and out-of-order frames. Each table also checks that a bystander is still served.

use crate::support::*;

broker_tests!(
    content_frames_out_of_order_close_the_connection,
    frames_on_the_wrong_channel_close_the_connection,
    undecodable_methods_close_the_connection,
    broken_frames_close_the_connection,
    half_sent_message_is_never_delivered,
);

fn content_frames_out_of_order_close_the_connection(broker: &Broker) {
    let start = || start_publish("", "");
    let unexpected = |ids, text| format!("connection 505 {ids} UNEXPECTED_FRAME - expected {text}");
    broker.assert_refuses(&[
        (&header_frame(1), &unexpected("0.0", "method frame, got non method frame instead")),
        (&body_frame("x"), &unexpected("0.0", "method frame, got non method frame instead")),
        (&(start(), body_frame("x")), &unexpected("60.40", "content header for class 60, ...")),
        (&(start(), start()), &unexpected("60.40", "content header for class 60, ...")),
        (
            &(start(), header_frame_with(50, 1, &[0, 0])),
            &unexpected("60.40", "content header for class 60, got one for class 50 instead"),
        ),
        (&(start(), header_frame(1), header_frame(1)), &unexpected("60.40", "content body, ...")),
        (&(start(), header_frame(1), start()), &unexpected("60.40", "content body, ...")),
        (&(publish("", "", "x"), body_frame("y")), &unexpected("0.0", "method frame, ...")),
    ]);
}

fn frames_on_the_wrong_channel_close_the_connection(broker: &Broker) {
    broker.assert_refuses(&[
        (&get("any").encode(2), "connection 504 60.70 CHANNEL_ERROR - expected 'channel.open'"),
        (&channel::Open {}, "connection 504 20.10 CHANNEL_ERROR - second 'channel.open' seen"),
        (&get("any").encode(0), "connection 504 60.70 CHANNEL_ERROR - ..."),
        (&open_vhost("/").encode(0), "connection 504 10.40 CHANNEL_ERROR - ..."),
        (&body_frame("x").encode(0), "connection 505 0.0 UNEXPECTED_FRAME - ..."),
        (&heartbeat(), "connection 505 0.0 UNEXPECTED_FRAME - ..."),
        (&basic::QosOk {}, "connection 503 60.11 COMMAND_INVALID - ..."),
    ]);
}

fn undecodable_methods_close_the_connection(broker: &Broker) {
    let method = |payload: &[u8]| Frame(METHOD_FRAME, payload.to_vec());
    let name_past_the_end = method(&[0, 60, 0, 70, 0, 0, 200, b'q', 0]);
    let trailing_byte = method(&[0, 90, 0, 10, 0]);
    broker.assert_refuses(&[
        (&method(&[0, 50, 0, 10]), "connection 501 50.10 FRAME_ERROR - ..."),
        (&name_past_the_end, "connection 501 60.70 FRAME_ERROR - ..."),
        (&method(&[]), "connection 501 0.0 FRAME_ERROR - ..."),
        (&trailing_byte, "connection 501 90.10 FRAME_ERROR - ..."),
    ]);
}

fn broken_frames_close_the_connection(broker: &Broker) {
    let mut bad_end = heartbeat().encode(0);
    *bad_end.last_mut().unwrap() = 0;
    let oversized = (start_publish("", ""), header_frame(200_000), body_frame(patterned(200_000)));
    let truncated_header = (start_publish("", ""), Frame(HEADER_FRAME, vec![0, 60]));
    let refusal = "connection 501 0.0 FRAME_ERROR - ...";
    broker.assert_refuses(&[
        (&bad_end, refusal),
        (&Frame(9, Vec::new()), refusal),
        (&oversized, refusal),
        (&truncated_header, "connection 501 ..."),
    ]);
}

fn half_sent_message_is_never_delivered(broker: &Broker) {
    let mut observer = broker.raw();
    let queue = broker.queue(&mut observer);
    let mut publisher = broker.raw();
    let sentinel = publisher.declare(declare_exclusive(""));
    publisher.send((start_publish("", &queue), header_frame(10), body_frame("half"))).flush();
    drop(publisher);
    eventually("the publisher is gone", || !observer.has_queue(&sentinel));
    assert!(observer.drain(&queue).is_empty());
}
