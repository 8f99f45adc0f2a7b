//! Sharding is invisible: what a client has been told holds at once on every other connection.
//! A world runs only until the awaited answer arrives, so other shards may be far behind.

use leveret::wire::{Method, ReplyCode};
use rand::prelude::*;

use crate::{
    in_process::{
        client::Incoming,
        methods::{self, CLOSE_CHANNEL, CLOSE_CONNECTION, Declare, SELECT_CONFIRMS},
        world::ClientId,
    },
    seeded::{Dice, Simulation, magnitude, simulate},
};

const SEED_COUNT: u64 = 100;
const QUEUES: [&str; 3] = ["a", "b", "c"];

/// Spreads the queues over the shards, binds them to `amq.fanout`, and returns two clients.
fn set_up(world: &mut Simulation, dice: &mut Dice) -> [ClientId; 2] {
    let declarer = world.connect_anywhere(dice);
    for queue in QUEUES {
        world.call(declarer, methods::declare(queue, Declare::Shared));
        world.call(declarer, methods::bind(queue, "amq.fanout", ""));
    }
    [(); 2].map(|()| world.connect_anywhere(dice))
}

/// Sends some messages to every queue, and returns their bodies.
fn publish_some(world: &mut Simulation, dice: &mut Dice, publisher: ClientId) -> Vec<Vec<u8>> {
    let count = magnitude(dice, 100);
    let publish = |number| {
        let body = numbered_body(number, world.any_body_len(dice));
        world[publisher].send_message(1, methods::publish("amq.fanout", ""), &body);
        body
    };
    (0..count).map(publish).collect()
}

fn numbered_body(number: usize, padding: usize) -> Vec<u8> {
    [&number.to_be_bytes()[..], &vec![number as u8; padding]].concat()
}

#[track_caller]
fn assert_bodies(messages: &[Incoming], expected: &[Vec<u8>]) {
    assert_eq!(messages.len(), expected.len(), "how many messages there are");
    let wrong = messages.iter().zip(expected).position(|(message, body)| message.body != *body);
    assert_eq!(wrong, None, "the first message out of place");
}

/// Checks that `queue` holds `count` messages, by a get that nothing else precedes.
#[track_caller]
fn assert_get_finds(world: &mut Simulation, client: ClientId, queue: &str, count: usize) {
    let found = match world.call(client, methods::get(queue, true)).method() {
        Method::BasicGetOk { message_count, .. } => message_count as usize + 1,
        _ => 0,
    };
    assert_eq!(found, count, "messages in '{queue}'");
}

fn close_connection(world: &mut Simulation, client: ClientId) {
    world[client].send(0, CLOSE_CONNECTION);
    world.expect(client, "connection.close_ok");
}

#[test]
fn an_answered_bind_or_unbind_holds_for_the_next_publish_elsewhere() {
    simulate(SEED_COUNT, |world, dice| {
        let [binder, publisher] = set_up(world, dice);
        for queue in QUEUES {
            world.call(binder, methods::bind(queue, "amq.direct", "key"));
            world[publisher].send_message(1, methods::publish("amq.direct", "key"), b"routed");
            assert_get_finds(world, publisher, queue, 1);
            world.call(binder, methods::unbind(queue, "amq.direct", "key"));
            world[publisher].send_message(1, methods::publish("amq.direct", "key"), b"returned");
            world.expect(publisher, "basic.return");
        }
    });
}

#[test]
fn confirmed_publishes_are_seen_by_the_next_get_anywhere() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, getter] = set_up(world, dice);
        world.call(publisher, SELECT_CONFIRMS);
        let count = publish_some(world, dice, publisher).len();
        while !matches!(world.expect(publisher, "basic.ack").method(),
            Method::BasicAck { delivery_tag, .. } if delivery_tag == count as u64)
        {}
        QUEUES.iter().for_each(|queue| assert_get_finds(world, getter, queue, count));
    });
}

#[test]
fn committed_publishes_are_seen_by_the_next_get_anywhere() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, getter] = set_up(world, dice);
        world.call(publisher, Method::TxSelect);
        let count = publish_some(world, dice, publisher).len();
        world.call(publisher, Method::TxCommit);
        QUEUES.iter().for_each(|queue| assert_get_finds(world, getter, queue, count));
    });
}

#[test]
fn get_purge_and_delete_do_not_overtake_publishes() {
    simulate(SEED_COUNT, |world, dice| {
        let ([client, _], mut queues) = (set_up(world, dice), QUEUES);
        queues.shuffle(dice);
        let mut count = publish_some(world, dice, client).len();
        assert_get_finds(world, client, queues[0], count);
        count += publish_some(world, dice, client).len();
        let purged = world.call(client, methods::purge(queues[1]));
        assert_eq!(purged.method(), Method::QueuePurgeOk { message_count: count as u32 });
        count += publish_some(world, dice, client).len();
        let deleted = world.call(client, methods::delete(queues[2]));
        assert_eq!(deleted.method(), Method::QueueDeleteOk { message_count: count as u32 });
    });
}

#[test]
fn publishes_are_in_their_queues_by_close_ok() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, getter] = set_up(world, dice);
        let count = publish_some(world, dice, publisher).len();
        if dice.random() {
            world.call(publisher, CLOSE_CHANNEL);
        } else {
            close_connection(world, publisher);
        }
        QUEUES.iter().for_each(|queue| assert_get_finds(world, getter, queue, count));
    });
}

#[test]
fn publishes_that_reached_the_socket_survive_a_hang_up() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, getter] = set_up(world, dice);
        let bodies = publish_some(world, dice, publisher);
        while world[publisher].has_unsent() {
            world.step();
        }
        world.hang_up(publisher);
        world.settle();
        QUEUES.iter().for_each(|queue| assert_bodies(&world.drain(getter, queue), &bodies));
    });
}

#[test]
fn unacknowledged_messages_are_back_in_order_by_close_ok() {
    simulate(SEED_COUNT, |world, dice| {
        let [consumer, other] = set_up(world, dice);
        let bodies = publish_some(world, dice, other);
        assert_eq!(world.counts(other, "a").0, bodies.len());
        world.call(consumer, methods::qos(dice.random_range(0..20), dice.random()));
        world.call(consumer, methods::consume("a", "tag", false));
        world[consumer].send(1, CLOSE_CHANNEL);
        while world.receive(consumer).method() != Method::ChannelCloseOk {}
        assert_bodies(&world.drain(other, "a"), &bodies);
    });
}

#[test]
fn a_channels_messages_reach_each_queue_in_order_by_any_route() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, consumer] = set_up(world, dice);
        world.call(consumer, methods::consume(QUEUES[0], "tag", true));
        let mut expected = QUEUES.map(|_| Vec::new());
        for number in 0..200 {
            let body = numbered_body(number, world.any_body_len(dice));
            let (method, targets) = match dice.random_range(0..=QUEUES.len()) {
                at if at < QUEUES.len() => (methods::publish("", QUEUES[at]), at..at + 1),
                all => (methods::publish("amq.fanout", ""), 0..all),
            };
            world[publisher].send_message(1, method, &body);
            expected[targets].iter_mut().for_each(|bodies| bodies.push(body.clone()));
        }
        for (queue, bodies) in QUEUES.iter().zip(&expected).skip(1) {
            assert_bodies(&world.drain(publisher, queue), bodies);
        }
        world.settle();
        assert_bodies(world[consumer].inbox.make_contiguous(), &expected[0]);
    });
}

#[test]
fn nothing_is_delivered_after_cancel_ok_and_nothing_is_lost() {
    simulate(SEED_COUNT, |world, dice| {
        let [publisher, consumer] = set_up(world, dice);
        world.call(consumer, methods::consume("a", "tag", dice.random()));
        let bodies = publish_some(world, dice, publisher);
        let before_cancel = dice.random_range(0..bodies.len());
        let mut messages: Vec<_> = (0..before_cancel).map(|_| world.receive(consumer)).collect();
        world[consumer].send(1, methods::cancel("tag"));
        let received = std::iter::repeat_with(|| world.receive(consumer));
        messages.extend(received.take_while(|it| !methods::answers(&it.method(), "basic.cancel")));
        world.settle();
        assert_eq!(world[consumer].inbox.front(), None);
        messages.extend(world.drain(publisher, "a"));
        assert_bodies(&messages, &bodies);
    });
}

#[test]
fn one_of_two_exclusive_declares_wins_and_close_ok_frees_the_name() {
    simulate(SEED_COUNT, |world, dice| {
        let declare = methods::declare("mine", Declare::Exclusive);
        let rivals = [(); 2].map(|()| world.connect_anywhere(dice));
        let heir = world.connect_anywhere(dice);
        for rival in rivals {
            // The declare waits behind this, and so may meet a topology that is out of date.
            world[rival].send(1, methods::declare("shared", Declare::Shared));
            world[rival].send(1, declare);
        }
        let has_won = rivals.map(|rival| {
            world.expect(rival, "queue.declare_ok");
            match world.receive(rival).method() {
                Method::QueueDeclareOk { .. } => true,
                Method::ChannelClose { reply_code, .. } => {
                    assert_eq!(reply_code, ReplyCode::ResourceLocked as u16);
                    false
                }
                other => panic!("a declare got {other}"),
            }
        });
        assert_ne!(has_won[0], has_won[1]);
        close_connection(world, rivals[usize::from(has_won[1])]);
        world.call(heir, declare);
    });
}

#[test]
fn an_auto_delete_queue_is_gone_by_its_last_cancel_ok() {
    simulate(SEED_COUNT, |world, dice| {
        let [consumer, publisher] = set_up(world, dice);
        world.call(publisher, methods::declare("brief", Declare::AutoDelete));
        world.call(consumer, methods::consume("brief", "tag", true));
        world.call(consumer, if dice.random() { methods::cancel("tag") } else { CLOSE_CHANNEL });
        world[publisher].send_message(1, methods::publish("", "brief"), b"late");
        world.expect(publisher, "basic.return");
    });
}
