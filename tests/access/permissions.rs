//! Each operation against each of the configure, write and read patterns.

use crate::tenant::*;

broker_tests!(
    each_operation_needs_its_permissions,
    patterns_are_searched_for_in_the_name,
    server_named_queues_are_checked_by_their_name,
    only_impersonators_claim_another_user_id,
);

const ACCESSES: [&str; 3] = ["configure", "write", "read"];
const REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// The frames, their class and method, and the checks in the order in which they are made.
type Operation<'a> = (&'a dyn Encode, &'a str, &'a [(&'a str, &'a str)]);

fn with_alternate(name: &str) -> exchange::Declare {
    let arguments = table(&[("alternate-exchange", string("alternate"))]);
    exchange::Declare { arguments, ..declare_exchange(name, "direct") }
}

fn each_operation_needs_its_permissions(broker: &Broker) {
    let dead_lettering = |name, to| Classic.declare(name, &[dead_letter_exchange(to)]);
    let (q, x, y) = ("queue 'q'", "exchange 'x'", "exchange 'y'");
    let (new_queue, new_exchange) = ("queue 'new'", "exchange 'new'");
    let default = "exchange 'amq.default'";
    let operations: &[Operation] = &[
        (&declare_exchange("x", "direct"), "40.10", &[("configure", x)]),
        (&declare_exchange("plain", "direct"), "40.10", &[("configure", "exchange 'plain'")]),
        (
            &with_alternate("new"),
            "40.10",
            &[
                ("configure", new_exchange),
                ("read", new_exchange),
                ("write", "exchange 'alternate'"),
            ],
        ),
        (&with_alternate("old"), "40.10", &[("configure", "exchange 'old'")]),
        (&inspect_exchange("x"), "40.10", &[]),
        (&delete_exchange("missing"), "40.20", &[("configure", "exchange 'missing'")]),
        (&bind_exchange("y", "x", "key"), "40.30", &[("write", y), ("read", x)]),
        (&unbind_exchange("y", "x", "key"), "40.40", &[("write", y), ("read", x)]),
        (&declare_queue("q"), "50.10", &[("configure", q)]),
        (&declare_queue("plain"), "50.10", &[("configure", "queue 'plain'")]),
        (
            &dead_lettering("new", "dead"),
            "50.10",
            &[("configure", new_queue), ("read", new_queue), ("write", "exchange 'dead'")],
        ),
        (
            &dead_lettering("next", ""),
            "50.10",
            &[("configure", "queue 'next'"), ("read", "queue 'next'"), ("write", default)],
        ),
        (&dead_lettering("old", "dead"), "50.10", &[("configure", "queue 'old'")]),
        (&inspect_queue("q"), "50.10", &[]),
        (&bind("q", "x", "key"), "50.20", &[("write", q), ("read", x)]),
        (&unbind("q", "x", "key"), "50.50", &[("write", q), ("read", x)]),
        (&purge("q"), "50.30", &[("read", q)]),
        (&delete_queue("missing"), "50.40", &[("configure", "queue 'missing'")]),
        (&consume("q"), "60.20", &[("read", q)]),
        (&get("q"), "60.70", &[("read", q)]),
        (&publish("x", "nowhere", ""), "60.40", &[("write", x)]),
        (&publish("", "nowhere", ""), "60.40", &[("write", default)]),
        (&(tx::Select {}, publish("x", "nowhere", "")), "60.40", &[("write", x)]),
        (&inspect_queue(REPLY_TO), "50.10", &[]),
        (&declare_queue(REPLY_TO), "50.10", &[]),
        (&consume_no_ack(REPLY_TO), "60.20", &[]),
        (&publish("", "amq.rabbitmq.reply-to.someone", ""), "60.40", &[("write", default)]),
    ];
    // Whether these exist is none of a refused user's business.
    let on_missing_objects: &[Operation] = &[
        (&get("missing"), "60.70", &[("read", "queue 'missing'")]),
        (&consume("missing"), "60.20", &[("read", "queue 'missing'")]),
        (&purge("missing"), "50.30", &[("read", "queue 'missing'")]),
        (&publish("missing", "", ""), "60.40", &[("write", "exchange 'missing'")]),
        (&bind("q", "missing", ""), "50.20", &[("write", q), ("read", "exchange 'missing'")]),
    ];

    for combination in 0..1 << ACCESSES.len() {
        let granted = [0, 1, 2].map(|bit| combination >> bit & 1 == 1);
        eprintln!("{ACCESSES:?} granted: {granted:?}");
        let tenant = Tenant::new(broker);
        let mut raw = tenant.connect();
        for exchange in [
            declare_exchange("x", "direct"),
            declare_exchange("y", "direct"),
            with_alternate("old"),
        ] {
            raw.send(exchange).expect::<exchange::DeclareOk>();
        }
        raw.declare(declare_queue("q"));
        raw.declare(dead_lettering("old", "dead"));
        tenant.permit(granted.map(|granted| if granted { ALL } else { "" }));

        let is_granted =
            |access: &str| ACCESSES.into_iter().zip(granted).any(|it| it == (access, true));
        let refusal = |(_, ids, checks): &Operation| {
            let (access, resource) = checks.iter().find(|(access, _)| !is_granted(access))?;
            Some(tenant.refusal(ids, access, resource))
        };
        let mut cases: Vec<Case> = operations.iter().map(|it| (it.0, refusal(it))).collect();
        cases.extend(on_missing_objects.iter().map(|it| {
            (it.0, refusal(it).or_else(|| Some(format!("channel 404 {} NOT_FOUND...", it.1))))
        }));
        tenant.assert_outcomes(&cases);
    }
}

fn patterns_are_searched_for_in_the_name(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let own_name = format!("{}-jobs", tenant.user);
    for (pattern, permitted, refused) in [
        ("job", "my-jobs", "JOBS"),
        ("^job$", "job", "jobs"),
        (r"^(?!private\.)", "public.a", "private.a"),
        ("^(a|kö)-", "kö-1", "b-1"),
        // Only topic permissions expand variables.
        ("^{username}-|^other$", "other", &own_name),
    ] {
        tenant.permit([pattern, "", ""]);
        let refusal = tenant.refusal("50.10", "configure", &format!("queue '{refused}'"));
        tenant.assert_outcomes(&[
            (&declare_queue(permitted), None),
            (&declare_queue(refused), Some(refusal)),
        ]);
    }
}

fn server_named_queues_are_checked_by_their_name(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let refusal = "channel 403 50.10 ACCESS_REFUSED - configure access to queue 'amq.gen-...";
    for (pattern, outcome) in [(r"^amq\.gen-", None), ("^$", Some(refusal.into()))] {
        tenant.permit([pattern, "", ""]);
        tenant.assert_outcomes(&[(&declare_exclusive(""), outcome)]);
    }

    // An empty name stands for the channel's last queue, and is checked as that.
    tenant.permit([ALL, ALL, "^$"]);
    let refusal = tenant.refusal("60.70", "read", "queue 'last'");
    tenant.assert_outcomes(&[(&(declare_queue("last"), get("")), Some(refusal))]);
}

fn only_impersonators_claim_another_user_id(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let from = |user: &str| {
        publish("", "nowhere", "").with(BasicProperties::default().with_user_id(user.into()))
    };
    let reason =
        format!("user_id property set to 'nobody' but authenticated user was '{}'", tenant.user);
    let refusal = precondition_failed("60.40", &reason);
    for (tag, outcome) in [("administrator", Some(refusal)), ("impersonator", None)] {
        tenant.ctl(&["set_user_tags", &tenant.user, tag]);
        tenant.assert_outcomes(&[(&from(&tenant.user), None), (&from("nobody"), outcome)]);
    }
}
