//! `x-max-length`, `x-max-length-bytes` and what happens at each `x-overflow`.

use crate::support::*;

broker_tests!(
    oldest_messages_make_room,
    byte_limit_counts_bodies_alone,
    both_limits_apply,
    held_messages_do_not_count,
    requeue_into_a_full_queue_drops_the_head,
    zero_length_serves_only_a_waiting_consumer,
    full_queue_nacks_until_there_is_room,
    byte_limit_nacks_what_does_not_fit,
    full_quorum_queue_nacks_and_keeps_what_it_acked,
    refused_message_may_be_dead_lettered,
    requeue_is_never_refused,
    one_refusal_nacks_a_message_that_others_keep,
    pipelined_publishes_get_their_own_answers,
    refusal_without_confirms_is_silent,
    refusal_fails_a_commit,
);

fn max_bytes(bytes: i32) -> Argument {
    ("x-max-length-bytes", bytes.into())
}

fn refusing_after(messages: i32) -> [Argument; 2] {
    [max_length(messages), overflow("reject-publish")]
}

fn oldest_messages_make_room(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        for arguments in [&[max_length(2)][..], &[max_length(2), overflow("drop-head")]] {
            let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, arguments);
            raw.fill(&queue, &["a", "b", "c", "d", "e"]);
            raw.assert_holds(&queue, &["d", "e"]).assert_holds(&dead, &["a", "b", "c"]);
        }
    }
}

fn byte_limit_counts_bodies_alone(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[max_bytes(5)]);
        for (published, kept) in [
            (&["aa", "bbb", ""][..], &["aa", "bbb", ""][..]),
            (&["a", "b", "cc", "ddd"], &["cc", "ddd"]),
            (&["a", "too long"], &[]),
        ] {
            for body in published {
                raw.put(publish("", &queue, body).with_headers(&[("padding", string("padding"))]));
            }
            raw.assert_holds(&queue, kept);
        }
    }
}

fn both_limits_apply(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[max_length(2), max_bytes(5)]);
        raw.fill(&queue, &["a", "b", "c"]).assert_holds(&queue, &["b", "c"]);
        raw.fill(&queue, &["aaa", "bbb"]).assert_holds(&queue, &["bbb"]);
    }
}

fn held_messages_do_not_count(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        for arguments in [&[max_length(2)][..], &[max_bytes(2)], &refusing_after(2)] {
            let queue = broker.queue_with(&mut raw, kind, arguments);
            raw.fill(&queue, &["a", "b"]).hold(&queue, 2);
            raw.fill(&queue, &["c", "d"]).assert_holds(&queue, &["c", "d"]);
        }
    }
}

fn requeue_into_a_full_queue_drops_the_head(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[max_length(2)]);
        raw.fill(&queue, &["a"]).hold(&queue, 1).fill(&queue, &["b", "c"]).send(requeue(1));
        raw.assert_holds(&dead, &["a"]).assert_holds(&queue, &["b", "c"]);
    }
}

fn zero_length_serves_only_a_waiting_consumer(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[max_length(0)]);
        raw.fill(&queue, &["dropped"]).subscribe(consume_no_ack(&queue));
        assert_eq!(raw.fill(&queue, &["taken"]).bodies(1), ["taken"]);
    }
}

fn full_queue_nacks_until_there_is_room(broker: &Broker) {
    let mut raw = broker.confirming();
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Classic, &refusing_after(2));
    assert!(!raw.fill(&queue, &["a", "b"]).offer(publish("", &queue, "refused")));
    raw.discard_next(&queue).fill(&queue, &["c"]);
    assert!(!raw.offer(publish("", &queue, "refused")));
    raw.assert_holds(&queue, &["b", "c"]).assert_holds(&dead, &["a"]);
}

fn byte_limit_nacks_what_does_not_fit(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Classic, &[max_bytes(5), overflow("reject-publish")]);
    let answers = ["aaa", "bbb", "cc", "d"].map(|body| raw.offer(publish("", &queue, body)));
    assert_eq!(answers, [true, false, true, false]);
    raw.assert_holds(&queue, &["aaa", "cc"]);
}

/// RabbitMQ lets a few messages more than the limit in.
fn full_quorum_queue_nacks_and_keeps_what_it_acked(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &refusing_after(2));
    let mut acked = numbered(0..20);
    acked.retain(|body| raw.offer(publish("", &queue, body)));
    assert!((2..20).contains(&acked.len()), "{acked:?}");
    assert_eq!(raw.drain(&queue), acked);
    eventually("the queue has room again", || raw.offer(publish("", &queue, "")));
}

fn refused_message_may_be_dead_lettered(broker: &Broker) {
    let mut raw = broker.confirming();
    let arguments = [max_length(1), overflow("reject-publish-dlx")];
    let (queue, dead) = broker.dead_lettering_queue(&mut raw, Classic, &arguments);
    assert!(!raw.fill(&queue, &["kept"]).offer(publish("", &queue, "refused")));
    let letter = raw.await_message(&dead);
    assert_eq!(letter.text(), "refused");
    assert_eq!(letter.deaths(), [format!("{queue} maxlen 1")]);
    raw.assert_holds(&queue, &["kept"]);
}

fn requeue_is_never_refused(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let queue = broker.queue_with(&mut raw, kind, &refusing_after(2));
        raw.fill(&queue, &["a"]).hold(&queue, 1).fill(&queue, &["b", "c"]).send(requeue(1));
        raw.assert_holds(&queue, &["a*", "b", "c"]);
    }
}

fn one_refusal_nacks_a_message_that_others_keep(broker: &Broker) {
    let mut raw = broker.confirming();
    let (exchange, others) = broker.fanout(&mut raw);
    let full = broker.queue_with(&mut raw, Classic, &refusing_after(0));
    raw.bind(&full, &exchange, "");
    // The message was routed, so no return precedes the nack.
    assert!(!raw.offer(publish(&exchange, "", "body").mandatory()));
    for queue in others {
        raw.assert_holds(&queue, &["body"]);
    }
}

fn pipelined_publishes_get_their_own_answers(broker: &Broker) {
    let mut raw = broker.confirming();
    let open = broker.queue(&mut raw);
    let limited = broker.queue_with(&mut raw, Classic, &refusing_after(10));
    for _ in 0..50 {
        raw.send((publish("", &limited, ""), publish("", &open, "")));
    }
    let mut answers = [None; 100];
    while answers.contains(&None) {
        let method = raw.next_incoming().unwrap().method;
        let (tag, multiple, acked) = match basic::Ack::from_class(&method) {
            Some(ack) => (ack.delivery_tag as usize, ack.multiple, true),
            None => {
                let nack = basic::Nack::from_class(&method).expect("an ack or a nack");
                (nack.delivery_tag as usize, nack.multiple, false)
            }
        };
        assert_eq!(answers[tag - 1], None, "{tag} was answered twice");
        for answer in &mut answers[if multiple { 0 } else { tag - 1 }..tag] {
            answer.get_or_insert(acked);
        }
    }
    assert_eq!(answers, std::array::from_fn(|index| Some(index < 20 || index % 2 == 1)));
}

fn refusal_without_confirms_is_silent(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue_with(&mut raw, Classic, &refusing_after(2));
    assert_eq!(raw.publish_numbered("", &queue, 0..5).drain(&queue), ["0", "1"]);
}

fn refusal_fails_a_commit(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.queue_with(&mut raw, Classic, &refusing_after(2));
    raw.send(tx::Select {}).expect::<tx::SelectOk>();
    raw.publish_numbered("", &queue, 0..3).send(tx::Commit {});
    raw.expect_close(&precondition_failed("90.20", "partial tx completion"));
    raw.open_channel(1).assert_holds(&queue, &["0", "1"]);
}
