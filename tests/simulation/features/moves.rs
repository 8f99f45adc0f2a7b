//! Stops and power losses while confirmed messages move from one place on disk to another.

use std::collections::BTreeSet;

use leveret::{queue::MILLISECOND, wire::Method};
use rand::prelude::*;

use super::stage::*;
use crate::{
    in_process::{methods, world::World},
    seeded::{magnitude, pick},
};

const LONGEST_DELAY_MILLIS: usize = 10_000;

/// Every message goes through a delay, an expiry, two full queues and a lobby, to `end`.
fn declare_course(stage: &mut Stage) {
    let zero = number("x-max-length", 0);
    let refusing = [zero, ("x-overflow", "reject-publish-dlx".into())];
    let ttl = [number("x-message-ttl", 100)];
    stage.declare("end", &[REFUSING, number("x-max-length", 5)]);
    stage.declare("expiring", &[&dead_letters_to("end")[..], &INSISTENT, &ttl].concat());
    stage.declare("refusing", &[dead_letters_to("expiring"), refusing].concat());
    stage.declare("dropping", &[&dead_letters_to("refusing")[..], &[zero]].concat());
    stage.declare_delaying("later", "dropping");
}

fn await_confirms(stage: &mut Stage, count: usize) {
    let last = count as u64;
    while !matches!(
        stage.world.expect(stage.client, "basic.ack").method(),
        Method::BasicAck { delivery_tag, .. } if delivery_tag == last
    ) {}
}

/// Returns what was confirmed, and what has reached the end.
fn run_course(stage: &mut Stage, interrupt: fn(&mut Stage)) -> (Vec<Id>, Vec<Id>) {
    declare_course(stage);
    let mut sent = Vec::new();
    for _ in 0..4 {
        stage.call(methods::SELECT_CONFIRMS);
        let count = magnitude(&mut stage.dice, 40);
        for _ in 0..count {
            let delay_millis = Some(magnitude(&mut stage.dice, LONGEST_DELAY_MILLIS) as u64);
            let letter = Letter { delay_millis, ..stage.letter() };
            stage.publish("later", "", letter);
            sent.push(letter.id);
        }
        await_confirms(stage, count);
        for _ in 0..3 {
            stage.world.now += pick(&mut stage.dice, &[1, 60, 100, 3000]) * MILLISECOND;
            stage.linger(200);
        }
        interrupt(stage);
    }
    stage.pass_millis(2 * LONGEST_DELAY_MILLIS as u64);
    stage.call(methods::consume("end", "all", true));
    stage.world.settle();
    let mut arrived = ids(stage.world[stage.client].inbox.make_contiguous());
    arrived.sort_unstable();
    (sent, arrived)
}

#[test]
fn clean_stop_neither_loses_nor_repeats() {
    stage(30, |stage| {
        let (sent, arrived) = run_course(stage, |stage| stage.restart(0));
        assert_eq!(arrived, sent);
    });
}

#[test]
fn power_loss_loses_nothing() {
    stage(40, |stage| {
        let (sent, mut arrived) = run_course(stage, |stage| {
            // Within a round of the store, as well as between two.
            if stage.dice.random() {
                let changes = magnitude(&mut stage.dice, 30);
                stage.world.disk.state().changes_until_crash = Some(changes);
                stage.world.run_until(|world| world.disk.has_crashed());
            }
            stage.lose_power(0);
        });
        arrived.dedup();
        assert_eq!(arrived, sent);
    });
}

/// A full disk has files deleted early, but the copies that replace them are not yet written.
#[test]
fn power_loss_on_a_full_disk_loses_nothing() {
    stage(20, |stage| {
        declare_course(stage);
        stage.declare("jobs", &[QUORUM]);
        stage.call(methods::SELECT_CONFIRMS);
        let is_delayed = stage.dice.random();
        for at in 0..60 {
            let letter = Letter { delay_millis: Some(9000 - at % 2), len: 1500, ..stage.letter() };
            stage.publish(if is_delayed { "later" } else { "" }, "jobs", letter);
        }
        await_confirms(stage, 60);
        while stage.get("jobs").is_some() {}
        stage.world.settle();
        stage.world.disk.state().is_full = true;
        stage.send(Method::BasicRecover { requeue: true });
        stage.pass_millis(8998);
        stage.lose_power(0);
        stage.pass_millis(1000);
        stage.call(methods::consume(if is_delayed { "end" } else { "jobs" }, "all", true));
        stage.world.settle();
        let arrived = stage.world[stage.client].inbox.iter().map(id_of);
        assert_eq!(arrived.collect::<BTreeSet<_>>(), (1..=60).collect());
    });
}

/// A message that is overdue when it reaches the wheel is put in the slot of another time.
#[test]
fn overdue_messages_survive_power_loss() {
    stage(20, |stage| {
        stage.declare("due", &[]);
        stage.declare_delaying("later", "due");
        stage.call(methods::SELECT_CONFIRMS);
        for delay in 1..=5 {
            let letter = Letter { delay_millis: Some(delay), ..stage.letter() };
            stage.publish("later", "", letter);
        }
        // They are read now, and are on their way to the wheel's shard until the last is due.
        let World { clients, shards, now, .. } = &mut stage.world;
        let shard = &mut shards[clients[stage.client].shard];
        clients[stage.client].transmit(shard, usize::MAX);
        shard.turn(&|| *now);
        *now += 5 * MILLISECOND;
        await_confirms(stage, 5);
        stage.lose_power(10);
        assert_eq!(BTreeSet::from_iter(ids(&stage.drain("due"))), (1..=5).collect());
    });
}
