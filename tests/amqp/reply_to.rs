//! Direct reply-to: replies that reach a channel without a queue.

use crate::support::*;

broker_tests!(
    reply_reaches_the_requester,
    only_the_address_of_a_request_is_rewritten,
    each_channel_has_its_own_address,
    replies_keep_their_order_and_ignore_prefetch,
    reply_is_confirmed_and_not_returned,
    misuse_is_refused,
    pseudo_queue_can_be_declared_and_deleted,
    address_exists_while_its_consumer_does,
    consumer_can_start_again_after_a_cancel,
    reply_in_a_transaction_waits_for_the_commit,
);

const PSEUDO_QUEUE: &str = "amq.rabbitmq.reply-to";

fn request(queue: &str, reply_to: &str) -> Message {
    publish("", queue, "request").with(BasicProperties::default().with_reply_to(reply_to.into()))
}

fn listen() -> basic::Consume {
    basic::Consume { no_ack: true, ..consume_as(PSEUDO_QUEUE, "replies") }
}

/// Starts the reply consumer and sends a request. Returns the address that a server sees in it.
fn address_of(broker: &Broker, requester: &mut Raw) -> String {
    let queue = broker.queue(requester);
    requester.subscribe(listen());
    requester.send(request(&queue, PSEUDO_QUEUE)).flush();
    broker.raw().await_message(&queue).properties().reply_to().clone().unwrap().into()
}

fn reply_reaches_the_requester(broker: &Broker) {
    let mut requester = broker.raw();
    let address = address_of(broker, &mut requester);
    assert!(address.starts_with("amq.rabbitmq.reply-to."), "{address}");
    let properties = every_property(&broker.uri.authority.userinfo.username);
    let body = patterned(2 * DEFAULT_FRAME_MAX);
    broker.raw().send(publish("", &address, &body).with(properties.clone())).round_trip();
    let reply = requester.delivery();
    let expected = basic::Deliver {
        consumer_tag: "replies".into(),
        delivery_tag: 1,
        redelivered: false,
        exchange: "".into(),
        routing_key: address.into(),
    };
    assert_eq!((&reply.method, reply.properties()), (&expected, properties));
    assert!(reply.body == body, "the body changed");
}

fn only_the_address_of_a_request_is_rewritten(broker: &Broker) {
    let mut raw = broker.raw();
    let address = address_of(broker, &mut raw);
    let properties = every_property(&broker.uri.authority.userinfo.username);
    let from = |reply_to: &str| properties.clone().with_reply_to(reply_to.into());
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[]);
        for (sent, seen) in [(PSEUDO_QUEUE, &*address), (&address, &address), ("other", "other")] {
            raw.send(publish("", &queue, "").with(from(sent)));
            assert_eq!(raw.await_message(&queue).properties(), from(seen));
        }
    }
}

fn each_channel_has_its_own_address(broker: &Broker) {
    let mut requesters = [(); 4].map(|()| broker.raw());
    let addresses = requesters.each_mut().map(|raw| {
        let first = address_of(broker, raw);
        [(1, first), (2, address_of(broker, raw.open_channel(2)))]
    });
    let mut server = broker.raw();
    for (requester, addresses) in requesters.iter_mut().zip(addresses) {
        for (channel, address) in addresses {
            server.send(publish("", &address, &address)).flush();
            let reply = requester.delivery();
            assert_eq!((reply.channel, reply.text()), (channel, address));
        }
    }
}

fn replies_keep_their_order_and_ignore_prefetch(broker: &Broker) {
    let (mut requester, mut server) = (broker.raw(), broker.raw());
    let address = address_of(broker, requester.qos(consumer_prefetch(1)));
    server.publish_numbered("", &address, 0..200).flush();
    assert_eq!(requester.bodies(200), numbered(0..200));
    // A channel may answer itself, too.
    assert_eq!(requester.send(publish("", &address, "own")).bodies(1), ["own"]);
}

fn reply_is_confirmed_and_not_returned(broker: &Broker) {
    let (mut requester, mut server) = (broker.raw(), broker.confirming());
    let address = address_of(broker, &mut requester);
    server.put(publish("", &address, "reply").mandatory());
    assert_eq!(requester.bodies(1), ["reply"]);
    requester.close();
    server.put(publish("", &address, "too late"));
    for nowhere in [PSEUDO_QUEUE, "amq.rabbitmq.reply-to.unknown"] {
        server.send(publish("", nowhere, "").mandatory()).expect::<basic::Return>();
        server.expect::<basic::Ack>();
    }
}

fn misuse_is_refused(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    let no_consumer = precondition_failed("60.40", "fast reply consumer does not exist");
    let not_found = |ids| format!("channel 404 {ids} NOT_FOUND - no queue '{PSEUDO_QUEUE}'...");
    broker.assert_refuses(&[
        (
            &consume(PSEUDO_QUEUE),
            &precondition_failed("60.20", "reply consumer cannot acknowledge"),
        ),
        (
            &(listen(), consume_no_ack(PSEUDO_QUEUE)),
            &precondition_failed("60.20", "reply consumer already set"),
        ),
        (&request(&queue, PSEUDO_QUEUE), &no_consumer),
        (&(listen(), cancel("replies"), request(&queue, PSEUDO_QUEUE)), &no_consumer),
        (&get(PSEUDO_QUEUE), &not_found("60.70")),
        (&bind(PSEUDO_QUEUE, "amq.direct", ""), &not_found("50.20")),
        (&purge(PSEUDO_QUEUE), &not_found("50.30")),
    ]);
    // A consumer on another channel of the connection does not count.
    raw.subscribe(listen());
    raw.open_channel(2).send(request(&queue, PSEUDO_QUEUE)).expect_close(&no_consumer);
}

fn one_consumer_and_no_messages(queue: &str) -> queue::DeclareOk {
    queue::DeclareOk { queue: queue.into(), message_count: 0, consumer_count: 1 }
}

fn pseudo_queue_can_be_declared_and_deleted(broker: &Broker) {
    let mut raw = broker.raw();
    raw.send(delete_queue(PSEUDO_QUEUE)).expect::<queue::DeleteOk>();
    for declare in [declare_queue(PSEUDO_QUEUE), inspect_queue(PSEUDO_QUEUE)] {
        let answer = raw.send(declare).expect::<queue::DeclareOk>();
        assert_eq!(answer, one_consumer_and_no_messages(PSEUDO_QUEUE));
    }
}

/// A server declares the address to learn whether its client is still there.
fn address_exists_while_its_consumer_does(broker: &Broker) {
    let mut server = broker.raw();
    let endings: [(u16, &dyn Encode); 3] =
        [(1, &cancel("replies")), (1, &close_channel()), (0, &close_connection())];
    for (channel, ending) in endings {
        let mut requester = broker.raw();
        let address = address_of(broker, &mut requester);
        for declare in [declare_queue(&address), inspect_queue(&address)] {
            let answer = server.send(declare).expect::<queue::DeclareOk>();
            assert_eq!(answer, one_consumer_and_no_messages(&address));
        }
        requester.send(ending.encode(channel)).flush();
        eventually("the address is gone", || !server.has_queue(&address));
    }
}

fn consumer_can_start_again_after_a_cancel(broker: &Broker) {
    let (mut requester, mut server) = (broker.raw(), broker.raw());
    let old = address_of(broker, &mut requester);
    requester.send(cancel("replies")).expect::<basic::CancelOk>();
    let new = address_of(broker, &mut requester);
    server.send((publish("", &old, "stale"), publish("", &new, "fresh"))).flush();
    assert_eq!(requester.bodies(1), ["fresh"]);
}

fn reply_in_a_transaction_waits_for_the_commit(broker: &Broker) {
    let (mut requester, mut server) = (broker.raw(), broker.raw());
    let address = address_of(broker, &mut requester);
    server.send(tx::Select {}).expect::<tx::SelectOk>();
    server.send((publish("", &address, "dropped"), tx::Rollback {})).expect::<tx::RollbackOk>();
    server.send((publish("", &address, "kept"), tx::Commit {})).expect::<tx::CommitOk>();
    assert_eq!(requester.bodies(1), ["kept"]);
}
