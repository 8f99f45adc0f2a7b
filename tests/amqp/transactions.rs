//! tx.select, commit and rollback. In the expected bodies, `*` marks a redelivery.

use crate::support::*;

broker_tests!(
    publishes_appear_everywhere_at_commit,
    rollback_and_close_discard_publishes,
    settlements_act_at_commit,
    rollback_leaves_messages_held,
    uncommitted_ack_is_undone_by_close,
    uncommitted_ack_frees_no_prefetch,
    return_waits_for_the_commit,
    misuse_is_refused,
);

fn transactional(broker: &Broker) -> Raw {
    let mut raw = broker.raw();
    raw.send(tx::Select {}).expect::<tx::SelectOk>();
    raw
}

fn commit(raw: &mut Raw) -> &mut Raw {
    raw.send(tx::Commit {}).expect::<tx::CommitOk>();
    raw
}

fn rollback(raw: &mut Raw) -> &mut Raw {
    raw.send(tx::Rollback {}).expect::<tx::RollbackOk>();
    raw
}

fn publishes_appear_everywhere_at_commit(broker: &Broker) {
    let (mut raw, mut observer) = (transactional(broker), broker.raw());
    let (exchange, queues) = broker.fanout(&mut observer);
    for _ in 0..3 {
        assert!(raw.publish_numbered(&exchange, "", 0..3).drain(&queues[0]).is_empty());
        commit(&mut raw);
        for queue in &queues {
            assert_eq!(observer.drain(queue), numbered(0..3));
        }
    }
}

fn rollback_and_close_discard_publishes(broker: &Broker) {
    let mut raw = transactional(broker);
    let queue = broker.queue(&mut raw);
    rollback(raw.send(publish("", &queue, "rolled back")));
    // A second select changes nothing.
    raw.send((publish("", &queue, "committed"), tx::Select {})).expect::<tx::SelectOk>();
    commit(&mut raw).send(publish("", &queue, "abandoned"));
    assert_eq!(raw.reopen_channel().drain(&queue), ["committed"]);
}

fn settlements_act_at_commit(broker: &Broker) {
    let mut raw = transactional(broker);
    let queue = broker.filled_queue(&mut broker.raw(), 3);
    assert!(raw.hold(&queue, 3).send((ack(1), requeue(2))).drain(&queue).is_empty());
    assert_eq!(commit(&mut raw).drain(&queue), ["1*"]);
    assert_eq!(raw.reopen_channel().drain(&queue), ["2*"]);
}

fn rollback_leaves_messages_held(broker: &Broker) {
    let mut raw = transactional(broker);
    let queue = broker.filled_queue(&mut broker.raw(), 3);
    raw.hold(&queue, 3).send((ack_through(2), requeue(3)));
    assert!(rollback(&mut raw).drain(&queue).is_empty());
    commit(raw.send(ack(2)));
    assert_eq!(raw.reopen_channel().drain(&queue), ["0*", "2*"]);
}

fn uncommitted_ack_is_undone_by_close(broker: &Broker) {
    let mut raw = transactional(broker);
    let queue = broker.filled_queue(&mut broker.raw(), 1);
    assert_eq!(raw.hold(&queue, 1).send(ack(1)).reopen_channel().drain(&queue), ["0*"]);
}

fn uncommitted_ack_frees_no_prefetch(broker: &Broker) {
    let mut raw = transactional(broker);
    let queue = broker.filled_queue(&mut broker.raw(), 2);
    raw.qos(consumer_prefetch(1)).subscribe(consume(&queue));
    raw.delivery();
    raw.send(ack(1)).assert_withheld(&queue, 1);
    assert_eq!(commit(&mut raw).bodies(1), ["1"]);
}

fn return_waits_for_the_commit(broker: &Broker) {
    let mut raw = transactional(broker);
    raw.send(publish("", "", "unroutable").mandatory()).round_trip().send(tx::Commit {});
    assert_eq!(raw.expect_message::<basic::Return>().text(), "unroutable");
    raw.expect::<tx::CommitOk>();
}

fn misuse_is_refused(broker: &Broker) {
    let refusal = |ids, text| format!("channel 406 {ids} PRECONDITION_FAILED - {text}");
    broker.assert_refuses(&[
        (&tx::Commit {}, &refusal("90.20", "channel is not transactional")),
        (&tx::Rollback {}, &refusal("90.30", "channel is not transactional")),
        (
            &(select_confirms(), tx::Select {}),
            &refusal("90.10", "cannot switch from confirm to tx mode"),
        ),
        (
            &(tx::Select {}, select_confirms()),
            &refusal("85.10", "cannot switch from tx to confirm mode"),
        ),
        // These two fail when sent, not at the commit.
        (&(tx::Select {}, ack(1)), &refusal("60.80", "unknown delivery tag 1")),
        (&(tx::Select {}, publish(&broker.name(), "", "")), "channel 404 60.40 NOT_FOUND - ..."),
    ]);
}
