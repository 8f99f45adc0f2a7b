//! The plainest form of each method. Tests set other flags with struct update syntax.

use super::*;

pub fn declare_queue(name: &str) -> queue::Declare {
    queue::Declare { queue: name.into(), ..Default::default() }
}

pub fn declare_exclusive(name: &str) -> queue::Declare {
    queue::Declare { exclusive: true, ..declare_queue(name) }
}

pub fn inspect_queue(name: &str) -> queue::Declare {
    queue::Declare { passive: true, ..declare_queue(name) }
}

pub fn purge(name: &str) -> queue::Purge {
    queue::Purge { queue: name.into(), nowait: false }
}

pub fn delete_queue(name: &str) -> queue::Delete {
    queue::Delete { queue: name.into(), ..Default::default() }
}

pub fn declare_exchange(name: &str, kind: &str) -> exchange::Declare {
    exchange::Declare { exchange: name.into(), kind: kind.into(), ..Default::default() }
}

pub fn inspect_exchange(name: &str) -> exchange::Declare {
    exchange::Declare { passive: true, ..declare_exchange(name, "") }
}

pub fn delete_exchange(name: &str) -> exchange::Delete {
    exchange::Delete { exchange: name.into(), ..Default::default() }
}

pub fn bind(queue: &str, exchange: &str, key: &str) -> queue::Bind {
    let (queue, exchange, routing_key) = (queue.into(), exchange.into(), key.into());
    queue::Bind { queue, exchange, routing_key, ..Default::default() }
}

pub fn unbind(queue: &str, exchange: &str, key: &str) -> queue::Unbind {
    let (queue, exchange, routing_key) = (queue.into(), exchange.into(), key.into());
    queue::Unbind { queue, exchange, routing_key, ..Default::default() }
}

pub fn bind_exchange(destination: &str, source: &str, key: &str) -> exchange::Bind {
    let (destination, source, routing_key) = (destination.into(), source.into(), key.into());
    exchange::Bind { destination, source, routing_key, ..Default::default() }
}

pub fn unbind_exchange(destination: &str, source: &str, key: &str) -> exchange::Unbind {
    let (destination, source, routing_key) = (destination.into(), source.into(), key.into());
    exchange::Unbind { destination, source, routing_key, ..Default::default() }
}

/// The method alone, for tests that send the content frames themselves.
pub fn start_publish(exchange: &str, key: &str) -> basic::Publish {
    basic::Publish { exchange: exchange.into(), routing_key: key.into(), ..Default::default() }
}

pub fn publish(exchange: &str, key: &str, body: impl AsRef<[u8]>) -> Message {
    Message {
        method: start_publish(exchange, key),
        properties: BasicProperties::default(),
        body: body.as_ref().to_vec(),
    }
}

pub fn consume(queue: &str) -> basic::Consume {
    basic::Consume { queue: queue.into(), ..Default::default() }
}

pub fn consume_as(queue: &str, tag: &str) -> basic::Consume {
    basic::Consume { consumer_tag: tag.into(), ..consume(queue) }
}

pub fn consume_no_ack(queue: &str) -> basic::Consume {
    basic::Consume { no_ack: true, ..consume(queue) }
}

pub fn cancel(tag: &str) -> basic::Cancel {
    basic::Cancel { consumer_tag: tag.into(), nowait: false }
}

pub fn get(queue: &str) -> basic::Get {
    basic::Get { queue: queue.into(), no_ack: false }
}

pub fn ack(delivery_tag: u64) -> basic::Ack {
    basic::Ack { delivery_tag, multiple: false }
}

pub fn ack_through(delivery_tag: u64) -> basic::Ack {
    basic::Ack { delivery_tag, multiple: true }
}

pub fn requeue(delivery_tag: u64) -> basic::Nack {
    basic::Nack { delivery_tag, multiple: false, requeue: true }
}

pub fn requeue_through(delivery_tag: u64) -> basic::Nack {
    basic::Nack { multiple: true, ..requeue(delivery_tag) }
}

pub fn consumer_prefetch(prefetch_count: u16) -> basic::Qos {
    basic::Qos { prefetch_count, global: false }
}

pub fn channel_prefetch(prefetch_count: u16) -> basic::Qos {
    basic::Qos { prefetch_count, global: true }
}

pub fn select_confirms() -> confirm::Select {
    confirm::Select { nowait: false }
}

pub fn close_channel() -> channel::Close {
    channel::Close { reply_code: 200, ..Default::default() }
}

pub fn close_connection() -> connection::Close {
    connection::Close { reply_code: 200, ..Default::default() }
}

/// A PLAIN login by a client with the capabilities that RabbitMQ's own clients announce.
pub fn plain_login(user: &str, password: &str) -> connection::StartOk {
    let capabilities = table(&[
        ("authentication_failure_close", true.into()),
        ("consumer_cancel_notify", true.into()),
    ]);
    connection::StartOk {
        client_properties: table(&[("capabilities", capabilities.into())]),
        mechanism: "PLAIN".into(),
        response: format!("\0{user}\0{password}").into(),
        locale: "en_US".into(),
    }
}

/// Accepts the broker's limits and turns heartbeats off.
pub fn default_tuning() -> connection::TuneOk {
    connection::TuneOk { channel_max: 2047, frame_max: DEFAULT_FRAME_MAX as u32, heartbeat: 0 }
}

pub fn open_vhost(name: &str) -> connection::Open {
    connection::Open { virtual_host: name.into() }
}
