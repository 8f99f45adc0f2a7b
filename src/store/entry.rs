//! The payloads of a log's records, read and written.

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::{
    index::{Place, Serial},
    names::FileId,
    record::{HEADER_LEN, Record},
    writer::Writer,
};
use crate::queue::{Label, MILLISECOND, Marks, NEVER, Run, Span, Taken};

/// The first byte of a record's payload. In format 1, messages had no times.
const UNTIMED_PAGED: u8 = 1;
const UNTIMED_PERSISTENT: u8 = 2;
pub(super) const SETTLED: u8 = 3;
const PAGED: u8 = 4;
const PERSISTENT: u8 = 5;
/// That byte, the queue, the first position and the count.
const MESSAGES_HEAD_LEN: usize = 21;
/// A record's messages are in runs, each after its time, count, size and marks.
const RUN_HEAD_LEN: usize = 17;
/// Consecutive runs share a record of up to this size.
const RECORD_BYTES: u64 = 128 << 10;

pub(super) type Settled = Vec<(Serial, Range<u64>)>;

/// What a record of a log says.
pub(super) enum Entry {
    Messages(Serial, Place),
    Settled(Settled),
}

impl Entry {
    /// `None` if it makes no sense, or is empty.
    pub fn parse(record: &Record<'_>, file: FileId) -> Option<Self> {
        let (&kind, mut rest) = record.payload.split_first()?;
        if kind == SETTLED {
            let settled: Settled = postcard::from_bytes(rest).ok()?;
            return settled.iter().all(|it| !it.1.is_empty()).then_some(Self::Settled(settled));
        }
        let (queue, position) = (rest.try_get_u64_le().ok()?, rest.try_get_u64_le().ok()?);
        let (offset, len, count) =
            (record.offset as u32, record.len() as u32, rest.try_get_u32_le().ok()?);
        let persistent = match kind {
            PERSISTENT | UNTIMED_PERSISTENT => true,
            PAGED | UNTIMED_PAGED => false,
            _ => return None,
        };
        let place = Place { file, offset, len, position, count, persistent };
        place.is_sound().then_some(Self::Messages(queue, place))
    }
}

/// The runs that have any of the `wanted` messages of a verified `record`, which is that of `place`.
/// `None` if they make no sense.
pub(super) fn runs(record: &Span, place: Place, wanted: &Range<u64>) -> Option<Vec<Taken>> {
    let Place { persistent, mut position, .. } = place;
    let is_untimed = matches!(record[HEADER_LEN], UNTIMED_PAGED | UNTIMED_PERSISTENT);
    let (mut at, mut runs) = (HEADER_LEN + MESSAGES_HEAD_LEN, Vec::new());
    while position < wanted.end {
        let (published_at, count, len, marks) = if is_untimed {
            (NEVER, place.count, record.len() - at, 0)
        } else {
            let mut head = record.get(at..at + RUN_HEAD_LEN)?;
            at += RUN_HEAD_LEN;
            (head.get_u64_le(), head.get_u32_le(), head.get_u32_le() as usize, head.get_u8())
        };
        let end = position + u64::from(count);
        if end > wanted.start {
            let frames = (at + len <= record.len()).then(|| record.slice(at..at + len))?;
            let marks = Marks::from_bits_retain(marks);
            let label = Label { count, body_bytes: 0, persistent, marks, published_at };
            runs.push(Taken { run: label.on(frames).checked()?, position, redelivered: false });
        }
        (at, position) = (at + len, end);
    }
    Some(runs)
}

/// The last run of the open record.
#[derive(Default)]
struct OpenRun {
    offset: u64,
    /// In milliseconds.
    began_at: u64,
    label: Label,
}

/// Writes messages to a file, with consecutive ones in one record.
pub(super) struct Appender {
    pub writer: Writer,
    open: Option<(Serial, Place)>,
    run: OpenRun,
}

impl Appender {
    pub fn new(writer: Writer) -> Self {
        Self { writer, open: None, run: OpenRun::default() }
    }

    /// Returns the record before, if this had to end it.
    pub fn append(&mut self, queue: Serial, taken: &Taken) -> Option<(Serial, Place)> {
        let Run { count, persistent, .. } = taken.run;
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
            (queue, Place { file, offset, len: 0, position, count: 0, persistent })
        });
        place.count += count;
        self.put_run(&taken.run, continues);
        ended
    }

    /// Runs of the same millisecond are joined under the latest time, so none expires early.
    fn put_run(&mut self, run: &Run, may_join: bool) {
        let (open, began_at) = (&mut self.run, run.published_at / MILLISECOND);
        if !may_join || (open.began_at, open.label.marks) != (began_at, run.marks) {
            let label = Label { marks: run.marks, ..Label::default() };
            *open = OpenRun { offset: self.writer.len(), began_at, label };
            self.writer.buffer.extend_from_slice(&[0; RUN_HEAD_LEN]);
        }
        open.label.count += run.count;
        open.label.published_at = open.label.published_at.max(run.published_at);
        self.writer.buffer.extend_from_slice(&run.frames);
        let mut head = self.writer.unwritten(open.offset).expect("the record is open");
        let len = head.len() - RUN_HEAD_LEN;
        head.put_u64_le(open.label.published_at);
        head.put_u32_le(open.label.count);
        head.put_u32_le(len as u32);
        head.put_u8(open.label.marks.bits());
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
