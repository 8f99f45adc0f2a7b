//! Whenever the power fails, the log comes back as it was after one of its changes, and after all
//! those that it had reported as synced.

use std::{collections::BTreeMap, panic, sync::Arc};

use bytes::Bytes;
use futures_util::{FutureExt, future::LocalBoxFuture};
use leveret::{
    cluster::{
        log::{Log, Settings},
        raft::{GroupId, Payload, Types},
    },
    store::{Failure, Worker},
};
use openraft::{
    Entry, EntryPayload, LogIdOptionExt, RaftLogReader, Vote,
    storage::{IOFlushed, RaftLogStorage},
    testing::log_id,
    type_config::{
        TypeConfigExt,
        alias::{EntryOf, LogIdOf, VoteOf},
    },
};
use rand::prelude::*;

use crate::{
    block_on,
    in_process::{
        disk::MemoryDisk,
        seeds::{Dice, each_seed, magnitude, pick},
    },
};

const GROUPS: GroupId = 4;

#[derive(Clone, Debug, Default, PartialEq)]
struct Group {
    vote: Option<VoteOf<Types>>,
    purged: Option<LogIdOf<Types>>,
    entries: Vec<(LogIdOf<Types>, Bytes)>,
    snapshot: Option<Bytes>,
}

impl Group {
    fn last(&self) -> Option<LogIdOf<Types>> {
        self.entries.last().map(|entry| entry.0).or(self.purged)
    }
}

type Groups = BTreeMap<GroupId, Group>;

/// One run of the log, from a start to a crash.
struct Life {
    log: Log,
    worker: Box<dyn Worker>,
    /// After each change.
    history: Vec<Groups>,
    /// The places in the history that wait for their sync.
    waiting: Vec<(usize, LocalBoxFuture<'static, ()>)>,
    synced: usize,
    term: u64,
}

pub fn entry(log_id: LogIdOf<Types>, payload: Bytes) -> EntryOf<Types> {
    Entry { log_id, payload: EntryPayload::Normal(Payload(payload)) }
}

async fn read(log: &Log) -> Groups {
    let mut groups = Groups::new();
    for id in 0..GROUPS {
        let mut log = log.group(id);
        let contents = |entry: EntryOf<Types>| match entry.payload {
            EntryPayload::Normal(payload) => (entry.log_id, payload.0),
            _ => panic!("no such entry was appended"),
        };
        let entries =
            log.try_get_log_entries(..).await.unwrap().into_iter().map(contents).collect();
        let (state, vote) = (log.get_log_state().await.unwrap(), log.read_vote().await.unwrap());
        let group =
            Group { vote, purged: state.last_purged_log_id, entries, snapshot: log.snapshot() };
        assert_eq!(state.last_log_id, group.last());
        groups.insert(id, group);
    }
    groups
}

impl Life {
    fn note(&mut self, id: GroupId, change: impl FnOnce(&mut Group)) {
        let mut next = self.history.last().unwrap().clone();
        change(next.get_mut(&id).unwrap());
        self.history.push(next);
    }

    fn await_sync(&mut self, synced: impl Future<Output = ()> + 'static) {
        let mut synced = synced.boxed_local();
        assert!((&mut synced).now_or_never().is_none(), "the worker has not run yet");
        self.waiting.push((self.history.len() - 1, synced));
    }

    async fn change(&mut self, dice: &mut Dice) {
        // The first group is slow, so its entries are left in segments that are otherwise dead.
        let id = if dice.random_ratio(1, 10) { 0 } else { dice.random_range(1..GROUPS) };
        let (mut log, group) = (self.log.group(id), self.history.last().unwrap()[&id].clone());
        let kept = dice.random_range(0..=group.entries.len());
        let noise = |dice: &mut Dice| Bytes::from(vec![dice.random(); magnitude(dice, 2000)]);
        match dice.random_range(0..20) {
            0 => {
                self.term += 1;
                let vote = Vote::new(self.term, 1);
                self.note(id, |group| group.vote = Some(vote));
                self.await_sync(async move { log.save_vote(&vote).await.unwrap() });
            }
            1 => {
                let blob = noise(dice);
                self.note(id, |group| group.snapshot = Some(blob.clone()));
                self.await_sync(log.save_snapshot(blob).map(Result::unwrap));
            }
            2 | 3 => {
                self.term += 1;
                self.note(id, |group| group.entries.truncate(kept));
                log.truncate_after(self.history.last().unwrap()[&id].last()).await.unwrap();
            }
            4..8 if id > 0 => {
                let beyond = log_id::<Types>(self.term, 1, group.last().next_index() + 3);
                let last = group.entries.get(kept).map_or(beyond, |entry| entry.0);
                self.note(id, |group| {
                    group.entries.retain(|entry| entry.0.index > last.index);
                    group.purged = Some(last);
                });
                log.purge(last).await.unwrap();
            }
            8 if id > 0 && dice.random_ratio(1, 4) => {
                let log = self.log.clone();
                self.note(id, |group| *group = Group::default());
                self.await_sync(async move { log.remove(id).await });
            }
            _ => {
                let mut entries = Vec::new();
                for index in (group.last().next_index()..).take(magnitude(dice, 4)) {
                    let (log_id, payload) = (log_id::<Types>(self.term, 1, index), noise(dice));
                    entries.push(entry(log_id, payload.clone()));
                    self.note(id, |group| group.entries.push((log_id, payload)));
                }
                let (done, synced) = Types::oneshot();
                log.append(entries, IOFlushed::signal(done)).await.unwrap();
                self.await_sync(synced.map(|result| result.unwrap().unwrap()));
            }
        }
    }

    fn work(&mut self, disk: &MemoryDisk, dice: &mut Dice) {
        let result = match dice.random_ratio(1, 20) {
            true => self.worker.tidy().map(drop),
            false => self.worker.work().map(drop),
        };
        match result {
            Err(Failure::Shortage(_)) => assert!(disk.state().is_full),
            result => result.unwrap(),
        }
        if !disk.has_crashed() {
            for (at, _) in self.waiting.extract_if(.., |it| (&mut it.1).now_or_never().is_some()) {
                self.synced = self.synced.max(at);
            }
        }
    }
}

async fn live_and_crash(mut disk: MemoryDisk, dice: &mut Dice) {
    let settings = Settings {
        segment_bytes: pick(dice, &[1 << 11, 1 << 13, 1 << 15]),
        cache_bytes: pick(dice, &[0, 1 << 12, 1 << 20]),
    };
    let (mut possible, mut term) =
        (vec![(0..GROUPS).map(|id| (id, Group::default())).collect()], 1);
    for _ in 0..8 {
        disk.state().changes_until_crash = Some(magnitude(dice, 600));
        let (log, worker) = Log::with_worker(Arc::new(disk.clone()), settings).unwrap();
        let found = read(&log).await;
        assert!(possible.contains(&found), "the log is not as it was after any recent change");

        // A crash during the start may yet undo what a kill had left unsynced.
        if !disk.has_crashed() {
            let mut life =
                Life { log, worker, history: vec![found], waiting: vec![], synced: 0, term };
            while !disk.has_crashed() {
                for _ in 0..magnitude(dice, 6) {
                    life.change(dice).await;
                }
                if dice.random_ratio(1, 8) {
                    assert_eq!(&read(&life.log).await, life.history.last().unwrap());
                }
                disk.state().is_full = dice.random_ratio(1, 10);
                life.work(&disk, dice);
            }
            (possible, term) = (life.history.split_off(life.synced), life.term);
        }
        disk = if dice.random_ratio(1, 4) { disk.after_kill() } else { disk.after_power_loss() };
    }
}

#[test]
fn what_was_synced_survives() {
    each_seed(30, |dice| block_on(live_and_crash(MemoryDisk::new(dice.random()), dice)));
}

#[test]
fn each_kind_of_sync_is_shown_to_be_needed() {
    for ignored in [".log", "manifest", "/"] {
        let fails = |seed| {
            let disk = MemoryDisk::new(seed);
            disk.state().ignored_sync = Some(ignored);
            let test = || block_on(live_and_crash(disk, &mut Dice::seed_from_u64(seed)));
            panic::catch_unwind(test).is_err()
        };
        assert!((0..20).any(fails), "nothing was lost without syncs of {ignored}");
    }
}
