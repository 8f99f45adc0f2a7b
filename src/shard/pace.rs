//! The batching settings. With the defaults nothing ever waits for more to come.

use crate::{connection::limits::READ_BUFFER_BYTES, queue::Nanos};

/// How a shard trades latency against throughput and CPU time.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The most that it reads from one socket in one turn.
    pub read_bytes: usize,
    /// Once it has read this many publishes, it passes them on before it reads the next socket.
    pub handoff_messages: u64,
    /// For how long a socket's output waits for more.
    pub flush_delay: Nanos,
    /// For how long its log waits for more before a sync.
    pub sync_delay: Nanos,
    /// For how long after its last work it looks for more without sleeping.
    pub busy_poll: Nanos,
}

impl Pace {
    /// As `handoff_messages`: every ready socket is read first.
    pub const WHOLE_TURN: u64 = u64::MAX;
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            read_bytes: READ_BUFFER_BYTES,
            handoff_messages: Self::WHOLE_TURN,
            flush_delay: 0,
            sync_delay: 0,
            busy_poll: 0,
        }
    }
}
