//! Consumers that work, fail and vanish while messages arrive, expire and overflow.

use leveret::{
    queue::MILLISECOND,
    wire::{Method, Value},
};
use rand::prelude::*;

use super::stage::*;
use crate::{
    in_process::{methods, world::ClientId},
    seeded::{magnitude, pick},
};

/// A queue with any features that lose no message.
fn declare(stage: &mut Stage) {
    let dice = &mut stage.dice;
    let mut arguments = match dice.random_range(0..3) {
        0 => vec![QUORUM, number("x-delivery-limit", 1)],
        1 => vec![number("x-max-priority", 9)],
        _ => vec![("x-overflow", pick(dice, &["drop-head", "reject-publish-dlx"]).into())],
    };
    arguments.extend(dead_letters_to("dead"));
    let optional = [
        number("x-message-ttl", dice.random_range(0..30)),
        number("x-max-length", dice.random_range(0..30)),
        number("x-max-length-bytes", magnitude(dice, 3 << 20) as u64),
        ("x-single-active-consumer", Value::Bool(true)),
    ];
    arguments.extend(optional.into_iter().filter(|_| dice.random_ratio(1, 3)));
    stage.declare("jobs", &arguments);
    stage.declare("dead", &[]);
}

fn subscribe(stage: &mut Stage) -> ClientId {
    let consumer = stage.world.connect_anywhere(&mut stage.dice);
    stage.world.call(consumer, methods::qos(pick(&mut stage.dice, &[0, 1, 10]), false));
    stage.world.call(consumer, methods::consume("jobs", "worker", false));
    consumer
}

/// Settles what has arrived, and notes what it acknowledges. Returns whether there was any.
fn work(stage: &mut Stage, consumer: ClientId, acked: &mut Vec<Id>) -> bool {
    let messages = std::mem::take(&mut stage.world[consumer].inbox);
    for message in &messages {
        let Method::BasicDeliver { delivery_tag, .. } = message.method() else {
            panic!("{message:?}")
        };
        let verdict = if stage.dice.random() {
            acked.push(id_of(message));
            Method::BasicAck { delivery_tag, multiple: false }
        } else {
            Method::BasicReject { delivery_tag, requeue: stage.dice.random() }
        };
        stage.world[consumer].send(1, verdict);
    }
    !messages.is_empty()
}

#[test]
fn each_message_is_acknowledged_or_dead_exactly_once() {
    stage(40, |stage| {
        declare(stage);
        let mut consumers = [(); 3].map(|()| subscribe(stage));
        let (mut sent, mut done) = (Vec::new(), Vec::new());
        // Large ones fill the forwarder, so that the queue has to wait for it.
        let most_extra_bytes = pick(&mut stage.dice, &[1, 1, 1, 1 << 20]);
        for _ in 0..150 {
            let (letter, dice) = (stage.letter(), &mut stage.dice);
            let letter = Letter {
                len: letter.len + magnitude(dice, most_extra_bytes),
                is_persistent: dice.random(),
                priority: Some(dice.random_range(0..10)),
                expiration_millis: dice.random_ratio(1, 4).then(|| dice.random_range(0..30)),
                ..letter
            };
            stage.publish("", "jobs", letter);
            sent.push(letter.id);
            let at = stage.dice.random_range(0..consumers.len());
            match stage.dice.random_range(0..40) {
                0 => {
                    stage.world.settle();
                    stage.world.hang_up(consumers[at]);
                    consumers[at] = subscribe(stage);
                }
                1..5 => stage.world.now += stage.dice.random_range(0..10) * MILLISECOND,
                5..10 => drop(work(stage, consumers[at], &mut done)),
                10..20 => stage.linger(100),
                _ => {}
            }
        }
        stage.world.settle();
        while consumers.iter().any(|&consumer| work(stage, consumer, &mut done)) {
            stage.world.settle();
        }
        done.extend(ids(&stage.drain("dead")));
        done.sort_unstable();
        assert_eq!(done, sent);
    });
}
