//! Streams of appends, at both ends. The leader sends ahead of the answers, within a window.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use openraft::raft::{AppendEntriesRequest, AppendResult};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    Group, GroupId, Types,
    wire::{Answer, Message, StreamId},
};
use crate::{
    cluster::link::{Link, LinkDown, Service, encode, lock},
    routing::NodeId,
};

/// Enough to keep a follower's disk busy during a sync. What waits meanwhile goes as one append.
const WINDOW_BYTES: usize = 8 << 20;
const WINDOW_APPENDS: usize = 32;

type Request = AppendEntriesRequest<Types>;

/// The open streams of all groups. The window bounds their channels.
#[derive(Default)]
pub(super) struct Streams {
    last_id: AtomicU64,
    outgoing: Mutex<HashMap<StreamId, UnboundedSender<Answer>>>,
    incoming: Mutex<HashMap<(NodeId, StreamId), UnboundedSender<Request>>>,
}

impl Streams {
    /// Ends after the first result that is not a match.
    pub fn send(
        self: &Arc<Self>,
        link: Link,
        group: GroupId,
        requests: impl Stream<Item = Request> + Unpin,
    ) -> impl Stream<Item = Result<AppendResult<Types>, LinkDown>> {
        let (id, (sender, answers)) = (self.last_id.fetch_add(1, Relaxed), unbounded_channel());
        lock(&self.outgoing).insert(id, sender);
        let outgoing = Outgoing {
            streams: self.clone(),
            link,
            id,
            unopened: Some(group),
            requests: Some(requests),
            answers,
            unanswered: VecDeque::new(),
        };
        stream::unfold(Some(outgoing), async |outgoing| {
            let mut outgoing = outgoing?;
            let result = outgoing.next().await?;
            let goes_on = matches!(result, Ok(Ok(_)));
            Some((result, goes_on.then_some(outgoing)))
        })
    }

    pub fn take_answer(&self, id: StreamId, answer: Answer) {
        if let Some(stream) = lock(&self.outgoing).get(&id) {
            drop(stream.send(answer));
        }
    }

    pub fn open(&self, leader: NodeId, link: Link, id: StreamId, group: Option<Group>) {
        let answer =
            move |answer| link.send(Service::Raft, &[encode(&Message::Answer(id, answer))]);
        let Some(group) = group else { return answer(Answer::NotRunning) };
        let (sender, mut requests) = unbounded_channel();
        lock(&self.incoming).insert((leader, id), sender);
        let results = group.raft().stream_append(stream::poll_fn(move |cx| requests.poll_recv(cx)));
        tokio::spawn(results.for_each(move |result| {
            answer(result.map_or(Answer::NotRunning, Answer::from));
            async {}
        }));
    }

    pub fn take_append(&self, leader: NodeId, id: StreamId, request: Request) {
        if let Some(stream) = lock(&self.incoming).get(&(leader, id)) {
            drop(stream.send(request));
        }
    }

    pub fn close(&self, leader: NodeId, id: StreamId) {
        lock(&self.incoming).remove(&(leader, id));
    }

    pub fn close_all(&self, leader: NodeId) {
        lock(&self.incoming).retain(|&(from, _), _| from != leader);
    }
}

struct Outgoing<S> {
    streams: Arc<Streams>,
    link: Link,
    id: StreamId,
    unopened: Option<GroupId>,
    /// `None` once there are no more.
    requests: Option<S>,
    answers: UnboundedReceiver<Answer>,
    /// The size of each append.
    unanswered: VecDeque<usize>,
}

impl<S: Stream<Item = Request> + Unpin> Outgoing<S> {
    async fn next(&mut self) -> Option<Result<AppendResult<Types>, LinkDown>> {
        while self.requests.is_some() || !self.unanswered.is_empty() {
            let has_window = self.unanswered.len() < WINDOW_APPENDS
                && self.unanswered.iter().sum::<usize>() < WINDOW_BYTES;
            let may_send = has_window && self.requests.is_some();
            let request = async {
                self.link.room().await;
                self.requests.as_mut()?.next().await
            };
            tokio::select! {
                biased;
                Some(answer) = self.answers.recv() => {
                    self.unanswered.pop_front();
                    return Some(answer.into_result().ok_or(LinkDown));
                }
                () = self.link.closed() => return Some(Err(LinkDown)),
                request = request, if may_send => match request {
                    Some(request) => self.send(request),
                    None => self.requests = None,
                },
            }
        }
        None
    }

    fn send(&mut self, request: Request) {
        if let Some(group) = self.unopened.take() {
            self.link.send(Service::Raft, &[encode(&Message::Open(self.id, group, request.vote))]);
        }
        let parts = Message::append(self.id, request);
        self.unanswered.push_back(parts.iter().map(Bytes::len).sum());
        self.link.send(Service::Raft, &parts);
    }
}

impl<S> Drop for Outgoing<S> {
    fn drop(&mut self) {
        lock(&self.streams.outgoing).remove(&self.id);
        if self.unopened.is_none() {
            self.link.send(Service::Raft, &[encode(&Message::Close(self.id))]);
        }
    }
}
