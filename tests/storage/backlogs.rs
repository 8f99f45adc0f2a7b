//! Backlogs several times what a shard keeps in memory, and the return of their disk space.

use std::ops::Range;

use crate::fixture::*;

const QUEUE: &str = "backlog";
const BODY_SIZE: usize = 64 * 1024;
const BACKLOG: usize = 150 * MIB / BODY_SIZE;
const MOST_RESIDENT: usize = 110 * MIB;
const MOST_LEFT_ON_DISK: u64 = 8 * MIB as u64;

fn body(number: usize) -> Vec<u8> {
    let mut body = number.to_be_bytes().to_vec();
    body.extend_from_slice(&patterned(BODY_SIZE - body.len()));
    body
}

fn transient_message(number: usize) -> Message {
    publish("", QUEUE, body(number))
}

fn persistent_message(number: usize) -> Message {
    persistent(QUEUE, body(number))
}

fn mixed_message(number: usize) -> Message {
    if number.is_multiple_of(3) { transient_message(number) } else { persistent_message(number) }
}

fn start_filled(
    folder: &Folder,
    queue: queue::Declare,
    message: fn(usize) -> Message,
) -> (Broker, Raw) {
    let (broker, mut raw) = folder.start(2);
    raw.declare(queue);
    broker.confirm_all((0..BACKLOG).map(message));
    assert_eq!(raw.inspect(QUEUE).message_count as usize, BACKLOG);
    (broker, raw)
}

#[track_caller]
fn assert_body(received: &[u8], number: usize) {
    assert!(received == body(number), "expected {number}, received {:?}...", received.get(..8));
}

/// Consumes and acks `numbers`, which must be all that is ready.
#[track_caller]
fn consume_all(raw: &mut Raw, numbers: impl Iterator<Item = usize>) {
    // Unacked messages stay in memory, so their number needs a limit.
    let tag = raw.qos(consumer_prefetch(32)).subscribe(consume(QUEUE));
    for number in numbers {
        let delivery = raw.delivery();
        assert_body(&delivery.body, number);
        raw.send(ack(delivery.method.delivery_tag));
    }
    raw.assert_withheld(QUEUE, 0);
    raw.send(cancel(&tag)).expect::<basic::CancelOk>();
}

#[track_caller]
fn get_each(raw: &mut Raw, numbers: Range<usize>, redelivered: bool) {
    for number in numbers {
        let got = raw.send(get(QUEUE)).expect_message::<basic::GetOk>();
        assert_body(&got.body, number);
        assert_eq!(got.method.redelivered, redelivered, "message {number}");
        raw.send(ack(got.method.delivery_tag)).flush();
    }
}

#[track_caller]
fn assert_memory_stayed_bounded(broker: &Broker) {
    let peak = broker.memory_bytes("VmHWM");
    assert!(peak < MOST_RESIDENT, "{} MiB were resident", peak / MIB);
}

#[track_caller]
fn assert_cheap_once_idle(folder: &Folder, broker: &Broker) {
    eventually("the folder shrinks", || {
        // A file may be deleted between the listing and the look at its size.
        let sizes = folder.files().into_iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        sizes.sum::<u64>() < MOST_LEFT_ON_DISK
    });
    assert_memory_stayed_bounded(broker);
}

#[test]
fn transient_backlog_is_consumed_in_order() {
    let folder = Folder::new();
    let (broker, mut raw) = start_filled(&folder, declare_queue(QUEUE), transient_message);
    consume_all(&mut raw, 0..BACKLOG);
    assert_cheap_once_idle(&folder, &broker);
}

#[test]
fn mixed_backlog_keeps_its_order_through_gets_and_requeues() {
    const HELD: usize = 50;
    const STRETCH: usize = BACKLOG / 4;
    let folder = Folder::new();
    let (broker, mut raw) = start_filled(&folder, durable_queue(QUEUE), mixed_message);
    for first in (0..BACKLOG).step_by(STRETCH) {
        raw.hold(QUEUE, HELD).reopen_channel().await_ready(QUEUE, BACKLOG - first);
        get_each(&mut raw, first..first + HELD, true);
        get_each(&mut raw, first + HELD..first + STRETCH, false);
    }
    raw.await_ready(QUEUE, 0);
    assert_cheap_once_idle(&folder, &broker);
}

#[test]
fn persistent_part_of_a_backlog_survives_a_crash() {
    let folder = Folder::new();
    let (broker, raw) = start_filled(&folder, durable_queue(QUEUE), mixed_message);
    assert_memory_stayed_bounded(&broker);
    stop(broker, raw, Signal::KILL);

    let (broker, mut raw) = folder.start(3);
    consume_all(&mut raw, (0..BACKLOG).filter(|number| !number.is_multiple_of(3)));
    assert_cheap_once_idle(&folder, &broker);
}

#[test]
fn backlog_can_be_purged() {
    let folder = Folder::new();
    let (broker, mut raw) = start_filled(&folder, durable_queue(QUEUE), mixed_message);
    assert_eq!(raw.send(purge(QUEUE)).expect::<queue::PurgeOk>().message_count as usize, BACKLOG);
    broker.store(QUEUE, &["later"]);
    assert_eq!(raw.drain(QUEUE), ["later"]);
    assert_cheap_once_idle(&folder, &broker);
}

#[test]
fn backlog_can_be_deleted() {
    let folder = Folder::new();
    let (broker, mut raw) = start_filled(&folder, declare_queue(QUEUE), persistent_message);
    let deleted = raw.send(delete_queue(QUEUE)).expect::<queue::DeleteOk>();
    assert_eq!(deleted.message_count as usize, BACKLOG);
    assert_cheap_once_idle(&folder, &broker);
}

#[test]
fn stragglers_pin_no_space_and_survive() {
    const SPACING: usize = 100;
    let folder = Folder::new();
    // With one shard, both queues write to the same logs.
    let (broker, mut raw) = folder.start(1);
    broker.store(QUEUE, &["unacked"]);
    raw.hold(QUEUE, 1).declare(durable_queue("slow"));
    broker.confirm_all((0..BACKLOG).flat_map(|number| {
        let straggler = || persistent("slow", (number / SPACING).to_string());
        number
            .is_multiple_of(SPACING)
            .then(straggler)
            .into_iter()
            .chain([persistent_message(number)])
    }));
    consume_all(&mut raw, 0..BACKLOG);
    assert_cheap_once_idle(&folder, &broker);
    stop(broker, raw, Signal::TERM);

    let (_broker, mut raw) = folder.start(2);
    assert_eq!(raw.inspect(QUEUE).message_count, 1);
    assert_eq!(raw.drain(QUEUE), ["unacked*"]);
    assert_eq!(raw.drain("slow"), numbered(0..BACKLOG / SPACING));
}

#[test]
fn requeued_backlog_goes_back_to_disk() {
    let folder = Folder::new();
    let (broker, mut raw) = start_filled(&folder, durable_queue(QUEUE), mixed_message);
    raw.subscribe(consume(QUEUE));
    (0..BACKLOG).for_each(|number| assert_body(&raw.delivery().body, number));
    raw.reopen_channel();
    // As much as a shard keeps in memory may stay there.
    eventually("the memory is given back", || broker.memory_bytes("VmRSS") < 80 * MIB);
    get_each(&mut raw, 0..10, true);
    consume_all(&mut raw, 10..BACKLOG);
}

#[test]
fn largest_messages_wait_in_memory_for_a_consumer() {
    let folder = Folder::new();
    let (_broker, mut raw) = folder.start(1);
    raw.declare(declare_queue(QUEUE));
    raw.qos(consumer_prefetch(1)).subscribe(consume(QUEUE));
    let body = patterned(16 * MIB);
    for _ in 0..4 {
        raw.send(publish("", QUEUE, &body));
    }
    for tag in 1..=4 {
        assert!(raw.delivery().body == body);
        let stored: u64 = folder.files().iter().map(|it| it.metadata().unwrap().len()).sum();
        assert!(stored < MOST_LEFT_ON_DISK, "{stored} bytes went to disk");
        raw.send(ack(tag));
    }
}
