//! Alternate exchanges, CC and BCC, and the sender's identity.

use crate::support::*;

broker_tests!(
    alternate_exchange_takes_only_what_is_unroutable,
    alternate_exchanges_chain,
    dead_end_of_alternates_returns_the_message,
    alternate_exchange_is_looked_up_at_each_publish,
    alternate_of_a_bound_exchange_is_used,
    alternate_exchange_is_checked_and_compared,
    copies_reach_each_queue_once,
    blind_copies_are_hidden_from_everyone,
    copies_count_as_routes,
    copy_headers_must_be_arrays,
    user_id_must_be_the_logged_in_user,
    secret_can_be_updated,
);

fn declare_with_alternate(exchange: &str, alternate: AMQPValue) -> exchange::Declare {
    let arguments = table(&[("alternate-exchange", alternate)]);
    exchange::Declare { arguments, ..declare_exchange(exchange, "direct") }
}

/// Declares a direct exchange.
fn backed_by(broker: &Broker, raw: &mut Raw, alternate: &str) -> String {
    let exchange = broker.name();
    raw.send(declare_with_alternate(&exchange, string(alternate))).expect::<exchange::DeclareOk>();
    exchange
}

#[track_caller]
fn assert_returned(raw: &mut Raw, message: Message) -> Incoming<basic::Return> {
    let returned = raw.send(message.mandatory()).expect_message();
    raw.expect::<basic::Ack>();
    returned
}

fn alternate_exchange_takes_only_what_is_unroutable(broker: &Broker) {
    let mut raw = broker.confirming();
    let alternate = broker.exchange(&mut raw, "fanout");
    let exchange = backed_by(broker, &mut raw, &alternate);
    let [bound, rest] = [&exchange, &alternate].map(|it| broker.bound_queue(&mut raw, it, "known"));
    for key in ["known", "unknown"] {
        raw.put(publish(&exchange, key, key).mandatory());
    }
    let got = raw.assert_holds(&bound, &["known"]).await_message(&rest).method;
    assert_eq!((got.exchange.as_str(), got.routing_key.as_str()), (&*exchange, "unknown"));
    assert_eq!(got.message_count, 0);
}

fn alternate_exchanges_chain(broker: &Broker) {
    let mut raw = broker.confirming();
    let last = broker.exchange(&mut raw, "topic");
    let middle = backed_by(broker, &mut raw, &last);
    let first = backed_by(broker, &mut raw, &middle);
    let near = broker.bound_queue(&mut raw, &middle, "near");
    let far = broker.bound_queue(&mut raw, &last, "#");
    raw.put(publish(&first, "near", "near")).put(publish(&first, "far", "far"));
    raw.assert_holds(&near, &["near"]).assert_holds(&far, &["far"]);
}

fn dead_end_of_alternates_returns_the_message(broker: &Broker) {
    let mut raw = broker.confirming();
    let (missing, unbound) = (broker.name(), broker.exchange(&mut raw, "fanout"));
    let [own, one, other] = [(); 3].map(|()| broker.name());
    for (exchange, alternate) in [(&own, &own), (&one, &other), (&other, &one)] {
        raw.send(declare_with_alternate(exchange, string(alternate)));
        raw.expect::<exchange::DeclareOk>();
    }
    for alternate in [missing, unbound, own, one] {
        let exchange = backed_by(broker, &mut raw, &alternate);
        let returned = assert_returned(&mut raw, publish(&exchange, "key", "")).method;
        assert_eq!((returned.reply_code, returned.exchange.as_str()), (312, &*exchange));
    }
}

fn alternate_exchange_is_looked_up_at_each_publish(broker: &Broker) {
    let (mut raw, alternate) = (broker.confirming(), broker.name());
    let exchange = backed_by(broker, &mut raw, &alternate);
    assert_returned(&mut raw, publish(&exchange, "", "early"));
    raw.send(declare_exchange(&alternate, "fanout")).expect::<exchange::DeclareOk>();
    let queue = broker.bound_queue(&mut raw, &alternate, "");
    raw.put(publish(&exchange, "", "in time").mandatory());
    raw.send(delete_exchange(&alternate)).expect::<exchange::DeleteOk>();
    assert_returned(&mut raw, publish(&exchange, "", "late"));
    raw.assert_holds(&queue, &["in time"]);
}

/// Each exchange on the way decides by its own bindings, whatever becomes of the message later.
fn alternate_of_a_bound_exchange_is_used(broker: &Broker) {
    let mut raw = broker.confirming();
    let alternates = [(); 2].map(|()| broker.exchange(&mut raw, "fanout"));
    let [outer, inner] = alternates.each_ref().map(|it| backed_by(broker, &mut raw, it));
    let [outer_rest, inner_rest] = alternates.map(|it| broker.bound_queue(&mut raw, &it, ""));
    let direct = broker.bound_queue(&mut raw, &outer, "key");
    raw.send(bind_exchange(&inner, &outer, "key")).expect::<exchange::BindOk>();
    raw.put(publish(&outer, "key", "body")).assert_holds(&direct, &["body"]);
    raw.assert_holds(&inner_rest, &["body"]).assert_holds(&outer_rest, &[]);
}

fn alternate_exchange_is_checked_and_compared(broker: &Broker) {
    let mut raw = broker.raw();
    let (new, plain) = (broker.name(), broker.exchange(&mut raw, "direct"));
    let backed = backed_by(broker, &mut raw, "a");
    let invalid = format!(
        "invalid type 'signedint' for arg 'alternate-exchange' in exchange '{new}' in vhost '/'"
    );
    let inequivalent = |exchange: &str, detail: &str| {
        let subject = format!("arg 'alternate-exchange' for exchange '{exchange}' in vhost '/'");
        precondition_failed("40.10", &format!("inequivalent {subject}: received {detail}"))
    };
    broker.assert_refuses(&[
        (&declare_with_alternate(&new, 1.into()), &precondition_failed("40.10", &invalid)),
        (
            &declare_with_alternate(&backed, string("b")),
            &inequivalent(&backed, "'b' but current is 'a'"),
        ),
        (&declare_exchange(&backed, "direct"), &inequivalent(&backed, "none but current is ...")),
        (&declare_with_alternate(&plain, string("b")), &inequivalent(&plain, "the value 'b' ...")),
    ]);
    raw.send(declare_with_alternate(&backed, string("a"))).expect::<exchange::DeclareOk>();
}

fn copies_reach_each_queue_once(broker: &Broker) {
    let mut raw = broker.confirming();
    for kind in ["", "direct", "topic"] {
        let queues = [(); 4].map(|()| broker.queue(&mut raw));
        let exchange = if kind.is_empty() { "".into() } else { broker.exchange(&mut raw, kind) };
        for queue in queues.iter().filter(|_| !kind.is_empty()) {
            raw.bind(queue, &exchange, queue);
        }
        let [to, cc, bcc, other] = &queues;
        let headers = [("CC", strings(&[cc, to, cc, "nobody"])), ("BCC", strings(&[bcc, cc]))];
        raw.put(publish(&exchange, to, "").with_headers(&headers));
        for queue in [to, cc, bcc] {
            let got = raw.await_message(queue).method;
            assert_eq!((got.routing_key.as_str(), got.message_count), (to.as_str(), 0));
        }
        raw.assert_holds(other, &[]);
    }
}

fn blind_copies_are_hidden_from_everyone(broker: &Broker) {
    let mut raw = broker.confirming();
    let queues = [Classic, Quorum, Classic].map(|kind| broker.queue_with(&mut raw, kind, &[]));
    let [to, cc, bcc] = &queues;
    let visible = [("A", 1.into()), ("CC", strings(&[cc])), ("bcc", string("another header"))];
    let headers = [&visible[..], &[("BCC", strings(&[bcc]))]].concat();
    let properties = every_property(&broker.uri.authority.userinfo.username);
    raw.put(publish("", to, "").with(properties.clone()).with_headers(&headers));
    let expected = properties.with_headers(table(&visible));
    for queue in &queues {
        assert_eq!(raw.await_message(queue).properties(), expected);
    }
}

fn copies_count_as_routes(broker: &Broker) {
    let mut raw = broker.confirming();
    let alternate = broker.exchange(&mut raw, "direct");
    let exchange = backed_by(broker, &mut raw, &alternate);
    let queue = broker.bound_queue(&mut raw, &exchange, "known");
    let rest = broker.bound_queue(&mut raw, &alternate, "spare");
    for header in ["CC", "BCC"] {
        let message =
            |keys| publish(&exchange, "", header).with_headers(&[(header, strings(keys))]);
        raw.put(message(&["known", "spare"]).mandatory());
        raw.assert_holds(&queue, &[header]).assert_holds(&rest, &[]);
        raw.put(message(&["spare"]).mandatory()).assert_holds(&rest, &[header]);
        assert_eq!(assert_returned(&mut raw, message(&["unknown"])).field("BCC"), None);
    }
}

fn copy_headers_must_be_arrays(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue(&mut raw);
    for header in ["CC", "BCC"] {
        let message = |value| publish("", "nowhere", header).with_headers(&[(header, value)]);
        let text = format!("invalid message: {{unacceptable_type_in_header,\"{header}\",...");
        let refusal = precondition_failed("60.40", &text);
        broker.assert_refuses(&[
            (&message(string(&queue)), &refusal),
            (&message(1.into()), &refusal),
        ]);
        // Elements that are not strings are skipped.
        raw.put(message(AMQPValue::FieldArray(vec![1.into(), string(&queue)].into())));
        raw.put(message(strings(&[]))).assert_holds(&queue, &[header]);
    }
}

fn user_id_must_be_the_logged_in_user(broker: &Broker) {
    let mut raw = broker.confirming();
    let (queue, user) = (broker.queue(&mut raw), &broker.uri.authority.userinfo.username);
    let from = |name: &str| {
        publish("", &queue, name).with(BasicProperties::default().with_user_id(name.into()))
    };
    for other in ["someone", "", &user.to_uppercase()] {
        let text = format!("user_id property set to '{other}' but authenticated user was '{user}'");
        broker.raw().send(from(other)).expect_close(&precondition_failed("60.40", &text));
    }
    raw.put(from(user)).assert_holds(&queue, &[user]);
}

fn secret_can_be_updated(broker: &Broker) {
    let mut raw = broker.raw();
    let new_secret = broker.uri.authority.userinfo.password.as_str().into();
    raw.switch_to(0).send(connection::UpdateSecret { new_secret, reason: "renewal".into() });
    raw.expect::<connection::UpdateSecretOk>();
    raw.switch_to(1).assert_served();
}
