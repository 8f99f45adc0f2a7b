//! The unit that queues store and shards pass: consecutive messages in one span. Whatever is
//! done once per run is shared by all its messages, which is where most of the speed comes from.

use std::ops::Range;

use super::Span;
use crate::wire::Message;

/// Nanoseconds on the broker's monotonic clock.
pub type Nanos = u64;

/// One or more checked messages, back to back.
#[derive(Clone, Debug)]
pub struct Run {
    pub frames: Span,
    pub count: u32,
    /// Whether they were published as persistent and, once in a queue, whether that is durable.
    pub persistent: bool,
    pub published_at: Nanos,
}

impl Run {
    #[inline]
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        Message::each(&self.frames)
    }

    /// About the memory that it takes.
    #[inline]
    pub fn weight(&self) -> usize {
        self.frames.len() + size_of::<Taken>()
    }

    /// Splits off the first `count` messages, which must leave at least one.
    #[inline]
    pub fn split_to(&mut self, count: u32) -> Self {
        debug_assert!(0 < count && count < self.count);
        let len = self.messages().take(count as usize).map(|message| message.size()).sum();
        let front = Self { frames: self.frames.slice(0..len), count, ..*self };
        self.frames.advance(len);
        self.count -= count;
        front
    }

    /// Moves into a block of its own if it keeps more than `factor` times its size alive.
    #[inline]
    pub fn limit_waste(&mut self, factor: usize) {
        if self.frames.held() > self.frames.len() * factor {
            self.frames = Span::copy_of(&self.frames);
        }
    }
}

/// How much more than its size a run may keep alive while it is passing through. A lower figure
/// would copy the runs of every consumer that acknowledges.
pub const PASSING_WASTE: usize = 64;
/// The same for a run that has shown that it stays: requeued, or overtaken by later acks.
pub const STAYING_WASTE: usize = 4;

/// A run taken from a queue, with what is needed to put it back in its place.
#[derive(Clone, Debug)]
pub struct Taken {
    pub run: Run,
    /// A queue numbers its messages as they enter it. This is the number of the first.
    pub position: u64,
    pub redelivered: bool,
}

impl Taken {
    #[inline]
    pub fn positions(&self) -> Range<u64> {
        self.position..self.position + u64::from(self.run.count)
    }

    /// See [`Run::split_to`].
    #[inline]
    pub fn split_to(&mut self, count: u32) -> Self {
        let front = Self { run: self.run.split_to(count), ..*self };
        self.position += u64::from(count);
        front
    }
}
