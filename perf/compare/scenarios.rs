//! The standard scenarios. Unless one says otherwise it has one producer, queue and consumer, a
//! direct exchange, transient messages and no acks.

use clap::ValueEnum;
use leveret::wire::{TableBuf, Value};

use crate::workload::{Address, Consuming, Publishing, Queue, Workload, shuffled};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// 16 B
    Small,
    /// 1,000 B
    #[value(name = "1k")]
    Kilobyte,
    /// 65,536 B
    #[value(name = "64k")]
    Large,
    /// 100 B, 1,000 confirms in flight, prefetch 1,000, each message acked
    Acked,
    /// 100 B to 10 queues, 2 consumer connections
    Fanout,
    /// 100 B, 10 queues, 1,010 bindings like `*.t7.#`, 50,000 four-word keys
    Topic,
    /// 100 B, 10 queues, 110 two-header `all` bindings, 1,000 header sets
    Headers,
    /// 100 B, 4 producers over 500 queues, 4 consumer connections, prefetch 50, each acked
    ManyQueues,
    /// 1,000 B persistent, 1,000 confirms in flight, prefetch 1,000, an ack every 100
    Durable,
    /// 100 B persistent, 5,000 confirms in flight, prefetch 5,000, an ack every 100
    DurableSmall,
    /// 100 B persistent, one confirm at a time, each message acked
    DurableSerial,
    /// As `durable`, on a quorum queue, which is replicated if the broker is a cluster
    Quorum,
    /// As `durable-serial`, on a quorum queue
    QuorumSerial,
    /// 100 B at 10,000/s, prefetch 100, each acked
    Latency,
    /// As `small`, but on two shards the queue is on one and both connections are on the other
    Crossing,
}

impl Scenario {
    /// Whether passing its bytes from one socket to another does the same job.
    pub fn has_floor(self) -> bool {
        matches!(self, Self::Small | Self::Kilobyte | Self::Large | Self::Latency)
    }

    pub fn workload(self) -> Workload {
        match self {
            Self::Small => direct(16, 1, 1),
            Self::Kilobyte => direct(1000, 1, 1),
            Self::Large => direct(65_536, 1, 1),
            Self::Acked => {
                let mut workload = Workload { consuming: acking(1000), ..direct(100, 1, 1) };
                workload.publishing.max_unconfirmed = Some(1000);
                workload
            }
            Self::Fanout => fanout(10, 2),
            Self::Topic => topic(),
            Self::Headers => headers(),
            Self::ManyQueues => Workload { consuming: acking(50), ..direct(100, 500, 4) },
            Self::Durable => durable(1000, 1000, Consuming { ack_every: 100, ..acking(1000) }),
            Self::DurableSmall => durable(100, 5000, Consuming { ack_every: 100, ..acking(5000) }),
            Self::DurableSerial => durable(100, 1, acking(0)),
            Self::Quorum => quorum(Self::Durable.workload()),
            Self::QuorumSerial => quorum(Self::DurableSerial.workload()),
            Self::Latency => {
                let mut workload = Workload { consuming: acking(100), ..direct(100, 1, 1) };
                workload.publishing.rate = Some(10_000.0);
                workload
            }
            Self::Crossing => Workload { spacers: 1, ..direct(16, 1, 1) },
        }
    }
}

pub fn acking(prefetch: u16) -> Consuming {
    Consuming { prefetch, ..Consuming::default() }
}

pub fn fanout(queue_count: usize, connections: usize) -> Workload {
    let mut queues = queues(queue_count, |_| vec![(String::new(), TableBuf::default())]);
    queues.iter_mut().for_each(|queue| queue.group = 0);
    let workload = routed("fanout", queues, vec![Address::new(String::new(), 0)]);
    Workload { consumers: spread(queue_count, connections), ..workload }
}

/// Each of `connections` producers goes round all the queues, in an order of its own.
pub fn direct(size: usize, queue_count: usize, connections: usize) -> Workload {
    let queues = queues(queue_count, |queue| vec![(format!("key-{queue}"), TableBuf::default())]);
    let addresses = || (0..queue_count).map(|queue| Address::new(format!("key-{queue}"), queue));
    let mut workload = routed("direct", queues, Vec::new());
    workload.producers = (0..connections).map(|seed| vec![shuffled(addresses(), seed)]).collect();
    workload.consumers = spread(queue_count, connections);
    workload.publishing.size = size;
    workload
}

fn durable(size: usize, max_unconfirmed: u64, consuming: Consuming) -> Workload {
    let max_unconfirmed = Some(max_unconfirmed);
    let publishing =
        Publishing { size, persistent: true, max_unconfirmed, ..Publishing::default() };
    Workload { publishing, consuming, ..direct(size, 1, 1) }
}

fn quorum(workload: Workload) -> Workload {
    let queue_arguments = [("x-queue-type", Value::from("quorum"))].into_iter().collect();
    Workload { auto_delete: false, queue_arguments, ..workload }
}

/// Every binding is in use, and each key matches one.
fn topic() -> Workload {
    const BINDINGS: usize = 1010;
    let binding = |topic| (format!("*.t{topic}.#"), TableBuf::default());
    let queues = queues(10, |queue| (queue..BINDINGS).step_by(10).map(binding).collect());
    let address = |key: usize| {
        let topic = key % BINDINGS;
        Address::new(
            format!("a{}.t{topic}.b{}.c{}", key % 97, key / BINDINGS, key % 13),
            topic % 10,
        )
    };
    routed("topic", queues, shuffled((0..50_000).map(address), 0))
}

/// Every binding is in use, and each set of three headers matches one.
fn headers() -> Workload {
    const BINDINGS: usize = 110;
    let table = |binding: usize, (name, value): (&str, String)| -> TableBuf {
        let (region, kind) = (format!("r{}", binding % 10), format!("k{}", binding / 10));
        [("region", &region), ("kind", &kind), (name, &value)]
            .into_iter()
            .map(|(name, value)| (name, Value::from(value.as_str())))
            .collect()
    };
    let binding = |binding| (String::new(), table(binding, ("x-match", "all".into())));
    let queues = queues(10, |queue| (queue..BINDINGS).step_by(10).map(binding).collect());
    let address = |set: usize| Address {
        headers: Some(table(set % BINDINGS, ("source", format!("s{}", set / BINDINGS)))),
        ..Address::new(String::new(), set % 10)
    };
    routed("headers", queues, shuffled((0..1000).map(address), 0))
}

/// One producer of 100-byte messages, and one connection that consumes every queue.
fn routed(kind: &str, queues: Vec<Queue>, addresses: Vec<Address>) -> Workload {
    Workload {
        exchange: format!("perf.{kind}"),
        exchange_kind: kind.into(),
        auto_delete: true,
        producers: vec![vec![addresses]],
        consumers: spread(queues.len(), 1),
        queues,
        publishing: Publishing { size: 100, ..Publishing::default() },
        consuming: Consuming { auto_ack: true, ..Consuming::default() },
        ..Workload::default()
    }
}

fn queues(count: usize, bindings: impl Fn(usize) -> Vec<(String, TableBuf)>) -> Vec<Queue> {
    let run: u32 = rand::random();
    let name = |index| format!("perf-{run:08x}-{index}");
    (0..count).map(|at| Queue { name: name(at), bindings: bindings(at), group: at }).collect()
}

/// Deals queues to connections of one channel each.
pub fn spread(queue_count: usize, connections: usize) -> Vec<Vec<Vec<usize>>> {
    (0..connections)
        .map(|first| vec![(first..queue_count).step_by(connections).collect()])
        .collect()
}
