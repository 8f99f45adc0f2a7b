//! Where Leveret answers differently from RabbitMQ, or promises more.

use std::net::Shutdown;

use crate::connections::assert_reframes_to;
use crate::sharding::{ROUNDS, connections, sole_winner};
use crate::support::*;

broker_tests!(own:
    server_properties_name_leveret,
    overlong_dead_letter_names_are_refused,
    other_protocols_are_offered_amqp_0_9_1,
    frame_max_of_4096_is_accepted,
    exclusive_name_is_free_at_close_ok,
    passive_declare_counts_the_publishes_before_it,
    undecodable_input_is_answered_with_a_close,
    no_corrupted_byte_harms_the_broker,
    prefetch_of_py_amqp_reaches_running_consumers,
    quorum_queue_takes_conditions_on_delete,
    stream_queue_is_refused,
    republished_history_is_counted_on,
);

fn server_properties_name_leveret(broker: &Broker) {
    let properties = broker.dial().greet().server_properties;
    let text = |name: &str| properties.inner()[name].as_long_string().unwrap().to_string();
    assert_eq!(text("product"), "Leveret");
    assert_eq!(text("leveret_version"), env!("CARGO_PKG_VERSION"));
    let version = text("version");
    let patch = version.strip_prefix("4.2.");
    assert!(patch.is_some_and(|patch| patch.parse::<u32>().is_ok()), "{version}");
}

fn other_protocols_are_offered_amqp_0_9_1(broker: &Broker) {
    for header in [b"AMQP\0\x01\0\0", b"AMQP\x01\x01\0\x0a", b"GET / HT"] {
        let mut raw = broker.dial();
        assert_eq!(raw.send(header.to_vec()).read_bytes(8).unwrap(), PROTOCOL_HEADER);
        raw.expect_hang_up();
    }
}

fn frame_max_of_4096_is_accepted(broker: &Broker) {
    assert_reframes_to(broker, 4096);
}

/// RabbitMQ deletes the queue a moment after close-ok.
fn exclusive_name_is_free_at_close_ok(broker: &Broker) {
    let queue = broker.name();
    let mut racers = connections(broker);
    for _ in 0..ROUNDS {
        let winner = sole_winner(&mut racers, &queue);
        std::mem::replace(&mut racers[winner], broker.raw()).close();
    }
}

fn passive_declare_counts_the_publishes_before_it(broker: &Broker) {
    let mut raw = broker.raw();
    for _ in 0..ROUNDS {
        let queue = broker.queue(&mut raw);
        assert_eq!(raw.publish_numbered("", &queue, 0..50).inspect(&queue).message_count, 50);
    }
}

/// RabbitMQ resets the socket on the first three, and waits for ever on the last.
fn undecodable_input_is_answered_with_a_close(broker: &Broker) {
    let unknown_class = Frame(METHOD_FRAME, vec![0, 99, 0, 10]);
    let unknown_method = Frame(METHOD_FRAME, vec![0, 60, 3, 231]);
    let unknown_field_type = declare_queue_with_fields("", &field("name", b"?"));
    let overlong_body = (start_publish("", ""), header_frame(1), body_frame("xyz"));
    let property_past_the_end = header_frame_with(BASIC_CLASS, 0, &[0x80, 0, 9, b'a']);
    let refusal = "connection 50...";
    broker.assert_refuses(&[
        (&unknown_class, "connection 5..."),
        (&unknown_method, "connection 5..."),
        (&unknown_field_type, refusal),
        // RabbitMQ calls this one an internal error.
        (&(start_publish("", ""), property_past_the_end), refusal),
        (&overlong_body, refusal),
    ]);
}

fn no_corrupted_byte_harms_the_broker(broker: &Broker) {
    let mut bystander = broker.raw();
    let fields = table(&[("key", string("value")), ("inner", table(&[("n", 1.into())]).into())]);
    let binding = queue::Bind { arguments: fields.clone(), ..bind("", "amq.match", "") };
    let message =
        publish("amq.match", "", "body").with(BasicProperties::default().with_headers(fields));
    let conversation = [
        (PROTOCOL_HEADER.to_vec(), broker.login(), (default_tuning(), open_vhost("/"))).encode(0),
        (channel::Open {}, declare_exclusive(""), binding).encode(1),
        (message, get(""), ack(1)).encode(1),
    ]
    .concat();
    for position in 0..conversation.len() {
        // The low bit makes a length or an id slightly wrong; all eight make it wildly wrong.
        for flipped_bits in [0x01, 0xFF] {
            let mut corrupted = conversation.clone();
            corrupted[position] ^= flipped_bits;
            let mut raw = broker.dial();
            // This fails if the broker has hung up already.
            let _ = raw.send(corrupted).flush().socket().shutdown(Shutdown::Write);
            while raw.read_bytes(64).is_some() {}
        }
    }
    bystander.assert_served();
}

/// Celery raises its prefetch for each task that it holds back, and stalls if that has no effect.
fn prefetch_of_py_amqp_reaches_running_consumers(broker: &Broker) {
    for kind in queue_types() {
        let client_properties = table(&[("product", string("py-amqp"))]);
        let mut raw = broker.greeted();
        raw.send(connection::StartOk { client_properties, ..broker.login() });
        raw.expect::<connection::Tune>();
        raw.open(default_tuning());
        let queue = broker.queue_with(&mut raw, kind, &[]);
        raw.publish_numbered("", &queue, 0..10).qos(consumer_prefetch(2));
        raw.subscribe(consume(&queue));
        assert_eq!(raw.qos(consumer_prefetch(5)).bodies(5), numbered(0..5));
        raw.assert_withheld(&queue, 5);
        raw.qos(consumer_prefetch(3)).send(ack_through(2)).assert_withheld(&queue, 5);
        assert_eq!(raw.send(ack(3)).bodies(1), ["5"]);
        raw.assert_withheld(&queue, 4);
    }
}

/// RabbitMQ closes the connection with 540.
fn quorum_queue_takes_conditions_on_delete(broker: &Broker) {
    let mut raw = broker.confirming();
    let [used, filled] = [(); 2].map(|()| broker.queue_with(&mut raw, Quorum, &[]));
    raw.fill(&filled, &["job"]).subscribe(consume(&used));
    let if_unused = |queue| queue::Delete { if_unused: true, ..delete_queue(queue) };
    let if_empty = |queue| queue::Delete { if_empty: true, ..delete_queue(queue) };
    let refusal = "channel 406 50.40...";
    broker.assert_refuses(&[(&if_unused(&used), refusal), (&if_empty(&filled), refusal)]);
    assert_eq!(raw.send(if_unused(&filled)).expect::<queue::DeleteOk>().message_count, 1);
    assert_eq!(raw.send(if_empty(&used)).expect::<queue::DeleteOk>().message_count, 0);
}

fn stream_queue_is_refused(broker: &Broker) {
    let arguments = table(&[("x-queue-type", string("stream"))]);
    let declare = queue::Declare { durable: true, arguments, ..declare_queue("log") };
    let text = "invalid arg 'x-queue-type' for queue 'log' in vhost '/': \
                \"unsupported queue type 'stream'\"";
    broker.assert_refuses(&[(&declare, &precondition_failed("50.10", text))]);
}

/// As in RabbitMQ 3, on which retry loops rely. RabbitMQ 4 starts again at 1.
fn republished_history_is_counted_on(broker: &Broker) {
    let mut raw = broker.raw();
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Classic, &[message_ttl(0)]);
    let mut properties = BasicProperties::default();
    for count in 1..=3 {
        let letter = raw.send(publish("", &queue, "job").with(properties)).await_message(&dead);
        assert_eq!(letter.deaths(), [format!("{queue} expired {count}")]);
        properties = letter.properties();
    }
}

fn overlong_dead_letter_names_are_refused(broker: &Broker) {
    let long = "x".repeat(256);
    let refusal = |name| format!("channel 406 50.10 PRECONDITION_FAILED - invalid arg '{name}'...");
    broker.assert_refuses(&[
        (&Classic.declare("q", &[dead_letter_exchange(&long)]), &refusal("x-dead-letter-exchange")),
        (
            &Classic.declare("q", &dead_letters_to(&long, &[])),
            &refusal("x-dead-letter-routing-key"),
        ),
    ]);
}

/// With more shards, a third may have the dead letter on its way for a moment longer.
#[test]
fn get_after_a_reject_finds_the_dead_letter_on_another_shard() {
    let broker = Broker::start(2);
    let (mut raw, mut other) = (broker.confirming(), broker.confirming());
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Classic, &[]);
    for client in [&mut raw, &mut other] {
        for _ in 0..20 {
            assert_eq!(client.fill(&queue, &["lost"]).discard_next(&queue).drain(&dead), ["lost"]);
        }
    }
}
