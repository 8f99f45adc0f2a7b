//! The loop of a thread that does the disk work of others.

use std::time::Duration;

use crossbeam_channel::{Receiver, Select};

use super::{Failure, failure::Result};

const LINGER: Duration = Duration::from_millis(2);
const RETRY_AFTER: Duration = Duration::from_millis(100);
const TIDY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// It holds back a write in the hope of more, and is soon to be called again regardless.
    Lingering,
    Finished,
}

/// After a [`Failure::Shortage`] a worker is whole, and goes on when it is called again.
pub trait Worker: Send {
    /// Whether work has arrived, or does within `timeout`.
    fn wait(&self, timeout: Duration) -> bool;

    /// Does some of the work that has arrived.
    fn work(&mut self) -> Result<Status>;

    /// Gives back disk space and memory. Returns whether another call might give back more.
    fn tidy(&mut self) -> Result<bool>;
}

pub fn run(mut worker: Box<dyn Worker>) -> Result<()> {
    let (mut call_again_after, mut is_tidy) = (None, false);
    loop {
        let result =
            if worker.wait(call_again_after.unwrap_or(TIDY_AFTER)) || call_again_after.is_some() {
                is_tidy = false;
                worker.work()
            } else if !is_tidy {
                let result = worker.tidy();
                mimalloc::collect(true);
                is_tidy = matches!(result, Ok(false));
                result.map(|_| Status::Running)
            } else {
                continue;
            };
        call_again_after = match result {
            Ok(Status::Finished) => return Ok(()),
            Ok(Status::Running) => None,
            Ok(Status::Lingering) => Some(LINGER),
            Err(Failure::Shortage(text)) => {
                if call_again_after != Some(RETRY_AFTER) {
                    tracing::error!("{text}; trying again until it works");
                }
                Some(RETRY_AFTER)
            }
            Err(failure) => return Err(failure),
        };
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
