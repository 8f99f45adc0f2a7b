//! What RabbitMQ cannot confirm: where Leveret is stricter, and tests that need its process.

mod extremes;
mod restarts;
mod revocation;
mod secrecy;
