//! The `x-consistent-hash` exchange. RabbitMQ needs its `rabbitmq_consistent_hash_exchange` plugin.
//!
//! No test says which queue a given key reaches.

use std::collections::BTreeMap;

use crate::support::*;

broker_tests!(
    each_key_stays_with_one_queue,
    weights_set_the_shares,
    new_queue_takes_keys_without_shuffling_the_rest,
    removed_queue_leaves_its_keys_to_the_others,
    header_or_property_can_stand_for_the_key,
    message_without_the_hashed_value_is_still_routed,
    exchange_can_be_a_destination,
    invalid_arguments_and_weights_are_refused,
);

const KIND: &str = "x-consistent-hash";
const KEYS: usize = 300;

fn declare_hashing(exchange: &str, arguments: &[Argument]) -> exchange::Declare {
    exchange::Declare { arguments: table(arguments), ..declare_exchange(exchange, KIND) }
}

struct Ring {
    raw: Raw,
    exchange: String,
    queues: Vec<String>,
}

impl Ring {
    fn new(broker: &Broker, arguments: &[Argument], weights: &[&str]) -> Self {
        let (mut raw, exchange) = (broker.raw(), broker.name());
        raw.send(declare_hashing(&exchange, arguments)).expect::<exchange::DeclareOk>();
        let queues = weights.iter().map(|it| broker.bound_queue(&mut raw, &exchange, it)).collect();
        Self { raw, exchange, queues }
    }

    /// Publishes a message for each number, and returns the index of the one queue that got it.
    fn place_by(&mut self, message: impl Fn(&str, usize) -> Message) -> Vec<usize> {
        for number in 0..KEYS {
            self.raw.send(Message {
                body: number.to_string().into(),
                ..message(&self.exchange, number)
            });
        }
        let mut places = BTreeMap::new();
        for (index, queue) in self.queues.iter().enumerate() {
            for body in self.raw.drain(queue) {
                let number: usize = body.parse().unwrap();
                assert_eq!(places.insert(number, index), None, "{number} arrived twice");
            }
        }
        assert_eq!(places.len(), KEYS);
        places.into_values().collect()
    }

    fn place(&mut self) -> Vec<usize> {
        self.place_by(|exchange, number| publish(exchange, &format!("key-{number}"), ""))
    }
}

fn share(places: &[usize], queue: usize) -> usize {
    places.iter().filter(|&&place| place == queue).count()
}

fn each_key_stays_with_one_queue(broker: &Broker) {
    let mut ring = Ring::new(broker, &[], &["1", "1", "1"]);
    let places = ring.place();
    assert!((0..3).all(|queue| share(&places, queue) > KEYS / 6), "{places:?}");
    // As an application does each time it starts.
    ring.raw.bind(&ring.queues[0], &ring.exchange, "1");
    assert_eq!(ring.place(), places);
}

fn weights_set_the_shares(broker: &Broker) {
    let places = Ring::new(broker, &[], &["10", "40"]).place();
    assert!((KEYS / 10..KEYS * 3 / 10).contains(&share(&places, 0)), "{places:?}");
}

fn new_queue_takes_keys_without_shuffling_the_rest(broker: &Broker) {
    let mut ring = Ring::new(broker, &[], &["2", "2", "2"]);
    let before = ring.place();
    ring.queues.push(broker.bound_queue(&mut ring.raw, &ring.exchange, "2"));
    let after = ring.place();
    assert!(share(&after, 3) > 0);
    assert!(before.iter().zip(&after).all(|(old, new)| new == old || *new == 3), "{after:?}");
}

fn removed_queue_leaves_its_keys_to_the_others(broker: &Broker) {
    let mut ring = Ring::new(broker, &[], &["1", "2", "3"]);
    ring.raw.send(unbind(&ring.queues[1], &ring.exchange, "2")).expect::<queue::UnbindOk>();
    assert_eq!(share(&ring.place(), 1), 0);
    ring.raw.send(delete_queue(&ring.queues.remove(0))).expect::<queue::DeleteOk>();
    assert_eq!(ring.place(), [1; KEYS]);
    ring.raw.send(delete_queue(&ring.queues[1])).expect::<queue::DeleteOk>();
    ring.raw.send(publish(&ring.exchange, "key", "").mandatory()).expect::<basic::Return>();
}

fn header_or_property_can_stand_for_the_key(broker: &Broker) {
    type Setter = fn(BasicProperties, usize) -> BasicProperties;
    let cases: [(_, _, Setter); 4] = [
        ("hash-header", "id", |it, n| it.with_headers(table(&[("id", string(&n.to_string()))]))),
        ("hash-property", "message_id", |it, n| it.with_message_id(n.to_string().into())),
        ("hash-property", "correlation_id", |it, n| it.with_correlation_id(n.to_string().into())),
        ("hash-property", "timestamp", |it, n| it.with_timestamp(n as u64)),
    ];
    for (argument, source, set) in cases {
        let mut ring = Ring::new(broker, &[(argument, string(source))], &["1", "1"]);
        let [first, second] = ["one key", "another"].map(|key| {
            ring.place_by(|exchange, n| publish(exchange, key, "").with(set(Default::default(), n)))
        });
        assert_eq!(first, second, "{source}");
        assert!((0..2).all(|queue| share(&first, queue) > KEYS / 4), "{source}: {first:?}");
    }
}

fn message_without_the_hashed_value_is_still_routed(broker: &Broker) {
    for argument in [("hash-header", string("id")), ("hash-property", string("message_id"))] {
        let places = Ring::new(broker, &[argument], &["1", "1"]).place();
        assert_eq!(places, [places[0]; KEYS]);
    }
}

fn exchange_can_be_a_destination(broker: &Broker) {
    let mut ring = Ring::new(broker, &[], &["1"]);
    let relay = broker.exchange(&mut ring.raw, "fanout");
    ring.queues.push(broker.bound_queue(&mut ring.raw, &relay, ""));
    ring.raw.send(bind_exchange(&relay, &ring.exchange, "1")).expect::<exchange::BindOk>();
    let places = ring.place();
    assert!((0..2).all(|queue| share(&places, queue) > KEYS / 4), "{places:?}");
}

fn invalid_arguments_and_weights_are_refused(broker: &Broker) {
    let ring = Ring::new(broker, &[], &[]);
    let (name, queue) = (broker.name(), broker.queue(&mut broker.raw()));
    let both = [("hash-header", string("id")), ("hash-property", string("message_id"))];
    let weighted = |weight| bind(&queue, &ring.exchange, weight);
    let not_integer = precondition_failed("50.20", "The binding key must be an integer...");
    let not_positive = precondition_failed("50.20", "The binding key must be greater than 0");
    broker.assert_refuses(&[
        (
            &declare_hashing(&name, &both),
            &precondition_failed("40.10", "hash-header and hash-property are mutually exclusive"),
        ),
        (
            &declare_hashing(&name, &[("hash-property", string("app_id"))]),
            &precondition_failed("40.10", "Unsupported property: app_id"),
        ),
        (&weighted(""), &not_integer),
        (&weighted("key"), &not_integer),
        (&weighted("1.5"), &not_integer),
        (&weighted("0"), &not_positive),
        (&weighted("-1"), &not_positive),
    ]);
}
