//! `openraft`'s network, over the mesh.

use std::{iter, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{
    FutureExt, Stream, StreamExt, TryStreamExt,
    future::{BoxFuture, ready},
    stream::BoxStream,
};
use openraft::{
    RaftNetworkFactory,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::{
        Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
    },
    raft::{
        AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest,
        TransferLeaderResponse, VoteRequest, VoteResponse,
    },
    type_config::alias::SnapshotOf,
};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{
    GroupId, Member, Types,
    appends::Streams,
    signs::Signs,
    wire::{Call, Vote},
};
use crate::{
    cluster::link::{LinkDown, Mesh, Service, encode},
    routing::NodeId,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(20);
/// It can be long, because it is cut short when a link comes up or a peer starts the group.
const LAST_BACKOFF: Duration = Duration::from_secs(5);
/// Nothing cuts this short.
const SNAPSHOT_BACKOFF: Duration = Duration::from_millis(500);
/// A voter whose disk is full never answers, and must not hold up the next round.
const BALLOT_TIMEOUT: Duration = Duration::from_secs(10);

type Rpc<T> = Result<T, RPCError<Types>>;

#[derive(Clone)]
pub(super) struct Network {
    pub group: GroupId,
    pub mesh: Mesh,
    pub streams: Arc<Streams>,
    pub signs: Arc<Signs>,
}

pub(super) struct Client {
    network: Network,
    target: NodeId,
    longest_backoff: Duration,
}

impl Network {
    pub async fn call<T: DeserializeOwned>(&self, to: NodeId, call: Call) -> Result<T, LinkDown> {
        let reply = self.mesh.call(to, Service::Raft, encode(&(self.group, call))).await?;
        postcard::from_bytes(&reply).or(Err(LinkDown))
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: NodeId, _: &Member) -> Client {
        Client { network: self.clone(), target, longest_backoff: LAST_BACKOFF }
    }

    async fn new_snapshot_client(&mut self, target: NodeId, _: &Member) -> Client {
        Client { network: self.clone(), target, longest_backoff: SNAPSHOT_BACKOFF }
    }
}

fn unreachable(error: LinkDown) -> RPCError<Types> {
    Unreachable::new(&error).into()
}

impl Client {
    async fn call<T: DeserializeOwned>(&self, call: Call) -> Rpc<T> {
        self.network.call(self.target, call).await.map_err(unreachable)
    }

    async fn ask_for_vote(&self, call: Call) -> Rpc<VoteResponse<Types>> {
        let answer = self.network.signs.count_ballot(timeout(BALLOT_TIMEOUT, self.call(call)));
        answer.await.map_err(|_| unreachable(LinkDown))?
    }
}

impl NetBackoff<Types> for Client {
    fn backoff(&self) -> Option<Backoff> {
        let longest = self.longest_backoff;
        let longer = move |&delay: &Duration| Some(longest.min(delay * 4));
        Some(Backoff::new(iter::successors(Some(FIRST_BACKOFF), longer)))
    }
}

impl NetStreamAppend<Types> for Client {
    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Rpc<BoxStream<'s, Rpc<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let Network { group, mesh, streams, .. } = &self.network;
        let link = mesh.link(self.target).ok_or_else(|| unreachable(LinkDown));
        ready(link.map(|link| streams.send(link, *group, requests).map_err(unreachable).boxed()))
            .boxed()
    }
}

impl NetVote<Types> for Client {
    async fn vote(&mut self, rpc: VoteRequest<Types>, _: RPCOption) -> Rpc<VoteResponse<Types>> {
        self.ask_for_vote(Call::Vote(rpc)).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Rpc<VoteResponse<Types>> {
        self.ask_for_vote(Call::PreVote(rpc)).await
    }
}

impl NetTransferLeader<Types> for Client {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Rpc<TransferLeaderResponse<Types>> {
        self.network.signs.note_transfer(*request.from_leader());
        self.call(Call::Transfer(request)).await
    }
}

impl NetSnapshot<Types> for Client {
    type SnapshotData = Bytes;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Bytes>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async {
            // Trying again and again would cost each group's leader a snapshot each time.
            drop(self.network.mesh.peers().wait_for(|up| up.contains(&self.target)).await);
            self.call(Call::Snapshot(vote, snapshot.meta, snapshot.snapshot)).await
        };
        tokio::select! {
            sent = send => Ok(sent?),
            closed = cancel => Err(closed.into()),
        }
    }
}
