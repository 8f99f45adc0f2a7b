//! More messages, consumers and queues at once than a shard handles in one turn or one by one.

use crate::support::*;

broker_tests!(
    own:
    very_many_unacked_are_settled_before_the_next_method,
    flood_is_dealt_in_equal_shares,
    closing_channel_cancels_all_of_very_many_consumers,
);

fn very_many_unacked_are_settled_before_the_next_method(broker: &Broker) {
    const COUNT: usize = 40_000;
    let (mut raw, last) = (broker.raw(), COUNT as u64);
    let queue = broker.filled_queue(&mut raw, COUNT);
    let take_all = |raw: &mut Raw| {
        let tag = raw.subscribe(consume(&queue));
        assert!(raw.bodies(COUNT) == numbered(0..COUNT));
        raw.send(cancel(&tag)).expect::<basic::CancelOk>();
    };
    let ready = |raw: &mut Raw| raw.inspect(&queue).message_count as usize;
    take_all(&mut raw);
    assert_eq!(ready(raw.send(requeue_through(last))), COUNT);
    take_all(&mut raw);
    raw.send(basic::Recover { requeue: true }).expect::<basic::RecoverOk>();
    assert_eq!(ready(&mut raw), COUNT);
    take_all(&mut raw);
    assert_eq!(ready(raw.reopen_channel()), COUNT);
    take_all(&mut raw);
    raw.send(basic::Nack { delivery_tag: last - 2, multiple: true, requeue: false });
    assert_eq!(raw.reopen_channel().drain(&queue), ["39998*", "39999*"]);
}

fn flood_is_dealt_in_equal_shares(broker: &Broker) {
    let (mut publisher, mut consumers) = (broker.raw(), [(); 3].map(|()| broker.raw()));
    let queue = broker.queue(&mut publisher);
    consumers.iter_mut().for_each(|it| drop(it.subscribe(consume_no_ack(&queue))));
    let (mut idle, arguments) = (broker.raw(), table(&[("x-priority", AMQPValue::LongInt(-1))]));
    idle.subscribe(basic::Consume { arguments, ..consume_no_ack(&queue) });
    // A commit brings them to the queue together.
    publisher.send(tx::Select {}).expect::<tx::SelectOk>();
    publisher.publish_numbered("", &queue, 0..3000).send(tx::Commit {}).expect::<tx::CommitOk>();
    let mut all = Vec::new();
    for consumer in &mut consumers {
        let share =
            Vec::from_iter(consumer.bodies(1000).iter().map(|it| it.parse::<u32>().unwrap()));
        assert!(share.is_sorted());
        all.extend(share);
    }
    all.sort();
    assert!(all.into_iter().eq(0..3000));
}

fn closing_channel_cancels_all_of_very_many_consumers(broker: &Broker) {
    let mut raw = broker.raw();
    for _ in 0..1300 {
        let queue = raw.declare(queue::Declare { auto_delete: true, ..declare_queue("") });
        raw.subscribe(consume(&queue));
    }
    let queues = || Scrape::of(broker).total("queues");
    assert_eq!(queues(), 1300.0);
    raw.reopen_channel();
    eventually("every queue has gone", || queues() == 0.0);
}

#[test]
fn every_eighth_connection_and_queue_do_not_share_a_shard() {
    let broker = Broker::start(8);
    let mut clients = Vec::from_iter((0..128).map(|_| broker.raw()));
    let queues = Vec::from_iter((0..128).map(|_| broker.queue(&mut clients[0])));
    let busy_shards = |counter: &str| {
        let samples = Scrape::of(&broker).samples(&format!("messages_{counter}_total"));
        samples.iter().filter(|(_, count)| *count > 0.0).count()
    };
    for queue in queues.iter().step_by(8) {
        // The message crosses from the client's shard, and then from the queue's.
        assert_eq!(clients[0].send(publish("", queue, "m")).drain(queue), ["m"]);
    }
    assert!(busy_shards("crossed") > 3);
    for client in clients.iter_mut().step_by(8) {
        client.send(publish("", "nowhere", "m")).round_trip();
    }
    assert!(busy_shards("published") > 2);
}
