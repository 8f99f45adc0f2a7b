//! Well-formed AMQP that reaches most features, from which the seeds are made.

use leveret::{
    connection::limits::FRAME_MIN,
    queue::{Label, Marks, Run, Span},
    wire::{ArrayBuf, Method, Properties, Table, TableBuf, Value},
};

use crate::in_process::{
    client,
    methods::{self, Declare},
    world::{Login, World},
};

pub const QUEUES: [&str; 4] = ["plain", "limited", "ranked", "quorum"];
const EXCHANGES: [&str; 4] = ["topic", "headers", "x-consistent-hash", "x-delayed-message"];
const BODY: &[u8] = b"body";

pub fn frames_of<'a>(methods: impl IntoIterator<Item = Method<'a>>) -> Vec<u8> {
    let mut frames = Vec::new();
    methods.into_iter().for_each(|method| method.encode(1, &mut frames));
    frames
}

pub fn headers() -> TableBuf {
    let keys = ArrayBuf::from_iter(["ranked".into()]);
    let death =
        [("queue", "limited".into()), ("reason", "expired".into()), ("count", Value::U8(1))];
    let death = TableBuf::from_iter(death);
    let deaths = ArrayBuf::from_iter([Value::Table(death.as_table()), Value::Void]);
    TableBuf::from_iter([
        ("BCC", keys.as_value()),
        ("x-death", deaths.as_value()),
        ("x-delay", Value::I32(1500)),
        ("d", Value::Decimal { scale: 2, digits: 7 }),
        ("f", Value::F32(0.5)),
        ("x", Value::Bytes(b"\xff")),
    ])
}

fn message(exchange: &str, key: &str, is_rich: bool) -> Vec<u8> {
    let (headers, mut it) =
        (headers(), Properties { delivery_mode: Some(2), ..Default::default() });
    if is_rich {
        (it.headers, it.priority, it.expiration) =
            (Some(headers.as_table()), Some(5), Some(&b"9000"[..]));
    }
    client::message(1, methods::publish(exchange, key), it, BODY, FRAME_MIN)
}

pub fn messages(count: u32) -> Vec<u8> {
    (0..count).flat_map(|number| message("", "plain", number == 0)).collect()
}

pub fn run(count: u32) -> Run {
    let (body_bytes, marks) = (count * BODY.len() as u32, Marks::all() - Marks::RETURNED);
    let label = Label { count, body_bytes, persistent: true, marks, published_at: 0 };
    label.on(Span::copy_of(&messages(count)))
}

pub fn declarations() -> Vec<u8> {
    let dead_letters = [("x-dead-letter-exchange", Value::from("topic"))];
    let arguments: [&[(&str, Value)]; 4] = [
        &[],
        &[
            ("x-max-length-bytes", Value::U8(9)),
            ("x-message-ttl", Value::I32(3000)),
            dead_letters[0],
        ],
        &[("x-max-priority", Value::U8(9)), ("x-single-active-consumer", Value::Bool(true))],
        &[("x-queue-type", "quorum".into()), ("x-delivery-limit", Value::U8(1)), dead_letters[0]],
    ];
    let mut frames = Vec::new();
    for ((queue, exchange), own) in QUEUES.into_iter().zip(EXCHANGES).zip(arguments) {
        let own = TableBuf::from_iter(own.iter().copied());
        let delayed = TableBuf::from_iter([("x-delayed-type", "direct".into())]);
        let (passive, exclusive, auto_delete, internal, no_wait) = Default::default();
        frames.extend(frames_of([
            Method::ExchangeDeclare {
                exchange: exchange.as_bytes(),
                kind: exchange.as_bytes(),
                passive,
                durable: true,
                auto_delete,
                internal,
                no_wait,
                arguments: if queue == "quorum" { delayed.as_table() } else { Table::default() },
            },
            Method::QueueDeclare {
                queue: queue.as_bytes(),
                passive,
                durable: true,
                exclusive,
                auto_delete,
                no_wait,
                arguments: own.as_table(),
            },
            methods::bind(queue, exchange, if queue == "plain" { "#" } else { "1" }),
        ]));
    }
    frames
}

pub fn publishes() -> Vec<u8> {
    let to_queues = QUEUES.map(|queue| message("", queue, false).repeat(2));
    [to_queues, EXCHANGES.map(|exchange| message(exchange, "1", true))].concat().concat()
}

/// Takes messages from the queue, and settles them in each way.
pub fn consumption(queue: &str) -> Vec<u8> {
    frames_of([
        methods::get(queue, false),
        Method::BasicReject { delivery_tag: 1, requeue: false },
        methods::qos(2, true),
        methods::consume(queue, "tag", false),
        methods::declare(queue, Declare::Passive),
        Method::BasicNack { delivery_tag: 0, multiple: true, requeue: true },
        Method::BasicRecover { requeue: true },
        Method::BasicAck { delivery_tag: 0, multiple: true },
        methods::cancel("tag"),
        methods::consume(queue, "rest", true),
    ])
}

pub fn removals() -> Vec<u8> {
    let exchange = |name: &'static str| Method::ExchangeDelete {
        exchange: name.as_bytes(),
        if_unused: false,
        no_wait: false,
    };
    let first = [methods::unbind("plain", "topic", "#"), methods::purge("plain")];
    frames_of(first.into_iter().chain(QUEUES.map(methods::delete)).chain(EXCHANGES.map(exchange)))
}

/// Each is a stream of its own, for after the [`declarations`].
pub fn everything() -> Vec<Vec<u8>> {
    let request = Properties { reply_to: Some(b"amq.rabbitmq.reply-to"), ..Properties::default() };
    let consumptions = QUEUES.map(|queue| [publishes(), consumption(queue)].concat());
    let others = [
        [declarations(), frames_of([methods::SELECT_CONFIRMS]), publishes(), removals()].concat(),
        [
            frames_of([Method::TxSelect]),
            messages(2),
            frames_of([Method::TxCommit, Method::TxRollback]),
        ]
        .concat(),
        [
            frames_of([methods::consume("amq.rabbitmq.reply-to", "", true)]),
            client::message(1, methods::publish("", "plain"), request, &[7; 20], 16),
            frames_of([methods::get("plain", true), methods::CLOSE_CHANNEL, Method::ChannelOpen]),
        ]
        .concat(),
    ];
    consumptions.into_iter().chain(others).collect()
}

/// Has a new client send `frames` and leave. It expects nothing, since it may not even get in.
pub fn play(world: &mut World, frames: &[u8]) {
    let client = world.begin_login(0, Login::default());
    world[client].send(1, Method::ChannelOpen);
    world[client].send_bytes(frames);
    world.settle();
    world.hang_up(client);
    world.settle();
}
