//! What a group's member has learnt from the mesh about its leader and its peers.

use std::{collections::BTreeSet, mem, sync::Mutex, time::Duration};

use openraft::{ServerState, metrics::RaftServerMetrics};
use tokio::{sync::Notify, time::Instant};

use super::{Types, wire::Vote};
use crate::{
    cluster::link::{Link, lock},
    routing::NodeId,
};

/// How long a leader that hands over refuses writes, before it has an open election.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Signs {
    noted: Mutex<Noted>,
    changed: Notify,
}

#[derive(Default)]
struct Noted {
    heard: Option<(Vote, Link)>,
    resigned: Option<Vote>,
    transfer: Option<(Vote, Instant)>,
    /// Peers that may not know who leads, or that may now help to elect.
    arrivals: BTreeSet<NodeId>,
    /// This member's requests for votes that have no answer yet.
    open_ballots: usize,
}

impl Signs {
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    pub fn note_leader(&self, vote: Vote, link: Link) {
        self.note(|noted| {
            if noted.heard.as_ref().is_none_or(|(known, _)| vote >= *known) {
                noted.heard = Some((vote, link));
            }
        });
    }

    pub fn note_resignation(&self, vote: Vote) {
        self.note(|noted| {
            if noted.resigned < Some(vote) {
                noted.resigned = Some(vote);
            }
        });
    }

    pub fn note_transfer(&self, vote: Vote) {
        self.note(|noted| {
            if noted.transfer.is_none_or(|(known, _)| vote > known) {
                noted.transfer = Some((vote, Instant::now() + TRANSFER_TIMEOUT));
            }
        });
    }

    pub fn note_arrival(&self, peer: NodeId) {
        self.note(|noted| _ = noted.arrivals.insert(peer));
    }

    fn note(&self, change: impl FnOnce(&mut Noted)) {
        change(&mut lock(&self.noted));
        self.wake();
    }

    pub async fn count_ballot<T>(&self, ballot: impl Future<Output = T>) -> T {
        lock(&self.noted).open_ballots += 1;
        // `openraft` lets each run to its end.
        let answer = ballot.await;
        lock(&self.noted).open_ballots -= 1;
        answer
    }

    pub fn has_open_ballots(&self) -> bool {
        lock(&self.noted).open_ballots > 0
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn take_arrivals(&self) -> BTreeSet<NodeId> {
        mem::take(&mut lock(&self.noted).arrivals)
    }

    pub fn has_resigned(&self, vote: Vote) -> bool {
        lock(&self.noted).resigned >= Some(vote)
    }

    pub fn transfer_deadline(&self, vote: Vote) -> Option<Instant> {
        lock(&self.noted).transfer.filter(|&(from, _)| from == vote).map(|(_, at)| at)
    }

    pub fn live_leader(&self, metrics: &RaftServerMetrics<Types>) -> Option<NodeId> {
        if metrics.state == ServerState::Leader {
            return Some(metrics.id);
        }
        let noted = lock(&self.noted);
        let (vote, link) = noted.heard.as_ref()?;
        let is_alive = *vote >= metrics.vote && Some(*vote) > noted.resigned && !link.is_closed();
        is_alive.then_some(vote.leader_id.node_id)
    }
}
