//! Reads entries that have left the memory. This blocks.

use bytes::Bytes;

use super::{
    change::{Entry, Item},
    holdings::Place,
};
use crate::store::{
    Damage, Disk,
    failure::Result,
    names,
    record::{self, BAD_RECORD, Record},
};

/// Records with no more than this between them are read together.
const GAP_BYTES: u32 = 1 << 10;

pub(super) fn read(disk: &dyn Disk, places: &[Place]) -> Result<Vec<Entry>> {
    let is_near = |a: &Place, b: &Place| {
        b.offset.checked_sub(a.offset + a.len).is_some_and(|gap| gap <= GAP_BYTES)
    };
    let mut entries = Vec::with_capacity(places.len());
    for in_file in places.chunk_by(|a, b| a.file == b.file) {
        let name = names::log(in_file[0].file);
        let file = record::open(disk, &name)?;
        let damage = |place: Place, problem| Damage::new(disk, &name, place.offset.into(), problem);
        for near in in_file.chunk_by(is_near) {
            let (first, last) = (near[0], near[near.len() - 1]);
            let mut block = vec![0; (last.offset + last.len - first.offset) as usize];
            file.read_at(&mut block, first.offset.into())
                .map_err(|_| damage(first, "it cannot be read"))?;
            let block = Bytes::from(block);
            for &place in near {
                let entry = parse(&block, (place.offset - first.offset) as usize, place);
                entries.push(entry.ok_or_else(|| damage(place, BAD_RECORD))?);
            }
        }
    }
    Ok(entries)
}

fn parse(block: &Bytes, at: usize, place: Place) -> Option<Entry> {
    let record = Record::parse(&block[at..], place.file, place.offset.into())?;
    let (item, payload) = Item::parse(record.payload)?;
    let (_, id, kind) = item.into_entry()?;
    Some(kind.entry(id, block.slice_ref(payload)))
}
