//! Frames through real shards. Whatever a client sends, it gets well-formed frames, the broker comes
//! to rest, and others are served.
//!
//! A piece is a frame's payload after one byte: the kind of frame (2 bits), the channel (2), whether
//! the broker then runs (1), and whether time passes (1).

use leveret::{
    queue::SECOND,
    wire::{Frame, FrameKind, LongStr, Method, PROTOCOL_HEADER, TableBuf},
};

use super::{codec::whole_frame, joined, pieces, script};
use crate::in_process::{
    client,
    methods::{self, Declare},
    world::{Login, World},
};

/// The fourth kind of piece is sent as it is.
const KINDS: [FrameKind; 3] = [FrameKind::Method, FrameKind::Header, FrameKind::Body];
const CHANNEL: u8 = 0b1100;
const RUNS: u8 = 16;
const WAITS: u8 = 32;

pub fn run(input: &[u8]) {
    let mut world = World::new(2);
    let bystander = world.connect(0);
    world.call(bystander, methods::declare("own", Declare::Exclusive));
    script::play(&mut world, &script::declarations());
    let client = if input.first().is_some_and(|tag| tag & CHANNEL == 0) {
        let client = world.dial(0, Login::default());
        world[client].send_bytes(PROTOCOL_HEADER);
        client
    } else {
        world.connect(0)
    };
    for (&tag, payload) in pieces(input).filter_map(<[u8]>::split_first) {
        let (channel, mut bytes) = (u16::from((tag & CHANNEL) >> 2), Vec::new());
        match KINDS.get(usize::from(tag & 3)) {
            Some(&kind) => Frame { kind, channel, payload }.encode(&mut bytes),
            None => bytes.extend(payload),
        }
        world[client].send_bytes(&bytes);
        if tag & (RUNS | WAITS) != 0 {
            world.pass(if tag & WAITS == 0 { 0 } else { 2 * SECOND });
        }
    }
    world.settle();
    world.hang_up(client);
    world.pass(10 * SECOND);
    assert_eq!(world.connection_count(), 1);
    world.call(bystander, methods::purge("own"));
    world[bystander].send_message(1, methods::publish("", "own"), b"served");
    assert_eq!(world.call(bystander, methods::get("own", true)).body, b"served");
}

pub fn seeds() -> Vec<Vec<u8>> {
    let piece = |frame| {
        let Frame { kind, channel, payload } = whole_frame(frame);
        let runs = if kind == FrameKind::Method && payload[3] > 40 { RUNS } else { 0 };
        [&[(kind as u8 - 1) | (channel as u8) << 2 | runs], payload].concat()
    };
    let logins = [login("PLAIN", b"\0guest\0guest"), login("AMQPLAIN", &amqplain())];
    let streams = Vec::from_iter(script::everything().into_iter().chain(logins));
    streams.iter().map(|stream| joined(client::frames(stream).map(piece))).collect()
}

fn amqplain() -> Vec<u8> {
    let table = TableBuf::from_iter(["LOGIN", "PASSWORD"].map(|name| (name, "guest".into())));
    table.as_table().entries().flat_map(|entry| entry.encoded()).copied().collect()
}

fn login(mechanism: &str, response: &[u8]) -> Vec<u8> {
    let (properties, mut frames) = (script::headers(), Vec::new());
    let start_ok = Method::ConnectionStartOk {
        client_properties: properties.as_table(),
        mechanism: mechanism.as_bytes(),
        response: LongStr(response),
        locale: b"en_US",
    };
    let tune_ok = Method::ConnectionTuneOk { channel_max: 2, frame_max: 4096, heartbeat: 1 };
    for method in [start_ok, tune_ok, Method::ConnectionOpen { vhost: b"/" }] {
        method.encode(0, &mut frames);
    }
    frames.extend(script::frames_of([Method::ChannelOpen, methods::get("plain", true)]));
    methods::CLOSE_CONNECTION.encode(0, &mut frames);
    frames
}
