//! Finds out, at a start, what the files hold.
//!
//! The manifest and the active segment's changes say which entries each group has. Of the records
//! for one of those, the last is the right one.

use std::collections::BTreeMap;

use super::{
    change::{Change, Item},
    holdings::{Holdings, Place},
    segments::{MANIFEST, Manifest, Sealed},
};
use crate::store::{
    Damage, Disk,
    failure::{Doing, Result},
    names::{self, FileId},
    record::{self, Contents, HEADER_LEN, SENSELESS},
    writer::read_checked,
};

/// What was the active segment comes last among the sealed.
pub(super) fn recover(disk: &dyn Disk) -> Result<(Holdings, Vec<Sealed>)> {
    if is_blank(disk)? {
        return Ok(Default::default());
    }
    let Manifest { mut sealed, active, heads } = read_checked(disk, MANIFEST, Manifest::is_sound)?;
    let (mut heads, mut latest) = (BTreeMap::from_iter(heads), Vec::new());
    let last = scan(disk, active, 0, |item, _, place| {
        match &item {
            Item::Change(group, Change::Remove) => drop(heads.remove(group)),
            Item::Change(group, change) => heads.entry(*group).or_default().apply(change),
            Item::Retired(file) => sealed.retain(|segment| segment.id != *file),
            Item::Copy(..) => {}
        }
        latest.extend(item.into_entry().map(|(group, id, _)| (group, id.index, place)));
    })?;
    // After a kill, what was read may be only in the kernel's memory.
    let name = names::log(active);
    record::open(disk, &name)?.sync().syncing(&name)?;

    let incomplete = || Damage::new(disk, MANIFEST, 0, "it lists entries that no file has").into();
    // Each entry is about to take memory.
    let sizes = sealed.iter().chain([&last]).map(|it| size_of_file(disk, &names::log(it.id)));
    let counts = heads.values().map(|head| head.indexes().end - head.indexes().start);
    if counts.fold(0, u64::saturating_add) > sizes.sum::<Result<u64>>()? / HEADER_LEN as u64 {
        return Err(incomplete());
    }
    let mut holdings = Holdings::new(heads);
    for segment in &mut sealed {
        *segment = scan(disk, segment.id, segment.len, |item, _, place| {
            if let Some((group, id, _)) = item.into_entry() {
                holdings.relocate(group, id.index, place);
            }
        })?;
    }
    latest.into_iter().for_each(|(group, index, place)| holdings.relocate(group, index, place));
    sealed.push(last);
    if holdings.is_complete() { Ok((holdings, sealed)) } else { Err(incomplete()) }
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
        let senseless = || contents.damage(record.offset, SENSELESS);
        let (item, payload) = Item::parse(record.payload).ok_or_else(senseless)?;
        each(item, payload, Place::new(id, record.offset..record.end()));
    }
    let len = records.last().map_or(0, |record| record.end());
    Ok(Sealed { id, len, size: contents.bytes.len() as u64 })
}

/// A first start that was cut short leaves a segment without a manifest, but an empty one.
fn is_blank(disk: &dyn Disk) -> Result<bool> {
    for name in disk.list().doing("list", "the folder")? {
        if name == MANIFEST || names::parse_log(&name).is_some() && size_of_file(disk, &name)? > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn size_of_file(disk: &dyn Disk, name: &str) -> Result<u64> {
    record::open(disk, name)?.size().doing("read", name)
}
