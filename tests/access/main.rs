//! Black-box tests of vhosts, users, permissions, limits and policies: `leveretctl` sets them, and
//! AMQP clients feel them. RabbitMQ can confirm what the tests outside `own` expect:
//!
//! ```sh
//! LEVERET_TEST_URI=amqp://guest:guest@127.0.0.1:5672 LEVERET_TEST_API=http://127.0.0.1:15672 \
//!     cargo test --test access -- --skip own::
//! ```

#[allow(dead_code, reason = "tests/storage uses the rest")]
#[path = "../storage/fixture.rs"]
mod fixture;
mod limits;
mod logins;
#[allow(dead_code, reason = "tests/ctl uses the rest")]
#[path = "../ctl/operator.rs"]
mod operator;
mod own;
mod permissions;
mod policies;
#[allow(dead_code, unused_imports, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
mod tenant;
mod topics;
mod vhosts;
