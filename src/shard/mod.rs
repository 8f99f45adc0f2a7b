//! A shard: one thread with its connections and its queues. [`Shard`] holds the logic of a turn
//! and works on any [`Socket`] and clock; [`EventLoops`] runs each on a `mio` loop.

mod brake;
mod buffers;
mod cluster;
mod desk;
mod doorbell;
mod event_loop;
mod forwarding;
mod handle;
mod holding;
mod hub;
mod mail;
mod oversight;
mod pace;
mod peer;
mod queues;
mod rapport;
mod rings;
mod socket;
mod stream;
mod tls;
mod turn;

// The doorbell takes its atomics from here, so that a model checker can supply its own.
use std::sync::atomic;

pub use cluster::{Relay, Relays};
pub use desk::Desk;
pub use doorbell::Doorbell;
pub use event_loop::EventLoops;
pub use handle::{Handle, LiveShard};
pub use oversight::Gathered;
pub use pace::Pace;
pub use socket::Socket;
pub use stream::Stream;
pub use tls::TlsStream;
pub use turn::{Readiness, Shard};
