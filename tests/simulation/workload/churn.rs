//! Changes to the fleeting queues and exchanges. There are few names, so that clients collide.

use leveret::{
    routing::ExchangeKind,
    wire::{Method, Table},
};
use rand::prelude::*;

use super::{FLEETING_QUEUES, channel::Channel};
use crate::{
    in_process::methods::{self, Declare},
    seeded::{Dice, pick},
};

pub const FLEETING_EXCHANGES: [&str; 4] =
    ["fleeting-direct", "fleeting-fanout", "fleeting-topic", "fleeting-headers"];

pub fn change_topology(channel: &mut Channel, dice: &mut Dice) {
    let queue = pick(dice, &FLEETING_QUEUES);
    let [exchange, other] = [(); 2].map(|()| declare_any_exchange(channel, dice));
    usually_declare(channel, queue, dice);
    let key = pick(dice, &["key", "#"]);
    let [source, destination, routing_key] = [exchange, other, key].map(str::as_bytes);
    let (no_wait, arguments) = (false, Table::default());
    let (if_unused, if_empty) = (dice.random_ratio(1, 5), dice.random_ratio(1, 5));
    channel.ask(match dice.random_range(0..12) {
        0..3 => Method::QueueDelete { queue: queue.as_bytes(), if_unused, if_empty, no_wait },
        3 => methods::purge(queue),
        4 => methods::unbind(queue, exchange, key),
        5 => Method::ExchangeDelete { exchange: source, if_unused, no_wait },
        6 => Method::ExchangeUnbind { destination, source, routing_key, no_wait, arguments },
        7..9 => Method::ExchangeBind { destination, source, routing_key, no_wait, arguments },
        _ => methods::bind(queue, exchange, key),
    });
}

/// Declares a fleeting queue, mostly as others do, so that its next use tends to succeed.
pub fn usually_declare(channel: &mut Channel, queue: &str, dice: &mut Dice) {
    let Some(index) = FLEETING_QUEUES.iter().position(|&name| name == queue) else { return };
    let how = match dice.random_range(0..20) {
        0..2 => return,
        2 => Declare::Exclusive,
        3 => Declare::Passive,
        _ if index == 0 => Declare::AutoDelete,
        _ => Declare::Shared,
    };
    channel.ask(methods::declare(queue, how));
}

fn declare_any_exchange(channel: &mut Channel, dice: &mut Dice) -> &'static str {
    let index = dice.random_range(0..FLEETING_EXCHANGES.len());
    channel.ask(Method::ExchangeDeclare {
        exchange: FLEETING_EXCHANGES[index].as_bytes(),
        kind: ExchangeKind::STANDARD[index].name().as_bytes(),
        passive: false,
        durable: false,
        auto_delete: index.is_multiple_of(2),
        internal: false,
        no_wait: false,
        arguments: Table::default(),
    });
    FLEETING_EXCHANGES[index]
}
