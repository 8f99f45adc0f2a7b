//! Bounds what a connection has sent that its queues have not yet taken in. When it runs out,
//! the socket is no longer read, and TCP slows the publisher.

use super::{Broker, Env, Patience, fence::Fences, limits::INPUT_CREDIT_BYTES};
use crate::{queue::ChannelId, routing::ShardId};

/// Less than this is not worth waking another shard for a receipt.
const FENCE_BYTES: usize = INPUT_CREDIT_BYTES / 8;

#[derive(Default)]
pub(super) struct Credit {
    fences: Fences<usize>,
    unfenced_bytes: usize,
    /// Whether some of the unfenced are to be synced.
    pub is_persistent: bool,
    /// Includes the unfenced.
    in_flight_bytes: usize,
    /// Frames that wait for their channel.
    pub parked_bytes: usize,
}

impl Credit {
    #[inline]
    pub fn touch(&mut self, shard: ShardId) {
        self.fences.touch(shard);
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) {
        self.unfenced_bytes += bytes;
        self.in_flight_bytes += bytes;
    }

    #[inline]
    pub fn can_publish(&self) -> bool {
        self.in_flight_bytes < INPUT_CREDIT_BYTES
    }

    #[inline]
    pub fn can_read(&self) -> bool {
        self.can_publish() && self.parked_bytes < INPUT_CREDIT_BYTES
    }

    pub fn ask_receipt(&mut self, from: ChannelId, env: &mut Env<impl Broker>) {
        if self.unfenced_bytes >= FENCE_BYTES {
            let patience =
                Patience::Room { is_persistent: std::mem::take(&mut self.is_persistent) };
            self.fences.raise(std::mem::take(&mut self.unfenced_bytes), from, patience, env);
        }
    }

    pub fn receipt(&mut self, serial: u32) {
        self.fences.passed(serial);
        while let Some(bytes) = self.fences.pop_completed() {
            self.in_flight_bytes -= bytes;
        }
    }
}
