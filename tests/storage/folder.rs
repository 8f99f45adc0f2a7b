//! The data folder: its layout, permissions, lock and version, and the files it keeps open.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::fixture::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn folder_is_flat_and_private() {
    let folder = Folder::new();
    let (broker, raw) = folder.start(2);
    broker.store("jobs", &["one"]);
    stop(broker, raw, Signal::TERM);

    assert_eq!(mode(&folder.path), 0o700);
    for file in folder.files() {
        let name = name_of(&file);
        let known = ["format", "definitions", "current"].contains(&name)
            || [".manifest", ".log", ".index"].iter().any(|suffix| name.ends_with(suffix));
        assert!(known && file.is_file(), "{name}");
        assert_eq!(mode(&file), 0o600, "{name}");
    }
    assert_eq!(fs::read_to_string(folder.path.join("format")).unwrap(), "leveret data format 3\n");
}

#[test]
fn existing_folder_is_made_private() {
    let folder = Folder::new();
    fs::create_dir(&folder.path).unwrap();
    fs::set_permissions(&folder.path, Permissions::from_mode(0o755)).unwrap();
    let _running = folder.start(1);
    assert_eq!(mode(&folder.path), 0o700);
}

#[test]
fn second_broker_is_refused() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(1);
    let refusal = folder.refusal();
    assert!(refusal.contains("in use"), "{refusal}");
    broker.store("jobs", &["one"]);
    assert_eq!(raw.drain("jobs"), ["one"]);
}

#[test]
fn newer_format_is_refused_untouched() {
    let folder = Folder::new();
    let (broker, raw) = folder.start(1);
    broker.store("jobs", &["one"]);
    // A crash leaves work for a recovery, which must not begin.
    stop(broker, raw, Signal::KILL);
    fs::write(folder.path.join("format"), "leveret data format 4\n").unwrap();

    let contents = || -> BTreeMap<_, _> {
        folder.files().into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    };
    let before = contents();
    let refusal = folder.refusal();
    assert!(refusal.contains("newer"), "{refusal}");
    assert!(contents() == before, "the folder changed");
}

fn start_with_few_descriptors(folder: &Folder) -> (Broker, Raw) {
    let broker = folder.command(2);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n 128 && exec "$0" "$@""#]);
    connect(shell.arg(broker.get_program()).args(broker.get_args()))
}

/// Declares on many channels at once, so that the declares share their syncs.
fn declare_durable_queues(raw: &mut Raw, queues: &[String]) {
    const CHANNELS: u16 = 200;
    for channel in 2..=CHANNELS {
        raw.open_channel(channel);
    }
    for round in queues.chunks(CHANNELS.into()) {
        for (channel, queue) in (1..).zip(round) {
            raw.switch_to(channel).send(durable_queue(queue));
        }
        for _ in round {
            let reply = raw.next_incoming().expect("an open connection").method;
            assert!(queue::DeclareOk::from_class(&reply).is_some(), "{reply:?}");
        }
    }
}

#[test]
fn queues_may_far_outnumber_descriptors() {
    let folder = Folder::new();
    let queues = numbered(0..2000);
    let (broker, mut raw) = start_with_few_descriptors(&folder);
    declare_durable_queues(&mut raw, &queues);
    broker.confirm_all(queues.iter().map(|queue| persistent(queue, queue)));
    stop(broker, raw, Signal::KILL);

    let (_broker, mut raw) = start_with_few_descriptors(&folder);
    for queue in &queues {
        assert_eq!(raw.drain_unflagged(queue), [queue.as_str()]);
    }
}
