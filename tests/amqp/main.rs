//! Black-box tests of the broker over AMQP 0-9-1.
//!
//! Each test starts the real binary, once with one shard and once with four. With
//! `LEVERET_TEST_URI` set, the tests outside [`own`] use that broker instead, so RabbitMQ can
//! confirm what they expect:
//!
//! ```sh
//! LEVERET_TEST_URI=amqp://guest:guest@127.0.0.1:5672 cargo test --test amqp -- --skip own::
//! ```

mod acknowledgements;
mod addressing;
mod applications;
mod arguments;
mod bindings;
mod channels;
mod confirms;
mod connections;
mod consistent_hash;
mod consumers;
mod dead_letters;
mod exchanges;
mod expiry;
mod length_limits;
mod malformed;
mod messages;
mod own;
mod prefetch;
mod priorities;
mod queues;
mod quorum;
mod reply_to;
mod routing;
mod sharding;
mod support;
mod transactions;
