//! Every replica drops the start of its own log once no message is left there.

use std::{sync::Arc, time::Duration};

use openraft::LogIdOptionExt;
use tokio::time::timeout;

use super::state::Shared;
use crate::cluster::raft::Group;

/// Less than this is not worth a snapshot.
const TRIM_BYTES: u64 = 16 << 10;
/// A round has old messages written anew if they keep this much. It exceeds a chunk, since they
/// might be written to the one that they are in.
pub(super) const PINNED_SLACK: u64 = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Trimming {
    /// A round follows any change within this time. An idle group has no timer.
    pub round_after: Duration,
    /// This much of the log may be dead between two rounds.
    pub busy_slack: u64,
}

impl Default for Trimming {
    fn default() -> Self {
        Self { round_after: Duration::from_secs(2), busy_slack: 8 << 20 }
    }
}

pub(super) fn note_change(shared: &Shared) {
    let (mut state, busy_slack) = (shared.state(), shared.trimming.busy_slack);
    shared.changed.notify_one();
    if state.trimmable_bytes() >= busy_slack {
        shared.overgrown.notify_one();
    }
    if state.is_pinned(busy_slack) {
        shared.pinned.notify_one();
    }
}

/// Ends when the group does.
pub(super) async fn run(group: Group, shared: Arc<Shared>) -> anyhow::Result<()> {
    let (raft, Trimming { round_after, busy_slack }) = (group.raft(), shared.trimming);
    loop {
        // At a start too, since a crash may have come between a snapshot and its purge.
        let covered = shared.state().snapshot.as_ref().and_then(|it| it.point.applied);
        if let Some(covered) = covered {
            raft.trigger().purge_log(covered.index).await?;
        }
        let wanted = loop {
            shared.changed.notified().await;
            let is_round = timeout(round_after, shared.overgrown.notified()).await.is_err();
            let mut state = shared.state();
            if is_round && state.is_pinned(PINNED_SLACK) {
                shared.pinned.notify_one();
            }
            if state.trimmable_bytes() >= if is_round { TRIM_BYTES } else { busy_slack } {
                break state.summary().point.applied.index();
            }
            // What woke it may have been the last change.
            if !is_round {
                shared.changed.notify_one();
            }
        };
        raft.trigger().snapshot().await?;
        raft.wait(None).metrics(|it| it.snapshot.index() >= wanted, "snapshot").await?;
        shared.changed.notify_one();
    }
}
