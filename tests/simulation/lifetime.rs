//! Who gets a connection, and when the clock ends one.

use leveret::{
    connection::limits::{CLOSE_TIMEOUT, HANDSHAKE_TIMEOUT},
    queue::Nanos,
    queue::SECOND,
    wire::{Method, PROTOCOL_HEADER, ReplyCode, frame},
};
use rand::prelude::*;

use crate::{
    in_process::{
        methods::{self, CLOSE_CONNECTION, Declare},
        world::{ClientId, Login},
    },
    seeded::{Dice, Simulation, simulate},
};

const SEED_COUNT: u64 = 8;

#[track_caller]
fn assert_dropped_after(world: &mut Simulation, client: ClientId, timeout: Nanos) {
    world.pass(timeout - 1);
    assert!(!world[client].remote.is_dropped(), "dropped early");
    world.pass(1);
    assert!(world[client].remote.is_dropped(), "still connected");
}

/// Returns the client and its heartbeat interval.
fn connect_with_heartbeats(world: &mut Simulation, dice: &mut Dice) -> (ClientId, Nanos) {
    let login = Login { heartbeat_seconds: dice.random_range(1..100), ..Login::default() };
    let client = world.connect_with(world.any_shard(dice), login);
    (client, Nanos::from(login.heartbeat_seconds) * SECOND)
}

#[test]
fn heartbeats_keep_an_idle_connection_alive_in_both_directions() {
    simulate(SEED_COUNT, |world, dice| {
        let (client, interval) = connect_with_heartbeats(world, dice);
        for _ in 0..10 {
            world.pass(interval);
            assert_ne!(std::mem::take(&mut world[client].heartbeats_received), 0);
            world[client].send_bytes(&frame::HEARTBEAT);
        }
        world.call(client, methods::qos(1, false));
    });
}

#[test]
fn a_silent_client_is_dropped_in_its_third_interval_and_its_message_requeued() {
    simulate(SEED_COUNT, |world, dice| {
        let (silent, interval) = connect_with_heartbeats(world, dice);
        let other = world.connect_anywhere(dice);
        world.call(other, methods::declare("jobs", Declare::Shared));
        world[silent].send_message(1, methods::publish("", "jobs"), b"job");
        world.call(silent, methods::get("jobs", false));
        world.pass(2 * interval);
        assert_eq!((world.connection_count(), world.counts(other, "jobs").0), (2, 0));
        world.pass(interval);
        assert_eq!((world.connection_count(), world.counts(other, "jobs").0), (1, 1));
    });
}

#[test]
fn without_heartbeats_silence_is_allowed() {
    simulate(SEED_COUNT, |world, dice| {
        let client = world.connect_anywhere(dice);
        world.pass(24 * 3600 * SECOND);
        assert_eq!(world[client].heartbeats_received, 0);
        world.call(client, methods::qos(1, false));
    });
}

#[test]
fn a_handshake_times_out_however_it_drags_on() {
    simulate(SEED_COUNT, |world, dice| {
        let client = world.dial(world.any_shard(dice), Login::default());
        let delay = dice.random_range(0..HANDSHAKE_TIMEOUT);
        world.pass(delay);
        world[client].send_bytes(&PROTOCOL_HEADER[..4 * dice.random_range(0..=2)]);
        assert_dropped_after(world, client, HANDSHAKE_TIMEOUT - delay);
    });
}

#[test]
fn an_unanswered_close_times_out() {
    simulate(SEED_COUNT, |world, dice| {
        let client = world.connect_anywhere(dice);
        world[client].send(1, Method::ChannelOpen);
        world.expect(client, "connection.close");
        assert_dropped_after(world, client, CLOSE_TIMEOUT);
    });
}

#[test]
fn a_client_that_stays_after_close_ok_is_dropped() {
    simulate(SEED_COUNT, |world, dice| {
        let client = world.connect_anywhere(dice);
        world[client].send(0, CLOSE_CONNECTION);
        world.expect(client, "connection.close_ok");
        world.settle();
        assert!(!world[client].remote.is_finished(), "the client hangs up first");
        assert_dropped_after(world, client, CLOSE_TIMEOUT);
    });
}

#[test]
fn guest_is_let_in_from_loopback_only() {
    simulate(SEED_COUNT, |world, dice| {
        let login = |from: &str| Login { from: from.parse().unwrap(), ..Login::default() };
        for from in ["127.0.0.1:1", "127.1.2.3:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            world.connect_with(world.any_shard(dice), login(from));
        }
        for from in ["192.0.2.1:1", "[2001:db8::1]:1", "[::ffff:192.0.2.1]:1"] {
            let client = world.begin_login(world.any_shard(dice), login(from));
            world.expect(client, "connection.start");
            let close = world.receive(client);
            let is_refused = matches!(close.method(), Method::ConnectionClose { reply_code, .. }
                if reply_code == ReplyCode::AccessRefused as u16);
            assert!(is_refused, "{from} got {close:?}");
            world.settle();
            assert_eq!(world[client].inbox.front(), None, "the rest of the handshake went on");
        }
    });
}
