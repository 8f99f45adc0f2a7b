//! Properties, field types, body sizes and framing.

use crate::support::*;

broker_tests!(
    every_property_survives,
    every_field_type_survives,
    every_field_type_is_accepted_in_arguments,
    bodies_of_every_size_survive,
    content_frames_of_different_channels_interleave,
    frames_may_arrive_a_byte_at_a_time,
    user_id_of_another_user_is_refused,
);

fn every_property_survives(broker: &Broker) {
    let none = BasicProperties::default;
    let all = every_property(&broker.uri.authority.userinfo.username);
    let empty_values = none().with_headers(table(&[])).with_reply_to("".into()).with_priority(0);
    let client = broker.client();
    let queue = client.queue();
    let mut consumer = client.consume(&queue);
    for properties in [all, none(), empty_values] {
        client.send(publish("", &queue, "body").with(properties.clone()));
        assert_eq!(next_delivery(&mut consumer).properties, properties);
    }
}

/// One field of each type, named by its letter.
fn fields_of_every_type() -> Vec<u8> {
    let mut values: [(&str, &[u8]); 17] = [
        ("t", &[1]),
        ("b", &(-2_i8).to_be_bytes()),
        ("B", &u8::MAX.to_be_bytes()),
        ("s", &(-3_i16).to_be_bytes()),
        ("u", &u16::MAX.to_be_bytes()),
        ("I", &(-4_i32).to_be_bytes()),
        ("i", &u32::MAX.to_be_bytes()),
        ("l", &i64::MIN.to_be_bytes()),
        ("f", &1.5_f32.to_be_bytes()),
        ("d", &(-2.25_f64).to_be_bytes()),
        ("D", &[2, 0, 0, 1, 58]),
        ("S", &sized(b"not \xFF UTF-8")),
        ("x", &sized(&[0, FRAME_END, 255])),
        ("T", &1_700_000_000_u64.to_be_bytes()),
        ("A", &sized(b"t\x01Vb\x07A\0\0\0\0")),
        ("F", &sized(&field("inner", b"F\0\0\0\0"))),
        ("V", &[]),
    ];
    // RabbitMQ sorts headers by name, so only sorted ones come back byte for byte.
    values.sort_unstable();
    values
        .iter()
        .flat_map(|(letter, value)| field(letter, &[letter.as_bytes(), value].concat()))
        .collect()
}

fn every_field_type_survives(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queue) = (broker.exchange(&mut raw, "headers"), broker.queue(&mut raw));
    // Matching the last field makes the broker walk over all the others.
    let arguments = table(&[("V", AMQPValue::Void)]);
    raw.send(queue::Bind { arguments, ..bind(&queue, &exchange, "") }).expect::<queue::BindOk>();
    let header = || header_frame_with_fields(&fields_of_every_type());
    raw.send((start_publish(&exchange, ""), header(), get(&queue)));
    assert_eq!(raw.expect_message::<basic::GetOk>().header, Some(header()));
}

fn every_field_type_is_accepted_in_arguments(broker: &Broker) {
    let declare = declare_queue_with_fields(&broker.name(), &fields_of_every_type());
    broker.raw().send(declare).expect::<queue::DeclareOk>();
}

fn bodies_of_every_size_survive(broker: &Broker) {
    let (publisher, receiver) = (broker.client(), broker.client());
    let queue = publisher.queue();
    let mut consumer = receiver.consume(&queue);
    let full = DEFAULT_FRAME_MAX - FRAME_OVERHEAD;
    let sizes = [0, 1, 255, 4096, 65_536, full - 1, full, full + 1, 2 * full, 16 * MIB, 2];
    for size in sizes {
        publisher.send(publish("", &queue, patterned(size)));
    }
    for size in sizes {
        assert!(next_delivery(&mut consumer).data == patterned(size), "{size} bytes differ");
    }
}

fn content_frames_of_different_channels_interleave(broker: &Broker) {
    let mut raw = broker.raw();
    let [first, second] = [(); 2].map(|()| broker.queue(&mut raw));
    raw.open_channel(2).open_channel(3);
    for frame in [
        start_publish("", &first).encode(1),
        start_publish("", &second).encode(2),
        header_frame(4).encode(2),
        header_frame(3).encode(1),
        body_frame("o").encode(1),
        heartbeat().encode(0),
        body_frame("tw").encode(2),
        body_frame("").encode(2),
    ] {
        raw.send(frame);
    }
    raw.round_trip();
    raw.send((body_frame("ne").encode(1), body_frame("o!").encode(2)));
    assert_eq!(raw.switch_to(1).drain(&first), ["one"]);
    assert_eq!(raw.switch_to(2).drain(&second), ["two!"]);
}

fn frames_may_arrive_a_byte_at_a_time(broker: &Broker) {
    let (mut raw, mut pacer) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut raw);
    for byte in publish("", &queue, "trickled").encode(1) {
        raw.send(vec![byte]).flush();
        // Gives the broker a turn in which to read that byte alone.
        pacer.round_trip();
    }
    assert_eq!(raw.drain(&queue), ["trickled"]);
}

fn user_id_of_another_user_is_refused(broker: &Broker) {
    let user = &broker.uri.authority.userinfo.username;
    let impostor = BasicProperties::default().with_user_id("other".into());
    broker.assert_refuses(&[(
        &publish("", "", "").with(impostor),
        &format!(
            "channel 406 60.40 PRECONDITION_FAILED - user_id property set to 'other' but \
             authenticated user was '{user}'"
        ),
    )]);
}
