//! A steady stream from one publisher through one queue to one consumer. The clients encode
//! their publishes once and only count what they receive, so that they cost next to nothing.

use std::ops::RangeInclusive;

use bytes::Bytes;
use leveret::{
    connection::limits::FRAME_MAX,
    wire::{Method, Properties},
};

use super::{
    Shard, client,
    methods::{self, Declare},
    socket::Remote,
    world::World,
};

#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// How many messages the publisher writes at once.
    pub burst: usize,
    pub body_len: usize,
    /// Whether each message is confirmed and acknowledged.
    pub is_acked: bool,
}

pub struct Flow {
    traffic: Traffic,
    publisher: Remote,
    consumer: Remote,
    publishes: Bytes,
    delivery_len: usize,
    next_tag: u64,
}

impl Flow {
    /// The publisher is on the first of `shards`; the queue and its consumer are on the last.
    pub fn open(world: &mut World, shards: RangeInclusive<usize>, traffic: Traffic) -> Self {
        let (publisher, consumer) = (world.connect(*shards.start()), world.connect(*shards.end()));
        let queue = format!("flow-{}", shards.end());
        world.call(consumer, methods::declare(&queue, Declare::Exclusive));
        world.call(consumer, methods::consume(&queue, "tag", !traffic.is_acked));
        if traffic.is_acked {
            world.call(publisher, methods::SELECT_CONFIRMS);
        }
        let deliver = Method::BasicDeliver {
            consumer_tag: b"tag",
            delivery_tag: 1,
            redelivered: false,
            exchange: b"",
            routing_key: queue.as_bytes(),
        };
        let body = vec![0; traffic.body_len];
        let encode = |method| client::message(1, method, Properties::default(), &body, FRAME_MAX);
        Self {
            traffic,
            publisher: world.clients.remove(publisher).remote,
            consumer: world.clients.remove(consumer).remote,
            publishes: encode(methods::publish("", &queue)).repeat(traffic.burst).into(),
            delivery_len: encode(deliver).len(),
            next_tag: 1,
        }
    }

    /// A burst's size on the wire.
    pub fn burst_len(&self) -> usize {
        self.publishes.len()
    }

    /// Takes one burst all the way, on the shards that the flow was opened on.
    pub fn run_burst(&mut self, shards: &mut [Shard], mut turn: impl FnMut(&mut Shard)) {
        let mut settle = |shards: &mut [Shard]| {
            while let Some(shard) = shards.iter_mut().find(|shard| shard.has_work()) {
                turn(shard);
            }
        };
        let (Traffic { burst, is_acked, .. }, last) = (self.traffic, shards.len() - 1);
        self.publisher.write(&mut shards[0], self.publishes.clone());
        settle(shards);
        self.publisher.read(&mut shards[0], usize::MAX, |confirms| {
            assert_eq!(confirms.is_empty(), !is_acked);
        });
        self.consumer.read(&mut shards[last], usize::MAX, |deliveries| {
            assert_eq!(deliveries.len(), burst * self.delivery_len);
        });
        if is_acked {
            let mut acks = Vec::new();
            for delivery_tag in (self.next_tag..).take(burst) {
                Method::BasicAck { delivery_tag, multiple: false }.encode(1, &mut acks);
            }
            self.next_tag += burst as u64;
            self.consumer.write(&mut shards[last], acks.into());
            settle(shards);
        }
    }
}
