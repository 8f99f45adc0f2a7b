//! The bounds on what a client may ask for or cost. `docs/limits.md` lists them for users.

use crate::queue::{Nanos, SECOND};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const MAX_MESSAGE_BYTES: usize = 16 * MIB;
pub const FRAME_MAX: usize = 128 * KIB;
pub const FRAME_MIN: usize = 4 * KIB;
pub const CHANNEL_MAX: u16 = 2047;
pub const HEARTBEAT_SECONDS: u16 = 60;
pub const HANDSHAKE_TIMEOUT: Nanos = 10 * SECOND;
/// How long a peer has to answer a close, or to read the answer to its own.
pub const CLOSE_TIMEOUT: Nanos = 30 * SECOND;

/// How long a delivery may stay unacknowledged, unless its consumer or queue says otherwise.
pub const ACK_TIMEOUT_MILLIS: u32 = 30 * 60 * 1000;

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
