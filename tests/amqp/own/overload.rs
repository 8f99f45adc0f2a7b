//! Clients that do not read, and a process that is out of file descriptors.

use std::io::{ErrorKind, Write};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, prlimit};

use crate::support::*;

broker_tests!(own:
    stalled_consumer_leaves_the_rest_to_another,
    publisher_that_ignores_its_returns_is_paused,
    publisher_that_ignores_its_confirms_harms_nobody,
    pipelined_gets_wait_for_their_reader,
    silent_client_with_unread_replies_is_dropped,
    accepting_resumes_when_descriptors_are_freed,
);

const BODY_SIZE: usize = 64 * 1024;

fn open_descriptors(broker: &Broker) -> u64 {
    fs::read_dir(broker.proc_path("fd")).unwrap().count() as u64
}

fn stalled_consumer_leaves_the_rest_to_another(broker: &Broker) {
    const MESSAGES: usize = 40 * MIB / BODY_SIZE;
    // The broker's 1 MiB, and socket buffers that Linux lets grow to several more.
    const MOST_STRANDED: usize = 10 * MIB / BODY_SIZE;
    let (mut stalled, mut healthy) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut healthy);
    stalled.subscribe(consume_no_ack(&queue));
    let message = publish("", &queue, patterned(BODY_SIZE)).encode(1);
    for _ in 0..MESSAGES {
        healthy.send(message.clone()).flush();
    }
    let stranded = MESSAGES - healthy.inspect(&queue).message_count as usize;
    assert!(stranded <= MOST_STRANDED, "{stranded} messages went to the stalled consumer");

    let tag = healthy.subscribe(consume_no_ack(&queue));
    healthy.await_ready(&queue, 0).send(cancel(&tag)).expect::<basic::CancelOk>();
    let stranded = MESSAGES - healthy.set_aside.len();
    assert!(stranded <= MOST_STRANDED, "{stranded} messages went to the stalled consumer");

    // Once it reads again it has lost nothing, and is sent new messages.
    healthy.send(publish("", &queue, "resumed")).flush();
    for _ in 0..stranded {
        assert_eq!(stalled.delivery().body.len(), BODY_SIZE);
    }
    assert_eq!(stalled.bodies(1), ["resumed"]);
}

fn publisher_that_ignores_its_returns_is_paused(broker: &Broker) {
    let mut publisher = broker.raw();
    let resident_before = broker.memory_bytes("VmRSS");
    let message = publish("", "", patterned(BODY_SIZE)).mandatory().encode(1);
    let mut socket = publisher.socket().try_clone().unwrap();

    // A pause shows only as a write that makes no progress.
    socket.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    let mut written = 0;
    loop {
        match socket.write(&message[written % message.len()..]) {
            Ok(count) => written += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => panic!("the publisher was dropped, not paused: {error}"),
        }
        assert!(written < 128 * MIB, "the broker keeps reading");
    }
    let growth = broker.memory_bytes("VmRSS").saturating_sub(resident_before);
    assert!(growth < 48 * MIB, "8 MiB of replies cost {} MiB", growth / MIB);
    // One of four connections shares the publisher's shard.
    for _ in 0..4 {
        broker.raw().assert_served();
    }

    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| socket.write_all(&message[written % message.len()..]).unwrap());
        for _ in 0..=written / message.len() {
            publisher.expect::<basic::Return>();
        }
    });
    publisher.assert_served();
}

fn publisher_that_ignores_its_confirms_harms_nobody(broker: &Broker) {
    const MESSAGES: u64 = 50_000;
    let mut publisher = broker.raw();
    let queue = broker.queue(&mut publisher);
    publisher.enable_confirms().send(publish("", &queue, "").encode(1).repeat(MESSAGES as usize));
    publisher.flush();
    for _ in 0..4 {
        broker.raw().assert_served();
    }
    publisher.await_confirms(1..=MESSAGES);
}

fn pipelined_gets_wait_for_their_reader(broker: &Broker) {
    const ROUNDS: u64 = 400;
    let (mut getter, mut other) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut getter);
    getter.send(publish("", &queue, patterned(2 * BODY_SIZE)));
    for tag in 1..=ROUNDS {
        getter.send((get(&queue), requeue(tag)));
    }
    let last = broker.name();
    getter.send(declare_queue(&last)).flush();
    thread::sleep(Duration::from_millis(300));
    assert!(!other.has_queue(&last), "50 MiB of replies were queued");
    for _ in 0..ROUNDS {
        getter.expect::<basic::GetOk>();
    }
    getter.expect::<queue::DeclareOk>();
}

fn silent_client_with_unread_replies_is_dropped(broker: &Broker) {
    let mut other = broker.raw();
    let queue = broker.queue(&mut other);
    let message = publish("", &queue, patterned(16 * MIB)).encode(1);
    other.send(message.repeat(2)).await_ready(&queue, 2);
    let mut frozen = broker.raw_tuned(connection::TuneOk { heartbeat: 1, ..default_tuning() });
    frozen.send((get(&queue), get(&queue))).flush();
    eventually("a message is taken", || other.inspect(&queue).message_count < 2);
    other.await_ready(&queue, 2);
}

fn accepting_resumes_when_descriptors_are_freed(broker: &Broker) {
    const SPARE: u64 = 8;
    let for_the_store = 4 * (broker.banner("shards").parse::<u64>().unwrap() + 1);
    let mut established = broker.raw();
    let limit = open_descriptors(broker) + SPARE;
    let lowered = Some(limit + for_the_store);
    let lowered = Rlimit { current: lowered, maximum: lowered };
    prlimit(Some(broker.program().pid()), Resource::Nofile, lowered).unwrap();

    let crowd: Vec<_> = (0..3 * SPARE).map(|_| broker.dial()).collect();
    let mut waiting = broker.dial();
    eventually("every descriptor is in use", || open_descriptors(broker) >= limit);
    established.assert_served();
    assert!(open_descriptors(broker) < limit + for_the_store / 2, "none are left for the store");

    // No new connection arrives to wake the listener: the broker has to retry by itself.
    drop(crowd);
    waiting.greet();
    broker.raw().assert_served();
}
