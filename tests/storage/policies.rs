//! Policies that meet a backlog from before a restart, whose bodies no index has weighed.

use std::ops::Range;

use crate::fixture::*;

const BODY_SIZE: usize = 4096;
const BACKLOG: usize = 2000;

fn body(number: usize) -> String {
    format!("{number:0BODY_SIZE$}")
}

fn restarted(folder: &Folder, declare: queue::Declare, signal: Signal) -> (Broker, Raw) {
    let (broker, mut raw) = folder.start(2);
    raw.declare(declare);
    broker.confirm_all((0..BACKLOG).map(|number| persistent("q", body(number))));
    stop(broker, raw, signal);
    folder.start(2)
}

fn limit_to(broker: &Broker, messages: usize, overflow: &str) {
    let bytes = messages * BODY_SIZE;
    let definition = format!(r#"{{"max-length-bytes": {bytes}, "overflow": "{overflow}"}}"#);
    broker.ctl(&["set_policy", "bounded", "^q$", &definition]);
}

fn await_weight(broker: &Broker, messages: usize) {
    let expected = [format!("{messages}\t{}", messages * BODY_SIZE)];
    eventually(&expected[0], || {
        broker.rows(&["list_queues", "messages", "message_bytes"]) == expected
    });
}

fn assert_left(raw: &mut Raw, numbers: Range<usize>) {
    assert!(raw.drain_unflagged("q") == Vec::from_iter(numbers.map(body)));
}

#[test]
fn a_byte_limit_trims_a_partly_read_backlog_exactly() {
    for (kind, signal) in [Classic, Quorum].into_iter().zip(STOPS) {
        let folder = Folder::new();
        let (broker, mut raw) = restarted(&folder, kind.declare("q", &[]), signal);
        assert_eq!(raw.await_message("q").text(), body(0));
        raw.send(ack(1)).round_trip();
        limit_to(&broker, 100, "drop-head");
        await_weight(&broker, 100);
        assert_left(&mut raw, BACKLOG - 100..BACKLOG);
    }
}

#[test]
fn a_byte_limit_that_is_already_there_refuses_at_the_exact_size() {
    let folder = Folder::new();
    let (broker, raw) = restarted(&folder, durable_queue("q"), Signal::TERM);
    limit_to(&broker, BACKLOG + 1, "reject-publish");
    stop(broker, raw, Signal::KILL);
    let (broker, mut raw) = folder.start(2);
    await_weight(&broker, BACKLOG);
    raw.enable_confirms();
    let offers = [BACKLOG, BACKLOG + 1].map(|number| raw.offer(persistent("q", body(number))));
    assert_eq!(offers, [true, false]);
}
