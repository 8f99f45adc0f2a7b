//! Finding out when other shards have handled everything sent so far. Confirms, closes, commits
//! and the publisher's credit all rest on this.

use std::collections::VecDeque;

use super::{Broker, Env, Patience};
use crate::{queue::ChannelId, routing::ShardId};

pub const MAX_SHARDS: usize = 256;

/// Fences that complete in the order in which they were raised, each carrying a `T`.
pub(super) struct Fences<T> {
    /// One bit for each shard that has been sent something since the last fence.
    touched: [u64; MAX_SHARDS / 64],
    /// Each raised fence, with how many shards have yet to answer.
    raised: VecDeque<(u16, T)>,
    first_serial: u32,
}

impl<T> Default for Fences<T> {
    fn default() -> Self {
        Self { touched: Default::default(), raised: VecDeque::new(), first_serial: 0 }
    }
}

impl<T> Fences<T> {
    #[inline]
    pub fn touch(&mut self, shard: ShardId) {
        self.touched[usize::from(shard) / 64] |= 1 << (shard % 64);
    }

    pub fn raise(
        &mut self,
        value: T,
        from: ChannelId,
        patience: Patience,
        env: &mut Env<impl Broker>,
    ) {
        let serial = self.first_serial.wrapping_add(self.raised.len() as u32);
        let mut awaited = 0;
        for (word, bits) in self.touched.iter_mut().enumerate() {
            while *bits != 0 {
                env.fence(
                    word as ShardId * 64 + bits.trailing_zeros() as ShardId,
                    from,
                    serial,
                    patience,
                );
                *bits &= *bits - 1;
                awaited += 1;
            }
        }
        if awaited == 0 {
            // Even with nobody to wait for, completion comes as an event.
            env.fence(from.connection.shard, from, serial, patience);
        }
        self.raised.push_back((awaited.max(1), value));
    }

    pub fn is_empty(&self) -> bool {
        self.raised.is_empty()
    }

    /// Gives what the fence carries if that was its last answer, whatever those before it await.
    pub fn passed(&mut self, serial: u32) -> Option<&mut T> {
        let (awaited, value) = &mut self.raised[serial.wrapping_sub(self.first_serial) as usize];
        *awaited -= 1;
        (*awaited == 0).then_some(value)
    }

    pub fn pop_completed(&mut self) -> Option<T> {
        let (_, value) = self.raised.pop_front_if(|(awaited, _)| *awaited == 0)?;
        self.first_serial = self.first_serial.wrapping_add(1);
        Some(value)
    }
}
