//! A description of a load, whether it came from flags or is a standard scenario.

use std::time::Duration;

use leveret::wire::TableBuf;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

#[derive(Clone, Default)]
pub struct Workload {
    pub exchange: String,
    pub exchange_kind: String,
    /// Whether to use the exchange and queues as they are, where they exist.
    pub predeclared: bool,
    pub auto_delete: bool,
    pub queue_arguments: TableBuf,
    pub queues: Vec<Queue>,
    /// For each producing connection and each of its channels, the addresses it takes in turn.
    pub producers: Vec<Vec<Vec<Address>>>,
    /// For each consuming connection and each of its channels, the indexes of its queues.
    pub consumers: Vec<Vec<Vec<usize>>>,
    /// Idle connections opened between the producers and the consumers. A broker that deals
    /// connections to its threads in turn can so be made to put the two on the same one.
    pub spacers: usize,
    /// How many deliveries may be outstanding. `None` picks a bound by the message size.
    pub in_flight: Option<u64>,
    pub publishing: Publishing,
    pub consuming: Consuming,
}

#[derive(Clone)]
pub struct Queue {
    pub name: String,
    pub bindings: Vec<(String, TableBuf)>,
    /// The queues of one group all get the same messages.
    pub group: usize,
}

#[derive(Clone)]
pub struct Address {
    pub routing_key: String,
    pub headers: Option<TableBuf>,
    /// The group of queues that it should reach.
    pub group: usize,
}

impl Address {
    pub fn new(routing_key: String, group: usize) -> Self {
        Self { routing_key, headers: None, group }
    }
}

/// The same order for every broker, and one that no branch predictor can follow by rule.
pub fn shuffled(addresses: impl Iterator<Item = Address>, seed: usize) -> Vec<Address> {
    let mut addresses: Vec<_> = addresses.collect();
    addresses.shuffle(&mut StdRng::seed_from_u64(seed as u64));
    addresses
}

/// Rates and limits are per channel.
#[derive(Clone, Copy, Default)]
pub struct Publishing {
    pub size: usize,
    pub persistent: bool,
    pub mandatory: bool,
    pub rate: Option<f64>,
    pub limit: Option<u64>,
    pub max_unconfirmed: Option<u64>,
    /// Whether each `max_unconfirmed` messages are a transaction, whose commit confirms them.
    pub transactional: bool,
    /// Whether each frame is a write of its own, as with simple clients.
    pub is_frame_by_frame: bool,
    /// Whether messages have the properties that frameworks set, which differ with each address.
    pub has_rich_properties: bool,
}

/// Rates and limits are per channel.
#[derive(Clone, Copy, Default)]
pub struct Consuming {
    pub auto_ack: bool,
    /// One ack covers this many messages. 0 acknowledges each without `multiple`.
    pub ack_every: u32,
    pub settling: Settling,
    pub prefetch: u16,
    pub channel_prefetch: u16,
    pub rate: Option<f64>,
    pub handler_time: Duration,
    /// How long each ack is held back, which costs the prefetch what a longer network would.
    pub round_trip: Duration,
    pub limit: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Settling {
    #[default]
    InOrder,
    /// Gathers this many deliveries, and acknowledges them one by one in random order.
    Shuffled(usize),
    /// Only a redelivery is counted and acknowledged.
    RequeuingOnce,
}
