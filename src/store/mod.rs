//! What is kept on disk: durable definitions, persistent messages, and backlogs that do not fit
//! in memory. `docs/storage.md` describes the files and what is promised of them.
//!
//! Shards never touch the disk. Each has a [`Link`] to two [`Worker`]s of its own, one for its
//! durable queues and one for the rest, and to the one that writes the definitions.

mod backlogs;
mod definitions;
mod disk;
mod entry;
pub(crate) mod failure;
mod index;
mod link;
mod log;
mod log_worker;
mod manifest;
pub(crate) mod names;
mod open;
pub(crate) mod record;
mod recovery;
mod upkeep;
mod worker;
pub(crate) mod writer;

pub use disk::{Disk, File, Folder};
pub use failure::{Damage, Failure};
pub(crate) use index::clipped;
pub use link::{Link, Mark, Report};
pub use open::{Opened, Settings, open, salvage};
pub use worker::{Status, Worker, run};
