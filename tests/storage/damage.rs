//! Torn tails are harmless. Other damage is reported, never delivered, and can be salvaged.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::fixture::*;

const SALVAGE: &str = "leveret salvage --data-dir";
const JOBS: [&str; 3] = ["the first job", "the second job", "the third job"];
const OTHERS: [&str; 1] = ["a bystander"];
const EMPTY_QUEUE: &str = "an empty queue";

/// A folder left by `signal`. Intact records follow the second job and the empty queue, so that
/// damage to those cannot pass for a torn tail.
fn stocked_folder(signal: Signal) -> Folder {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(1);
    broker.store("jobs", &JOBS);
    broker.store(EMPTY_QUEUE, &[]);
    broker.store("others", &OTHERS);
    raw.bind("others", "amq.direct", "key");
    stop(broker, raw, signal);
    folder
}

/// The file whose name ends with `suffix` that holds `text`, and where it does.
#[track_caller]
fn locate(folder: &Folder, suffix: &str, text: &str) -> (PathBuf, usize) {
    let found = folder.files_ending(suffix).into_iter().find_map(|file| {
        let offset = memchr::memmem::find(&fs::read(&file).unwrap(), text.as_bytes())?;
        Some((file, offset))
    });
    found.expect("the text, verbatim")
}

fn flip_byte(file: &Path, offset: usize) {
    let mut bytes = fs::read(file).unwrap();
    bytes[offset] ^= 0xFF;
    fs::write(file, bytes).unwrap();
}

#[track_caller]
fn spoil(folder: &Folder, suffix: &str, text: &str) -> PathBuf {
    let (file, offset) = locate(folder, suffix, text);
    flip_byte(&file, offset);
    file
}

#[track_caller]
fn assert_reports(line: &str, damaged: &[PathBuf]) {
    assert!(damaged.iter().any(|file| line.contains(name_of(file))), "{damaged:?}: {line}");
    assert!(line.contains("offset") && line.contains(SALVAGE), "{line}");
}

#[track_caller]
fn salvage(folder: &Folder) {
    let mut program = Program::spawn(leveret().args(["salvage", "--data-dir"]).arg(&folder.path));
    assert_eq!(program.exit_code(), Some(0));
    assert!(!program.stdout.rest().is_empty(), "salvage reported nothing");
}

/// Starts a broker, which must have these messages and the binding.
#[track_caller]
fn assert_holds(folder: &Folder, jobs: &[&str], others: &[&str]) {
    let (broker, mut raw) = folder.start(2);
    assert_eq!(raw.drain_unflagged("jobs"), jobs);
    assert_eq!(raw.drain_unflagged("others"), others);
    broker.confirm_all([publish("amq.direct", "key", "routed")]);
    assert_eq!(raw.drain("others"), ["routed"]);
}

#[test]
fn torn_tail_is_harmless() {
    for tail in [patterned(3), patterned(5000), vec![0xFF; 100], vec![0; 8192]] {
        let folder = stocked_folder(Signal::KILL);
        let (log, _) = locate(&folder, ".log", OTHERS[0]);
        File::options().append(true).open(log).unwrap().write_all(&tail).unwrap();

        // The tail must not turn into damage once records have been written after it.
        let (broker, raw) = folder.start(1);
        broker.store("others", &["later"]);
        stop(broker, raw, Signal::KILL);
        assert_holds(&folder, &JOBS, &[OTHERS[0], "later"]);
    }
}

#[test]
fn damaged_body_after_a_crash_stops_the_start() {
    let folder = stocked_folder(Signal::KILL);
    let log = spoil(&folder, ".log", JOBS[1]);
    assert_reports(&folder.refusal(), &[log]);
    salvage(&folder);
    assert_holds(&folder, &[JOBS[0], JOBS[2]], &OTHERS);
}

#[test]
fn damaged_definition_stops_the_start() {
    for signal in STOPS {
        let folder = stocked_folder(signal);
        let definitions = spoil(&folder, "definitions", EMPTY_QUEUE);
        assert_reports(&folder.refusal(), &[definitions]);
        salvage(&folder);
        assert_holds(&folder, &JOBS, &OTHERS);
    }
}

#[test]
fn damaged_manifest_or_index_stops_the_start() {
    for suffix in [".manifest", ".index"] {
        let folder = stocked_folder(Signal::TERM);
        // All of them, since which are in use cannot be seen from outside.
        let files = folder.files_ending(suffix);
        for file in &files {
            flip_byte(file, file.metadata().unwrap().len() as usize / 2);
        }
        assert_reports(&folder.refusal(), &files);
        salvage(&folder);
        assert_holds(&folder, &JOBS, &OTHERS);
    }
}

#[test]
fn missing_log_stops_the_start() {
    for signal in STOPS {
        let folder = stocked_folder(signal);
        let (log, _) = locate(&folder, ".log", JOBS[0]);
        fs::remove_file(&log).unwrap();
        assert_reports(&folder.refusal(), &[log]);
        salvage(&folder);
        // One shard wrote these few messages, so they shared that log.
        assert_holds(&folder, &[], &[]);
    }
}

#[test]
fn damaged_body_after_a_clean_stop_stops_its_queue_alone() {
    let folder = stocked_folder(Signal::TERM);
    let log = spoil(&folder, ".log", JOBS[1]);
    let (broker, mut raw) = folder.start(1);

    let tag = raw.subscribe(consume("jobs"));
    assert_eq!(raw.bodies(1), [JOBS[0]]);
    assert_eq!(raw.expect::<basic::Cancel>().consumer_tag.as_str(), tag);
    assert!(raw.set_aside.is_empty(), "delivered past the damage: {:?}", raw.set_aside);
    for read in [get("jobs").encode(1), consume("jobs").encode(1)] {
        let close = broker.raw().send(read).next_close();
        assert!(close.starts_with("channel 406") && close.contains("damaged"), "{close}");
    }
    let mut errors = std::iter::repeat_with(|| broker.program().stderr.line());
    assert_reports(&errors.find(|line| line.contains(SALVAGE)).unwrap(), &[log]);

    assert_eq!(raw.drain("others"), OTHERS);
    broker.store("others", &["later"]);
    stop(broker, raw, Signal::TERM);
    salvage(&folder);
    assert_holds(&folder, &[JOBS[0], JOBS[2]], &["later"]);
}

#[test]
fn salvage_of_a_healthy_folder_loses_nothing() {
    for signal in STOPS {
        let folder = stocked_folder(signal);
        salvage(&folder);
        assert_holds(&folder, &JOBS, &OTHERS);
    }
}

#[test]
fn definitions_cut_short_stop_the_start() {
    let folder = stocked_folder(Signal::TERM);
    let (file, offset) = locate(&folder, "definitions", "others");
    File::options().write(true).open(&file).unwrap().set_len(offset as u64).unwrap();
    assert_reports(&folder.refusal(), &[file]);
}

#[test]
fn folder_without_its_two_small_files_is_not_taken_for_new() {
    let folder = stocked_folder(Signal::TERM);
    let missing = ["format", "current"].map(|name| folder.path.join(name));
    missing.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_reports(&folder.refusal(), &missing);
    salvage(&folder);
    assert_holds(&folder, &JOBS, &OTHERS);
}
