//! The lock-free rings between shards. Each direction of each pair has one for batches of mail,
//! and one that brings the emptied batches back for reuse.

use std::sync::Arc;

use rtrb::{Consumer, Producer, RingBuffer};

use super::{
    Doorbell,
    mail::{self, Batch},
    rapport::Rapport,
};
use crate::{queue::Nanos, routing::ShardId};

/// When a ring is full, its sender's batch goes on growing, within the connections' credit.
const BATCHES_IN_FLIGHT: usize = 32;
const SPARE_BATCHES: usize = 4;

/// A shard's end of the rings that it shares with one other.
pub(super) struct Lane {
    pub shard: ShardId,
    /// Each batch goes with the time at which it was sent.
    outbound: Producer<(Batch, Nanos)>,
    inbound: Consumer<(Batch, Nanos)>,
    emptied_here: Producer<Batch>,
    emptied_there: Consumer<Batch>,
    doorbell: Arc<Doorbell>,
    pub rapport: Rapport,
}

/// For each shard, a lane to every other.
pub(super) fn connect(doorbells: &[Arc<Doorbell>]) -> Vec<Vec<Lane>> {
    let mut lanes: Vec<Vec<Lane>> = doorbells.iter().map(|_| Vec::new()).collect();
    for high in 0..doorbells.len() {
        for low in 0..high {
            let [(up_in, up_out), (down_in, down_out)] =
                [BATCHES_IN_FLIGHT; 2].map(RingBuffer::new);
            let [(low_in, low_out), (high_in, high_out)] = [SPARE_BATCHES; 2].map(RingBuffer::new);
            let lane = |to: usize, outbound, inbound, emptied_here, emptied_there| {
                let (shard, doorbell) = (to as ShardId, doorbells[to].clone());
                let rapport = Rapport::default();
                Lane { shard, outbound, inbound, emptied_here, emptied_there, doorbell, rapport }
            };
            lanes[low].push(lane(high, up_in, down_out, low_in, high_out));
            lanes[high].push(lane(low, down_in, up_out, high_in, low_out));
        }
    }
    lanes
}

impl Lane {
    pub fn has_room(&self) -> bool {
        !self.outbound.is_full()
    }

    /// Hands `batch` over, which needs room, and leaves an empty one in its place.
    pub fn send(&mut self, batch: &mut Batch, now: Nanos) {
        let full = std::mem::replace(batch, self.emptied_there.pop().unwrap_or_default());
        self.outbound.push((full, now)).expect("the ring has room");
        self.doorbell.ring();
    }

    /// How many batches have arrived.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.inbound.slots()
    }

    pub fn receive(&mut self) -> Option<(Batch, Nanos)> {
        self.inbound.pop().ok()
    }

    pub fn recycle(&mut self, mut emptied: Batch) {
        mail::trim(&mut emptied);
        // With enough spares on their way, this one is dropped.
        let _ = self.emptied_here.push(emptied);
    }
}
