//! What the entries of a queue's group say: a [`Command`], and then the frames of its writes.

use std::{io, ops::Range};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::raft::Payload,
    queue::{Label, Marks, Nanos, Span, Taken, are_positions},
    remote::replication::{Accepted, Reign},
};

/// No [`Step`] takes more than this in an entry.
pub(super) const STEP_BYTES: usize = 40;

#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    /// Starts the reign that has this entry's index, and ends any other.
    Begin,
    /// Counts only if it is the next of the latest reign.
    Work { turn: Turn, steps: Vec<Step>, accepted: Vec<Accepted> },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Turn {
    pub reign: Reign,
    /// How many entries of work the reign has had before.
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// Any messages that were at these positions are the same, and are here from now on.
    Write(Written),
    Release(Range<u64>),
}

/// A run without its frames, so that applying it needs no look at them.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Written {
    position: u64,
    count: u32,
    len: u32,
    body_bytes: u32,
    marks: u8,
    published_at: Nanos,
}

impl Written {
    pub fn of(Taken { run, position, .. }: &Taken) -> Self {
        Self {
            position: *position,
            count: run.count,
            len: run.frames.len() as u32,
            body_bytes: run.body_bytes,
            marks: run.marks.bits(),
            published_at: run.published_at,
        }
    }

    pub fn positions(&self) -> Range<u64> {
        self.position..self.position + u64::from(self.count)
    }

    pub fn stored_bytes(&self) -> u64 {
        u64::from(self.len) + STEP_BYTES as u64
    }

    fn on(self, frames: Span) -> Option<Taken> {
        let Self { position, count, body_bytes, published_at, .. } = self;
        let marks = Marks::from_bits_retain(self.marks);
        let label = Label { count, body_bytes, persistent: true, marks, published_at };
        Some(Taken { run: label.on(frames).checked()?, position, redelivered: false })
    }
}

impl Command {
    pub fn encode(&self, frames: &[Span]) -> Payload {
        let mut bytes = postcard::to_stdvec(self).expect("writing to memory cannot fail");
        bytes.reserve_exact(frames.iter().map(|span| span.len()).sum());
        frames.iter().for_each(|span| bytes.extend_from_slice(span));
        Payload(bytes.into())
    }

    /// Also gives the frames.
    pub fn decode(payload: &[u8]) -> io::Result<(Self, &[u8])> {
        let (command, frames) = postcard::take_from_bytes(payload).map_err(io::Error::other)?;
        let Self::Work { steps, .. } = &command else { return Ok((command, frames)) };
        let len = |step: &Step| match *step {
            Step::Write(Written { position, count, len, .. }) => {
                are_positions(position, count.into()).then_some(len as usize)
            }
            Step::Release(_) => Some(0),
        };
        let is_sound = steps.iter().map(len).sum::<Option<usize>>() == Some(frames.len());
        if is_sound { Ok((command, frames)) } else { Err(senseless()) }
    }
}

fn senseless() -> io::Error {
    io::Error::other("an entry does not hold the messages that it writes")
}

/// The runs that an entry writes.
pub fn runs(payload: Bytes) -> io::Result<Vec<Taken>> {
    let (Command::Work { steps, .. }, frames) = Command::decode(&payload)? else {
        return Ok(Vec::new());
    };
    let mut at = payload.len() - frames.len();
    let block = Span::from(payload);
    let run = |step| {
        let Step::Write(written) = step else { return None };
        let start = at;
        at += written.len as usize;
        Some(written.on(block.slice(start..at)).ok_or_else(senseless))
    };
    steps.into_iter().filter_map(run).collect()
}
