//! A broker with little memory that can be restarted, and one client of it.

use std::{panic::RefUnwindSafe, sync::LazyLock};

use leveret::{
    queue::{MILLISECOND, Nanos, SECOND},
    store::Settings,
    wire::{Method, Properties, TableBuf, Value},
};
use rand::prelude::*;

use crate::{
    in_process::{
        client::{self, Incoming},
        disk::MemoryDisk,
        methods,
        world::ClientId,
    },
    seeded::{Dice, Simulation, each_seed, magnitude, pick},
};

pub type Id = u32;
pub type Argument<'a> = (&'a str, Value<'a>);

pub const QUORUM: Argument = ("x-queue-type", Value::Str(b"quorum"));
pub const REFUSING: Argument = ("x-overflow", Value::Str(b"reject-publish"));
pub const INSISTENT: [Argument; 3] =
    [QUORUM, REFUSING, ("x-dead-letter-strategy", Value::Str(b"at-least-once"))];
/// Clocks start within some years from here.
const YEAR_2027: Nanos = 1_800_000_000 * SECOND;

pub fn number(name: &str, value: u64) -> Argument<'_> {
    (name, Value::I64(value as i64))
}

pub fn dead_letters_to(queue: &str) -> [Argument<'_>; 2] {
    [("x-dead-letter-exchange", "".into()), ("x-dead-letter-routing-key", queue.into())]
}

pub fn declaration<'a>(queue: &'a str, arguments: &'a TableBuf) -> Method<'a> {
    Method::QueueDeclare {
        queue: queue.as_bytes(),
        passive: false,
        durable: true,
        exclusive: false,
        auto_delete: false,
        no_wait: false,
        arguments: arguments.as_table(),
    }
}

pub fn delaying_exchange(exchange: &str) -> Method<'_> {
    static ARGUMENTS: LazyLock<TableBuf> =
        LazyLock::new(|| TableBuf::from_iter([("x-delayed-type", "fanout".into())]));
    Method::ExchangeDeclare {
        exchange: exchange.as_bytes(),
        kind: b"x-delayed-message",
        passive: false,
        durable: true,
        auto_delete: false,
        internal: false,
        no_wait: false,
        arguments: ARGUMENTS.as_table(),
    }
}

/// A message whose body starts with its id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Letter {
    pub id: Id,
    pub len: usize,
    pub is_persistent: bool,
    pub priority: Option<u8>,
    pub expiration_millis: Option<u64>,
    pub delay_millis: Option<u64>,
}

pub fn id_of(message: &Incoming) -> Id {
    Id::from_le_bytes(*message.body.first_chunk().expect("an id"))
}

pub fn ids(messages: &[Incoming]) -> Vec<Id> {
    messages.iter().map(id_of).collect()
}

pub fn header<'a>(message: &'a Incoming, name: &str) -> Option<Value<'a>> {
    message.header().properties.headers?.get(name)
}

/// Each entry of `x-death`, written `QUEUE REASON COUNT`.
pub fn deaths(message: &Incoming) -> Vec<String> {
    let describe = |entry| {
        let Value::Table(entry) = entry else { panic!("{entry} is no table") };
        ["queue", "reason", "count"].map(|name| entry.get(name).unwrap().to_string()).join(" ")
    };
    let headers = message.header().properties.headers.unwrap_or_default();
    headers.members("x-death").map(describe).collect()
}

pub struct Stage {
    pub world: Simulation,
    pub dice: Dice,
    pub client: ClientId,
    next_id: Id,
}

pub fn stage(usual_seed_count: u64, test: impl Fn(&mut Stage) + RefUnwindSafe) {
    each_seed(usual_seed_count, |dice| {
        let now = YEAR_2027 + dice.random_range(0..1 << 37) * MILLISECOND;
        let mut world = start(MemoryDisk::new(dice.random()), now, dice);
        let client = world.connect_anywhere(dice);
        test(&mut Stage { world, dice: Dice::from_rng(dice), client, next_id: 0 });
    });
}

fn start(disk: MemoryDisk, now: Nanos, dice: &mut Dice) -> Simulation {
    let settings = Settings {
        file_bytes: pick(dice, &[1 << 12, 1 << 14, 1 << 16]),
        max_small_records: pick(dice, &[0, 100]),
        memory_bytes: pick(dice, &[1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 25]),
    };
    let mut world = Simulation::with_settings(disk, settings, dice);
    world.schedule.most_bytes = world.schedule.most_bytes.max(1 << 12);
    world.now = now;
    world
}

impl Stage {
    pub fn call(&mut self, method: Method<'_>) -> Incoming {
        self.world.call(self.client, method)
    }

    pub fn send(&mut self, method: Method<'_>) {
        self.world[self.client].send(1, method);
    }

    pub fn declare(&mut self, queue: &str, arguments: &[Argument<'_>]) {
        self.call(declaration(queue, &arguments.iter().copied().collect()));
    }

    /// Declares a delaying exchange that leads to `queue`.
    pub fn declare_delaying(&mut self, exchange: &str, queue: &str) {
        self.call(delaying_exchange(exchange));
        self.call(methods::bind(queue, exchange, ""));
    }

    /// A new persistent one.
    pub fn letter(&mut self) -> Letter {
        self.next_id += 1;
        let len = size_of::<Id>() + magnitude(&mut self.dice, 600);
        Letter { id: self.next_id, len, is_persistent: true, ..Letter::default() }
    }

    pub fn publish(&mut self, exchange: &str, key: &str, letter: Letter) {
        let expiration = letter.expiration_millis.map(|millis| millis.to_string());
        let headers = letter.delay_millis.map(|it| TableBuf::from_iter([number("x-delay", it)]));
        let properties = Properties {
            delivery_mode: letter.is_persistent.then_some(2),
            priority: letter.priority,
            expiration: expiration.as_deref().map(str::as_bytes),
            headers: headers.as_ref().map(TableBuf::as_table),
            ..Properties::default()
        };
        let mut body = letter.id.to_le_bytes().to_vec();
        body.resize(letter.len, 0);
        let (client, method) = (&mut self.world[self.client], methods::publish(exchange, key));
        client.send_bytes(&client::message(1, method, properties, &body, client.frame_max));
    }

    /// Publishes new persistent messages.
    pub fn fill(&mut self, queue: &str, count: usize) -> Vec<Id> {
        let publish = |_| {
            let letter = self.letter();
            self.publish("", queue, letter);
            letter.id
        };
        (0..count).map(publish).collect()
    }

    /// The next message and its delivery tag.
    pub fn get(&mut self, queue: &str) -> Option<(Incoming, u64)> {
        let message = self.call(methods::get(queue, false));
        let Method::BasicGetOk { delivery_tag, .. } = message.method() else { return None };
        Some((message, delivery_tag))
    }

    pub fn ready(&mut self, queue: &str) -> usize {
        self.world.settle();
        self.world.counts(self.client, queue).0
    }

    pub fn drain(&mut self, queue: &str) -> Vec<Incoming> {
        self.world.settle();
        self.world.drain(self.client, queue)
    }

    pub fn pass_millis(&mut self, millis: u64) {
        self.world.pass(millis * MILLISECOND);
    }

    /// Makes some moves, but leaves work under way.
    pub fn linger(&mut self, most_steps: usize) {
        for _ in 0..magnitude(&mut self.dice, most_steps) {
            self.world.step();
        }
    }

    /// Stops as the server does, whatever is under way, and starts again after `pause_millis`.
    pub fn restart(&mut self, pause_millis: u64) {
        let world = &mut self.world;
        world.shards.iter_mut().for_each(|shard| shard.close_all("shutdown"));
        world.run_until(|world| !world.shards.iter().any(|it| it.has_active_connections()));
        // Each shard is asked only until it has once said that it is done.
        let mut busy: Vec<_> = (0..world.shards.len()).collect();
        world.shards.iter_mut().for_each(|shard| shard.stop_forwarding());
        while !busy.is_empty() {
            let has_moved = world.step();
            busy.retain(|&at| world.shards[at].is_forwarding());
            assert!(has_moved || busy.is_empty(), "the stop hangs");
        }
        world.shards.iter_mut().for_each(|shard| shard.close_store());
        world.run_until(Simulation::has_closed_store);
        assert!(world.has_closed_store());
        self.start_on(self.world.disk.after_power_loss(), pause_millis);
    }

    pub fn lose_power(&mut self, pause_millis: u64) {
        self.start_on(self.world.disk.after_power_loss(), pause_millis);
    }

    fn start_on(&mut self, disk: MemoryDisk, pause_millis: u64) {
        self.world = start(disk, self.world.now + pause_millis * MILLISECOND, &mut self.dice);
        self.client = self.world.connect_anywhere(&mut self.dice);
    }
}
