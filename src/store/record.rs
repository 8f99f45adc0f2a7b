//! Every file is a series of checksummed records.
//!
//! A record starts with its file's id, so that what a reused file held before is no record of it.
//! It also says how much of the file had been synced when it was written: a bad record below
//! that is damage, and one beyond it is a write that a crash cut short.

use std::io::ErrorKind;

use bytes::{Buf, BufMut};

use super::{
    Damage, Disk, File,
    failure::{Doing, Result},
    names::FileId,
};

/// The id, a checksum, the payload's length and the synced length.
pub(crate) const HEADER_LEN: usize = 24;
const CHECKED_FROM: usize = 12;
/// The id of the files that are never reused and have none in their name.
pub(super) const FIXED_ID: FileId = u64::from_le_bytes(*b"leveret\0");

/// Is told of damage, and decides whether reading goes on.
pub(crate) type OnDamage<'a> = &'a mut dyn FnMut(Damage) -> Result<()>;

/// The [`OnDamage`] that stops at the first.
pub(crate) fn refuse(damage: Damage) -> Result<()> {
    Err(damage.into())
}

pub(crate) struct Record<'a> {
    pub offset: u64,
    synced: u64,
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record that starts `bytes`, which lie at `offset` in the file `id`.
    pub fn parse(bytes: &'a [u8], id: FileId, offset: u64) -> Option<Self> {
        let mut header = bytes.get(..HEADER_LEN)?;
        let (tag, sum, len) = (header.get_u64_le(), header.get_u32_le(), header.get_u32_le());
        let record = bytes.get(..HEADER_LEN + len as usize).filter(|_| tag == id)?;
        let (synced, payload) = (header.get_u64_le(), &record[HEADER_LEN..]);
        (checksum(record, id, offset) == sum).then_some(Self { offset, synced, payload })
    }

    pub fn len(&self) -> usize {
        HEADER_LEN + self.payload.len()
    }

    pub fn end(&self) -> u64 {
        self.offset + self.len() as u64
    }
}

/// Fills in the header of a record whose payload is in place.
pub(super) fn seal(record: &mut [u8], id: FileId, offset: u64, synced: u64) {
    let len = u32::try_from(record.len() - HEADER_LEN).expect("a record is under 4 GiB");
    let mut checked = &mut record[CHECKED_FROM..];
    checked.put_u32_le(len);
    checked.put_u64_le(synced);
    let (sum, mut start) = (checksum(record, id, offset), record);
    start.put_u64_le(id);
    start.put_u32_le(sum);
}

fn checksum(record: &[u8], id: FileId, offset: u64) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update([id, offset].map(u64::to_le_bytes).as_flattened());
    hasher.update(&record[CHECKED_FROM..]);
    hasher.finalize()
}

/// A whole file in memory.
pub(crate) struct Contents<'a> {
    disk: &'a dyn Disk,
    name: &'a str,
    pub bytes: Vec<u8>,
}

impl<'a> Contents<'a> {
    pub fn read(disk: &'a dyn Disk, name: &'a str) -> Result<Self> {
        let file = open(disk, name)?;
        let mut bytes = vec![0; file.size().doing("read", name)? as usize];
        file.read_at(&mut bytes, 0).doing("read", name)?;
        Ok(Self { disk, name, bytes })
    }

    /// The records up to a torn tail. At least `known_len` bytes are known to have been synced.
    pub fn records(
        &self,
        id: FileId,
        known_len: u64,
        on_damage: OnDamage<'_>,
    ) -> Result<Vec<Record<'_>>> {
        let mut records: Vec<_> = self.intact_records(id).collect();
        let synced = records.iter().map(|record| record.synced).fold(known_len, u64::max);
        let mut end = 0;
        for at in 0..=records.len() {
            let next = records.get(at);
            if next.is_none_or(|record| record.offset != end) {
                if end >= synced {
                    records.truncate(at);
                    break;
                }
                on_damage(self.damage(end, BAD_RECORD))?;
            }
            end = next.map_or(end, Record::end);
        }
        Ok(records)
    }

    pub fn damage(&self, offset: u64, problem: &'static str) -> Damage {
        Damage::new(self.disk, self.name, offset, problem)
    }

    fn intact_records(&self, id: FileId) -> impl Iterator<Item = Record<'_>> {
        let (finder, mut at) = (memchr::memmem::Finder::new(&id.to_le_bytes()).into_owned(), 0);
        std::iter::from_fn(move || {
            loop {
                let record = Record::parse(self.bytes.get(at..)?, id, at as u64);
                if let Some(record) = record {
                    at += record.len();
                    return Some(record);
                }
                at += 1 + finder.find(self.bytes.get(at + 1..)?)?;
            }
        })
    }
}

pub(crate) const BAD_RECORD: &str = "a record fails its checksum";
pub(crate) const SENSELESS: &str = "a record has its checksum but makes no sense";

pub(crate) fn missing(disk: &dyn Disk, name: &str) -> Damage {
    Damage::new(disk, name, 0, "the file is missing")
}

/// Opens a file that must exist, so that its absence is damage.
pub(crate) fn open(disk: &dyn Disk, name: &str) -> Result<Box<dyn File>> {
    match disk.open(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(missing(disk, name).into()),
        result => result.doing("open", name),
    }
}
