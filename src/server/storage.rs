//! Opens the data folder, and runs the threads that work on it.

use std::{
    io::{self, Write},
    path::Path,
    process,
    sync::Arc,
    thread,
};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, unbounded};

use crate::{
    shard::Doorbell,
    store::{self, Folder, Opened, Settings},
    topology::records::Record,
};

pub(super) struct Storage {
    pub opened: Opened,
    /// Disconnects when every worker has finished.
    pub finished: Receiver<()>,
}

/// Must be called on a thread that is not pinned, since the workers inherit its CPUs.
pub(super) fn start(
    folder: &Arc<Folder>,
    doorbells: &[Arc<Doorbell>],
    first_records: &[Record],
) -> Result<Storage> {
    let waker = |doorbell: Arc<Doorbell>| Arc::new(move || doorbell.ring()) as _;
    let wakers = doorbells.iter().cloned().map(waker).collect();
    let (opened, workers) =
        store::open(folder.clone(), Settings::default(), wakers, first_records)?;
    folder.make_private()?;
    let (running, finished) = unbounded();
    for worker in workers {
        let running = running.clone();
        thread::Builder::new().name("store".into()).spawn(move || {
            if let Err(failure) = store::run(worker) {
                // The log's own thread would not get to write this.
                let _ = writeln!(io::stderr(), "leveret: stopping: {failure}");
                process::exit(1);
            }
            drop(running);
        })?;
    }
    Ok(Storage { opened, finished })
}

pub(super) fn salvage(path: &Path) -> Result<()> {
    path.read_dir()?;
    let (folder, mut findings) = (Arc::new(Folder::lock(path)?), Vec::new());
    let (definitions, messages) =
        store::salvage(folder, |damage| findings.push(damage.to_string()))?;
    if findings.is_empty() {
        findings.push("no damage found".into());
    }
    findings.push(format!("kept {definitions} definitions and {messages} messages"));
    writeln!(io::stdout(), "{}", findings.join("\n")).context("cannot print the outcome")
}
