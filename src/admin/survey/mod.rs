//! What all the nodes know, as it is at the moment of asking and under this node's ids. A single
//! node asks only its shards. Who may see what is for the node that asks to decide.

mod clients;
mod exchanges;
mod nodes;
mod queues;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{join, join_all},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{runtime, time::timeout};

use super::Admin;
use crate::{
    cluster::link::{Mesh, Service, encode, lock},
    routing::{NodeId, QueueId},
};
pub use clients::Chosen;
use clients::Which;
pub use nodes::{Member, NodeReport};

/// A peer that takes longer is taken to be down.
const PATIENCE: Duration = Duration::from_secs(2);

/// Queues go by their serials.
#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Queues {
        only: Option<u64>,
        with_totals: bool,
    },
    Exchanges,
    Connections(Which),
    Close(Chosen, String),
    Node,
    Window(Duration, Option<u64>),
    Timeline(Duration, HashSet<u64>),
    Replicas(Option<u64>),
    /// Each with the node that leads it, and the one that should.
    HandOver(Vec<(u64, NodeId, NodeId)>),
}

#[derive(Default)]
pub(super) struct Attendance {
    /// Those that have answered the last question.
    present: Vec<NodeId>,
    era: u64,
    /// Those that owe an answer which is overdue. They hold up no further request.
    late: BTreeSet<NodeId>,
}

impl Admin {
    /// Changes whenever other nodes answer than before, so that sums over them jump.
    pub fn era(&self) -> u64 {
        lock(&self.attendance).era
    }

    /// Peers are answered on the caller's runtime, so that a long listing delays no Raft group.
    pub fn answer_peers(self: &Arc<Self>) {
        let Some(mesh) = self.mesh() else { return };
        let (admin, runtime) = (Arc::downgrade(self), runtime::Handle::current());
        mesh.serve(Service::Reports, move |_, body| {
            let admin = admin.upgrade();
            let answer = async move { admin?.answer(postcard::from_bytes(&body).ok()?).await };
            runtime.spawn(answer).map(|it| it.ok().flatten().unwrap_or_default()).boxed()
        });
    }

    /// Gives this node's `own` answer, and those of the peers that have given one in time.
    pub(super) async fn survey<T, A: DeserializeOwned>(
        &self,
        question: Question,
        own: impl Future<Output = T>,
    ) -> (T, Vec<(NodeId, A)>) {
        let Some(mesh) = self.mesh() else { return (own.await, Vec::new()) };
        let mut peers = mesh.peers().borrow().clone();
        if !matches!(question, Question::Close(..)) {
            peers = &peers - &lock(&self.attendance).late;
        }
        let body = encode(&question);
        let asked = peers.into_iter().map(|peer| self.ask_peer(mesh, peer, body.clone()));
        let (own, answers) = join(own, join_all(asked)).await;
        let decode = |(peer, body): (_, Bytes)| Some((peer, postcard::from_bytes(&body).ok()?));
        let answers = Vec::from_iter(answers.into_iter().flatten().filter_map(decode));
        let (present, mut attendance) =
            (answers.iter().map(|(peer, _)| *peer).collect(), lock(&self.attendance));
        if attendance.present != present {
            (attendance.present, attendance.era) = (present, attendance.era + 1);
        }
        (own, answers)
    }

    pub(super) fn local_id(&self, serial: u64) -> Option<QueueId> {
        self.read(|topology| topology.queue_by_serial(serial).map(|queue| queue.id))
    }

    fn mesh(&self) -> Option<&Mesh> {
        Some(self.broker.as_ref()?.groups().mesh())
    }

    async fn ask_peer(&self, mesh: &Mesh, peer: NodeId, body: Bytes) -> Option<(NodeId, Bytes)> {
        // On the cluster's threads, so that the time runs only for the peer.
        let (link, attendance) = (mesh.link(peer)?, self.attendance.clone());
        let asking = mesh.runtime().spawn(async move {
            let mut call = async move { link.call(Service::Reports, body).await }.boxed();
            if let Ok(answer) = timeout(PATIENCE, &mut call).await {
                return answer.ok();
            }
            lock(&attendance).late.insert(peer);
            tokio::spawn(call.map(move |_| lock(&attendance).late.remove(&peer)));
            None
        });
        Some((peer, asking.await.ok()??))
    }

    async fn answer(&self, question: Question) -> Option<Bytes> {
        let broker = self.broker.as_ref()?;
        Some(match question {
            Question::Queues { only, with_totals } => {
                encode(&self.queues_for_peer(only, with_totals).await?)
            }
            Question::Exchanges => encode(&self.exchanges_for_peer().await),
            Question::Connections(which) => encode(&self.connections_for_peer(which).await?),
            Question::Close(chosen, reason) => encode(&self.close_own(chosen, &reason).await),
            Question::Node => encode(&self.own_report()),
            Question::Window(duration, only) => encode(&self.window_for_peer(duration, only).await),
            Question::Timeline(duration, serials) => {
                encode(&self.own_timeline(duration, &serials).await)
            }
            Question::Replicas(only) => encode(&broker.replica_reports(only)),
            Question::HandOver(moves) => encode(&self.hand_over(&moves).await),
        })
    }
}
