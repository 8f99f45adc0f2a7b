//! Where dead letters go, and the history that they carry.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::*;

broker_tests!(
    rejected_message_carries_its_history,
    other_properties_survive,
    each_cause_names_its_reason,
    multiple_nack_dead_letters_in_order,
    ack_requeue_purge_and_delete_make_no_dead_letters,
    original_keys_route_the_dead_letter,
    dead_letter_key_replaces_the_original_keys,
    exchange_is_looked_up_when_the_message_dies,
    unroutable_dead_letter_takes_the_alternate_exchange,
    headers_exchange_matches_the_original_headers,
    each_copy_has_its_own_history,
    chain_lists_the_latest_death_first,
    retry_loop_counts_its_rounds,
    cycle_without_a_rejection_is_cut,
    rejection_may_return_to_the_same_queue,
    dead_letter_obeys_the_limit_of_its_target,
    rejection_in_a_transaction_waits_for_the_commit,
);

fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn rejected_message_carries_its_history(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        let exchange = broker.exchange(&mut raw, "direct");
        raw.bind(&queue, &exchange, "key");
        let start = unix_seconds();
        let message = publish(&exchange, "key", "body").with_expiration("600000");
        let letter = raw.put(message).discard_next(&queue).await_message(&dead);

        let basic::GetOk { exchange: via, routing_key, redelivered, .. } = &letter.method;
        assert_eq!((via.as_str(), routing_key.as_str(), *redelivered), ("", &*dead, false));
        let time = letter.death_entries()[0].inner()["time"].as_timestamp().unwrap();
        // A broker's cached clock may lag into the previous second.
        assert!((start - 1..=unix_seconds() + 1).contains(&time), "{time}");
        let entry = table(&[
            ("count", 1_i64.into()),
            ("reason", string("rejected")),
            ("queue", string(&queue)),
            ("time", AMQPValue::Timestamp(time)),
            ("exchange", string(&exchange)),
            ("routing-keys", strings(&["key"])),
            ("original-expiration", string("600000")),
        ]);
        let headers = table(&[
            ("x-death", AMQPValue::FieldArray(vec![entry.into()].into())),
            ("x-first-death-exchange", string(&exchange)),
            ("x-first-death-queue", string(&queue)),
            ("x-first-death-reason", string("rejected")),
            ("x-last-death-exchange", string(&exchange)),
            ("x-last-death-queue", string(&queue)),
            ("x-last-death-reason", string("rejected")),
        ]);
        assert_eq!(letter.properties(), BasicProperties::default().with_headers(headers));
    }
}

fn other_properties_survive(broker: &Broker) {
    let mut raw = broker.confirming();
    let properties = every_property(&broker.uri.authority.userinfo.username);
    let body = patterned(2 * DEFAULT_FRAME_MAX);
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        raw.put(publish("", &queue, &body).with(properties.clone()));
        let letter = raw.discard_next(&queue).await_message(&dead);
        assert!(letter.body == body, "the body changed");
        assert_eq!(letter.field("name"), Some(string("värde")));
        assert_eq!(letter.properties().expiration(), &None);
        let restored = letter.properties().with_expiration("600000".into());
        assert_eq!(restored.with_headers(properties.headers().clone().unwrap()), properties);
    }
}

fn each_cause_names_its_reason(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        for (argument, expiration, reason) in [
            (message_ttl(1), "600000", "expired"),
            (message_ttl(600_000), "1", "expired"),
            (max_length(0), "600000", "maxlen"),
            (("x-max-length-bytes", 1.into()), "600000", "maxlen"),
        ] {
            let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[argument]);
            raw.put(publish("", &queue, "body").with_expiration(expiration));
            let letter = raw.await_message(&dead);
            assert_eq!(letter.deaths(), [format!("{queue} {reason} 1")]);
            assert_eq!(letter.field("x-first-death-reason"), Some(string(reason)));
            assert_eq!(letter.properties().expiration(), &None);
        }
    }
}

fn multiple_nack_dead_letters_in_order(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        raw.fill(&queue, &["a", "b", "c", "d"]).hold(&queue, 4);
        raw.send(basic::Nack { requeue: false, ..requeue_through(3) });
        raw.assert_holds(&dead, &["a", "b", "c"]).reopen_channel().assert_holds(&queue, &["d*"]);
    }
}

fn ack_requeue_purge_and_delete_make_no_dead_letters(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.confirming();
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        raw.fill(&queue, &["acked", "requeued", "purged"]).hold(&queue, 2);
        raw.send((ack(1), requeue(2))).await_ready(&queue, 2);
        raw.send(purge(&queue)).expect::<queue::PurgeOk>();
        raw.fill(&queue, &["rejected", "deleted"]).discard_next(&queue).await_ready(&dead, 1);
        raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
        raw.fill(&dead, &["last"]).assert_holds(&dead, &["rejected", "last"]);
    }
}

fn with_copies(message: Message) -> Message {
    message.with_headers(&[("CC", strings(&["cc"])), ("BCC", strings(&["bcc"]))])
}

fn original_keys_route_the_dead_letter(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let exchange = broker.exchange(&mut raw, "direct");
        let queue = broker.queue_with(&mut raw, kind, &[dead_letter_exchange(&exchange)]);
        let targets = [&queue, "cc", "bcc"].map(|key| broker.bound_queue(&mut raw, &exchange, key));
        raw.put(with_copies(publish("", &queue, "body"))).discard_next(&queue);
        for target in targets {
            let letter = raw.await_message(&target);
            assert_eq!(letter.method.exchange.as_str(), exchange);
            assert_eq!(letter.method.routing_key.as_str(), queue);
            assert_eq!(letter.death_entries()[0].inner()["routing-keys"], strings(&[&queue, "cc"]));
            assert_eq!(letter.field("BCC"), None);
        }
    }
}

fn dead_letter_key_replaces_the_original_keys(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let exchange = broker.exchange(&mut raw, "direct");
        let arguments = [dead_letter_exchange(&exchange), dead_letter_key("dead")];
        let queue = broker.queue_with(&mut raw, kind, &arguments);
        let [dead, others @ ..] =
            ["dead", &queue, "cc", "bcc"].map(|key| broker.bound_queue(&mut raw, &exchange, key));
        raw.put(with_copies(publish("", &queue, "body"))).discard_next(&queue);
        assert_eq!(raw.await_message(&dead).method.routing_key.as_str(), "dead");
        for other in others {
            raw.assert_holds(&other, &[]);
        }
    }
}

fn exchange_is_looked_up_when_the_message_dies(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let (exchange, dead) = (broker.name(), broker.queue(&mut raw));
        let queue = broker.queue_with(&mut raw, kind, &[dead_letter_exchange(&exchange)]);
        raw.fill(&queue, &["first", "second"]);
        for body in ["first", "second"] {
            raw.send(declare_exchange(&exchange, "fanout")).expect::<exchange::DeclareOk>();
            raw.bind(&dead, &exchange, "");
            raw.discard_next(&queue).assert_holds(&dead, &[body]);
            raw.send(delete_exchange(&exchange)).expect::<exchange::DeleteOk>();
        }
        // With no exchange the message is dropped, and the channel is none the worse.
        raw.fill(&queue, &["third"]).discard_next(&queue).assert_holds(&queue, &[]);
    }
}

fn unroutable_dead_letter_takes_the_alternate_exchange(broker: &Broker) {
    let mut raw = broker.confirming();
    let (exchange, alternate) = (broker.name(), broker.exchange(&mut raw, "fanout"));
    let arguments = table(&[("alternate-exchange", string(&alternate))]);
    raw.send(exchange::Declare { arguments, ..declare_exchange(&exchange, "direct") });
    raw.expect::<exchange::DeclareOk>();
    let dead = broker.bound_queue(&mut raw, &alternate, "");
    let queue = broker.queue_with(&mut raw, Classic, &[dead_letter_exchange(&exchange)]);
    raw.fill(&queue, &["body"]).discard_next(&queue).assert_holds(&dead, &["body"]);
}

fn headers_exchange_matches_the_original_headers(broker: &Broker) {
    let mut raw = broker.confirming();
    let (exchange, dead) = (broker.exchange(&mut raw, "headers"), broker.queue(&mut raw));
    let arguments = table(&[("colour", string("red"))]);
    raw.send(queue::Bind { arguments, ..bind(&dead, &exchange, "") }).expect::<queue::BindOk>();
    let queue = broker.queue_with(&mut raw, Classic, &[dead_letter_exchange(&exchange)]);
    for colour in ["blue", "red"] {
        raw.put(publish("", &queue, colour).with_headers(&[("colour", string(colour))]));
        raw.discard_next(&queue);
    }
    raw.assert_holds(&dead, &["red"]);
}

fn each_copy_has_its_own_history(broker: &Broker) {
    let mut raw = broker.confirming();
    let exchange = broker.exchange(&mut raw, "fanout");
    let bystander = broker.bound_queue(&mut raw, &exchange, "");
    let pairs =
        [Classic, Classic, Quorum].map(|kind| broker.dead_lettering_queue(&mut raw, kind, &[]));
    for (queue, _) in &pairs {
        raw.bind(queue, &exchange, "");
    }
    raw.put(publish(&exchange, "", "body"));
    for (queue, dead) in &pairs {
        let letter = raw.discard_next(queue).await_message(dead);
        assert_eq!(letter.deaths(), [format!("{queue} rejected 1")]);
    }
    assert_eq!(raw.await_message(&bystander).properties(), BasicProperties::default());
}

fn chain_lists_the_latest_death_first(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let (second, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(1)]);
        let relay = broker.exchange(&mut raw, "fanout");
        raw.bind(&second, &relay, "");
        let first = broker.queue_with(&mut raw, kind, &[dead_letter_exchange(&relay)]);
        let letter = raw.fill(&first, &["body"]).discard_next(&first).await_message(&dead);
        assert_eq!(letter.deaths(), [format!("{second} expired 1"), format!("{first} rejected 1")]);
        for (header, value) in [
            ("x-first-death-exchange", ""),
            ("x-first-death-queue", &first),
            ("x-first-death-reason", "rejected"),
            ("x-last-death-exchange", &relay),
            ("x-last-death-queue", &second),
            ("x-last-death-reason", "expired"),
        ] {
            assert_eq!(letter.field(header), Some(string(value)), "{header}");
        }
    }
}

fn retry_loop_counts_its_rounds(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let work = broker.name();
        let wait = broker.queue_with(&mut raw, kind, &dead_letters_to(&work, &[message_ttl(5)]));
        raw.declare(kind.declare(&work, &dead_letters_to(&wait, &[])));
        raw.fill(&work, &["task"]).discard_next(&work);
        for round in 1..=3 {
            let task = raw.await_message(&work);
            let expected = [format!("{wait} expired {round}"), format!("{work} rejected {round}")];
            assert_eq!(task.deaths(), expected);
            raw.send(discard(task.method.delivery_tag));
        }
    }
}

fn cycle_without_a_rejection_is_cut(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        for cause in [message_ttl(1), max_length(0)] {
            let exchange = broker.exchange(&mut raw, "fanout");
            let witness = broker.bound_queue(&mut raw, &exchange, "");
            let arguments = [dead_letter_exchange(&exchange), cause];
            let last = broker.queue_with(&mut raw, kind, &arguments);
            let first = broker.queue_with(&mut raw, kind, &dead_letters_to(&last, &arguments[1..]));
            raw.bind(&first, &exchange, "");
            // A message that went round again would reach the witness among the later ones.
            for body in ["a", "b", "c"] {
                raw.fill(&first, &[body]).assert_holds(&witness, &[body]);
            }
        }
    }
}

fn rejection_may_return_to_the_same_queue(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[dead_letter_exchange("")]);
        raw.fill(&queue, &["body"]).discard_next(&queue).discard_next(&queue);
        assert_eq!(raw.await_message(&queue).deaths(), [format!("{queue} rejected 2")]);
    }
}

fn dead_letter_obeys_the_limit_of_its_target(broker: &Broker) {
    let mut raw = broker.confirming();
    let (target, dead) = broker.dead_lettering_queue(&mut raw, Classic, &[max_length(1)]);
    let queue = broker.queue_with(&mut raw, Classic, &dead_letters_to(&target, &[]));
    raw.fill(&queue, &["a", "b"]).discard_next(&queue).discard_next(&queue);
    raw.assert_holds(&dead, &["a"]).assert_holds(&target, &["b"]);
}

fn rejection_in_a_transaction_waits_for_the_commit(broker: &Broker) {
    for kind in queue_types() {
        let mut raw = broker.raw();
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        broker.confirming().fill(&queue, &["rolled back", "committed"]);
        raw.send(tx::Select {}).expect::<tx::SelectOk>();
        raw.hold(&queue, 2).send((discard(1), tx::Rollback {})).expect::<tx::RollbackOk>();
        raw.send(discard(2)).assert_holds(&dead, &[]);
        raw.send(tx::Commit {}).expect::<tx::CommitOk>();
        raw.assert_holds(&dead, &["committed"]);
    }
}
