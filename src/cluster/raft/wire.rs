//! What the members of groups send each other.

use std::mem;

use bytes::Bytes;
use openraft::{
    EntryPayload, LogIdOptionExt,
    raft::{
        AppendEntriesRequest, AppendError, AppendResult, ConflictHint, TransferLeaderRequest,
        VoteRequest,
    },
    type_config::alias::{LogIdOf, SnapshotMetaOf, VoteOf},
};
use serde::{Deserialize, Serialize};

use super::{GroupId, Payload, Types, is_reachable};
use crate::cluster::link::encode;

pub(super) type Vote = VoteOf<Types>;
type LogId = LogIdOf<Types>;
/// Names a stream of appends among those of the node that sends it.
pub(super) type StreamId = u64;

/// Sent with its group. The reply is empty if the group is not running there.
#[derive(Serialize, Deserialize)]
pub enum Call {
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
    Snapshot(Vote, SnapshotMetaOf<Types>, Bytes),
    Propose(Payload),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Started(GroupId),
    /// The sender will never again lead under this vote.
    Resigned(GroupId, Vote),
    Open(StreamId, GroupId, Vote),
    /// The entries' payloads follow the message, and have these lengths.
    Append(StreamId, AppendEntriesRequest<Types>, Vec<usize>),
    Close(StreamId),
    /// One for each append, in order, up to the first that is no match.
    Answer(StreamId, Answer),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Matched(Option<LogId>),
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
    NotRunning,
}

impl Message {
    /// The parts of a frame. Payloads are not copied.
    pub fn append(stream: StreamId, mut request: AppendEntriesRequest<Types>) -> Vec<Bytes> {
        let mut parts = vec![Bytes::new()];
        parts.extend(payloads(&mut request).map(mem::take));
        let lengths = parts[1..].iter().map(Bytes::len).collect();
        parts[0] = encode(&Self::Append(stream, request, lengths));
        parts
    }

    pub fn parse(frame: &Bytes) -> Option<Self> {
        let (mut message, mut rest) = postcard::take_from_bytes(frame).ok()?;
        if let Self::Append(_, request, lengths) = &mut message {
            let mut lengths = lengths.iter();
            for payload in payloads(request) {
                *payload = frame.slice_ref(rest.split_off(..*lengths.next()?)?);
            }
            is_consecutive(request).then_some(())?;
        }
        rest.is_empty().then_some(message)
    }
}

/// `openraft` takes this for granted, and would leave a hole in the log.
fn is_consecutive(request: &AppendEntriesRequest<Types>) -> bool {
    let previous = request.prev_log_id;
    previous.iter().all(is_reachable)
        && (previous.next_index()..).zip(&request.entries).all(|(at, it)| it.log_id.index == at)
}

fn payloads(request: &mut AppendEntriesRequest<Types>) -> impl Iterator<Item = &mut Bytes> {
    request.entries.iter_mut().filter_map(|entry| match &mut entry.payload {
        EntryPayload::Normal(Payload(bytes)) => Some(bytes),
        _ => None,
    })
}

impl From<AppendResult<Types>> for Answer {
    fn from(result: AppendResult<Types>) -> Self {
        match result {
            Ok(matched) => Self::Matched(matched),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict(log_id, hint.map(|hint| hint.log_ids))
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }
}

impl Answer {
    pub fn into_result(self) -> Option<AppendResult<Types>> {
        match self {
            Self::Matched(matched) => Some(Ok(matched)),
            Self::Conflict(log_id, hint) => {
                Some(Err(AppendError::Conflict { log_id, hint: hint.map(ConflictHint::new) }))
            }
            Self::HigherVote(vote) => Some(Err(AppendError::HigherVote(vote))),
            Self::NotRunning => None,
        }
    }
}
