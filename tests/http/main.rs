//! The management API of the real binary.
//!
//! The tests of other projects' tools are ignored unless asked for:
//!
//! ```sh
//! export PYTHON=venv/bin/python  # with AMQPStorm
//! export RABBITMQADMIN=path/to/rabbitmqadmin  # version 1, a Python script
//! cargo test --test http -- --ignored
//! ```

#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;

mod access;
mod api;
mod connections;
mod definitions;
mod input;
mod listener;
mod listing;
mod messages;
mod node;
mod records;
mod routes;
mod sessions;
mod tools;
mod topology;
mod ui;
