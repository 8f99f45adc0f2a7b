//! Publishers that never pause, against paged queues that are to get rid of their first messages.

use leveret::{
    connection::limits::FRAME_MAX,
    queue::MILLISECOND,
    store::Settings,
    wire::{Method, Properties, TableBuf},
};

use super::stage::{Argument, dead_letters_to, declaration, delaying_exchange, number};
use crate::in_process::{
    client,
    disk::MemoryDisk,
    methods,
    world::{Prompt, World},
};

const BODY_BYTES: usize = 4000;
/// What a limit allows, which is more than the memory holds.
const KEPT: u64 = 200;
/// The clock moves a millisecond with each step of the world.
const LIFE_MILLIS: u64 = 6;
const PUBLISHERS: usize = 3;
const FLOOD_BYTES: usize = 60 << 20;

/// Declares `jobs`, with a dead-letter queue that is paged and limited too.
fn world_with(arguments: &[Argument<'_>], has_outlet: bool) -> World {
    let settings = Settings { file_bytes: 1 << 18, memory_bytes: 1 << 19, ..Settings::default() };
    let mut world = World::open(1, Prompt::default(), MemoryDisk::new(0), settings);
    let (client, outlet) = (world.connect(0), dead_letters_to("dead"));
    let jobs = arguments.iter().chain(outlet.iter().filter(|_| has_outlet)).copied().collect();
    world.call(client, declaration("jobs", &jobs));
    world.call(client, declaration("dead", &TableBuf::from_iter([number("x-max-length", KEPT)])));
    world
}

/// Checks that most of the flood is never on the disk at once, and that all of it is taken.
#[track_caller]
fn flood(world: &mut World, method: Method<'_>, properties: Properties<'_>) {
    let message = client::message(1, method, properties, &[0; BODY_BYTES], FRAME_MAX);
    let publishers = [(); PUBLISHERS].map(|()| world.connect(0));
    for id in publishers {
        world[id].send_bytes(&message.repeat(FLOOD_BYTES / PUBLISHERS / message.len()));
    }
    let mut most = 0;
    while world.step() {
        world.now += MILLISECOND;
        most = most.max(world.disk.used_bytes());
    }
    assert!(most < FLOOD_BYTES / 3, "{most} bytes on disk, with {properties:?}");
    world.pass(LIFE_MILLIS * MILLISECOND);
    for id in publishers {
        assert!(world.counts(id, "jobs").0 as u64 <= KEPT);
    }
}

#[track_caller]
fn flood_each_way(arguments: &[Argument<'_>], properties: Properties<'_>) {
    for (has_outlet, delivery_mode) in [(false, 1), (false, 2), (true, 1), (true, 2)] {
        let properties = Properties { delivery_mode: Some(delivery_mode), ..properties };
        flood(&mut world_with(arguments, has_outlet), methods::publish("", "jobs"), properties);
    }
}

#[test]
fn time_to_live_bounds_the_disk() {
    flood_each_way(&[number("x-message-ttl", LIFE_MILLIS)], Properties::default());
}

#[test]
fn expiration_bounds_the_disk() {
    let millis = LIFE_MILLIS.to_string();
    flood_each_way(&[], Properties { expiration: Some(millis.as_bytes()), ..Default::default() });
}

#[test]
fn length_limit_bounds_the_disk() {
    flood_each_way(&[number("x-max-length", KEPT)], Properties::default());
}

#[test]
fn byte_limit_bounds_the_disk() {
    let limit = number("x-max-length-bytes", KEPT * BODY_BYTES as u64);
    flood_each_way(&[limit], Properties::default());
}

#[test]
fn delay_bounds_the_disk() {
    let mut world = world_with(&[number("x-max-length", KEPT)], false);
    let client = world.connect(0);
    world.call(client, delaying_exchange("later"));
    world.call(client, methods::bind("jobs", "later", ""));
    let headers = TableBuf::from_iter([number("x-delay", LIFE_MILLIS)]);
    let properties = Properties { headers: Some(headers.as_table()), ..Properties::default() };
    flood(&mut world, methods::publish("later", ""), properties);
}
