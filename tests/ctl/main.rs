//! Black-box tests of `leveretctl` against the real broker. What its changes do to AMQP clients is
//! in `tests/access`.

mod administration;
#[allow(dead_code, reason = "tests/storage uses the rest")]
#[path = "../storage/fixture.rs"]
mod fixture;
mod formats;
mod listings;
mod node;
mod operator;
mod reaching;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
mod transcript;
