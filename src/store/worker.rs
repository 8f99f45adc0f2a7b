//! The loop of a thread that does the disk work of others.

use std::time::Duration;

use crossbeam_channel::{Receiver, Select};

use super::{Failure, failure::Result};

const RETRY_AFTER: Duration = Duration::from_millis(100);
const TIDY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Finished,
}

/// After a [`Failure::Shortage`] a worker is whole, and goes on when it is called again.
pub trait Worker: Send {
    /// Whether work has arrived, or does within `timeout`.
    fn wait(&self, timeout: Duration) -> bool;

    /// Does some of the work that has arrived.
    fn work(&mut self) -> Result<Status>;

    /// Gives back disk space and memory.
    fn tidy(&mut self) -> Result<()>;
}

pub fn run(mut worker: Box<dyn Worker>) -> Result<()> {
    let (mut is_short, mut is_tidy) = (false, false);
    loop {
        let result = if worker.wait(if is_short { RETRY_AFTER } else { TIDY_AFTER }) || is_short {
            is_tidy = false;
            worker.work()
        } else if !std::mem::replace(&mut is_tidy, true) {
            let result = worker.tidy();
            mimalloc::collect(true);
            result.map(|()| Status::Running)
        } else {
            continue;
        };
        match result {
            Ok(Status::Finished) => return Ok(()),
            Ok(Status::Running) => is_short = false,
            Err(Failure::Shortage(_)) if is_short => {}
            Err(Failure::Shortage(text)) => {
                tracing::error!("{text}; trying again until it works");
                is_short = true;
            }
            Err(failure) => return Err(failure),
        }
    }
}

pub(super) fn has_arrived<T>(inbox: &Receiver<T>, timeout: Duration) -> bool {
    if inbox.is_empty() && !timeout.is_zero() {
        let mut select = Select::new();
        select.recv(inbox);
        let _ = select.ready_timeout(timeout);
    }
    !inbox.is_empty()
}
