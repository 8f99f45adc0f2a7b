//! What a producer writes at the start of every body, and the clock that it is read against.

use std::time::{Instant, SystemTime};

use leveret::queue::Nanos;

pub const STAMP_LEN: usize = 12;
const TIME_BITS: u32 = 48;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub producer: u16,
    /// Counts one producer's messages to one group of queues, and wraps.
    pub sequence: u32,
    /// When the message was due to be sent. Only the low 48 bits travel, which is three days.
    pub time: Nanos,
}

impl Stamp {
    #[inline]
    pub fn write(self, body: &mut [u8]) {
        let word = self.time << u16::BITS | u64::from(self.producer);
        body[..8].copy_from_slice(&word.to_le_bytes());
        body[8..STAMP_LEN].copy_from_slice(&self.sequence.to_le_bytes());
    }

    /// Takes the time to be the latest one, up to `now`, that has the stamp's bits.
    #[inline]
    pub fn read(body: &[u8], now: Nanos) -> Option<Self> {
        let (word, rest) = body.split_first_chunk()?;
        let word = u64::from_le_bytes(*word);
        let age = now.wrapping_sub(word >> u16::BITS) & ((1 << TIME_BITS) - 1);
        let sequence = u32::from_le_bytes(*rest.first_chunk()?);
        Some(Self { producer: word as u16, sequence, time: now - age })
    }
}

/// Monotonic, but starts from the time of day, so that another process can read our stamps.
pub struct Clock {
    started: Instant,
    at_start: Nanos,
}

impl Clock {
    pub fn new() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970");
        Self { started: Instant::now(), at_start: since_epoch.as_nanos() as Nanos }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.at_start + self.started.elapsed().as_nanos() as Nanos
    }
}
