//! Which queues each exchange type reaches.

use lapin::ExchangeKind::{Direct, Fanout, Headers, Topic};

use crate::support::*;

broker_tests!(
    default_exchange_routes_by_queue_name,
    direct_matches_the_whole_key,
    fanout_ignores_the_key,
    topic_matches_words_and_wildcards,
    topic_copes_with_long_keys_and_runs_of_hashes,
    overlapping_bindings_make_one_copy,
    headers_match_by_mode,
    headers_compare_values_not_encodings,
    exchange_chain_filters_at_each_hop_and_keeps_the_origin,
    cycles_and_diamonds_make_one_copy,
);

fn default_exchange_routes_by_queue_name(broker: &Broker) {
    let client = broker.client();
    let (first, second) = (client.queue(), client.queue());
    client.send_keys("", &[&first, &broker.name(), &second]);
    assert_eq!(client.drain(&first), [first]);
    assert_eq!(client.drain(&second), [second]);
}

fn direct_matches_the_whole_key(broker: &Broker) {
    let client = broker.client();
    let exchange = client.exchange(Direct);
    let longest = "k".repeat(255);
    let bindings: [&[&str]; 5] = [&["red"], &["red", "grün"], &[""], &["#"], &[&longest]];
    let queues = bindings.map(|keys| client.bound_queue(&exchange, keys));
    client.send_keys(&exchange, &["red", "Red", "red.", "grün", "", "#", &longest]);
    for (queue, keys) in queues.iter().zip(bindings) {
        assert_eq!(client.drain(queue), keys);
    }
}

fn fanout_ignores_the_key(broker: &Broker) {
    let client = broker.client();
    let exchange = client.exchange(Fanout);
    let queues = ["", "a", "b", "#"].map(|key| client.bound_queue(&exchange, &[key]));
    client.send_keys(&exchange, &["a", "", "other"]);
    for queue in queues {
        assert_eq!(client.drain(&queue), ["a", "", "other"]);
    }
}

fn topic_matches_words_and_wildcards(broker: &Broker) {
    let keys = ["", "a", "b", "a.b", "a.b.c", "a.c", "a..c", "a.", ".", "ab", "a*"];
    let cases: [(&str, &[&str]); 15] = [
        ("#", &keys),
        ("#.#", &keys),
        ("", &[""]),
        ("a.b", &["a.b"]),
        // The empty key has no words, while an empty word beside a dot counts as one.
        ("*", &["a", "b", "ab", "a*"]),
        ("*.*", &["a.b", "a.c", "a.", "."]),
        ("a.*", &["a.b", "a.c", "a."]),
        ("a.*.c", &["a.b.c", "a..c"]),
        ("a..c", &["a..c"]),
        ("a.#", &["a", "a.b", "a.b.c", "a.c", "a..c", "a."]),
        ("a.#.c", &["a.b.c", "a.c", "a..c"]),
        ("#.b.#", &["b", "a.b", "a.b.c"]),
        ("#.*.*.*", &["a.b.c", "a..c"]),
        // A wildcard inside a word is an ordinary character.
        ("a*", &["a*"]),
        ("a#", &[]),
    ];
    let client = broker.client();
    let exchange = client.exchange(Topic);
    let queues = cases.map(|(pattern, _)| client.bound_queue(&exchange, &[pattern]));
    client.send_keys(&exchange, &keys);
    for (queue, (pattern, expected)) in queues.iter().zip(cases) {
        assert_eq!(client.drain(queue), expected, "pattern {pattern:?}");
    }
}

fn topic_copes_with_long_keys_and_runs_of_hashes(broker: &Broker) {
    let client = broker.client();
    let exchange = client.exchange(Topic);
    let [hit, miss] = ["end", "off"].map(|last| "w.".repeat(40) + last);
    let patterns = ["*.".repeat(40) + "end", "#.#.w.#.end".to_owned()];
    let queues = patterns.map(|pattern| client.bound_queue(&exchange, &[&pattern]));
    client.send_keys(&exchange, &[&miss, &hit]);
    for queue in queues {
        assert_eq!(client.drain(&queue), [hit.as_str()]);
    }
}

fn overlapping_bindings_make_one_copy(broker: &Broker) {
    let client = broker.client();
    for kind in [Topic, Fanout, Headers] {
        let exchange = client.exchange(kind.clone());
        let queue = client.bound_queue(&exchange, &["#", "a.*", "*.b", "a.b"]);
        client.send_keys(&exchange, &["a.b"]);
        assert_eq!(client.drain(&queue), ["a.b"], "{kind:?}");
    }
}

type Fields<'a> = &'a [(&'a str, AMQPValue)];

/// Publishes each named set of headers, and checks which names each binding receives.
fn assert_header_routing(
    broker: &Broker,
    messages: &[(&str, Fields)],
    cases: &[(Fields, &[&str])],
) {
    let client = broker.client();
    let exchange = client.exchange(Headers);
    let queues: Vec<_> = cases.iter().map(|_| client.queue()).collect();
    for (queue, (arguments, _)) in queues.iter().zip(cases) {
        client.bind(queue, &exchange, "ignored", table(arguments));
    }
    for (name, headers) in messages {
        let properties = match headers {
            [] => BasicProperties::default(),
            _ => BasicProperties::default().with_headers(table(headers)),
        };
        client.send(publish(&exchange, "", name).with(properties));
    }
    for (queue, (arguments, expected)) in queues.iter().zip(cases) {
        assert_eq!(client.drain(queue), *expected, "binding {arguments:?}");
    }
}

fn headers_match_by_mode(broker: &Broker) {
    let [a, b, x] = ["a", "b", "x-c"].map(|name| move || (name, string("yes")));
    let mode = |name| ("x-match", string(name));
    assert_header_routing(
        broker,
        &[
            ("none", &[]),
            ("a", &[a()]),
            ("ab", &[a(), b()]),
            ("ax", &[a(), x()]),
            ("x", &[x()]),
            ("other", &[("a", string("no"))]),
        ],
        &[
            (&[a(), b()], &["ab"]),
            (&[mode("all"), a(), b()], &["ab"]),
            (&[mode("any"), a(), b()], &["a", "ab", "ax"]),
            (&[mode("all"), a(), x()], &["a", "ab", "ax"]),
            (&[mode("any"), b(), x()], &["ab"]),
            (&[mode("all-with-x"), a(), x()], &["ax"]),
            (&[mode("any-with-x"), b(), x()], &["ab", "ax", "x"]),
            (&[mode("all")], &["none", "a", "ab", "ax", "x", "other"]),
            (&[mode("any")], &[]),
        ],
    );
}

fn headers_compare_values_not_encodings(broker: &Broker) {
    assert_header_routing(
        broker,
        &[
            ("i8", &[("n", 1_i8.into())]),
            ("i64", &[("n", 1_i64.into())]),
            ("text", &[("n", string("1"))]),
            ("true", &[("n", true.into())]),
            ("absent", &[("m", 1.into())]),
        ],
        &[
            (&[("n", 1_i32.into())], &["i8", "i64"]),
            (&[("n", string("1"))], &["text"]),
            (&[("n", true.into())], &["true"]),
            // Void asks only that the header be present.
            (&[("n", AMQPValue::Void)], &["i8", "i64", "text", "true"]),
        ],
    );
}

fn exchange_chain_filters_at_each_hop_and_keeps_the_origin(broker: &Broker) {
    let client = broker.client();
    let [first, second, third] = [Fanout, Topic, Direct].map(|kind| client.exchange(kind));
    client.bind_exchange(&second, &first, "");
    client.bind_exchange(&third, &second, "a.*");
    let queue = client.bound_queue(&third, &["a.1", "b.1"]);
    client.send_keys(&first, &["b.1", "a.2", "a.1"]);
    let got = client.get(&queue).unwrap();
    assert_eq!((got.exchange.as_str(), got.routing_key.as_str()), (first.as_str(), "a.1"));
    assert!(client.get(&queue).is_none());
}

fn cycles_and_diamonds_make_one_copy(broker: &Broker) {
    let client = broker.client();
    let exchanges = [Fanout, Topic, Direct].map(|kind| client.exchange(kind));
    let queue = client.queue();
    for source in &exchanges {
        client.bind(&queue, source, "key", FieldTable::default());
        for destination in &exchanges {
            client.bind_exchange(destination, source, "key");
        }
    }
    for exchange in &exchanges {
        client.send_keys(exchange, &["key"]);
        assert_eq!(client.drain(&queue), ["key"]);
    }
}
