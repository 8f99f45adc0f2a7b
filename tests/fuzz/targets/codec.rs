//! No bytes make a decoder panic, and what one accepts stands up to a second look.

use leveret::{
    connection::limits::FRAME_MIN,
    wire::{
        ContentHeader, Frame, FrameKind, Message, Method, MethodId, Scan, SingleAcks, Table,
        TableBuf, Verdict,
    },
};

use super::script;
use crate::in_process::client;

pub fn seeds() -> Vec<Vec<u8>> {
    let (stream, mut table) = (script::everything().concat(), Vec::new());
    script::headers().as_table().entries().for_each(|entry| table.extend(entry.encoded()));
    let frames = client::frames(&stream).flat_map(|it| [it.into(), whole_frame(it).payload.into()]);
    frames.chain([table, script::messages(2)]).collect()
}

pub fn whole_frame(bytes: &[u8]) -> Frame<'_> {
    let frame = Frame::parse(bytes, usize::MAX).unwrap().expect("a whole frame");
    assert_eq!(frame.size(), bytes.len());
    frame
}

pub fn check_every_decoder(bytes: &[u8]) {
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
    assert_eq!(Message::measure(message.frames()), publish.ok().map(|_| (1, body.len())));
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
