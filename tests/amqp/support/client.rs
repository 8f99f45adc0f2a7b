//! lapin, an ordinary client library, behind calls that block under a time limit.

use std::fmt::Debug;
use std::sync::LazyLock;

use futures_lite::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicGetOptions, BasicPublishOptions};
use lapin::{Channel, Connection, Consumer, ExchangeKind, PublisherConfirm};
use tokio::runtime::Runtime;

use super::*;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub trait Wait<T, E: Debug>: Future<Output = Result<T, E>> + Sized {
    /// Blocks until the call succeeds.
    #[track_caller]
    fn wait(self) -> T {
        let outcome = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self).await });
        outcome.expect("an answer in time").unwrap()
    }
}

impl<T, E: Debug, F: Future<Output = Result<T, E>>> Wait<T, E> for F {}

#[track_caller]
pub fn next_delivery(consumer: &mut Consumer) -> Delivery {
    consumer.try_next().wait().expect("a running consumer")
}

/// A connection with one channel.
pub struct Client<'a> {
    broker: &'a Broker,
    pub channel: Channel,
    pub connection: Connection,
}

impl Broker {
    pub fn client(&self) -> Client<'_> {
        let connection = Connection::connect_uri(self.uri.clone(), Default::default()).wait();
        Client { broker: self, channel: connection.create_channel().wait(), connection }
    }
}

impl Client<'_> {
    pub fn queue(&self) -> String {
        let name = self.broker.name();
        let (options, arguments) = Default::default();
        self.channel.queue_declare(name.as_str().into(), options, arguments).wait();
        name
    }

    pub fn exchange(&self, kind: ExchangeKind) -> String {
        let name = self.broker.name();
        let (options, arguments) = Default::default();
        self.channel.exchange_declare(name.as_str().into(), kind, options, arguments).wait();
        name
    }

    pub fn bind(&self, queue: &str, exchange: &str, key: &str, arguments: FieldTable) {
        let options = Default::default();
        self.channel
            .queue_bind(queue.into(), exchange.into(), key.into(), options, arguments)
            .wait();
    }

    /// Declares a queue and binds it with each of `keys`.
    pub fn bound_queue(&self, exchange: &str, keys: &[&str]) -> String {
        let queue = self.queue();
        for key in keys {
            self.bind(&queue, exchange, key, FieldTable::default());
        }
        queue
    }

    pub fn bind_exchange(&self, destination: &str, source: &str, key: &str) {
        let (options, arguments) = Default::default();
        let (destination, source) = (destination.into(), source.into());
        self.channel.exchange_bind(destination, source, key.into(), options, arguments).wait();
    }

    pub fn send(&self, message: Message) -> PublisherConfirm {
        let Message { method, properties, body } = message;
        let options = BasicPublishOptions { mandatory: method.mandatory, immediate: false };
        let (exchange, key) = (method.exchange, method.routing_key);
        self.channel.basic_publish(exchange, key, options, &body, properties).wait()
    }

    /// Publishes one message for each key, with the key as its body.
    pub fn send_keys(&self, exchange: &str, keys: &[&str]) {
        for key in keys {
            self.send(publish(exchange, key, key));
        }
    }

    pub fn consume(&self, queue: &str) -> Consumer {
        let (options, arguments) = Default::default();
        self.channel.basic_consume(queue.into(), "".into(), options, arguments).wait()
    }

    pub fn get(&self, queue: &str) -> Option<Delivery> {
        let got = self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).wait();
        got.map(|message| message.delivery)
    }

    /// Empties the queue and returns its bodies.
    pub fn drain(&self, queue: &str) -> Vec<String> {
        std::iter::from_fn(|| self.get(queue)).map(|got| body_of(&got)).collect()
    }
}

pub fn body_of(delivery: &Delivery) -> String {
    String::from_utf8(delivery.data.clone()).unwrap()
}
