//! Mandatory returns and publisher confirms.

use crate::support::*;

broker_tests!(
    unroutable_mandatory_message_comes_back_whole,
    only_unroutable_mandatory_messages_come_back,
    relay_to_an_exchange_without_queues_is_unroutable,
    return_precedes_its_confirm,
    every_publish_is_confirmed_once,
    numbering_starts_at_the_first_select_on_each_channel,
    deleting_a_queue_settles_its_pending_confirms,
);

fn unroutable_mandatory_message_comes_back_whole(broker: &Broker) {
    let mut raw = broker.raw();
    let exchange = broker.exchange(&mut raw, "direct");
    let body = patterned(300_000);
    raw.send(publish(&exchange, "nowhere", &body).mandatory());
    let returned = raw.expect_message::<basic::Return>();
    let expected = basic::Return {
        reply_code: 312,
        reply_text: "NO_ROUTE".into(),
        exchange: exchange.into(),
        routing_key: "nowhere".into(),
    };
    assert_eq!(returned.method, expected);
    assert!(returned.body == body);
}

fn only_unroutable_mandatory_messages_come_back(broker: &Broker) {
    let mut raw = broker.raw();
    let (queue, absent) = (broker.queue(&mut raw), broker.name());
    raw.send(publish("", &queue, "routed").mandatory());
    raw.send(publish("", &absent, "dropped"));
    raw.send(publish("", &absent, "returned").mandatory());
    assert_eq!(raw.expect_message::<basic::Return>().text(), "returned");
    assert_eq!(raw.drain(&queue), ["routed"]);
}

fn relay_to_an_exchange_without_queues_is_unroutable(broker: &Broker) {
    let mut raw = broker.raw();
    let [source, dead_end] = [(); 2].map(|()| broker.exchange(&mut raw, "fanout"));
    raw.send(bind_exchange(&dead_end, &source, "")).expect::<exchange::BindOk>();
    raw.send(publish(&source, "", "").mandatory());
    assert_eq!(raw.expect::<basic::Return>().exchange.as_str(), source);
}

fn return_precedes_its_confirm(broker: &Broker) {
    let mut raw = broker.raw();
    raw.enable_confirms();
    for tag in 1..=20 {
        raw.send(publish("", "", "").mandatory()).expect::<basic::Return>();
        raw.await_confirms([tag]);
    }
}

fn every_publish_is_confirmed_once(broker: &Broker) {
    let mut raw = broker.raw();
    let (exchange, queues) = broker.fanout(&mut raw);
    raw.enable_confirms();
    // Messages for every queue, for one and for none finish at different times.
    for queue in queues.iter().cycle().take(200) {
        raw.send((publish(&exchange, "", ""), publish("", queue, ""), publish("", "", "")));
    }
    raw.await_confirms(1..=600);
    for queue in &queues {
        assert_eq!(raw.inspect(queue).message_count, 225);
    }
}

fn numbering_starts_at_the_first_select_on_each_channel(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    for channel in [2, 3] {
        raw.open_channel(channel).send(publish("", &queue, "unconfirmed"));
        for tag in [1, 2] {
            raw.enable_confirms().send(publish("", &queue, "confirmed")).await_confirms([tag]);
        }
    }
}

fn deleting_a_queue_settles_its_pending_confirms(broker: &Broker) {
    let (mut publisher, mut deleter) = (broker.raw(), broker.raw());
    for _ in 0..8 {
        let queue = broker.queue(&mut deleter);
        publisher.reopen_channel().enable_confirms().publish_numbered("", &queue, 0..500).flush();
        deleter.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
        publisher.await_confirms(1..=500);
    }
}
