//! What decodes, or has its checksum, and yet makes no sense is refused before it is used.

use std::sync::Arc;

use leveret::{
    cluster::{raft::wire, replica},
    queue::{Call, Run, Span},
    remote::{Body, Incoming, Letter, Up},
    store::{self, Disk},
    topology::{NoEffects, cluster::Batch},
    wire::{Message, Properties, TableBuf},
};

use crate::{
    in_process::{disk::MemoryDisk, methods, world::World},
    targets::{self, files, letters, orders, packed, raft, raft_log, script},
};

const SENSELESS: &str = "makes no sense";
/// Of a record of messages: its kind, queue, position and count, and then its first run's time,
/// count, size and marks.
const POSITION_AT: usize = 9;
const COUNT_AT: usize = 17;
const RUN_COUNT_AT: usize = 29;
const RUN_SIZE_AT: usize = 33;
const FRAMES_AT: usize = 38;

#[test]
fn a_peers_run_must_hold_its_messages() {
    let (run, frames) = (script::run(2), script::messages(2));
    let read = |run| postcard::from_bytes::<Run>(&packed(run)).ok().map(|it| it.body_bytes);
    assert_eq!(read(Run { body_bytes: 999, ..run.clone() }), Some(run.body_bytes));
    for count in [0, 1, 3] {
        assert_eq!(read(Run { count, ..run.clone() }), None);
    }
    for len in 0..frames.len() {
        assert_eq!(read(Run { frames: Span::copy_of(&frames[..len]), ..run.clone() }), None);
    }
    let mut long_name = frames.clone();
    long_name[Message::first(&frames).names_range().start] = 200;
    assert_eq!(read(Run { frames: Span::copy_of(&long_name), ..run }), None);
}

#[test]
fn garbled_properties_count_as_none() {
    let mut frames = script::messages(1);
    let end_of_properties = Message::first(&frames).head().len() - 1;
    frames[end_of_properties - 20..end_of_properties].fill(0xff);
    assert_eq!(Message::first(&frames).properties(), Properties::default());
}

#[test]
fn a_peers_table_must_be_well_formed() {
    assert_eq!(postcard::from_bytes(&packed(script::headers())), Ok(script::headers()));
    assert!(postcard::from_bytes::<TableBuf>(&packed(vec![9_u8, b'a'])).is_err());
}

#[test]
fn an_entry_must_hold_the_messages_that_it_writes() {
    let (whole, count) =
        (raft::work(0, 3), |it: Vec<u8>| replica::runs(it.into()).map(|it| it.len()));
    assert_eq!(count(whole.clone()).unwrap(), 1);
    for wrong in [raft::work(0, 0), raft::work(0, 2), whole[..whole.len() - 1].into()] {
        assert!(count(wrong).is_err());
    }
}

#[test]
fn an_append_must_leave_no_hole() {
    let is_read = |it| wire::Message::parse(&raft::append(it, [vec![], vec![1]]).into()).is_some();
    assert_eq!([&[4, 5], &[4, 6], &[u64::MAX, 0]].map(is_read), [true, false, false]);
}

#[test]
fn an_order_must_hold_a_method_that_changes_something() {
    let (mut replica, effects) = (letters::node().0.shards[0].replica(), &mut NoEffects);
    let (mut batch, get) = (Batch::new(&mut replica, effects), [methods::get("plain", true)]);
    for frame in [script::frames_of(get), vec![1]] {
        let order = postcard::from_bytes(&orders::of_method(&frame, false)).unwrap();
        assert!(batch.carry_out(&order).is_err());
    }
}

#[test]
fn a_guests_consumer_is_known_by_its_call_alone() {
    let (mut world, serials) = letters::node();
    let consume = || Body::Up(Up::Call(1, Call::Consume(letters::terms(99))));
    let bodies = [Body::Attach(7), consume(), consume(), Body::Up(Up::Lend(1, 1))];
    let all = bodies.map(|body| Letter { serial: serials[0], session: 1, body });
    let client = world.connect(0);
    let (messages, _) = world.counts(client, "plain");
    world.shards[0].hear(Incoming::Letters(letters::PEER, all.into()));
    assert_eq!(world.counts(client, "plain"), (messages - 1, 1));
}

/// The input for the first file with this ending in which `change` has changed a record.
fn changed(folder: &MemoryDisk, ending: &str, change: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let mut names = folder.list().unwrap().into_iter().filter(|name| name.ends_with(ending));
    let input = names.find_map(|name| {
        let before = files::payloads(folder, &name);
        let mut after = before.clone();
        after.iter_mut().filter(|it| !it.is_empty()).for_each(&change);
        (after != before).then(|| files::input_for(folder, &name, after))
    });
    input.expect("a record to change")
}

/// A folder whose only messages are those of one record, in a log that was being written.
fn folder_with_one_record() -> MemoryDisk {
    let mut world = targets::store::start(MemoryDisk::new(0));
    script::play(&mut world, &script::declarations());
    let client = world.connect(0);
    world[client].send_persistent(1, methods::publish("", "plain"), b"body");
    world.settle();
    files::compacted(&world.disk)
}

fn with_bytes_at(at: usize, bytes: &[u8]) -> MemoryDisk {
    let folder = folder_with_one_record();
    let input = changed(&folder, ".log", |it| it[at..at + bytes.len()].copy_from_slice(bytes));
    files::overlaid(&folder, &input)
}

fn assert_salvage_finds_it(disk: &MemoryDisk) {
    let mut findings = String::new();
    store::salvage(Arc::new(disk.clone()), |it| findings += it.problem).unwrap();
    assert!(findings.contains(SENSELESS), "{findings}");
    targets::store::open(disk).unwrap();
}

fn assert_stops_the_start(disk: &MemoryDisk) {
    let failure = targets::store::open(disk).unwrap_err().to_string();
    assert!(failure.contains(SENSELESS), "{failure}");
    assert_salvage_finds_it(disk);
}

#[test]
fn a_senseless_head_of_a_record_stops_the_start() {
    for (at, bytes) in
        [(0, &[9][..]), (POSITION_AT, &[0xff; 8]), (COUNT_AT, &[0]), (COUNT_AT, &[0xff; 4])]
    {
        assert_stops_the_start(&with_bytes_at(at, bytes));
    }
}

#[test]
fn a_senseless_run_in_a_record_stops_its_queue() {
    for (at, byte) in [(COUNT_AT, 2), (RUN_COUNT_AT, 2), (RUN_SIZE_AT, 200), (FRAMES_AT + 6, 200)] {
        let mut world = targets::store::start(with_bytes_at(at, &[byte]));
        let client = world.connect(0);
        world[client].send(1, methods::get("plain", true));
        let close = format!("{:?}", world.expect(client, "channel.close"));
        assert!(close.contains(SENSELESS), "{close}");
        assert_salvage_finds_it(&world.disk.after_kill());
    }
}

fn start_with_definitions_changed(old: &[u8], new: &[u8]) -> World {
    let folder = folder_with_one_record();
    let replace = |payload: &mut Vec<u8>| {
        if let Some(at) = memchr::memmem::find(payload, old) {
            payload[at..at + old.len()].copy_from_slice(new);
        }
    };
    targets::store::start(files::overlaid(&folder, &changed(&folder, "definitions", replace)))
}

#[test]
fn a_stored_binding_that_its_exchange_cannot_have_is_left_out() {
    let mut world = start_with_definitions_changed(b"hash\x011", b"hash\x01x");
    let client = world.connect(0);
    world[client].send_persistent(1, methods::publish("x-consistent-hash", "key"), b"body");
    world.expect(client, "basic.return");
}

#[test]
fn a_queue_whose_log_lacks_its_messages_stops() {
    // It is no longer durable.
    let mut world = start_with_definitions_changed(b"plain\x02", b"plain\x00");
    let client = world.connect(0);
    world[client].send(1, methods::get("plain", true));
    assert!(format!("{:?}", world.expect(client, "channel.close")).contains("lacks its messages"));
}

#[test]
fn senseless_bookkeeping_stops_the_start() {
    let (folder, none) = (&*targets::store::FOLDER, None::<u8>);
    let backwards = std::ops::Range { start: 5_u64, end: 2 };
    for (ending, payload) in [
        ("current", packed((u64::MAX, 2_usize))),
        ("current", packed((1_u64, usize::MAX))),
        // The active file, no sealed ones, the live positions and the limit.
        (".manifest", packed((1_u64, 0_u8, vec![(1_u64, vec![backwards])], 0_u64, none))),
        (".manifest", packed((1_u64, 0_u8, 0_u8, u64::MAX, none))),
        // A queue, an offset, a length, a position, a count and persistence.
        (".index", packed(vec![(1_u64, 0_u32, 99_u32, 0_u64, 0_u32, true)])),
        (".index", packed(vec![(1_u64, 0_u32, u32::MAX, 0_u64, 1_u32, true)])),
        ("definitions", vec![200]),
    ] {
        let input = changed(folder, ending, |it| it.clone_from(&payload));
        assert_stops_the_start(&files::overlaid(folder, &input));
    }
}

#[test]
fn salvage_mends_the_length_of_a_sealed_file() {
    let folder = &*targets::store::FOLDER;
    let shorten = |manifest: &mut Vec<u8>| {
        // The active file, and each sealed one's id, length and level.
        type Start = (u64, Vec<(u64, u64, u8)>);
        let ((active, mut sealed), rest) = postcard::take_from_bytes::<Start>(manifest).unwrap();
        sealed.iter_mut().for_each(|file| file.1 /= 2);
        *manifest = [&packed((active, sealed)), rest].concat();
    };
    assert_stops_the_start(&files::overlaid(folder, &changed(folder, ".manifest", shorten)));
}

#[test]
fn two_manifests_cannot_claim_the_same_files() {
    let folder = &*targets::store::FOLDER;
    let input = files::input_for(folder, "1-1.manifest", files::payloads(folder, "1-0.manifest"));
    assert_stops_the_start(&files::overlaid(folder, &input));
}

#[test]
fn a_raft_log_cannot_claim_more_entries_than_it_has() {
    let folder = &*raft_log::FOLDER;
    let (_, active): (Vec<[u64; 3]>, u64) =
        postcard::from_bytes(&files::payloads(folder, "manifest")[0]).unwrap();
    for (last, count, problem) in
        [(5, 7_u64, SENSELESS), (u64::MAX, 1, SENSELESS), (1 << 50, 1 << 50, "that no file has")]
    {
        let last = openraft::testing::log_id::<leveret::cluster::raft::Types>(1, 1, last);
        let head = ([None::<u8>; 3], Some(last), None::<u8>, count);
        let manifest = packed((0_u8, active, vec![(9_u64, head)]));
        let disk = files::overlaid(folder, &files::input_for(folder, "manifest", vec![manifest]));
        let failure = raft_log::Rig::open(&disk).err().unwrap().to_string();
        assert!(failure.contains(problem), "{failure}");
    }
}
