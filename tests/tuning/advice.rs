//! Each bottleneck, built and named.

use std::io::Write;

use crate::{situation::*, support::*};

#[test]
fn backlog_without_consumers() {
    let broker = Broker::start(2);
    let mut raw = broker.raw();
    let (queue, idle) = (broker.filled_queue(&mut raw, 7), broker.queue(&mut raw));
    let expected = format!(
        "{queue}: no consumers\n  Evidence: 7 messages wait, and nobody consumes.\n  \
         Change: start a consumer, or set a limit or a TTL.\n"
    );
    assert_eq!(broker.ctl(&["advise"]), expected);
    let evidence = &broker.ctl_json(&["advise", &idle])[0]["evidence"];
    assert_eq!(evidence, "no message waits, and nobody consumes");
    broker.try_ctl(&["advise", "missing"]).assert_fails(65, "No such vhost or queue");
}

#[test]
fn distant_consumer_with_a_low_prefetch() {
    let broker = Broker::start(2);
    let queue = broker.filled_queue(&mut broker.raw(), 2000);
    let mut consumer = distant_consumer(&broker, &queue, 1, 100);
    let advice = advice_while(&broker, &queue, "prefetch", || {
        let tag = consumer.delivery().method.delivery_tag;
        pause(100 + 25);
        consumer.send(ack(tag)).flush();
    });
    // Five would just cover the round trip. A busy machine makes the handler seem slower.
    assert!((3..=20).contains(&advice["prefetch"].as_u64().unwrap()), "{advice}");
}

#[test]
fn consumer_that_sends_single_acks_in_batches() {
    let broker = Broker::start(2);
    let queue = broker.filled_queue(&mut broker.raw(), 5000);
    let mut consumer = distant_consumer(&broker, &queue, 8, 100);
    let advice = advice_while(&broker, &queue, "prefetch", || {
        let tags = [(); 8].map(|()| consumer.delivery().method.delivery_tag);
        pause(100 + 100);
        tags.into_iter().fold(&mut consumer, |consumer, tag| consumer.send(ack(tag))).flush();
    });
    assert!((16..=64).contains(&advice["prefetch"].as_u64().unwrap()), "{advice}");
}

#[test]
fn consumers_that_share_a_channel_wide_prefetch() {
    let broker = Broker::start(2);
    let queue = broker.filled_queue(&mut broker.raw(), 5000);
    let mut channel = distant_client(&broker, 100);
    channel.qos(channel_prefetch(8));
    for tag in numbered(0..8) {
        channel.send(basic::Consume { nowait: true, ..consume_as(&queue, &tag) });
    }
    // Each gets one message at a time. With eight each, they would never idle.
    let advice = advice_while(&broker, &queue, "prefetch", || {
        let tags = [(); 8].map(|()| channel.delivery().method.delivery_tag);
        pause(100 + 100);
        channel.send(ack_through(tags[7])).flush();
    });
    assert!((2..=7).contains(&advice["prefetch"].as_u64().unwrap()), "{advice}");
    assert!(advice["remedy"].as_str().unwrap().contains("channel-wide"), "{advice}");
}

#[test]
fn consumer_that_has_only_just_come_to_a_backlog() {
    let broker = Broker::start(1);
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 10);
    pause(2000);
    raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    let advice = &broker.ctl_json(&["advise", &queue, "--seconds", "1"])[0];
    assert_eq!(advice["bottleneck"], "slow_consumers", "{advice}");
}

#[test]
fn slow_consumer_with_enough_prefetch() {
    let broker = Broker::start(2);
    let queue = broker.filled_queue(&mut broker.raw(), 5000);
    let mut consumer = broker.raw();
    consumer.qos(consumer_prefetch(10)).subscribe(consume(&queue));
    let advice = advice_while(&broker, &queue, "slow_consumers", || {
        let tag = consumer.delivery().method.delivery_tag;
        pause(20);
        consumer.send(ack(tag)).flush();
    });
    assert!(advice["prefetch"].as_u64().unwrap() < 10, "{advice}");
}

#[test]
fn slow_consumer_without_a_prefetch() {
    let broker = Broker::start(2);
    let queue = broker.filled_queue(&mut broker.raw(), 1000);
    let mut consumer = broker.raw();
    consumer.subscribe(consume(&queue));
    consumer.bodies(1000);
    let advice = advice_while(&broker, &queue, "slow_consumers", || pause(10));
    assert!(advice["evidence"].as_str().unwrap().contains("hold 1000 messages"), "{advice}");
}

#[test]
fn consumer_that_does_not_read() {
    let broker = Broker::start(2);
    let (mut publisher, mut consumer) = (broker.confirming(), broker.raw());
    let queue = broker.queue(&mut publisher);
    consumer.subscribe(consume_no_ack(&queue));
    // More than any socket's buffers take.
    for _ in 0..200 {
        publisher.put(publish("", &queue, vec![0; 100_000]));
    }
    advice_while(&broker, &queue, "consumer_socket", || pause(10));
}

#[test]
fn publisher_that_waits_for_each_confirm() {
    let broker = Broker::start(2);
    let mut publisher = distant_client(&broker, 50);
    publisher.enable_confirms();
    let queue = broker.queue_with(&mut broker.raw(), Classic, &[max_length(0)]);
    advice_while(&broker, &queue, "serial_confirms", || {
        publisher.put(publish("", &queue, "one"));
        pause(50);
    });
}

#[test]
fn log_that_is_always_syncing() {
    let broker = Broker::start(1);
    broker.ctl(&["set_batching", "sync_delay_us", "100000"]);
    let mut publisher = broker.confirming();
    let (queue, mut last) = (broker.queue_with(&mut publisher, Quorum, &[max_length(0)]), 0);
    advice_while(&broker, &queue, "disk", || {
        publisher.publish_numbered("", &queue, 0..10).await_confirms(last + 1..=last + 10);
        last += 10;
    });
}

#[test]
fn shard_that_never_rests() {
    let broker = Broker::start(1);
    let mut publisher = broker.raw();
    let (dead, _) = broker.fanout(&mut publisher);
    let queue =
        broker.queue_with(&mut publisher, Classic, &[max_length(0), dead_letter_exchange(&dead)]);
    broker.ctl(&["set_policy", "none", ".*", r#"{"max-length":0}"#]);
    // Neighbours differ, so that the broker has far more to do than the client.
    let burst: Vec<_> =
        (0..1000).flat_map(|n| publish("", &queue, vec![0; n % 2]).encode(1)).collect();
    let mut socket = publisher.socket();
    advice_while(&broker, &queue, "shard", move || socket.write_all(&burst).unwrap());
}

#[test]
fn consumer_that_keeps_up() {
    let broker = Broker::start(2);
    let (mut publisher, mut consumer) = (broker.raw(), broker.raw());
    let queue = broker.queue(&mut publisher);
    consumer.qos(consumer_prefetch(10)).subscribe(consume(&queue));
    advice_while(&broker, &queue, "none", || {
        publisher.send(publish("", &queue, "one")).flush();
        let tag = consumer.delivery().method.delivery_tag;
        consumer.send(ack(tag)).flush();
        pause(20);
    });
}
