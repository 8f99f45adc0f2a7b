//! A queue's lease, and the time that a consumer has to acknowledge.

use leveret::wire::{Method, TableBuf};
use rand::prelude::*;

use super::stage::{Argument, Stage, ids, number, stage};
use crate::{in_process::methods, seeded::pick};

const LEASE_MILLIS: u64 = 60_000;
const DEFAULT_ACK_MILLIS: u64 = 30 * 60_000;

/// Asks the shards, since asking the queue would renew its lease.
fn queue_count(stage: &Stage) -> u64 {
    stage.world.shards.iter().map(|shard| shard.metrics().queues).sum()
}

#[test]
fn queue_expires_a_lease_after_its_last_use() {
    stage(30, |stage| {
        stage.declare("jobs", &[number("x-expires", LEASE_MILLIS)]);
        stage.fill("jobs", 30);
        stage.pass_millis(LEASE_MILLIS - 1);
        match stage.dice.random_range(0..5) {
            0 => stage.restart(10 * LEASE_MILLIS),
            1 => drop(stage.get("jobs")),
            2 => assert_eq!(stage.ready("jobs"), 30),
            way => {
                let consumer = stage.world.connect_anywhere(&mut stage.dice);
                stage.world.call(consumer, methods::consume("jobs", "only", false));
                stage.pass_millis(3 * LEASE_MILLIS);
                match way {
                    3 => stage.world.hang_up(consumer),
                    _ => stage.world[consumer].send(1, methods::cancel("only")),
                }
            }
        }
        stage.pass_millis(LEASE_MILLIS - 1);
        stage.fill("jobs", 1);
        assert_eq!(queue_count(stage), 1);
        stage.pass_millis(1);
        assert_eq!(queue_count(stage), 0);
        stage.lose_power(0);
        stage.declare("jobs", &[]);
        assert_eq!(stage.ready("jobs"), 0);
    });
}

fn timeout(millis: Option<u64>) -> Vec<Argument<'static>> {
    Vec::from_iter(millis.map(|millis| number("x-consumer-timeout", millis)))
}

#[test]
fn channel_closes_when_a_delivery_outlasts_its_timeout() {
    stage(30, |stage| {
        let [of_queue, of_consumer] = [5000, 2 * DEFAULT_ACK_MILLIS]
            .map(|millis| pick(&mut stage.dice, &[None, Some(millis)]));
        let millis = of_consumer.or(of_queue).unwrap_or(DEFAULT_ACK_MILLIS);
        stage.declare("jobs", &timeout(of_queue));
        let sent = stage.fill("jobs", 20);
        let consumer = stage.world.connect_anywhere(&mut stage.dice);
        stage.world.call(consumer, methods::qos(2, false));
        let arguments = TableBuf::from_iter(timeout(of_consumer));
        let consume = Method::BasicConsume {
            queue: b"jobs",
            consumer_tag: b"slow",
            no_local: false,
            no_ack: false,
            exclusive: false,
            no_wait: false,
            arguments: arguments.as_table(),
        };
        stage.world.call(consumer, consume);
        // Each delivery has its own time.
        stage.pass_millis(millis - 1);
        stage.world[consumer].send(1, Method::BasicAck { delivery_tag: 2, multiple: true });
        stage.pass_millis(millis - 1);
        assert_eq!(ids(&Vec::from_iter(stage.world[consumer].inbox.drain(..))), sent[..4]);
        stage.pass_millis(1);
        let close = format!("{:?}", stage.world.expect(consumer, "channel.close"));
        assert!(close.contains(&format!("Timeout value used: {millis} ms")), "{close}");
        assert_eq!(ids(&stage.drain("jobs")), sent[2..]);
    });
}
