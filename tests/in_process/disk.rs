//! A disk in memory that can lose power. It then keeps any part of what was not synced: single
//! sectors of a write, a later write without an earlier one, some changes of names and not others.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use leveret::store::{Disk, File};
use rand::{prelude::*, rngs::Xoshiro256PlusPlus};
use rustix::io::Errno;

const SECTOR: usize = 512;

#[derive(Clone, Default)]
struct Inode {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
}

/// The name that goes, and the name that comes with its inode. A rename does both or neither.
type NameChange = (Option<String>, Option<(String, usize)>);

#[derive(Clone)]
pub struct State {
    dice: Xoshiro256PlusPlus,
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    /// After this many more changes, the state is copied to `at_crash`.
    pub changes_until_crash: Option<usize>,
    at_crash: Option<Box<State>>,
    /// Files cannot grow, though they can be made.
    pub is_full: bool,
    pub fails_syncs: bool,
    /// Syncs of files whose name has this in it do nothing. The folder's name is `/`.
    pub ignored_sync: Option<&'static str>,
}

#[derive(Clone)]
pub struct MemoryDisk(Arc<Mutex<State>>);

struct MemoryFile {
    disk: MemoryDisk,
    inode: usize,
    name: String,
}

impl MemoryDisk {
    pub fn new(seed: u64) -> Self {
        Self::with(State {
            dice: SeedableRng::seed_from_u64(seed),
            inodes: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            changes_until_crash: None,
            at_crash: None,
            is_full: false,
            fails_syncs: false,
            ignored_sync: None,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn has_crashed(&self) -> bool {
        self.state().at_crash.is_some()
    }

    /// The disk as the next process finds it, if this one died at its crash point or else now.
    pub fn after_kill(&self) -> Self {
        let state = self.state();
        let found = state.at_crash.as_deref().unwrap_or(&state).clone();
        Self::with(State { changes_until_crash: None, is_full: false, ..found })
    }

    pub fn after_power_loss(&self) -> Self {
        let disk = self.after_kill();
        disk.state().lose_power();
        disk
    }

    pub fn used_bytes(&self) -> usize {
        let state = self.state();
        state.names.values().map(|&inode| state.inodes[inode].visible.len()).sum()
    }

    fn with(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// The state, for an operation that changes it.
    fn change(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if state.changes_until_crash.take_if(|left| *left == 0).is_some() {
            state.at_crash = Some(Box::new(state.clone()));
        }
        state.changes_until_crash = state.changes_until_crash.map(|left| left - 1);
        state
    }

    fn file(&self, inode: usize, name: &str) -> Box<dyn File> {
        Box::new(MemoryFile { disk: self.clone(), inode, name: name.into() })
    }
}

impl State {
    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn change_names(&mut self, change: NameChange) {
        apply(&mut self.names, change.clone());
        self.unsynced_names.push(change);
    }

    fn syncs(&self, name: &str) -> io::Result<bool> {
        if self.fails_syncs {
            return Err(Errno::NOSPC.into());
        }
        Ok(self.ignored_sync.is_none_or(|ignored| !name.contains(ignored)))
    }

    fn lose_power(&mut self) {
        let odds = *[0.0, 0.3, 0.7, 0.97].choose(&mut self.dice).unwrap();
        for change in std::mem::take(&mut self.unsynced_names) {
            if self.dice.random_bool(0.5) {
                apply(&mut self.durable_names, change);
            }
        }
        self.names = self.durable_names.clone();
        for inode in &mut self.inodes {
            for (mut offset, bytes) in std::mem::take(&mut inode.unsynced) {
                let (first, rest) = bytes.split_at((SECTOR - offset % SECTOR).min(bytes.len()));
                for sector in [first].into_iter().chain(rest.chunks(SECTOR)) {
                    if self.dice.random_bool(odds) {
                        overwrite(&mut inode.durable, offset, sector);
                    }
                    offset += sector.len();
                }
            }
            inode.visible = inode.durable.clone();
        }
    }
}

fn apply(names: &mut BTreeMap<String, usize>, (old, new): NameChange) {
    old.map(|old| names.remove(&old));
    names.extend(new);
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    // Unlike `resize`, this is quick without optimisation.
    file.extend_from_slice(&vec![0; end.saturating_sub(file.len())]);
    file[offset..end].copy_from_slice(bytes);
}

impl Disk for MemoryDisk {
    fn path(&self) -> &Path {
        Path::new("memory")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut state = self.change();
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.change_names((None, Some((name.into(), inode))));
        Ok(self.file(inode, name))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(self.file(self.state().find(name)?, name))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.change();
        let inode = state.find(from)?;
        state.change_names((Some(from.into()), Some((to.into(), inode))));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.change();
        state.find(name).map(|_| state.change_names((Some(name.into()), None)))
    }

    fn sync_names(&self) -> io::Result<()> {
        let mut state = self.change();
        if state.syncs("/")? {
            state.durable_names = state.names.clone();
            state.unsynced_names.clear();
        }
        Ok(())
    }

    fn random_id(&self) -> u64 {
        self.state().dice.random()
    }
}

impl File for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.state().inodes[self.inode].visible.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let state = self.disk.state();
        let rest = state.inodes[self.inode].visible.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut &*rest, buffer)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut state, offset) = (self.disk.change(), offset as usize);
        let is_full = state.is_full;
        let inode = &mut state.inodes[self.inode];
        let room = if is_full { inode.visible.len().saturating_sub(offset) } else { usize::MAX };
        let written = &bytes[..room.min(bytes.len())];
        overwrite(&mut inode.visible, offset, written);
        inode.unsynced.push((offset, written.into()));
        if written.len() < bytes.len() { Err(Errno::NOSPC.into()) } else { Ok(()) }
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.change();
        if state.syncs(&self.name)? {
            let inode = &mut state.inodes[self.inode];
            for (offset, bytes) in std::mem::take(&mut inode.unsynced) {
                overwrite(&mut inode.durable, offset, &bytes);
            }
        }
        Ok(())
    }
}
