//! A data folder of each format, which every later version must open whole. Never change one.
//!
//! `format-1` was left by two shards that were stopped cleanly once and then killed, so it has
//! sealed logs as well as logs to replay. So was `format-2`, and `format-2-stopped` has the same
//! contents after a clean stop. Most of the zeros that pad their logs have been cut off.
//! `format-2-records` has every kind of record, and `format-2-records.json` is its export.
//! `format-3` was left by a cluster of one that was killed, and has a queue at each stage of
//! replication.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::fixture::*;

fn copy_of(name: &str) -> Folder {
    let folder = Folder::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage").join(name), &folder.path);
    folder
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

#[test]
fn format_1_opens_whole() {
    for shards in [1, 2, 3] {
        let folder = copy_of("format-1");
        let (broker, mut raw) = folder.start(shards);
        assert!(!raw.has_queue("deleted"));
        assert_eq!(raw.drain_unflagged("orders"), ["sealed 1", "sealed 3", "logged 1"]);

        let client = broker.client();
        let rich = client.get("audit").expect("a message");
        let properties = BasicProperties::default()
            .with_content_type("text/plain".into())
            .with_headers(table(&[("region", string("north"))]))
            .with_delivery_mode(2);
        assert_eq!((&rich.properties, &rich.data), (&properties, &patterned(5000)));

        // By a topic binding, and on through another exchange by a header.
        let north = BasicProperties::default().with_headers(table(&[("region", string("north"))]));
        let both = publish("events", "order.new", "both").with(north);
        broker.confirm_all([both, publish("events", "unbound", "neither")]);
        assert_eq!(raw.drain("orders"), ["both"]);
        assert_eq!(raw.drain("audit"), ["both"]);

        let arguments = table(&[("x-max-length", AMQPValue::LongInt(1000))]);
        raw.declare(queue::Declare { arguments, ..durable_queue("orders") });
    }
}

#[test]
fn format_2_opens_whole() {
    for (name, shards) in [("format-2", 1), ("format-2", 3), ("format-2-stopped", 2)] {
        let folder = copy_of(name);
        let (_broker, mut raw) = folder.start(shards);
        let ranked = match name {
            "format-2" => ["high*", "logged*", "middle*", "low*"],
            _ => ["high*", "logged", "middle", "low"],
        };
        assert_eq!(raw.drain("ranked"), ranked);

        let returned = raw.await_message("quorum");
        assert_eq!(returned.field("x-delivery-count"), Some(1_i64.into()));
        assert_eq!(raw.drain_unflagged("quorum"), ["high", "normal"]);

        // One was in the waiting room, beside one that has ten years to go. The other was a dead
        // letter already, and has expired since.
        let mut due = raw.await_ready("due", 2).drain_unflagged("due");
        due.sort();
        assert_eq!(due, ["delayed", "expired"]);
        assert_eq!(raw.inspect("second").message_count, 0);

        let blind = raw.await_message("expiring");
        assert_eq!((blind.text().as_str(), blind.field("BCC")), ("lasting", None));

        // The queue holds one, and the other is in its lobby.
        for body in ["admitted", "waiting"] {
            assert_eq!(raw.await_message("full").text(), body);
        }
        raw.declare(durable_queue("missing"));
        assert_eq!(raw.await_message("missing").deaths(), ["unrouted rejected 1"]);

        // By an alternate exchange, which hashes.
        raw.enable_confirms().put(publish("front", "any", "hashed"));
        assert_eq!(raw.drain("due"), ["hashed"]);
    }
}

#[test]
fn format_2_records_open_whole() {
    let folder = copy_of("format-2-records");
    let broker = Broker::launch(&mut folder.command(2));
    let file = folder.path.with_file_name("export.json");
    broker.ctl(&["export_definitions", file.to_str().unwrap()]);
    let export: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let expected: Value = include_str!("format-2-records.json").parse().unwrap();
    for (list, entries) in expected.as_object().unwrap() {
        assert_eq!(&export[list], entries, "{list}");
    }

    assert!(broker.enter("guest", "guest", "/").is_err(), "a deleted user has come back");
    broker.enter("elder", "ancient", "/").unwrap();
    // The operator's limit is the lower one.
    let mut raw = broker.enter("clerk", "pässword", "bütik").unwrap();
    raw.enable_confirms().fill("orders", &["a", "b", "c"]).assert_holds("orders", &["b", "c"]);
    raw.put(publish("amq.topic", "clerk.new", ""));
    let close = raw.send(publish("amq.topic", "elder.new", "")).next_close();
    assert!(close.contains("write access to topic"), "{close}");
}

#[test]
fn format_3_opens_whole() {
    let folder = copy_of("format-3");
    let mut command = folder.command(2);
    command.args(["--cluster-listen", ANY_PORT, "--node-name", "elder@test"]);
    let (broker, mut raw) = connect(command.env("LEVERET_CLUSTER_SECRET", "any will do"));
    assert_eq!(raw.drain("quorum"), ["returned*", "urgent*", "plain*"]);
    assert_eq!(raw.drain("mirrored"), ["from before*", "transient*"]);
    assert_eq!(raw.drain("unsynced"), ["waiting*"]);
    raw.enable_confirms().put(publish("events", "order.new", "routed"));
    assert_eq!(raw.drain("quorum"), ["routed"]);
    assert!(!raw.has_queue("fleeting"));
    assert_eq!(broker.rows(&["list_users"]).len(), 2);
}
