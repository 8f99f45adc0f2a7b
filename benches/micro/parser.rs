//! Decoding what publishers and consumers send. Rates are in messages or acks.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use leveret::{
    connection::limits::FRAME_MAX,
    wire::{
        ContentHeader, Frame, FrameKind, Message, Method, MethodId, Properties, Scan, SingleAcks,
        TableBuf, Value,
    },
};

use crate::in_process::{client, methods};

const COUNT: usize = 1000;

pub fn bench(criterion: &mut Criterion) {
    let headers = TableBuf::from_iter([("region", "north".into()), ("attempt", Value::I32(1))]);
    let typical = Properties {
        content_type: Some(b"application/json"),
        headers: Some(headers.as_table()),
        delivery_mode: Some(2),
        message_id: Some(b"0123456789abcdef"),
        timestamp: Some(1),
        ..Properties::default()
    };
    let mut group = criterion.benchmark_group("parser");
    group.throughput(Throughput::Elements(COUNT as u64));
    for (name, properties) in [("bare", Properties::default()), ("properties", typical)] {
        let publish = methods::publish("orders", "orders.created");
        let stream = client::message(1, publish, properties, &[0; 16], FRAME_MAX).repeat(COUNT);
        group.bench_function(format!("messages/{name}"), |bencher| {
            bencher.iter(|| decode_messages(black_box(&stream)));
        });
        group.bench_function(format!("frames/{name}"), |bencher| {
            bencher.iter(|| decode_frames(black_box(&stream)));
        });
    }
    let mut acks = Vec::new();
    for delivery_tag in 1..=COUNT as u64 {
        Method::BasicAck { delivery_tag, multiple: false }.encode(1, &mut acks);
    }
    group.bench_function("acks", |bencher| bencher.iter(|| SingleAcks::scan(black_box(&acks))));
}

fn decode_messages(mut stream: &[u8]) {
    while let Scan::Whole(message) = Message::scan(stream, MethodId::BASIC_PUBLISH, FRAME_MAX) {
        black_box(&message.publish());
        black_box(&ContentHeader::decode(message.header_payload()));
        stream = &stream[message.size()..];
    }
    assert!(stream.is_empty());
}

/// The general path, which interleaved channels take.
fn decode_frames(mut stream: &[u8]) {
    while let Ok(Some(frame)) = Frame::parse(stream, FRAME_MAX) {
        match frame.kind {
            FrameKind::Method => _ = black_box(&Method::decode(frame.payload)),
            FrameKind::Header => _ = black_box(&ContentHeader::decode(frame.payload)),
            _ => _ = black_box(frame.payload),
        }
        stream = &stream[frame.size()..];
    }
    assert!(stream.is_empty());
}
