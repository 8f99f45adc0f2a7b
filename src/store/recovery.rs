//! Reads what a data folder holds. It changes nothing, so a crash meanwhile does no harm.

use std::collections::BTreeSet;

use super::{
    Damage, Disk, Failure, definitions,
    entry::{self, Entry},
    failure::{Doing, Result},
    index::{Place, Serial},
    manifest::{Current, Delivered, Holdings, Manifest, Places, Sealed},
    names::{self, FileId},
    record::{self, Contents, OnDamage, SENSELESS},
    writer::read_checked,
};
use crate::{queue::Span, topology::stored::Definitions};

#[derive(Default)]
pub(super) struct Recovered {
    pub generation: u64,
    pub definitions: Definitions,
    /// One for each shard of the last run.
    pub logs: Vec<Holdings>,
    /// For the queues of logs that were closed cleanly. Any other message may have been delivered.
    pub delivered_below: Delivered,
}

pub(super) struct Recovery<'a> {
    pub disk: &'a dyn Disk,
    pub names: &'a BTreeSet<String>,
    /// Whether to verify every record of the sealed files, rather than trust their indexes.
    pub is_thorough: bool,
    pub on_damage: OnDamage<'a>,
}

impl Recovery<'_> {
    pub fn run(mut self) -> Result<Recovered> {
        let definitions = definitions::read(self.disk, self.on_damage);
        let definitions = self.tolerate(definitions)?.unwrap_or_default();
        let current = self.tolerate(read_checked(self.disk, names::CURRENT, Current::is_sound))?;
        let Current { generation, shard_count } = current.unwrap_or_else(|| self.guess_current());
        let mut recovered = Recovered { generation, definitions, ..Recovered::default() };
        for shard in 0..shard_count {
            let name = names::manifest(generation, shard);
            let manifest = read_checked(self.disk, &name, Manifest::is_sound);
            if let Some(mut manifest) = self.tolerate(manifest)? {
                recovered
                    .delivered_below
                    .extend(manifest.delivered_below.take().unwrap_or_default());
                let log = self.recover_log(manifest)?;
                if recovered.logs.iter().any(|other| log.overlaps(other)) {
                    (self.on_damage)(Damage::new(self.disk, &name, 0, SENSELESS))?;
                } else {
                    recovered.logs.push(log);
                }
            }
        }
        if recovered.logs.len() < shard_count.max(1) {
            let unlisted = self.recover_unlisted(&recovered.logs)?;
            recovered.logs.push(unlisted);
        }
        Ok(recovered)
    }

    fn recover_log(&mut self, mut manifest: Manifest) -> Result<Holdings> {
        let mut log = Holdings { position_limit: manifest.position_limit, ..Holdings::default() };
        for file in
            manifest.sealed.iter_mut().filter(|it| !self.names.contains(&names::spent(it.id)))
        {
            let places = self.places_in(file);
            let (places, has_index) = self.tolerate(places)?.unwrap_or_default();
            for (queue, place) in places {
                let (all, live) =
                    (place.positions(), manifest.live.get(&queue).map_or(&[][..], Vec::as_slice));
                log.position_limit = log.position_limit.max(place.lane_end());
                let from = live.partition_point(|range| range.end <= all.start);
                for range in live[from..].iter().take_while(|range| range.start < all.end) {
                    let positions = range.start.max(all.start)..range.end.min(all.end);
                    log.index.insert(queue, positions, Place { file: file.id, ..place });
                }
            }
            log.sealed.push(Sealed { has_index, ..*file });
        }
        let replayed = self.replay(manifest.active, 0);
        if let Some((entries, len)) = self.tolerate(replayed)? {
            entries.into_iter().for_each(|entry| apply(entry, &mut log));
            self.adopt(manifest.active, len, &mut log)?;
        }
        Ok(log)
    }

    /// A sealed file's records, and whether its index can stay. Its length is put right.
    fn places_in(&mut self, file: &mut Sealed) -> Result<(Places, bool)> {
        if !self.names.contains(&names::log(file.id)) {
            return Err(record::missing(self.disk, &names::log(file.id)).into());
        }
        let is_sound = |places: &Places| {
            let fits = |it: &Place| u64::from(it.offset) + u64::from(it.len) <= file.len;
            places.iter().all(|(_, place)| place.is_sound() && fits(place))
        };
        let listed = read_checked(self.disk, &names::index(file.id), is_sound);
        if !self.is_thorough {
            return Ok((listed?, true));
        }
        let listed = self.tolerate(listed)?;
        let place = |entry| match entry {
            Entry::Messages(queue, place) if place.persistent => Some((queue, place)),
            _ => None,
        };
        let (entries, len) = self.replay(file.id, file.len)?;
        file.len = file.len.max(len);
        let intact: Places = entries.into_iter().filter_map(place).collect();
        let is_intact = |&(queue, it): &(Serial, Place)| {
            let found = intact.binary_search_by_key(&it.offset, |(_, place)| place.offset);
            found.is_ok_and(|at| intact[at] == (queue, Place { file: file.id, ..it }))
        };
        let has_index = listed.is_some_and(|listed| listed.iter().all(is_intact));
        Ok((intact, has_index))
    }

    /// Without its manifest, a log is every file that no other claims. Messages whose settling
    /// was recorded only in the manifest come back.
    fn recover_unlisted(&mut self, others: &[Holdings]) -> Result<Holdings> {
        let listed: BTreeSet<_> = others.iter().flat_map(|it| &it.sealed).map(|it| it.id).collect();
        let (mut log, mut settled) = (Holdings::default(), Vec::new());
        for id in self.names.iter().filter_map(|it| names::parse_log(it)) {
            if listed.contains(&id) {
                continue;
            }
            let (entries, len) = self.replay(id, 0)?;
            for entry in entries {
                match entry {
                    Entry::Messages(queue, _)
                        if others.iter().any(|it| it.index.has_queue(queue)) => {}
                    Entry::Messages(..) => apply(entry, &mut log),
                    Entry::Settled(_) => settled.push(entry),
                }
            }
            self.adopt(id, len, &mut log)?;
        }
        settled.into_iter().for_each(|entry| apply(entry, &mut log));
        Ok(log)
    }

    /// Seals a file that was being written. After a kill, some of it may not be on the disk yet.
    fn adopt(&self, id: FileId, len: u64, log: &mut Holdings) -> Result<()> {
        let name = names::log(id);
        if log.index.live_bytes(id) > 0 {
            self.disk.open(&name).doing("open", &name)?.sync().syncing(&name)?;
        }
        log.sealed.push(Sealed::new(id, len, 0));
        Ok(())
    }

    /// A file's entries, and where the last ends.
    fn replay(&mut self, id: FileId, known_len: u64) -> Result<(Vec<Entry>, u64)> {
        let name = names::log(id);
        let contents = Contents::read(self.disk, &name)?;
        let records = contents.records(id, known_len, self.on_damage)?;
        let mut entries = Vec::with_capacity(records.len());
        for record in records.iter().filter(|record| !record.payload.is_empty()) {
            let is_readable = |entry: &Entry| match *entry {
                Entry::Messages(_, place) if self.is_thorough => {
                    let bytes = &contents.bytes[record.offset as usize..][..record.len()];
                    entry::runs(&Span::copy_of(bytes), place, &place.positions()).is_some()
                }
                _ => true,
            };
            match Entry::parse(record, id).filter(is_readable) {
                Some(entry) => entries.push(entry),
                None => (self.on_damage)(contents.damage(record.offset, SENSELESS))?,
            }
        }
        Ok((entries, records.last().map_or(0, |record| record.end())))
    }

    fn guess_current(&self) -> Current {
        let manifests = self.names.iter().filter_map(|name| names::parse_manifest(name));
        let all = manifests
            .map(|(generation, last)| Current { generation, shard_count: last.saturating_add(1) });
        let newest = all.filter(Current::is_sound).max_by_key(|it| (it.generation, it.shard_count));
        newest.unwrap_or_default()
    }

    /// `None` for damage that the caller has chosen to go past.
    fn tolerate<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Failure::Damage(damage)) => (self.on_damage)(damage).map(|()| None),
            result => result.map(Some),
        }
    }
}

fn apply(entry: Entry, log: &mut Holdings) {
    match entry {
        Entry::Messages(queue, place) if place.persistent => {
            log.position_limit = log.position_limit.max(place.lane_end());
            log.index.replace(queue, place);
        }
        Entry::Messages(..) => {}
        Entry::Settled(all) => {
            for (queue, positions) in all {
                log.index.remove(queue, positions);
            }
        }
    }
}
