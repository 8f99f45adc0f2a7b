//! A leader's frames, from the link's header to a follower's log, its replica of a queue and the
//! messages in the entries. A piece is a frame, whose length does not count.

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use leveret::cluster::{
    link::{
        Service,
        frame::{HEADER_BYTES, Kind},
    },
    raft::{
        GroupId, Payload, Types,
        wire::{Call, Message},
    },
    replica::{self, Machine, Trimming},
};
use openraft::{
    Entry, EntryPayload, LogIdOptionExt, RaftSnapshotBuilder, Vote, raft::AppendEntriesRequest,
    storage::RaftStateMachine, testing::log_id, type_config::alias::SnapshotMetaOf,
};

use super::{joined, message, packed, pieces, raft_log::Rig, script};
use crate::in_process::disk::MemoryDisk;

const GROUP: GroupId = 1;

pub fn run(input: &[u8]) {
    let mut rig = Rig::open(&MemoryDisk::new(0)).unwrap();
    let mut machine = Machine::open(rig.log.group(GROUP), Trimming::default()).unwrap();
    for (header, body) in pieces(input).filter_map(<[u8]>::split_first_chunk::<HEADER_BYTES>) {
        match Kind::parse(header) {
            Ok((Kind::Message(Service::Raft), _)) => {
                let message = Message::parse(&Bytes::copy_from_slice(body));
                if let Some(Message::Append(_, request, _)) = message
                    && follow(request, &mut rig, &mut machine).is_none()
                {
                    return;
                }
            }
            Ok((Kind::Call(Service::Raft, _), _)) => {
                if let Ok((GROUP, Call::Snapshot(_, meta, blob))) = postcard::from_bytes(body) {
                    // It takes effect when it is first polled.
                    machine.install_snapshot(&meta, blob).now_or_never();
                }
            }
            _ => {}
        }
    }
    machine.build_snapshot().now_or_never();
    Machine::open(rig.log.group(GROUP), Trimming::default()).unwrap();
}

/// `None` if Raft would refuse the entries, or stop the group.
fn follow(
    request: AppendEntriesRequest<Types>,
    rig: &mut Rig,
    machine: &mut Machine,
) -> Option<()> {
    let (applied, _) = machine.applied_state().now_or_never().unwrap().unwrap();
    (request.prev_log_id == applied).then_some(())?;
    rig.append(GROUP, request.entries.clone());
    for entry in request.entries {
        assert!(entry.log_id.index >= applied.next_index());
        machine.apply(stream::iter([Ok((entry.clone(), None))])).now_or_never().unwrap().ok()?;
        if let EntryPayload::Normal(Payload(bytes)) = entry.payload {
            let runs = replica::runs(bytes).unwrap_or_default();
            runs.into_iter().for_each(|taken| message::put_to_use(taken.run));
        }
    }
    Some(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let frame = |kind: Kind, body: Vec<u8>| {
        let mut frame = Vec::new();
        kind.put_header(body.len(), &mut frame);
        [frame, body].concat()
    };
    let begin = vec![0];
    let appends = [append(&[0, 1], [begin, work(0, 3)]), append(&[2, 3], [work(1, 3), work(7, 3)])];
    let appends = appends.map(|body| frame(Kind::Message(Service::Raft), body));
    // What it has applied, its members, its turn, its positions and what it has accepted.
    let meta = SnapshotMetaOf::<Types>::default();
    let summary = (Some(log_id::<Types>(1, 1, 1)), &meta.last_membership, (0, 0), 9_u64, 0_u8);
    let snapshot = Call::Snapshot(Vote::new(1, 1), meta.clone(), packed(summary).into());
    let snapshot = frame(Kind::Call(Service::Raft, 1), packed((GROUP, snapshot)));
    vec![joined([snapshot, appends[1].clone()]), joined(appends)]
}

pub fn append(indexes: &[u64; 2], payloads: [Vec<u8>; 2]) -> Vec<u8> {
    let id = |index| log_id::<Types>(1, 1, index);
    let entry = |(&index, payload): (_, Vec<u8>)| Entry {
        log_id: id(index),
        payload: EntryPayload::Normal(Payload(payload.into())),
    };
    let request = AppendEntriesRequest {
        vote: Vote::new(1, 1),
        prev_log_id: indexes[0].checked_sub(1).map(id),
        entries: indexes.iter().zip(payloads).map(entry).collect(),
        leader_commit: None,
    };
    Message::append(0, request).concat()
}

/// An entry of reign 0 that has three messages, says that it has `count`, and releases one.
pub fn work(turn: u64, count: u32) -> Vec<u8> {
    let run = script::run(3);
    let write = (0_u8, turn, count, run.frames.len() as u32, run.body_bytes, run.marks, 0_u64);
    let (release, accepted) = ((1_u8, 1..2_u64), vec![(2_u64, 3_u64, 4_u64)]);
    [&packed((1_u8, (0_u64, turn), 2_u8, write, release, accepted))[..], &run.frames].concat()
}
