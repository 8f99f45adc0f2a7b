//! No bytes make a decoder panic, and what one accepts stands up to a second look.

use amq_protocol::frame::AMQPFrame;
use leveret::{
    connection::limits::FRAME_MIN,
    wire::{
        ContentHeader, Frame, FrameKind, Message, Method, MethodId, Properties, Scan, SingleAcks,
        Table, TableBuf, Verdict,
    },
};
use proptest::{collection, prelude::*};

use crate::{
    codec::{content_header, whole_frame},
    config,
    in_process::{client, methods},
    methods::every_method,
    mutation::{mutate, mutations},
    oracle,
};

fn check_every_decoder(bytes: &[u8]) {
    check_frame(bytes);
    check_method(bytes);
    check_content_header(bytes);
    check_table(bytes);
    check_message(bytes);
    check_single_acks(bytes);
}

fn check_frame(bytes: &[u8]) {
    let Ok(Some(frame)) = Frame::parse(bytes, FRAME_MIN) else { return };
    let mut encoded = Vec::new();
    frame.encode(&mut encoded);
    assert!(bytes.starts_with(&encoded));
    assert_eq!(Frame::parse(&bytes[..frame.size() - 1], FRAME_MIN), Ok(None));
}

fn check_method(bytes: &[u8]) {
    let Ok(method) = Method::decode(bytes) else { return };
    let mut encoded = Vec::new();
    method.encode(1, &mut encoded);
    assert_eq!(Method::decode(whole_frame(&encoded).payload), Ok(method));
}

fn check_content_header(bytes: &[u8]) {
    let Ok(header) = ContentHeader::decode(bytes) else { return };
    let mut encoded = Vec::new();
    header.encode(1, &mut encoded);
    assert_eq!(ContentHeader::decode(whole_frame(&encoded).payload), Ok(header));
}

fn check_table(bytes: &[u8]) {
    let Ok(table) = Table::parse(bytes) else { return };
    // By their text, since a NaN does not equal itself.
    assert_eq!(
        format!("{:?}", table.iter().collect::<TableBuf>().as_table()),
        format!("{table:?}")
    );
}

/// The scan is a short cut, which must find what taking the frames one by one would.
fn check_message(bytes: &[u8]) {
    let Scan::Whole(message) = Message::scan(bytes, MethodId::BASIC_PUBLISH, FRAME_MIN) else {
        return;
    };
    let frames: Vec<_> = client::frames(message.frames()).map(whole_frame).collect();
    let (channel, body) = (frames[0].channel, message.body());
    let expected = [
        Some((FrameKind::Method, message.method_payload())),
        Some((FrameKind::Header, message.header_payload())),
        (!body.is_empty()).then_some((FrameKind::Body, body)),
    ];
    let expected = expected.into_iter().flatten();
    let expected = expected.map(|(kind, payload)| Frame { kind, channel, payload });
    assert_eq!(frames, expected.collect::<Vec<_>>());
    assert_eq!(ContentHeader::peek_body_size(frames[1].payload), Some(body.len() as u64));
    assert_eq!(Message::first(bytes).frames(), message.frames());
    let publish = message.publish().map(|it| Method::BasicPublish {
        exchange: it.exchange,
        routing_key: it.routing_key,
        mandatory: it.mandatory,
        immediate: it.immediate,
    });
    assert_eq!(publish, Method::decode(frames[0].payload));
}

fn check_single_acks(bytes: &[u8]) {
    let Some(acks) = SingleAcks::scan(bytes) else { return };
    let decoded = client::frames(&bytes[..acks.size]).map(|frame| {
        let frame = whole_frame(frame);
        assert_eq!(frame.channel, leveret::wire::frame::channel(bytes));
        match Method::decode(frame.payload).unwrap() {
            Method::BasicAck { delivery_tag, multiple: false } => (delivery_tag, Verdict::Ack),
            Method::BasicReject { delivery_tag, requeue }
            | Method::BasicNack { delivery_tag, multiple: false, requeue } => {
                (delivery_tag, if requeue { Verdict::Requeue } else { Verdict::Discard })
            }
            other => panic!("{other:?} is no single ack"),
        }
    });
    assert!(decoded.eq((acks.first_tag..=acks.last_tag).map(|tag| (tag, acks.verdict))));
}

fn single_acks(channel: u16, tags: impl Iterator<Item = u64>) -> Vec<u8> {
    let mut frames = Vec::new();
    for delivery_tag in tags {
        Method::BasicAck { delivery_tag, multiple: false }.encode(channel, &mut frames);
    }
    frames
}

proptest! {
    #![proptest_config(config(1024))]

    #[test]
    fn arbitrary_bytes(bytes in collection::vec(prop_oneof![0u8..4, any::<u8>()], 0..48)) {
        check_every_decoder(&bytes);
    }

    #[test]
    fn damaged_messages(body in collection::vec(any::<u8>(), 0..8), damage in mutations()) {
        let (publish, properties) = (methods::publish("exchange", "key"), Properties::default());
        let message = client::message(1, publish, properties, &body, FRAME_MIN);
        let scan = Message::scan(&message, MethodId::BASIC_PUBLISH, FRAME_MIN);
        prop_assert!(matches!(scan, Scan::Whole(whole) if whole.body() == body));
        check_every_decoder(&mutate(&message, &damage));
    }

    #[test]
    fn damaged_acks(first in prop_oneof![0u64..300, u64::MAX - 4..], damage in mutations()) {
        let acks = single_acks(1, (0..5).map(|step| first.wrapping_add(step)));
        let found = SingleAcks::scan(&acks).map(|it| (it.first_tag, it.last_tag));
        prop_assert_eq!(found, Some((first, first.saturating_add(4))));
        check_every_decoder(&mutate(&acks, &damage));
    }
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn damaged_frames(mut pool in oracle::pool(), present: u16, damage in mutations()) {
        let header = oracle::encode(&AMQPFrame::Header(1, content_header(&mut pool, present, 1)));
        for frame in every_method(&mut pool, 1).into_iter().map(|it| it.frame).chain([header]) {
            check_every_decoder(&mutate(&frame, &damage));
            check_every_decoder(&mutate(whole_frame(&frame).payload, &damage));
        }
    }

    #[test]
    fn damaged_tables(table in oracle::table(), damages in collection::vec(mutations(), 16)) {
        let entries = oracle::encode_entries(&table);
        damages.iter().for_each(|damage| check_every_decoder(&mutate(&entries, damage)));
    }
}
