//! Publishers are blocked while disk or memory is low, and everyone else carries on.

use std::thread;
use std::time::Duration;

use crate::fixture::*;

#[test]
fn capability_is_announced() {
    let broker = Broker::start(1);
    let properties = broker.dial().greet().server_properties;
    let capabilities = properties.inner()["capabilities"].as_field_table().unwrap();
    assert_eq!(capabilities.inner().get("connection.blocked"), Some(&true.into()));
}

#[test]
fn low_disk_blocks_publishers_alone() {
    let folder = Folder::new();
    let (broker, raw) = folder.start(2);
    broker.store("jobs", &["one", "two"]);
    stop(broker, raw, Signal::TERM);

    let (broker, mut raw) = connect(folder.command(2).args(["--disk-free-limit", "1000000GiB"]));
    raw.declare(durable_queue("inbox"));
    let (mut informed, mut uninformed) = (broker.informed(), broker.raw());
    uninformed.enable_confirms().send(persistent("inbox", "blocked")).flush();
    informed.send(persistent("inbox", "blocked"));
    let blocked = informed.switch_to(0).expect::<connection::Blocked>();
    assert_eq!(blocked.reason.as_str(), "low on disk");
    informed.switch_to(1).send(declare_queue("unread")).flush();

    raw.qos(consumer_prefetch(1)).subscribe(consume("jobs"));
    assert_eq!(raw.bodies(1), ["one"]);
    assert_eq!(raw.send(ack(1)).bodies(1), ["two"]);

    // Gives a faulty broker time to answer. A correct one passes however long this takes.
    thread::sleep(Duration::from_millis(300));
    assert!(!raw.has_queue("unread"));
    stop(broker, raw, Signal::KILL);
    informed.expect_hang_up();
    uninformed.expect_hang_up();
}

#[test]
fn low_memory_blocks_publishers_until_a_consumer_acks() {
    const BODY_SIZE: usize = 64 * 1024;
    // Far above the limit, since the broker looks at its memory only now and then.
    const MOST_HELD: u64 = (500 * MIB / BODY_SIZE) as u64;
    let folder = Folder::new();
    let (broker, mut consumer) = connect(folder.command(2).args(["--memory-limit", "100MiB"]));
    consumer.declare(declare_queue("jobs"));
    consumer.subscribe(consume("jobs"));
    let mut publisher = broker.informed();
    let message = publish("", "jobs", patterned(BODY_SIZE)).encode(1);

    let mut held = 0;
    let blocked = loop {
        let answer = publisher.send(message.clone()).next_incoming().expect("an answer").method;
        if let Some(blocked) = connection::Blocked::from_class(&answer) {
            break blocked;
        }
        assert!(basic::Ack::from_class(&answer).is_some(), "{answer:?}");
        held = consumer.delivery().method.delivery_tag;
        assert!(held < MOST_HELD, "the publisher was never blocked");
    };
    assert_eq!(blocked.reason.as_str(), "low on memory");

    consumer.declare(declare_queue("declared during the alarm"));
    consumer.send(ack_through(held)).flush();
    // The last message may have been taken just before the block, so either may come first.
    let (mut unblocked, mut confirmed) = (false, false);
    while !(unblocked && confirmed) {
        let answer = publisher.next_incoming().expect("an open connection").method;
        unblocked |= connection::Unblocked::from_class(&answer).is_some();
        confirmed |= basic::Ack::from_class(&answer).is_some_and(|it| it.delivery_tag == held + 1);
    }
    assert_eq!(consumer.delivery().method.delivery_tag, held + 1);
}
