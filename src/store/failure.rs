//! What can go wrong with the disk, sorted by what is to be done about it.

use std::{fmt, io, path::PathBuf};

use rustix::io::Errno;

use super::Disk;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The disk is full or no file can be opened. Nothing is lost, and it may work later.
    Shortage(String),
    Damage(Damage),
    /// Nothing more can be promised, so the broker stops.
    Fatal(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub folder: PathBuf,
    pub file: String,
    pub offset: u64,
    pub problem: &'static str,
}

impl Damage {
    pub(crate) fn new(disk: &dyn Disk, file: &str, offset: u64, problem: &'static str) -> Self {
        Self { folder: disk.path().into(), file: file.into(), offset, problem }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is damaged at offset {} ({})", self.file, self.offset, self.problem)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shortage(text) | Self::Fatal(text) => f.write_str(text),
            Self::Damage(damage) => {
                let folder = damage.folder.to_string_lossy().replace('\'', r"'\''");
                write!(f, "{damage}; to keep what is intact, stop the broker and run: ")?;
                write!(f, "leveret salvage --data-dir '{folder}'")
            }
        }
    }
}

impl std::error::Error for Failure {}

impl From<Damage> for Failure {
    fn from(damage: Damage) -> Self {
        Self::Damage(damage)
    }
}

pub(crate) trait Doing<T> {
    fn doing(self, verb: &str, file: &str) -> Result<T>;

    /// A sync is never tried again: the kernel may have dropped the pages that it could not write.
    fn syncing(self, file: &str) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, file: &str) -> Result<T> {
        const SHORTAGES: [Errno; 4] = [Errno::NOSPC, Errno::DQUOT, Errno::MFILE, Errno::NFILE];
        self.map_err(|error| {
            let text = format!("cannot {verb} {file}: {error}");
            match Errno::from_io_error(&error) {
                Some(errno) if SHORTAGES.contains(&errno) => Failure::Shortage(text),
                _ => Failure::Fatal(text),
            }
        })
    }

    fn syncing(self, file: &str) -> Result<T> {
        self.map_err(|error| Failure::Fatal(format!("cannot sync {file}: {error}")))
    }
}
