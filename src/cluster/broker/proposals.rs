//! Gets this node's changes through the metadata's log.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::join_all};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Broker, lock};
use crate::{
    cluster::{
        link::{Service, encode},
        raft::Payload,
    },
    connection::Outcome,
    queue::ChannelId,
    remote::Incoming,
    routing::NodeId,
    topology::cluster::{Order, no_majority},
    wire::Result,
};

/// A peer that takes longer to apply a change is not waited for.
const PEER_TIMEOUT: Duration = Duration::from_secs(1);
const OWN_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub(super) struct Proposal {
    pub id: u64,
    pub absent: BTreeSet<NodeId>,
    pub orders: Vec<Order>,
}

/// For each order up to the first that fails, its outcome and whether it has changed anything.
pub type Results = Vec<Result<(Outcome, bool)>>;

impl Broker {
    /// Returns once the orders hold on every node that is up, so that a client can declare
    /// through one and publish through another. After an error they may or may not come to hold.
    pub async fn propose(&self, orders: Vec<Order>) -> Result<Results> {
        let (id, mesh) = (rand::random(), self.groups().mesh());
        let mut absent = self.read(|it| {
            BTreeSet::from_iter(
                it.cluster().into_iter().flat_map(|it| it.standing.roster.keys().copied()),
            )
        });
        absent.retain(|&node| !mesh.is_up(node));
        let (payload, broker) = (Payload(encode(&Proposal { id, absent, orders })), self.clone());
        let attempts = mesh.runtime().spawn(async move {
            let results = broker.attempt(id, payload).await;
            lock(&broker.0.proposers).remove(&id);
            results
        });
        attempts.await.ok().flatten().ok_or_else(no_majority)
    }

    pub(super) async fn propose_for(self, order: Order, asker: Option<ChannelId>) {
        let first = self.propose(vec![order.clone()]).await;
        let mut is_owed = first.is_err() && order.is_owed();
        if let Some(to) = asker {
            let result = first.and_then(|mut it| it.remove(0)).map(|(outcome, _)| outcome);
            self.tell(to.connection.shard, Incoming::Changed(to, result));
        }
        while is_owed {
            sleep(RETRY_AFTER).await;
            is_owed = self.propose(vec![order.clone()]).await.is_err();
        }
    }

    pub(super) fn answer_proposers(&self) {
        let broker = self.clone();
        self.groups().mesh().serve(Service::Metadata, move |_, body| {
            let (broker, index) = (broker.clone(), postcard::from_bytes(&body).unwrap_or_default());
            async move { timeout(PEER_TIMEOUT, broker.until_applied(index)).await }
                .map(|_| Bytes::new())
                .boxed()
        });
    }

    async fn attempt(&self, id: u64, payload: Payload) -> Option<Results> {
        let mesh = self.groups().mesh();
        loop {
            let (proposer, mut results) = oneshot::channel();
            lock(&self.0.proposers).insert(id, proposer);
            let index = self.metadata().propose(payload.clone()).await.ok()?;
            let peers = mesh.peers().borrow().clone();
            let ask =
                |peer| timeout(PEER_TIMEOUT, mesh.call(peer, Service::Metadata, encode(&index)));
            join_all(peers.into_iter().map(ask)).await;
            timeout(OWN_TIMEOUT, self.until_applied(index)).await.ok()?;
            // Otherwise a snapshot has brought it, without its outcome.
            if let Ok(results) = results.try_recv() {
                return Some(results);
            }
        }
    }

    async fn until_applied(&self, index: u64) {
        drop(self.0.applied.subscribe().wait_for(|&count| count > index).await);
    }
}
