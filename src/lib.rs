//! Leveret, an AMQP 0-9-1 broker. `docs/architecture.md` explains how the parts fit.

pub mod connection;
pub mod queue;
pub mod routing;
pub mod wire;
