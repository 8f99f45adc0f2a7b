//! Whole conversations, as an application holds them through a client library.

use futures_lite::StreamExt;
use lapin::Confirmation;
use lapin::options::BasicNackOptions;

use crate::support::*;

broker_tests!(
    failed_task_is_retried_before_the_next,
    confirms_tell_routed_from_returned,
    transaction_moves_a_message_between_queues,
    consumer_stream_ends_when_its_queue_is_deleted,
);

fn failed_task_is_retried_before_the_next(broker: &Broker) {
    let (producer, worker) = (broker.client(), broker.client());
    let queue = producer.queue();
    worker.channel.basic_qos(1, Default::default()).wait();
    let mut tasks = worker.consume(&queue);
    for task in numbered(0..20) {
        producer.send(publish("", &queue, task));
    }
    for task in numbered(0..20) {
        let attempt = next_delivery(&mut tasks);
        assert_eq!((&body_of(&attempt), attempt.redelivered), (&task, false));
        attempt.nack(BasicNackOptions { requeue: true, multiple: false }).wait();
        let retry = next_delivery(&mut tasks);
        assert_eq!((&body_of(&retry), retry.redelivered), (&task, true));
        retry.ack(Default::default()).wait();
    }
    worker.channel.close(200, "done".into()).wait();
    worker.connection.close(200, "done".into()).wait();
    assert!(producer.drain(&queue).is_empty());
}

fn confirms_tell_routed_from_returned(broker: &Broker) {
    let client = broker.client();
    let queue = client.queue();
    client.channel.confirm_select(Default::default()).wait();
    assert_eq!(client.send(publish("", &queue, "").mandatory()).wait(), Confirmation::Ack(None));

    let properties = BasicProperties::default().with_message_id("lost-1".into());
    let confirmation = client.send(publish("", "", "").with(properties.clone()).mandatory()).wait();
    assert!(confirmation.is_ack());
    assert_eq!(confirmation.take_message().unwrap().delivery.properties, properties);
}

fn transaction_moves_a_message_between_queues(broker: &Broker) {
    let (mover, observer) = (broker.client(), broker.client());
    let (inbox, outbox) = (observer.queue(), observer.queue());
    observer.send(publish("", &inbox, "parcel"));
    mover.channel.tx_select().wait();
    let mut parcels = mover.consume(&inbox);
    let parcel = next_delivery(&mut parcels);
    mover.send(publish("", &outbox, &parcel.data));
    parcel.ack(Default::default()).wait();
    mover.channel.tx_commit().wait();
    mover.channel.close(200, "done".into()).wait();
    assert!(observer.drain(&inbox).is_empty());
    assert_eq!(observer.drain(&outbox), ["parcel"]);
}

fn consumer_stream_ends_when_its_queue_is_deleted(broker: &Broker) {
    let (subscriber, deleter) = (broker.client(), broker.client());
    let queue = subscriber.queue();
    let mut consumer = subscriber.consume(&queue);
    deleter.channel.queue_delete(queue.into(), Default::default()).wait();
    assert!(consumer.try_next().wait().is_none());
}
