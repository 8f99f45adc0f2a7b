//! The little that the store asks of a file system, so that tests can supply a faulty one.

use std::{
    fs::{self, DirBuilder, OpenOptions, Permissions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::{Advice, fadvise, fstatvfs};

use super::names;

/// One flat folder. A crash may undo any change of names since the last [`Disk::sync_names`].
pub trait Disk: Send + Sync {
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Empties the file if it exists.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
    /// A number for a new file, which no client can guess.
    fn random_id(&self) -> u64;
}

/// A crash may undo any part of any write since the last [`File::sync`].
pub trait File: Send {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// A real folder, locked against other processes for as long as this exists.
pub struct Folder {
    path: PathBuf,
    handle: fs::File,
}

impl Folder {
    pub fn lock(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        for parent in path.ancestors().skip(1).take(missing) {
            fs::File::open(parent)?.sync_all()?;
        }
        let folder = Self { handle: fs::File::open(&path)?, path };
        folder.handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("it is in use by another process"),
            TryLockError::Error(error) => error,
        })?;
        Ok(folder)
    }

    /// Whether a process has the folder. Finding out holds the lock for an instant.
    pub fn is_locked(path: &Path) -> bool {
        fs::File::open(path)
            .is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Closes the folder to others, unless it also holds files that are not the broker's.
    pub fn make_private(&self) -> io::Result<()> {
        let is_known =
            |it: &str| names::is_ours(it) || [names::CLUSTER, "lost+found"].contains(&it);
        let is_shared = !self.list()?.iter().all(|it| is_known(it));
        if is_shared { Ok(()) } else { self.handle.set_permissions(Permissions::from_mode(0o700)) }
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        let usage = fstatvfs(&self.handle)?;
        Ok(usage.f_bavail * usage.f_frsize)
    }

    fn open_with(&self, name: &str, is_new: bool) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(is_new).truncate(is_new).mode(0o600);
        Ok(Box::new(options.open(self.path.join(name))?))
    }
}

impl Disk for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(&self.path)?.map(|entry| entry.map(name)).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open_with(name, true)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open_with(name, false)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn random_id(&self) -> u64 {
        rand::random()
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        self.metadata().map(|metadata| metadata.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        // Linux keeps the pages that it could not write as clean ones, which the next start would
        // take for stored.
        self.sync_data().inspect_err(|_| _ = fadvise(self, 0, None, Advice::DontNeed))
    }
}
