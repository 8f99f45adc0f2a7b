//! The methods that clients send most, with their usual fields filled in.

use leveret::wire::{Method, Table};

pub const CLOSE_CHANNEL: Method =
    Method::ChannelClose { reply_code: 200, reply_text: b"", class_id: 0, method_id: 0 };
pub const CLOSE_CONNECTION: Method =
    Method::ConnectionClose { reply_code: 200, reply_text: b"", class_id: 0, method_id: 0 };
pub const SELECT_CONFIRMS: Method = Method::ConfirmSelect { no_wait: false };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declare {
    Shared,
    Exclusive,
    AutoDelete,
    Passive,
}

pub fn declare(queue: &str, how: Declare) -> Method<'_> {
    Method::QueueDeclare {
        queue: queue.as_bytes(),
        passive: how == Declare::Passive,
        durable: true,
        exclusive: how == Declare::Exclusive,
        auto_delete: how == Declare::AutoDelete,
        no_wait: false,
        arguments: Table::default(),
    }
}

pub fn bind<'a>(queue: &'a str, exchange: &'a str, key: &'a str) -> Method<'a> {
    let [queue, exchange, routing_key] = [queue, exchange, key].map(str::as_bytes);
    Method::QueueBind { queue, exchange, routing_key, no_wait: false, arguments: Table::default() }
}

pub fn unbind<'a>(queue: &'a str, exchange: &'a str, key: &'a str) -> Method<'a> {
    let [queue, exchange, routing_key] = [queue, exchange, key].map(str::as_bytes);
    Method::QueueUnbind { queue, exchange, routing_key, arguments: Table::default() }
}

pub fn purge(queue: &str) -> Method<'_> {
    Method::QueuePurge { queue: queue.as_bytes(), no_wait: false }
}

pub fn delete(queue: &str) -> Method<'_> {
    let queue = queue.as_bytes();
    Method::QueueDelete { queue, if_unused: false, if_empty: false, no_wait: false }
}

/// Always mandatory, so that a message without a route shows.
pub fn publish<'a>(exchange: &'a str, key: &'a str) -> Method<'a> {
    let [exchange, routing_key] = [exchange, key].map(str::as_bytes);
    Method::BasicPublish { exchange, routing_key, mandatory: true, immediate: false }
}

pub fn qos(prefetch_count: u16, global: bool) -> Method<'static> {
    Method::BasicQos { prefetch_size: 0, prefetch_count, global }
}

pub fn consume<'a>(queue: &'a str, tag: &'a str, no_ack: bool) -> Method<'a> {
    Method::BasicConsume {
        queue: queue.as_bytes(),
        consumer_tag: tag.as_bytes(),
        no_local: false,
        no_ack,
        exclusive: false,
        no_wait: false,
        arguments: Table::default(),
    }
}

pub fn cancel(tag: &str) -> Method<'_> {
    Method::BasicCancel { consumer_tag: tag.as_bytes(), no_wait: false }
}

pub fn get(queue: &str, no_ack: bool) -> Method<'_> {
    Method::BasicGet { queue: queue.as_bytes(), no_ack }
}

/// Whether `reply` is a successful answer to `request`.
pub fn answers(reply: &Method<'_>, request: &str) -> bool {
    let name = reply.to_string();
    name.strip_prefix(request).is_some_and(|rest| rest == "_ok" || rest == "_empty")
}
