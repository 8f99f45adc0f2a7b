//! The broker under test, two clients to talk to it, and the macro that declares tests.

mod broker;
mod client;
mod features;
mod frames;
mod methods;
mod probes;
mod program;
mod raw;
mod steps;

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

pub use amq_protocol::protocol::{
    BasicProperties, basic, channel, confirm, connection, exchange, queue, tx,
};
pub use amq_protocol::types::{AMQPValue, FieldTable};

pub use self::{
    broker::*, client::*, features::*, frames::*, methods::*, probes::*, program::*, raw::*,
};

/// The limit on every wait. Only a failing test reaches it.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Declares two tests, at one and at four shards, for each `fn(&Broker)` named. They use the
/// broker at `LEVERET_TEST_URI` when that is set, unless the list starts with `own:`.
macro_rules! broker_tests {
    (own: $($test:ident),+ $(,)?) => { broker_tests!(@using start: $($test),+); };
    ($($test:ident),+ $(,)?) => { broker_tests!(@using under_test: $($test),+); };
    (@using $constructor:ident: $($test:ident),+) => {$(
        mod $test {
            #[test]
            fn one_shard() {
                super::$test(&$crate::support::Broker::$constructor(1));
            }

            #[test]
            fn four_shards() {
                super::$test(&$crate::support::Broker::$constructor(4));
            }
        }
    )+};
}
pub(crate) use broker_tests;

/// Polls for a state whose arrival no reply announces.
#[track_caller]
pub fn eventually(expectation: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {expectation}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The bodies that [`Raw::publish_numbered`] sends for this range.
pub fn numbered(range: Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// A body whose period divides no frame size, so that a misplaced frame shows.
pub fn patterned(size: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).collect();
    let mut body = period.repeat(size.div_ceil(period.len()));
    body.truncate(size);
    body
}

pub fn table(fields: &[(&str, AMQPValue)]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in fields {
        table.insert((*name).into(), value.clone());
    }
    table
}

pub fn string(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

/// A persistent message from `user` with every property set.
pub fn every_property(user: &str) -> BasicProperties {
    BasicProperties::default()
        .with_content_type("text/plain".into())
        .with_content_encoding("utf-8".into())
        .with_headers(table(&[("name", string("värde"))]))
        .with_delivery_mode(2)
        .with_priority(7)
        .with_correlation_id("c".repeat(255).into())
        .with_reply_to("replies".into())
        .with_expiration("600000".into())
        .with_message_id("id-1".into())
        .with_timestamp(1_700_000_000)
        .with_type("event".into())
        .with_user_id(user.into())
        .with_app_id("tests".into())
        .with_cluster_id("cluster".into())
}
