//! Finds out, at a start, what the files hold.
//!
//! The manifest says which entries each group had when the active segment began. Of the sealed
//! segments' records for one of those, the last is the right one. The active segment is replayed.

use super::{
    change::Item,
    holdings::{Holdings, Place},
    segments::{MANIFEST, Manifest, Sealed},
};
use crate::store::{
    Damage, Disk,
    failure::{Doing, Result},
    names::{self, FileId},
    record::{self, Contents},
    writer::read_value,
};

/// What was the active segment comes last among the sealed.
pub(super) fn recover(disk: &dyn Disk) -> Result<(Holdings, Vec<Sealed>)> {
    if is_blank(disk)? {
        return Ok(Default::default());
    }
    let Manifest { mut sealed, active, heads } = read_value(disk, MANIFEST)?;
    let mut items = Vec::new();
    let last = scan(disk, active, 0, |item, _, place| items.push((item, place)))?;
    // After a kill, what was read may be only in the kernel's memory.
    let name = names::log(active);
    record::open(disk, &name)?.sync().syncing(&name)?;

    for (item, _) in &items {
        if let Item::Retired(file) = item {
            sealed.retain(|segment| segment.id != *file);
        }
    }
    let mut holdings = Holdings::new(heads);
    for segment in &sealed {
        scan(disk, segment.id, segment.len, |item, _, place| {
            if let Some((group, id, _)) = item.into_entry() {
                holdings.relocate(group, id.index, place);
            }
        })?;
    }
    for (item, place) in items {
        match item {
            Item::Change(group, change) => holdings.apply(group, &change, place),
            Item::Copy(group, id, _) => holdings.relocate(group, id.index, place),
            Item::Retired(_) => {}
        }
    }
    if !holdings.is_complete() {
        return Err(Damage::new(disk, MANIFEST, 0, "it lists entries that no file has").into());
    }
    sealed.push(last);
    Ok((holdings, sealed))
}

/// Verifies a segment of which `known_len` bytes were synced, and goes through its records.
pub(super) fn scan(
    disk: &dyn Disk,
    id: FileId,
    known_len: u64,
    mut each: impl FnMut(Item, &[u8], Place),
) -> Result<Sealed> {
    let name = names::log(id);
    let contents = Contents::read(disk, &name)?;
    let records = contents.records(id, known_len, &mut record::refuse)?;
    for record in records.iter().filter(|record| !record.payload.is_empty()) {
        let unknown = || contents.damage(record.offset, "a record is of an unknown kind");
        let (item, payload) = Item::parse(record.payload).ok_or_else(unknown)?;
        each(item, payload, Place::new(id, record.offset..record.end()));
    }
    let len = records.last().map_or(0, |record| record.end());
    Ok(Sealed { id, len, size: contents.bytes.len() as u64 })
}

/// A first start that was cut short leaves a segment without a manifest, but an empty one.
fn is_blank(disk: &dyn Disk) -> Result<bool> {
    for name in disk.list().doing("list", "the folder")? {
        let size = || record::open(disk, &name)?.size().doing("read", &name);
        if name == MANIFEST || names::parse_log(&name).is_some() && size()? > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
