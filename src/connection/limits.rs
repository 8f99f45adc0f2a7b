//! The bounds on what a client may ask for or cost. `docs/limits.md` lists them for users.

use super::Gauge;
use crate::{
    queue::{Kind, Nanos, SECOND},
    wire::{ReplyCode, Result},
};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const MAX_MESSAGE_BYTES: usize = 16 * MIB;
/// The most that `max_message_bytes` may be raised to.
pub const MAX_MESSAGE_BYTES_CAP: usize = 512 * MIB;
/// Also the largest `frame_max` there may be.
pub const FRAME_MAX: usize = 128 * KIB;
pub const FRAME_MIN: usize = 4 * KIB;
pub const CHANNEL_MAX: u16 = 2047;
pub const HEARTBEAT_SECONDS: u16 = 60;
pub const HANDSHAKE_TIMEOUT: Nanos = 10 * SECOND;
/// How long a peer has to answer a close, or to read the answer to its own.
pub const CLOSE_TIMEOUT: Nanos = 30 * SECOND;

/// What one channel may hold in an open transaction.
pub const MAX_TRANSACTION_BYTES: usize = 1024 * MIB;
/// Publishes on their way to queues, plus frames of waiting channels, at which reading pauses.
pub const INPUT_CREDIT_BYTES: usize = MIB;
/// Unread replies, confirms and returns at which reading pauses. Deliveries do not count, since
/// a blocking client that also consumes cannot read them until its own write has finished.
pub const MAX_REPLY_BACKLOG_BYTES: usize = 8 * MIB;

/// What a connection's consumers together may have on the way to its socket, and the bounds on
/// each one's share.
pub const DELIVERY_WINDOW_BYTES: usize = 2 * MIB;
pub const CONSUMER_WINDOW_BYTES: (usize, usize) = (16 * KIB, 512 * KIB);
/// Consumers get new credit while less than this waits to be written.
pub const REFILL_BELOW_BYTES: usize = 64 * KIB;

/// The size of the buffers that sockets are read into, which is also a socket's budget per turn.
pub const READ_BUFFER_BYTES: usize = 512 * KIB;

/// How much a shard requeues or acknowledges wholesale in one turn, so that a million
/// unacknowledged messages do not hold it up.
pub const SWEEP_BYTES: usize = MIB;

/// What an operator can set for all connections.
#[derive(Clone, Debug)]
pub struct Tunables {
    pub heartbeat_seconds: u16,
    /// From [`FRAME_MIN`] to [`FRAME_MAX`].
    pub frame_max: usize,
    /// At least 1.
    pub channel_max: u16,
    pub connection_max: Option<u64>,
    /// The open connections of the whole node. Every copy shares the count.
    pub connections: Gauge,
    pub max_message_bytes: usize,
    /// How long a delivery may stay unacknowledged, unless its consumer or queue says otherwise.
    pub ack_timeout_millis: u32,
    /// Those who may log in only from the broker's own host.
    pub loopback_users: Vec<String>,
    /// For a vhost that names none.
    pub default_queue_kind: Kind,
    pub cluster_name: String,
    pub mechanisms: Mechanisms,
    pub handshake_timeout: Nanos,
}

bitflags::bitflags! {
    /// The ways to log in, by their SASL names.
    #[derive(Clone, Copy, Debug)]
    pub struct Mechanisms: u8 {
        const PLAIN = 1;
        const AMQPLAIN = 1 << 1;
        const EXTERNAL = 1 << 2;
    }
}

impl Default for Tunables {
    fn default() -> Self {
        Self {
            heartbeat_seconds: HEARTBEAT_SECONDS,
            frame_max: FRAME_MAX,
            channel_max: CHANNEL_MAX,
            connection_max: None,
            connections: Gauge::default(),
            max_message_bytes: MAX_MESSAGE_BYTES,
            ack_timeout_millis: 30 * 60 * 1000,
            loopback_users: vec!["guest".into()],
            default_queue_kind: Kind::Classic,
            cluster_name: "leveret".into(),
            mechanisms: Mechanisms::all(),
            handshake_timeout: HANDSHAKE_TIMEOUT,
        }
    }
}

impl Tunables {
    #[inline(always)]
    pub fn check_body_size(&self, size: u64) -> Result<()> {
        let most = self.max_message_bytes;
        if size <= most as u64 {
            return Ok(());
        }
        let reason = format_args!("message size {size} is larger than configured max size {most}");
        Err(ReplyCode::PreconditionFailed.because(reason))
    }
}
