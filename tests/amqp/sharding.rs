//! Orderings that must hold whichever shards own the connections and queues.
//!
//! Connections are dealt to shards in turn and queues are spread by name, so each test uses
//! several of both, and repeats to give a race its chance.

use std::sync::Barrier;
use std::thread;

use crate::support::*;

broker_tests!(
    answered_bind_and_unbind_govern_the_next_publish_anywhere,
    answered_declare_and_delete_are_seen_anywhere,
    confirmed_publish_is_seen_by_the_next_get_anywhere,
    get_purge_and_delete_see_the_publishes_before_them,
    closing_loses_no_earlier_publish,
    each_queue_gets_each_channels_messages_in_order,
    nothing_is_delivered_after_cancel_ok,
    reopened_channel_gets_nothing_meant_for_the_old_one,
    competing_consumers_get_each_message_once,
    one_of_several_racing_exclusive_declares_wins,
    racing_shared_declares_make_one_queue,
);

pub const ROUNDS: usize = 40;

pub fn connections(broker: &Broker) -> [Raw; 4] {
    [(); 4].map(|()| broker.raw())
}

fn answered_bind_and_unbind_govern_the_next_publish_anywhere(broker: &Broker) {
    let mut binder = broker.raw();
    let mut publishers = connections(broker);
    let exchange = broker.exchange(&mut binder, "direct");
    let queues = [(); 5].map(|()| broker.queue(&mut binder));
    for round in 0..ROUNDS {
        let (publisher, queue) = (&mut publishers[round % 4], &queues[round % 5]);
        binder.bind(queue, &exchange, "key");
        assert_eq!(publisher.send(publish(&exchange, "key", "bound")).drain(queue), ["bound"]);
        binder.send(unbind(queue, &exchange, "key")).expect::<queue::UnbindOk>();
        publisher.send(publish(&exchange, "key", "").mandatory()).expect::<basic::Return>();
    }
}

fn answered_declare_and_delete_are_seen_anywhere(broker: &Broker) {
    let mut declarer = broker.raw();
    let mut users = connections(broker);
    let queue = broker.name();
    for round in 0..ROUNDS {
        let user = &mut users[round % 4];
        declarer.declare(declare_queue(&queue));
        assert_eq!(user.send(publish("", &queue, "new")).drain(&queue), ["new"]);
        declarer.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
        user.send(publish("", &queue, "").mandatory()).expect::<basic::Return>();
    }
}

fn confirmed_publish_is_seen_by_the_next_get_anywhere(broker: &Broker) {
    let mut publisher = broker.raw();
    let mut getters = connections(broker);
    let (exchange, queues) = broker.fanout(&mut publisher);
    publisher.enable_confirms();
    for (tag, body) in (1..).zip(numbered(0..ROUNDS)) {
        publisher.send(publish(&exchange, "", &body)).await_confirms([tag]);
        for (index, queue) in
            queues.iter().enumerate().cycle().skip(tag as usize).take(queues.len())
        {
            let getter = &mut getters[(index + tag as usize) % 4];
            assert_eq!(getter.send(get(queue)).expect_message::<basic::GetOk>().text(), body);
        }
    }
}

fn get_purge_and_delete_see_the_publishes_before_them(broker: &Broker) {
    let mut raws = connections(broker);
    for round in 0..ROUNDS {
        let raw = &mut raws[round % 4];
        let queue = broker.queue(raw);
        raw.publish_numbered("", &queue, 0..10).send(get(&queue));
        raw.publish_numbered("", &queue, 0..10).send(purge(&queue));
        raw.publish_numbered("", &queue, 0..10).send(delete_queue(&queue));
        assert_eq!(raw.expect::<basic::GetOk>().message_count, 9);
        assert_eq!(raw.expect::<queue::PurgeOk>().message_count, 19);
        assert_eq!(raw.expect::<queue::DeleteOk>().message_count, 10);
    }
}

fn closing_loses_no_earlier_publish(broker: &Broker) {
    let mut observer = broker.raw();
    let (exchange, queues) = broker.fanout(&mut observer);
    for round in 0..ROUNDS {
        let mut publisher = broker.raw();
        publisher.publish_numbered(&exchange, "", 0..20);
        if round % 5 < 2 {
            publisher.reopen_channel();
        } else {
            publisher.close();
        }
        for queue in &queues {
            observer.await_ready(queue, 20 * (round + 1));
        }
    }
}

fn each_queue_gets_each_channels_messages_in_order(broker: &Broker) {
    const MESSAGES: usize = 500;
    let mut consumer = broker.raw();
    let (exchange, queues) = broker.fanout(&mut consumer);
    let mut publishers = connections(broker);
    thread::scope(|scope| {
        for (index, publisher) in publishers.iter_mut().enumerate() {
            let exchange = &exchange;
            scope.spawn(move || {
                publisher.publish_numbered(exchange, &index.to_string(), 0..MESSAGES).round_trip();
            });
        }
        for queue in &queues {
            consumer.subscribe(consume_no_ack(queue));
            let mut by_publisher = [(); 4].map(|()| Vec::new());
            for _ in 0..4 * MESSAGES {
                let delivery = consumer.delivery();
                let index: usize = delivery.method.routing_key.as_str().parse().unwrap();
                by_publisher[index].push(delivery.text());
            }
            assert_eq!(by_publisher, [(); 4].map(|()| numbered(0..MESSAGES)));
        }
    });
}

fn nothing_is_delivered_after_cancel_ok(broker: &Broker) {
    let mut publisher = broker.raw();
    let mut consumers = connections(broker);
    for round in 0..ROUNDS {
        let consumer = &mut consumers[round % 4];
        let queue = broker.queue(&mut publisher);
        let tag = consumer.subscribe(consume_no_ack(&queue));
        publisher.publish_numbered("", &queue, 0..200).flush();
        consumer.delivery();
        consumer.send(cancel(&tag)).expect::<basic::CancelOk>();
        let delivered = 1 + consumer.set_aside.drain(..).count();
        consumer.assert_withheld(&queue, 200 - delivered);
    }
}

fn reopened_channel_gets_nothing_meant_for_the_old_one(broker: &Broker) {
    let mut raw = broker.raw();
    let queues = [(); 8].map(|()| broker.filled_queue(&mut raw, 100));
    for queue in queues.iter().cycle().take(ROUNDS) {
        raw.subscribe(consume(queue));
        raw.send(close_channel()).expect::<channel::CloseOk>();
        raw.set_aside.clear();
        raw.open_channel(1).assert_withheld(queue, 100);
    }
}

fn competing_consumers_get_each_message_once(broker: &Broker) {
    const MESSAGES: usize = 2000;
    let mut publisher = broker.raw();
    let queue = broker.queue(&mut publisher);
    let work = |consumer: &mut Raw| {
        consumer.qos(consumer_prefetch(7)).subscribe(consume(&queue));
        let mut numbers = Vec::new();
        // A stop message stays unacknowledged, so closing passes it to the next consumer.
        loop {
            let delivery = consumer.delivery();
            let Ok(number) = delivery.text().parse::<usize>() else { break };
            numbers.push(number);
            consumer.send(ack(delivery.method.delivery_tag)).flush();
        }
        consumer.close();
        numbers
    };
    publisher.publish_numbered("", &queue, 0..MESSAGES).send(publish("", &queue, "stop")).flush();
    let mut numbers = race(&mut connections(broker), work).concat();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..MESSAGES));
}

/// Runs `action` on every connection at the same moment.
fn race<T: Send>(raws: &mut [Raw], action: impl Fn(&mut Raw) -> T + Sync) -> Vec<T> {
    let start = Barrier::new(raws.len());
    thread::scope(|scope| {
        let spawn = |raw| {
            scope.spawn(|| {
                start.wait();
                action(raw)
            })
        };
        let racers: Vec<_> = raws.iter_mut().map(spawn).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

fn one_of_several_racing_exclusive_declares_wins(broker: &Broker) {
    let mut racers = connections(broker);
    for _ in 0..ROUNDS {
        sole_winner(&mut racers, &broker.name());
    }
}

/// Races exclusive declares of `queue`, checks that exactly one wins, and returns its index.
pub fn sole_winner(racers: &mut [Raw], queue: &str) -> usize {
    let won = race(racers, |raw| {
        let outcome = raw.send(declare_exclusive(queue)).reply::<queue::DeclareOk>();
        if let Err(close) = &outcome {
            assert!(close.starts_with("channel 405 50.10 RESOURCE_LOCKED"), "{close}");
            raw.open_channel(1);
        }
        outcome.is_ok()
    });
    let winners: Vec<_> = (0..won.len()).filter(|&index| won[index]).collect();
    assert_eq!(winners.len(), 1, "winners: {winners:?}");
    winners[0]
}

fn racing_shared_declares_make_one_queue(broker: &Broker) {
    let mut racers = connections(broker);
    for _ in 0..ROUNDS {
        let queue = broker.name();
        race(&mut racers, |raw| {
            raw.declare(declare_queue(&queue));
            raw.send(publish("", &queue, "")).round_trip();
        });
        racers[0].await_ready(&queue, 4);
    }
}
