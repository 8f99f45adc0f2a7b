//! Which queue arguments a declare accepts, and which ones a redeclare compares.

use crate::support::*;

broker_tests!(
    numbers_must_be_integers,
    numbers_must_be_in_range,
    names_and_flags_must_have_their_type,
    choices_must_be_known,
    dead_letter_exchange_must_be_a_name,
    dead_letter_key_needs_an_exchange,
    each_type_refuses_the_arguments_of_the_others,
    extreme_values_are_accepted,
    integers_of_every_width_are_equivalent,
    arguments_of_older_versions_are_accepted,
    redeclare_compares_the_arguments_of_the_type,
    redeclare_compares_the_type,
    passive_declare_checks_no_arguments,
);

const TEN_YEARS_MS: i64 = 315_360_000_000;

/// Declares a queue with each of `arguments` alone, and expects a 406 that names the argument.
#[track_caller]
fn assert_invalid(broker: &Broker, kind: QueueType, arguments: &[Argument]) {
    let (mut raw, queue) = (broker.raw(), broker.name());
    for argument in arguments {
        let text = format!("invalid arg '{}' for queue '{queue}' in vhost '/'...", argument.0);
        let answer = raw.send(kind.declare(&queue, std::slice::from_ref(argument))).reply();
        let close = answer.map(|ok: Incoming<queue::DeclareOk>| (argument, ok)).unwrap_err();
        assert!(close_matches(&close, &precondition_failed("50.10", &text)), "{close}");
        assert!(!raw.open_channel(1).has_queue(&queue), "{argument:?} left a queue behind");
    }
}

#[track_caller]
fn assert_valid(broker: &Broker, kind: QueueType, arguments: &[Argument]) {
    let mut raw = broker.raw();
    for argument in arguments {
        broker.queue_with(&mut raw, kind, std::slice::from_ref(argument));
    }
}

fn numbers_must_be_integers(broker: &Broker) {
    for value in [string("5"), 5.0_f64.into(), true.into(), AMQPValue::Void] {
        let shared = ["x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes"];
        for kind in queue_types() {
            assert_invalid(broker, kind, &shared.map(|name| (name, value.clone())));
        }
        assert_invalid(broker, Classic, &[("x-max-priority", value.clone())]);
        assert_invalid(broker, Quorum, &[("x-quorum-initial-group-size", value)]);
    }
}

fn numbers_must_be_in_range(broker: &Broker) {
    let shared = [
        message_ttl(-1),
        message_ttl(TEN_YEARS_MS + 1),
        ("x-expires", (-1).into()),
        ("x-expires", 0.into()),
        ("x-expires", (TEN_YEARS_MS + 1).into()),
        max_length(-1),
        ("x-max-length-bytes", (-1).into()),
    ];
    for kind in queue_types() {
        assert_invalid(broker, kind, &shared);
    }
    assert_invalid(broker, Classic, &[-1, 256].map(|top| ("x-max-priority", top.into())));
    assert_invalid(broker, Classic, &[0, 3].map(|version| ("x-queue-version", version.into())));
    let sizes = [-1, 0].map(|size| ("x-quorum-initial-group-size", size.into()));
    assert_invalid(broker, Quorum, &sizes);
}

const CHOICES: [(QueueType, &str); 7] = [
    (Classic, "x-queue-type"),
    (Classic, "x-overflow"),
    (Classic, "x-queue-mode"),
    (Classic, "x-queue-leader-locator"),
    (Quorum, "x-overflow"),
    (Quorum, "x-queue-leader-locator"),
    (Quorum, "x-dead-letter-strategy"),
];

fn names_and_flags_must_have_their_type(broker: &Broker) {
    for (kind, name) in CHOICES {
        assert_invalid(broker, kind, &[(name, 1.into())]);
    }
    let flags = [1.into(), string("true")].map(|value| ("x-single-active-consumer", value));
    for kind in queue_types() {
        assert_invalid(broker, kind, &flags);
    }
}

fn choices_must_be_known(broker: &Broker) {
    for (kind, name) in CHOICES {
        assert_invalid(broker, kind, &[(name, string("unheard-of"))]);
    }
    assert_invalid(broker, Classic, &["", "Quorum"].map(|name| ("x-queue-type", string(name))));
}

fn dead_letter_exchange_must_be_a_name(broker: &Broker) {
    let queue = broker.name();
    let text = format!(
        "invalid type 'signedint' for arg 'x-dead-letter-exchange' in queue '{queue}' in vhost '/'"
    );
    for kind in queue_types() {
        let declare = kind.declare(&queue, &[("x-dead-letter-exchange", 1.into())]);
        broker.assert_refuses(&[(&declare, &precondition_failed("50.10", &text))]);
    }
}

fn dead_letter_key_needs_an_exchange(broker: &Broker) {
    let numeric_key = [dead_letter_exchange(""), ("x-dead-letter-routing-key", 1.into())];
    let refusal = precondition_failed("50.10", "invalid arg 'x-dead-letter-routing-key'...");
    for kind in queue_types() {
        assert_invalid(broker, kind, &[dead_letter_key("key")]);
        broker.assert_refuses(&[(&kind.declare(&broker.name(), &numeric_key), &refusal)]);
    }
}

/// Valid arguments that no other type takes.
fn own_arguments(kind: QueueType) -> Vec<Argument> {
    match kind {
        Classic => vec![
            ("x-max-priority", 5.into()),
            ("x-queue-mode", string("lazy")),
            ("x-queue-version", 2.into()),
            ("x-queue-master-locator", string("min-masters")),
        ],
        Quorum => vec![
            ("x-delivery-limit", 5.into()),
            ("x-dead-letter-strategy", string("at-least-once")),
            ("x-quorum-initial-group-size", 1.into()),
            ("x-max-in-memory-length", 5.into()),
            ("x-max-in-memory-bytes", 5.into()),
        ],
    }
}

fn each_type_refuses_the_arguments_of_the_others(broker: &Broker) {
    let of_streams = [
        ("x-max-age", string("1D")),
        ("x-stream-max-segment-size-bytes", 1_000_000.into()),
        ("x-initial-cluster-size", 1.into()),
    ];
    for (kind, other) in [(Classic, Quorum), (Quorum, Classic)] {
        assert_valid(broker, kind, &own_arguments(kind));
        assert_invalid(broker, kind, &own_arguments(other));
        assert_invalid(broker, kind, &of_streams);
    }
}

fn extreme_values_are_accepted(broker: &Broker) {
    let shared = [
        message_ttl(0),
        message_ttl(TEN_YEARS_MS),
        ("x-expires", TEN_YEARS_MS.into()),
        max_length(0),
        ("x-max-length", (1_i64 << 62).into()),
        ("x-max-length-bytes", 0.into()),
    ];
    for kind in queue_types() {
        assert_valid(broker, kind, &shared);
    }
    assert_valid(broker, Classic, &[0, 255].map(|top| ("x-max-priority", top.into())));
    assert_valid(broker, Quorum, &[-1, 0].map(|limit| ("x-delivery-limit", limit.into())));
    // More members than there are nodes.
    assert_valid(broker, Quorum, &[("x-quorum-initial-group-size", 5.into())]);
}

fn integers_of_every_width_are_equivalent(broker: &Broker) {
    let mut raw = broker.confirming();
    let ones: [AMQPValue; 7] = [
        1_i8.into(),
        1_u8.into(),
        1_i16.into(),
        1_u16.into(),
        1.into(),
        1_u32.into(),
        1_i64.into(),
    ];
    for one in ones {
        let queue = broker.queue_with(&mut raw, Classic, &[("x-max-length", one)]);
        raw.declare(Classic.declare(&queue, &[max_length(1)]));
        raw.fill(&queue, &["old", "new"]).assert_holds(&queue, &["new"]);
    }
}

fn arguments_of_older_versions_are_accepted(broker: &Broker) {
    let arguments = [
        ("x-queue-mode", string("default")),
        ("x-queue-version", 1.into()),
        ("x-ha-policy", string("all")),
        ("x-queue-master-locator", string("client-local")),
        ("x-queue-leader-locator", string("random")),
        ("x-queue-leader-locator", string("least-leaders")),
    ];
    assert_valid(broker, Classic, &arguments);
}

fn redeclare_compares_the_arguments_of_the_type(broker: &Broker) {
    let shared = [
        message_ttl(5),
        ("x-expires", 60_000.into()),
        dead_letter_exchange(""),
        dead_letter_key("key"),
        max_length(5),
        ("x-max-length-bytes", 5.into()),
        ("x-queue-leader-locator", string("balanced")),
        // Spelling out a default counts as a difference.
        overflow("drop-head"),
        ("x-single-active-consumer", false.into()),
    ];
    let ignored = [("x-consumer-timeout", 60_000.into()), ("x-ha-policy", string("all"))];
    let mut raw = broker.raw();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[]);
        for (name, value) in [&shared[..], &own_arguments(kind)].concat() {
            raw.send(kind.declare(&queue, &[(name, value)]));
            raw.expect_close(&inequivalent(&queue, name, "the value '..."));
            raw.open_channel(1);
        }
        raw.declare(kind.declare(&queue, &ignored));
    }
}

fn redeclare_compares_the_type(broker: &Broker) {
    let mut raw = broker.raw();
    let [classic, quorum] = [Classic, Quorum].map(|kind| broker.queue_with(&mut raw, kind, &[]));
    let untyped = |queue| queue::Declare { durable: true, ..declare_queue(queue) };
    let not_classic = inequivalent(&quorum, "x-queue-type", "'classic' but current is 'quorum'");
    let not_quorum = inequivalent(&classic, "x-queue-type", "'quorum' but current is 'classic'");
    broker.assert_refuses(&[
        (&Classic.declare(&quorum, &[]), &not_classic),
        (&untyped(&quorum), &not_classic),
        (&Quorum.declare(&classic, &[]), &not_quorum),
    ]);
    raw.declare(untyped(&classic));
}

fn passive_declare_checks_no_arguments(broker: &Broker) {
    let mut raw = broker.raw();
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[max_length(5)]);
        let arguments = table(&[("x-expires", string("never")), ("x-queue-type", string("none"))]);
        raw.declare(queue::Declare { arguments, ..inspect_queue(&queue) });
    }
}
