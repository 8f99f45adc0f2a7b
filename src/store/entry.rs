//! The payloads of a log's records, read and written.

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::{
    index::{Place, Serial},
    names::FileId,
    record::{HEADER_LEN, Record},
    writer::Writer,
};
use crate::queue::{Run, Taken};

/// The first byte of a record's payload.
const PAGED: u8 = 1;
const PERSISTENT: u8 = 2;
pub(super) const SETTLED: u8 = 3;
/// That byte, the queue, the first position and the count.
pub(super) const MESSAGES_HEAD_LEN: usize = 21;
/// Consecutive runs share a record of up to this size.
const RECORD_BYTES: u64 = 128 << 10;

pub(super) type Settled = Vec<(Serial, Range<u64>)>;

/// What a record of a log says.
pub(super) enum Entry {
    Messages(Serial, Place),
    Settled(Settled),
}

impl Entry {
    pub fn parse(record: &Record<'_>, file: FileId) -> Option<Self> {
        let (&kind, mut rest) = record.payload.split_first()?;
        if kind == SETTLED {
            return postcard::from_bytes(rest).ok().map(Self::Settled);
        }
        let (queue, position) = (rest.try_get_u64_le().ok()?, rest.try_get_u64_le().ok()?);
        let (offset, len, count) =
            (record.offset as u32, record.len() as u32, rest.try_get_u32_le().ok()?);
        let persistent = kind == PERSISTENT;
        let place = Place { file, offset, len, position, count, persistent, published_at: 0 };
        Some(Self::Messages(queue, place))
    }
}

/// Writes messages to a file, with consecutive ones in one record.
pub(super) struct Appender {
    pub writer: Writer,
    open: Option<(Serial, Place)>,
}

impl Appender {
    pub fn new(writer: Writer) -> Self {
        Self { writer, open: None }
    }

    /// Returns the record before, if this had to end it.
    pub fn append(&mut self, queue: Serial, taken: &Taken) -> Option<(Serial, Place)> {
        let Run { count, persistent, published_at, .. } = taken.run;
        let continues = self.open.is_some_and(|(open_queue, place)| {
            (open_queue, place.positions().end, place.persistent)
                == (queue, taken.position, persistent)
                && self.writer.len() - u64::from(place.offset) + taken.run.frames.len() as u64
                    <= RECORD_BYTES
        });
        let ended = if continues { None } else { self.end_record() };
        let (_, place) = self.open.get_or_insert_with(|| {
            let offset = self.writer.begin().try_into().expect("a log file is under 4 GiB");
            self.writer.buffer.extend_from_slice(&[0; MESSAGES_HEAD_LEN]);
            let (file, position) = (self.writer.id, taken.position);
            (queue, Place { file, offset, len: 0, position, count: 0, persistent, published_at })
        });
        place.count += count;
        self.writer.buffer.extend_from_slice(&taken.run.frames);
        ended
    }

    pub fn end_record(&mut self) -> Option<(Serial, Place)> {
        let (queue, mut place) = self.open.take()?;
        let record = self.writer.unwritten(place.offset.into()).expect("the record is open");
        place.len = record.len() as u32;
        let mut head = &mut record[HEADER_LEN..];
        head.put_u8(if place.persistent { PERSISTENT } else { PAGED });
        head.put_u64_le(queue);
        head.put_u64_le(place.position);
        head.put_u32_le(place.count);
        self.writer.end(place.offset.into());
        Some((queue, place))
    }
}
