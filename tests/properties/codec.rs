//! What the oracle encodes, we decode to the same values and encode to the same bytes.

use amq_protocol::{
    frame::{AMQPContentHeader, AMQPFrame},
    protocol::basic::AMQPProperties,
};
use leveret::wire::{ContentHeader, FrameKind, Method, MethodId, ReplyCode, Table};
use proptest::prelude::*;

use crate::{
    config,
    methods::{Sample, every_method},
    oracle::{self, Agrees, Pool},
    targets::codec::whole_frame,
};

macro_rules! properties {
    ($($name:ident $with:ident,)*) => {
        /// A header with the properties whose bits are set in `present`.
        pub fn content_header(pool: &mut Pool, present: u16, body_size: u64) -> AMQPContentHeader {
            let mut properties = AMQPProperties::default();
            let mut is_present = (0..).map(|bit| present >> bit & 1 == 1);
            $(if is_present.next() == Some(true) {
                properties = properties.$with(pool.draw());
            })*
            AMQPContentHeader { class_id: MethodId::BASIC_PUBLISH.class, body_size, properties }
        }

        fn headers_agree(ours: &ContentHeader<'_>, theirs: &AMQPContentHeader) -> bool {
            ours.body_size == theirs.body_size
                $(&& ours.properties.$name.agrees(theirs.properties.$name()))*
        }
    };
}

properties! {
    content_type with_content_type,
    content_encoding with_content_encoding,
    headers with_headers,
    delivery_mode with_delivery_mode,
    priority with_priority,
    correlation_id with_correlation_id,
    reply_to with_reply_to,
    expiration with_expiration,
    message_id with_message_id,
    timestamp with_timestamp,
    kind with_type,
    user_id with_user_id,
    app_id with_app_id,
    cluster_id with_cluster_id,
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn every_method_round_trips(mut pool in oracle::pool(), channel in 1u16..) {
        for Sample { frame: bytes, agrees } in every_method(&mut pool, channel) {
            let (frame, mut encoded) = (whole_frame(&bytes), Vec::new());
            prop_assert_eq!(frame.kind, FrameKind::Method);
            let method = Method::decode(frame.payload)?;
            prop_assert!(agrees(method), "{method:?}");
            method.encode(frame.channel, &mut encoded);
            prop_assert_eq!(&encoded, &bytes, "{}", method);
        }
    }

    #[test]
    fn content_headers_round_trip(
        mut pool in oracle::pool(),
        (channel, present, body_size) in (1u16.., any::<u16>(), any::<u64>()),
    ) {
        let theirs = content_header(&mut pool, present, body_size);
        let bytes = oracle::encode(&AMQPFrame::Header(channel, theirs.clone()));
        let (frame, mut encoded) = (whole_frame(&bytes), Vec::new());
        prop_assert_eq!((frame.kind, frame.channel), (FrameKind::Header, channel));
        let ours = ContentHeader::decode(frame.payload)?;
        prop_assert!(headers_agree(&ours, &theirs), "{ours:?}");
        prop_assert_eq!(ContentHeader::peek_body_size(frame.payload), Some(body_size));
        ours.encode(channel, &mut encoded);
        prop_assert_eq!(encoded, bytes);
    }

    #[test]
    fn tables_of_every_type_round_trip(theirs in oracle::table()) {
        let entries = oracle::encode_entries(&theirs);
        let ours = Table::parse(&entries)?;
        prop_assert!(ours.agrees(&theirs), "{ours:?}");
    }
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn the_oracle_is_asked_about_every_method_that_we_know(mut pool in oracle::pool()) {
        let is_known = |&MethodId { class, method }: &MethodId| {
            let payload = [class, method].map(u16::to_be_bytes).concat();
            !Method::decode(&payload).is_err_and(|it| it.code() == ReplyCode::CommandInvalid)
        };
        let ids = (0..128).flat_map(|class| (0..128).map(move |method| MethodId { class, method }));
        let samples = every_method(&mut pool, 1);
        let sampled = samples.iter().map(|it| MethodId::of(whole_frame(&it.frame).payload));
        prop_assert_eq!(ids.filter(is_known).collect::<Vec<_>>(), sampled.collect::<Vec<_>>());
    }
}
