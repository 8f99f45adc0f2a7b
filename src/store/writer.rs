//! Appends records to a file.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Disk, File,
    failure::{Doing, Result},
    names::{self, FileId},
    record::{self, BAD_RECORD, Contents, FIXED_ID, HEADER_LEN, Record, SENSELESS},
};

/// A sync is faster when it overwrites blocks than when it extends a file, so after a small
/// write that does extend it, this many zeros are written ahead.
const PADDING_BYTES: usize = 256 << 10;
const SMALL_WRITE_BYTES: usize = PADDING_BYTES / 16;

pub(crate) struct Writer {
    pub id: FileId,
    name: String,
    file: Box<dyn File>,
    /// What follows the first `written` bytes of the file. It stays while the disk is full.
    pub buffer: Vec<u8>,
    written: u64,
    synced: u64,
    /// The file's size, which padding or an earlier use makes more than what was written.
    pub size: u64,
}

impl Writer {
    pub fn new(id: FileId, name: String, file: Box<dyn File>) -> Result<Self> {
        let size = file.size().doing("open", &name)?;
        Ok(Self { id, name, file, buffer: Vec::new(), written: 0, synced: 0, size })
    }

    pub fn create(disk: &dyn Disk, id: FileId, name: String) -> Result<Self> {
        let file = disk.create(&name).doing("create", &name)?;
        Self::new(id, name, file)
    }

    pub fn len(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// Starts a record, whose payload the caller adds to the buffer. Returns its offset.
    pub fn begin(&mut self) -> u64 {
        let offset = self.len();
        self.buffer.extend_from_slice(&[0; HEADER_LEN]);
        offset
    }

    pub fn end(&mut self, offset: u64) {
        let (id, synced) = (self.id, self.synced);
        record::seal(self.unwritten(offset).expect("the record is open"), id, offset, synced);
    }

    pub fn put(&mut self, value: &impl Serialize) {
        let offset = self.begin();
        postcard::to_io(value, &mut self.buffer).expect("writing to memory cannot fail");
        self.end(offset);
    }

    /// The buffer from `offset` in the file on, unless that has been written.
    pub fn unwritten(&mut self, offset: u64) -> Option<&mut [u8]> {
        self.buffer.get_mut(offset.checked_sub(self.written)? as usize..)
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.file.write_at(&self.buffer, self.written).doing("write", &self.name)?;
            self.written = self.len();
            self.size = self.size.max(self.written);
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        if self.synced < self.written {
            self.file.sync().syncing(&self.name)?;
            self.synced = self.written;
        }
        Ok(())
    }

    /// Syncs a file to which more is soon to be added.
    pub fn commit(&mut self) -> Result<()> {
        self.flush()?;
        if self.written == self.size && self.written - self.synced <= SMALL_WRITE_BYTES as u64 {
            // Without room for the zeros, the next sync is only slower.
            if self.file.write_at(&vec![0; PADDING_BYTES], self.size).is_ok() {
                self.size += PADDING_BYTES as u64;
            }
        }
        self.sync()
    }

    /// Adds an empty record, so that damage to the last synced ones is not taken for a torn tail.
    pub fn vouch(&mut self) {
        let offset = self.begin();
        self.end(offset);
    }

    /// For a draft that starts with an empty record and is all in the buffer: has that record say
    /// that the whole file is synced, as it will be by the time it has its real name.
    pub fn vouch_in_advance(&mut self) {
        let len = self.len();
        record::seal(&mut self.buffer[..HEADER_LEN], self.id, 0, len);
    }

    /// Syncs a draft and gives it its real name, after all the files that it may name are safe.
    pub fn publish(&mut self, disk: &dyn Disk, name: &str) -> Result<()> {
        self.sync()?;
        disk.sync_names().syncing("the folder")?;
        disk.rename(&self.name, name).doing("replace", name)?;
        self.name = name.into();
        disk.sync_names().syncing("the folder")
    }
}

/// Writes a file of one record. Its name is not yet safe from a crash.
pub(super) fn write_value(disk: &dyn Disk, name: String, value: &impl Serialize) -> Result<Writer> {
    let mut writer = Writer::create(disk, FIXED_ID, name)?;
    writer.put(value);
    writer.sync().map(|()| writer)
}

/// Replaces a file of one record, so that a crash leaves either the old or the new.
pub(crate) fn replace_value(disk: &dyn Disk, name: &str, value: &impl Serialize) -> Result<()> {
    write_value(disk, names::draft(name), value)?.publish(disk, name)
}

pub(crate) fn read_value<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<T> {
    read_checked(disk, name, |_| true)
}

pub(crate) fn read_checked<T: DeserializeOwned>(
    disk: &dyn Disk,
    name: &str,
    is_sound: impl FnOnce(&T) -> bool,
) -> Result<T> {
    let contents = Contents::read(disk, name)?;
    let record = Record::parse(&contents.bytes, FIXED_ID, 0);
    let payload = record.ok_or_else(|| contents.damage(0, BAD_RECORD))?.payload;
    let value = postcard::from_bytes(payload).ok().filter(is_sound);
    value.ok_or_else(|| contents.damage(0, SENSELESS).into())
}
