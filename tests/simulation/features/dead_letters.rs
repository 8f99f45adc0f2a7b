//! Chains of dead letters, and what a quorum queue does with those that come back or cannot leave.

use std::collections::BTreeMap;

use leveret::{
    queue::MILLISECOND,
    wire::{Method, Value},
};
use rand::prelude::*;

use super::stage::*;
use crate::in_process::methods;

const RETRY_MILLIS: u64 = 1000;

fn discard_all(stage: &mut Stage, queue: &str) {
    while let Some((_, delivery_tag)) = stage.get(queue) {
        stage.send(Method::BasicReject { delivery_tag, requeue: false });
    }
    stage.world.settle();
}

#[test]
fn chain_keeps_order_and_history() {
    stage(10, |stage| {
        stage.declare("jobs", &dead_letters_to("wait"));
        let ttl = [number("x-message-ttl", 50), QUORUM];
        stage.declare("wait", &[dead_letters_to("narrow"), ttl].concat());
        let limit = [number("x-max-length", 0)];
        stage.declare("narrow", &[&dead_letters_to("jobs")[..], &limit].concat());
        let sent = stage.fill("jobs", 60);
        for _ in 0..3 {
            discard_all(stage, "jobs");
            stage.restart(20);
            stage.pass_millis(29);
            assert_eq!(stage.ready("wait"), sent.len());
            stage.pass_millis(1);
        }
        let back = stage.drain("jobs");
        assert_eq!(ids(&back), sent);
        let history = ["narrow maxlen 3", "wait expired 3", "jobs rejected 3"];
        back.iter().for_each(|message| assert_eq!(deaths(message), history));
    });
}

#[test]
fn cycle_without_a_client_ends_even_across_a_restart() {
    stage(10, |stage| {
        for (queue, next) in [("ping", "pong"), ("pong", "ping")] {
            let ttl = [number("x-message-ttl", 10)];
            stage.declare(queue, &[&dead_letters_to(next)[..], &ttl].concat());
        }
        stage.fill("ping", 40);
        stage.pass_millis(15);
        stage.restart(0);
        assert_eq!(stage.ready("pong"), 40);
        stage.pass_millis(5);
        assert_eq!((stage.ready("ping"), stage.ready("pong")), (0, 0));
    });
}

/// More than the forwarder takes at once, so that queues have to wait for their turn.
#[test]
fn flood_of_dead_letters_arrives_in_order() {
    stage(3, |stage| {
        let ttl = [number("x-message-ttl", 10)];
        stage.declare("jobs", &[&dead_letters_to("full")[..], &ttl].concat());
        let full = [number("x-max-length", 1), ("x-overflow", "reject-publish-dlx".into())];
        stage.declare("full", &[dead_letters_to("dead"), full].concat());
        stage.declare("dead", &[]);
        for _ in 0..40 {
            let letter = Letter { len: 100_000, ..stage.letter() };
            stage.publish("", "jobs", letter);
        }
        stage.pass_millis(10);
        assert_eq!(ids(&stage.drain("dead")), Vec::from_iter(2..=40));
    });
}

#[test]
fn quorum_queue_counts_deliveries_up_to_its_limit() {
    stage(15, |stage| {
        let limit = stage.dice.random_range(0..4);
        let arguments = [QUORUM, number("x-delivery-limit", limit)];
        stage.declare("jobs", &[dead_letters_to("dead"), arguments].concat());
        stage.declare("dead", &[]);
        let mut counts = BTreeMap::new();
        for _ in 0..40 {
            let priority = Some(stage.dice.random_range(0..10));
            let letter = Letter { priority, is_persistent: true, ..stage.letter() };
            stage.publish("", "jobs", letter);
            counts.insert(letter.id, 0);
        }
        while stage.ready("jobs") > 0 {
            for _ in 0..stage.dice.random_range(1..20) {
                let Some((message, _)) = stage.get("jobs") else { break };
                let count = counts.get_mut(&id_of(&message)).unwrap();
                let expected = (*count > 0).then_some(Value::I64(*count));
                assert_eq!(header(&message, "x-delivery-count"), expected);
                *count += 1;
            }
            match stage.dice.random_ratio(1, 4) {
                true => stage.restart(0),
                false => drop(stage.call(Method::BasicRecover { requeue: true })),
            }
        }
        assert!(counts.values().all(|&count| count as u64 == limit + 1), "{counts:?}");
        let dead = stage.drain("dead");
        assert_eq!(dead.len(), counts.len());
        dead.iter().for_each(|message| assert_eq!(deaths(message), ["jobs delivery_limit 1"]));
    });
}

#[test]
fn quorum_queue_keeps_each_priority_in_order() {
    stage(10, |stage| {
        stage.declare("jobs", &[QUORUM]);
        let is_high = |id: &Id| id.is_multiple_of(3);
        for _ in 0..90 {
            let letter = Letter { is_persistent: false, ..stage.letter() };
            let priority = Some(4 + u8::from(is_high(&letter.id)));
            stage.publish("", "jobs", Letter { priority, ..letter });
        }
        assert_eq!(stage.ready("jobs"), 90);
        stage.restart(0);
        let order = ids(&stage.drain("jobs"));
        assert!(!order[60..].iter().any(is_high), "{order:?}");
        let (high, normal): (Vec<_>, Vec<_>) = order.into_iter().partition(is_high);
        assert!(high.is_sorted() && normal.is_sorted() && high.len() == 30);
    });
}

#[test]
fn insistent_dead_letters_wait_for_a_route() {
    stage(15, |stage| {
        let limit = [number("x-max-length", 49)];
        stage.declare("jobs", &[&dead_letters_to("dead")[..], &INSISTENT, &limit].concat());
        let sent = stage.fill("jobs", 50);
        discard_all(stage, "jobs");
        stage.pass_millis(3 * RETRY_MILLIS);
        if stage.dice.random() {
            stage.restart(0);
        }
        stage.call(methods::purge("jobs"));
        stage.declare("dead", &[]);
        stage.pass_millis(RETRY_MILLIS);
        let dead = stage.drain("dead");
        assert_eq!(ids(&dead), sent);
        dead.iter().for_each(|message| assert_eq!(deaths(message), ["jobs rejected 1"]));
    });
}

#[test]
fn insistent_dead_letters_without_a_route_keep_their_queue_full() {
    stage(10, |stage| {
        let limit = [number("x-max-length", 9)];
        stage.declare("jobs", &[&dead_letters_to("dead")[..], &INSISTENT, &limit].concat());
        stage.fill("jobs", 10);
        discard_all(stage, "jobs");
        stage.call(methods::SELECT_CONFIRMS);
        // They stay unroutable, and publishes keep coming while they are tried again.
        for _ in 0..5 {
            stage.world.now += RETRY_MILLIS * MILLISECOND;
            stage.fill("jobs", 1);
            stage.world.expect(stage.client, "basic.nack");
        }
    });
}

#[test]
fn insistent_dead_letters_wait_for_room() {
    stage(15, |stage| {
        stage.declare("jobs", &[&dead_letters_to("dead")[..], &INSISTENT].concat());
        stage.declare("dead", &[REFUSING, number("x-max-length", 7)]);
        let sent = stage.fill("jobs", 50);
        discard_all(stage, "jobs");
        for (at, &id) in sent.iter().enumerate() {
            assert_eq!(stage.ready("dead"), (sent.len() - at).min(7));
            assert_eq!(id_of(&stage.call(methods::get("dead", true))), id);
            if stage.dice.random_ratio(1, 20) {
                stage.restart(0);
            }
        }
        assert_eq!(stage.ready("dead"), 0);
    });
}
