//! The state as `openraft` drives it. Only its snapshot is stored, and a start replays the rest.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::{
    RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};

use super::{
    state::{Shared, State, Summary},
    trimming::{self, Trimming},
};
use crate::cluster::{log::GroupLog, raft::Types};

type Snapshot = SnapshotOf<Types, Bytes>;

#[derive(Clone)]
pub struct Machine {
    pub(super) shared: Arc<Shared>,
    log: GroupLog,
}

impl Machine {
    pub fn open(log: GroupLog, trimming: Trimming) -> io::Result<Self> {
        let shared = Shared::new(trimming);
        if let Some(blob) = log.snapshot() {
            shared.state().restore(decode(&blob)?);
        }
        Ok(Self { shared, log })
    }

    /// The state's lock keeps the log's order of snapshots the same as its own.
    fn save(&self, state: &State) -> (Snapshot, impl Future<Output = io::Result<()>> + use<>) {
        let snapshot = encode(state.snapshot.as_ref().expect("the caller has set it"));
        let saved = self.log.save_snapshot(snapshot.snapshot.clone());
        (snapshot, saved)
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = Self;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let point = self.shared.state().point().clone();
        Ok((point.applied, Arc::unwrap_or_clone(point.membership)))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.shared.state().apply(entry)?;
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        trimming::note_change(&self.shared);
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, blob: Bytes) -> io::Result<()> {
        let (_, saved) = {
            let mut state = self.shared.state();
            state.restore(decode(&blob)?);
            self.save(&state)
        };
        saved.await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.shared.state().snapshot.as_ref().map(encode))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let (snapshot, saved) = {
            let mut state = self.shared.state();
            state.snapshot = Some(state.summary());
            self.save(&state)
        };
        saved.await.map(|()| snapshot)
    }
}

fn encode(summary: &Summary) -> Snapshot {
    let meta = SnapshotMetaOf::<Types> {
        last_log_id: summary.point.applied,
        last_membership: (*summary.point.membership).clone(),
    };
    let blob = postcard::to_stdvec(summary).expect("writing to memory cannot fail");
    Snapshot { meta, snapshot: blob.into() }
}

fn decode(blob: &[u8]) -> io::Result<Summary> {
    postcard::from_bytes(blob).map_err(io::Error::other)
}
