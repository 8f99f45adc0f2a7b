//! The unit that queues store and shards pass: consecutive messages in one span. Whatever is
//! done once per run is shared by all its messages, which is where most of the speed comes from.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Marks, Nanos, Span};
use crate::wire::{Message, Value};

/// One or more checked messages, back to back.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Run {
    pub frames: Span,
    pub count: u32,
    pub body_bytes: u32,
    /// Whether they were published as persistent and, once in a queue, whether that is durable.
    pub persistent: bool,
    pub marks: Marks,
    pub published_at: Nanos,
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let run = Self::deserialize(deserializer)?.checked();
        run.ok_or_else(|| de::Error::custom("a run does not hold its messages"))
    }
}

impl Run {
    /// For one from a file or a peer. `None` unless its frames are `count` messages.
    pub fn checked(self) -> Option<Self> {
        let (count, body_bytes) = Message::measure(&self.frames)?;
        let run = Self { body_bytes: body_bytes as u32, ..self };
        (count > 0 && count == run.count as usize).then_some(run)
    }

    #[inline]
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        Message::each(&self.frames)
    }

    #[inline]
    pub fn body_sizes(&self) -> impl Iterator<Item = u64> {
        self.messages().map(|message| message.body_size() as u64)
    }

    /// A run like this one, of some of its messages.
    pub fn part(&self, frames: Span, count: u32) -> Self {
        if count == self.count {
            return Self { frames, ..*self };
        }
        Self { body_bytes: body_bytes_in(&frames), frames, count, ..*self }
    }

    /// A copy with a header set in every message, or with no `value` taken out of all.
    pub fn with_header(&self, name: &str, value: Option<Value<'_>>) -> Self {
        let mut frames = Vec::with_capacity(self.frames.len() + self.count as usize * 32);
        for message in self.messages() {
            match value.or_else(|| message.headers().get(name)) {
                Some(_) => message.put_with_header(name, value, &mut frames),
                None => frames.extend_from_slice(message.frames()),
            }
        }
        Self { frames: Span::copy_of(&frames), ..*self }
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
        let (len, body_bytes) = (self.messages().take(count as usize))
            .fold((0, 0), |(len, bodies), it| (len + it.size(), bodies + it.body_size() as u32));
        let front = Self { frames: self.frames.slice(0..len), count, body_bytes, ..*self };
        self.body_bytes -= body_bytes;
        self.frames.advance(len);
        self.count -= count;
        front
    }

    /// Whether it keeps more than `factor` times its size alive.
    #[inline(always)]
    pub fn is_wasteful(&self, factor: usize) -> bool {
        self.frames.held() > self.frames.len() * factor
    }

    /// Moves into a block of its own if it is wasteful.
    #[inline]
    pub fn limit_waste(&mut self, factor: usize) {
        if self.is_wasteful(factor) {
            self.frames = Span::copy_of(&self.frames);
        }
    }
}

fn body_bytes_in(frames: &[u8]) -> u32 {
    Message::each(frames).map(|message| message.body_size() as u32).sum()
}

/// How much more than its size a run may keep alive while it is passing through. A lower figure
/// would copy the runs of every consumer that acknowledges.
pub const PASSING_WASTE: usize = 64;
/// The same for a run that has shown that it stays: requeued, or overtaken by later acks.
pub const STAYING_WASTE: usize = 4;

/// A run taken from a queue, with what is needed to put it back in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

    /// Those of its messages that are at `positions`, which must be some.
    pub fn clip(mut self, positions: &Range<u64>) -> Self {
        if positions.start > self.position {
            self.split_to((positions.start - self.position) as u32);
        }
        let wanted = positions.end - self.position;
        if wanted < self.run.count.into() { self.split_to(wanted as u32) } else { self }
    }

    /// Cuts it where `key` changes, which is asked once of each message, in order.
    pub fn stretches<K: PartialEq>(
        self,
        mut key: impl FnMut(&Message<'_>) -> K,
    ) -> impl Iterator<Item = (K, Self)> {
        let mut rest = Some((key(&Message::first(&self.run.frames)), self));
        std::iter::from_fn(move || {
            let (first, mut taken) = rest.take()?;
            let keys = (1..).zip(taken.run.messages().skip(1).map(|message| key(&message)));
            let change = keys.into_iter().find(|(_, key)| *key != first);
            let Some((count, next)) = change else { return Some((first, taken)) };
            let stretch = taken.split_to(count);
            rest = Some((next, taken));
            Some((first, stretch))
        })
    }
}
