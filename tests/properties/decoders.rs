//! The fuzzer's checks of the decoders, on damaged bytes from another implementation.

use amq_protocol::frame::AMQPFrame;
use leveret::{
    connection::limits::FRAME_MIN,
    wire::{Message, Method, MethodId, Properties, Scan, SingleAcks},
};
use proptest::{collection, prelude::*};

use crate::{
    codec::content_header,
    config,
    in_process::{client, methods},
    methods::every_method,
    mutation::{mutate, mutations},
    oracle,
    targets::codec::{check_every_decoder, whole_frame},
};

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
