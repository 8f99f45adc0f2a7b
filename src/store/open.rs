//! Opens a data folder: recovers what it holds, deals that to the shards of this run, and commits
//! the result as a new generation.

use std::{collections::BTreeSet, sync::Arc};

use crossbeam_channel::unbounded;

use super::{
    Damage, Disk, Failure, Link, Worker,
    backlogs::{self, Backlogs},
    definitions::{self, DefinitionsWorker},
    failure::{Doing, Result},
    index::Serial,
    link::Reporter,
    log::Log,
    log_worker::LogWorker,
    manifest::{Current, Holdings},
    names,
    record::{Contents, FIXED_ID, OnDamage, refuse},
    recovery::{Recovered, Recovery},
    writer::{Writer, replace_value, write_value},
};
use crate::topology::{
    records::Record,
    stored::{self, Definitions},
};

const FORMAT_PREFIX: &str = "leveret data format ";
const FORMAT_VERSION: u32 = 3;
/// Each run numbers its queues from its generation shifted by this, so no number is used twice.
const SERIAL_BITS: u32 = 40;

/// Sizes that tests make small.
#[derive(Clone, Copy)]
pub struct Settings {
    /// A log file is sealed at this size.
    pub file_bytes: u64,
    /// More small records than this are merged into large ones.
    pub max_small_records: usize,
    /// What the waiting messages of one shard's queues may take in memory.
    pub memory_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { file_bytes: 32 << 20, max_small_records: 1 << 15, memory_bytes: 32 << 20 }
    }
}

/// What the shards start from.
pub struct Opened {
    pub settings: Settings,
    pub definitions: Definitions,
    pub backlogs: Backlogs,
    pub first_serial: Serial,
    pub first_position: u64,
    pub links: Vec<Link>,
}

/// `wakers` has one for each shard. The workers are for the caller to run. A folder that has never
/// had any records gets the `first_records`.
pub fn open(
    disk: Arc<dyn Disk>,
    settings: Settings,
    wakers: Vec<Arc<dyn Fn() + Send + Sync>>,
    first_records: &[Record],
) -> Result<(Opened, Vec<Box<dyn Worker>>)> {
    let mut recovered = recover(&*disk, false, &mut refuse)?;
    let (mut journal, mut logs) = commit(&disk, settings, &mut recovered, wakers.len())?;
    if let Some(changes) = stored::seed(&mut recovered.definitions, first_records) {
        journal.put(&changes);
        journal.commit()?;
        journal.vouch();
    }
    let weighed = stored::serials_with_byte_limit(&recovered.definitions);
    let mut opened = Opened {
        settings,
        backlogs: backlogs::survey(&mut logs, &recovered.delivered_below, &weighed),
        definitions: recovered.definitions,
        first_serial: recovered.generation << SERIAL_BITS,
        first_position: logs[0].holdings.position_limit,
        links: Vec::new(),
    };
    let (amend, amendments) = unbounded();
    let (mut workers, mut reporters) = (Vec::<Box<dyn Worker>>::new(), Vec::new());
    for (durable, wake) in logs.into_iter().zip(wakers) {
        let (reports, inbox) = unbounded();
        let reporter = Reporter { reports, wake };
        let transient = Log::new(disk.clone(), settings, None, Holdings::default())?;
        let feeds = [transient, durable].map(|log| {
            let (feed, batches) = unbounded();
            workers.push(Box::new(LogWorker::new(log, batches, reporter.clone())));
            feed
        });
        opened.links.push(Link::new(feeds, amend.clone(), inbox));
        reporters.push(reporter);
    }
    let slack = settings.file_bytes / 32;
    workers.push(Box::new(DefinitionsWorker::new(disk, journal, slack, amendments, reporters)));
    Ok((opened, workers))
}

/// Verifies every record, and keeps those that are intact. Messages whose queue's definition was
/// lost get a new queue. Returns how many definitions and messages are left.
pub fn salvage(disk: Arc<dyn Disk>, mut report: impl FnMut(&Damage)) -> Result<(usize, u64)> {
    if !disk.list().doing("list", "the folder")?.iter().any(|name| names::is_ours(name)) {
        return Err(Failure::Fatal("this is not a data folder".into()));
    }
    let mut lost_definitions = false;
    let mut recovered = recover(&*disk, true, &mut |damage| {
        lost_definitions |= damage.file == names::DEFINITIONS;
        report(&damage);
        Ok(())
    })?;
    if lost_definitions {
        let declared = stored::queue_serials(&recovered.definitions);
        let orphans = recovered.logs.iter().flat_map(|log| &log.index.serials() - &declared);
        recovered.definitions.extend(orphans.map(stored::stand_in_queue));
    }
    let shard_count = recovered.logs.len().max(1);
    let (_, logs) = commit(&disk, Settings::default(), &mut recovered, shard_count)?;
    let stretches = logs.iter().flat_map(|log| log.holdings.index.iter());
    let messages = stretches.map(|(_, positions, _)| positions.end - positions.start).sum();
    Ok((recovered.definitions.len(), messages))
}

fn recover(disk: &dyn Disk, is_thorough: bool, on_damage: OnDamage<'_>) -> Result<Recovered> {
    let names: BTreeSet<_> = disk.list().doing("list", "the folder")?.into_iter().collect();
    if names.contains(names::FORMAT) {
        let contents = Contents::read(disk, names::FORMAT)?;
        let text = String::from_utf8_lossy(&contents.bytes);
        match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|version| version.parse().ok()) {
            Some(1..=FORMAT_VERSION) => {}
            Some(version @ 1..) => {
                return Err(Failure::Fatal(format!(
                    "it has format {version}, from a newer Leveret; this one reads {FORMAT_VERSION}"
                )));
            }
            _ => on_damage(contents.damage(0, "it names no format"))?,
        }
    } else if is_unused(disk, &names) {
        return Ok(Recovered::default());
    }
    Recovery { disk, names: &names, is_thorough, on_damage }.run()
}

/// Whether the folder is new, or its first start did not get as far as serving anyone.
fn is_unused(disk: &dyn Disk, names: &BTreeSet<String>) -> bool {
    names.iter().all(|name| match name.as_str() {
        names::CURRENT => false,
        names::DEFINITIONS => definitions::read(disk, &mut refuse).is_ok_and(|it| it.is_empty()),
        _ if names::parse_log(name).is_none() => true,
        _ => disk.open(name).and_then(|file| file.size()).is_ok_and(|size| size == 0),
    })
}

/// Nothing of the old generation is touched until `current` names the new one.
fn commit(
    disk: &Arc<dyn Disk>,
    settings: Settings,
    recovered: &mut Recovered,
    shard_count: usize,
) -> Result<(Writer, Vec<Log>)> {
    // Other messages belong to a queue whose delete was durable, or whose declare was not yet.
    let declared = stored::queue_serials(&recovered.definitions);
    for log in &mut recovered.logs {
        for queue in &log.index.serials() - &declared {
            log.index.remove(queue, 0..u64::MAX);
        }
    }
    let position_limit = recovered.logs.iter().map(|log| log.position_limit).max().unwrap_or(0);
    let mut shares: Vec<_> =
        (0..shard_count).map(|_| Holdings { position_limit, ..Holdings::default() }).collect();
    let mut listed = BTreeSet::new();
    for (at, log) in recovered.logs.drain(..).enumerate() {
        let share = &mut shares[at % shard_count];
        listed.extend(log.sealed.iter().map(|file| file.id));
        share.sealed.extend(log.sealed.iter().filter(|file| !log.is_dead(file)));
        share.index.absorb(log.index);
    }
    // A killed process may have left a rename that we have seen, and that power loss would undo.
    disk.sync_names().syncing("the folder")?;
    // Paged transient messages may be what has filled the disk, so they go first.
    remove_files(&**disk, |name| names::parse_log(name).is_some_and(|id| !listed.contains(&id)))?;

    recovered.generation += 1;
    let journal = definitions::rewrite(&**disk, &recovered.definitions)?;
    let mut kept =
        BTreeSet::from([names::FORMAT, names::DEFINITIONS, names::CURRENT].map(String::from));
    let mut logs = Vec::new();
    for (shard, holdings) in shares.into_iter().enumerate() {
        let name = names::manifest(recovered.generation, shard);
        let mut log = Log::new(disk.clone(), settings, Some(name.clone()), holdings)?;
        let manifest = log.holdings.prepare_manifest(&**disk, None, log.active.writer.id)?;
        write_value(&**disk, name.clone(), &manifest)?;
        kept.extend(manifest.sealed.iter().flat_map(|it| [names::log(it.id), names::index(it.id)]));
        kept.extend([name, names::log(manifest.active)]);
        logs.push(log);
    }
    replace_value(
        &**disk,
        names::CURRENT,
        &Current { generation: recovered.generation, shard_count },
    )?;
    write_format(&**disk)?;
    remove_files(&**disk, |name| names::is_ours(name) && !kept.contains(name))?;
    Ok((journal, logs))
}

fn write_format(disk: &dyn Disk) -> Result<()> {
    let text = format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n");
    if Contents::read(disk, names::FORMAT).is_ok_and(|present| present.bytes == text.as_bytes()) {
        return Ok(());
    }
    let mut writer = Writer::create(disk, FIXED_ID, names::draft(names::FORMAT))?;
    writer.buffer = text.into_bytes();
    writer.publish(disk, names::FORMAT)
}

fn remove_files(disk: &dyn Disk, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
    let names = disk.list().doing("list", "the folder")?;
    names.iter().filter(|it| is_unwanted(it)).try_for_each(|it| disk.remove(it).doing("delete", it))
}
