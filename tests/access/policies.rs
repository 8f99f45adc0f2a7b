//! Policies: which one applies, that it does so at once, and how it ranks against arguments.

use serde_json::{Value, json};

use crate::tenant::*;

broker_tests!(
    limits_trim_queues_that_are_not_empty,
    dead_lettering_starts_and_stops,
    ttl_and_expiry_reach_existing_queues,
    alternate_exchange_starts_and_stops,
    highest_priority_applies_alone,
    apply_to_and_keys_choose_the_queue_type,
    lowest_limit_wins,
    delivery_limit_is_the_lowest_that_is_not_negative,
    overflow_ranks_by_queue_type,
    bad_policies_are_refused,
);

const FIVE: [&str; 5] = ["1", "2", "3", "4", "5"];

impl Tenant<'_> {
    /// Sets a policy for the one queue or exchange of the same name.
    pub fn set_policy(&self, name: &str, definition: Value) {
        self.ctl(&["set_policy", name, &format!("^{name}$"), &definition.to_string()]);
    }

    /// Declares a queue with `key` as an argument, in a policy and in an operator policy, each
    /// unless its value is null.
    fn contested_queue(
        &self,
        kind: QueueType,
        key: &str,
        values: &Value,
        others: &[Argument],
    ) -> String {
        eprintln!("{key} as argument, policy and operator policy: {values}");
        let name = self.broker.name();
        for (command, value) in [("set_policy", &values[1]), ("set_operator_policy", &values[2])] {
            if !value.is_null() {
                self.ctl(&[
                    command,
                    &name,
                    &format!("^{name}$"),
                    &json!({ key: value }).to_string(),
                ]);
            }
        }
        let mut declare = kind.declare(&name, others);
        let argument = values[0].as_i64().map(AMQPValue::from).or(values[0].as_str().map(string));
        if let Some(argument) = argument {
            declare.arguments.insert(format!("x-{key}").into(), argument);
        }
        self.connect().declare(declare)
    }
}

fn limits_trim_queues_that_are_not_empty(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    for kind in queue_types() {
        for key in ["max-length", "max-length-bytes"] {
            let queue = broker.queue_with(&mut raw, kind, &[]);
            raw.fill(&queue, &FIVE);
            tenant.set_policy(&queue, json!({ key: 2 }));
            assert_eq!(raw.await_ready(&queue, 2).drain(&queue), ["4", "5"]);

            tenant.ctl(&["clear_policy", &queue]);
            assert_eq!(raw.fill(&queue, &FIVE).drain(&queue), FIVE);
            // A policy is not an argument, so it makes no redeclare inequivalent.
            raw.declare(kind.declare(&queue, &[]));
        }
    }
}

fn dead_lettering_starts_and_stops(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let dead = broker.queue(&mut raw);
    let definition = json!({ "dead-letter-exchange": "", "dead-letter-routing-key": dead });
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[]);
        raw.fill(&queue, &["kept", "lost"]);
        tenant.set_policy(&queue, definition.clone());
        assert_eq!(raw.discard_next(&queue).await_ready(&dead, 1).drain(&dead), ["kept"]);
        tenant.ctl(&["clear_policy", &queue]);
        raw.discard_next(&queue);

        let (queue, preferred) = broker.dead_lettering_queue(&mut raw, kind, &[]);
        tenant.set_policy(&queue, definition.clone());
        raw.fill(&queue, &["by argument"]).discard_next(&queue).await_ready(&preferred, 1);
        assert!(raw.drain(&dead).is_empty());
    }
}

fn ttl_and_expiry_reach_existing_queues(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    for kind in queue_types() {
        let (queue, dead) = broker.dead_lettering_queue(&mut raw, kind, &[message_ttl(600_000)]);
        tenant.set_policy(&queue, json!({ "message-ttl": 1 }));
        raw.fill(&queue, &["brief"]).await_ready(&dead, 1);

        tenant.set_policy(&queue, json!({ "expires": 1 }));
        // A passive declare would count as use.
        eventually("the queue expires", || !tenant.ctl(&["list_queues", "name"]).contains(&queue));
    }
}

fn alternate_exchange_starts_and_stops(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let caught = broker.bound_queue(&mut raw, "amq.fanout", "");
    let arguments = table(&[("alternate-exchange", string("amq.topic"))]);
    raw.send(exchange::Declare { arguments, ..declare_exchange("by-argument", "direct") });
    raw.expect::<exchange::DeclareOk>();
    let existing = broker.exchange(&mut raw, "direct");

    let (pattern, definition) =
        (r"^(?!amq\.(topic|fanout))", r#"{"alternate-exchange":"amq.fanout"}"#);
    tenant.ctl(&["set_policy", "catch", pattern, definition, "--apply-to", "exchanges"]);
    let later = broker.exchange(&mut raw, "direct");
    let mut publish_to_all = || {
        for exchange in [&existing, &later, "amq.direct", "", "by-argument"] {
            raw.put(publish(exchange, "nowhere", exchange));
        }
        raw.drain(&caught)
    };
    assert_eq!(publish_to_all(), [&existing, &later, "amq.direct"]);
    tenant.ctl(&["clear_policy", "catch"]);
    assert!(publish_to_all().is_empty());
}

fn highest_priority_applies_alone(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    raw.declare(declare_queue("jobs"));
    for (name, pattern, priority, definition) in [
        ("low", "job", "-1", r#"{"max-length":1}"#),
        ("middle", "^j", "1", r#"{"max-length":3}"#),
        ("high", ALL, "2", r#"{"message-ttl":600000}"#),
        ("elsewhere", "^other$", "9", r#"{"max-length":2}"#),
    ] {
        tenant.ctl(&["set_policy", name, pattern, definition, "--priority", priority]);
    }
    for (policy, kept) in [("high", 5), ("middle", 3), ("low", 1)] {
        assert_eq!(raw.fill("jobs", &FIVE).drain("jobs").len(), kept, "under {policy}");
        tenant.ctl(&["clear_policy", policy]);
    }
}

fn apply_to_and_keys_choose_the_queue_type(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let queues = [Classic, Quorum].map(|kind| broker.queue_with(&mut raw, kind, &[]));
    let short = r#"{"max-length":1}"#;
    for (apply_to, definition, kept) in [
        ("all", short, [1, 1]),
        ("exchanges", short, [5, 5]),
        ("queues", short, [1, 1]),
        ("classic_queues", short, [1, 5]),
        ("quorum_queues", short, [5, 1]),
        ("streams", short, [5, 5]),
        // One key that a type lacks keeps the whole policy from it.
        ("all", r#"{"max-length":1,"delivery-limit":9}"#, [5, 1]),
        ("all", r#"{"max-length":1,"queue-mode":"lazy"}"#, [1, 5]),
    ] {
        tenant.ctl(&["set_policy", "short", ALL, definition, "--apply-to", apply_to]);
        let lengths = queues.each_ref().map(|queue| raw.fill(queue, &FIVE).drain(queue).len());
        assert_eq!(lengths, kept, "{definition} for {apply_to}");
    }
}

fn lowest_limit_wins(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    for (kind, key) in [(Classic, "max-length"), (Quorum, "max-length-bytes")] {
        for values in [json!([2, 3, 4]), json!([4, 2, 3]), json!([3, 4, 2]), json!([null, null, 2])]
        {
            let queue = tenant.contested_queue(kind, key, &values, &[]);
            assert_eq!(raw.fill(&queue, &FIVE).drain(&queue), ["4", "5"]);
        }
    }
}

fn delivery_limit_is_the_lowest_that_is_not_negative(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let dead = broker.queue(&mut raw);
    let arguments = dead_letters_to(&dead, &[]);
    for values in
        [json!([3, 1, null]), json!([1, -1, null]), json!([-1, 1, -1]), json!([null, -1, 1])]
    {
        let queue = tenant.contested_queue(Quorum, "delivery-limit", &values, &arguments);
        raw.fill(&queue, &["poison"]);
        for _ in 0..2 {
            let delivery_tag = raw.await_message(&queue).method.delivery_tag;
            raw.send(basic::Reject { delivery_tag, requeue: true });
        }
        assert_eq!(raw.await_ready(&dead, 1).drain(&dead), ["poison"]);
    }
}

fn overflow_ranks_by_queue_type(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let (drop, reject) = ("drop-head", "reject-publish");
    for (kind, values, rejects) in [
        (Classic, json!([drop, reject, null]), false),
        (Classic, json!([reject, drop, null]), true),
        (Classic, json!([null, drop, reject]), true),
        (Quorum, json!([drop, reject, null]), true),
        (Quorum, json!([reject, drop, null]), false),
    ] {
        let queue = tenant.contested_queue(kind, "overflow", &values, &[max_length(1)]);
        let taken = FIVE.map(|body| raw.offer(publish("", &queue, body)));
        assert_eq!(taken.contains(&false), rejects);
    }
}

fn bad_policies_are_refused(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let refused = |arguments: &[&str], reason| {
        broker.try_ctl(&[arguments, &["-p", &tenant.vhost]].concat()).assert_fails(69, reason);
    };
    for (definition, reason) in [
        ("{}", "no policy provided"),
        (r#"{"max-priority":1}"#, "not recognised policy settings"),
        (r#"{"max-length":-1}"#, "-1 is not a valid maximum length"),
        (r#"{"message-ttl":1.5}"#, "1.5 is not a valid message TTL"),
        (r#"{"expires":0}"#, "0 is not a valid queue expiry"),
        (r#"{"overflow":"spill"}"#, "is not a valid overflow value"),
        (r#"{"alternate-exchange":1}"#, "1 is not a valid alternate exchange name"),
    ] {
        refused(&["set_policy", "bad", ALL, definition], reason);
    }
    let fine = r#"{"dead-letter-exchange":"dead"}"#;
    refused(&["set_policy", "bad", "(", fine], "regular expression");
    refused(&["set_policy", "bad", ALL, fine, "--apply-to", "users"], "apply-to");
    refused(&["set_operator_policy", "bad", ALL, fine], "not recognised policy settings");
    assert_eq!(tenant.ctl(&["list_policies", "-s"]), "");
}
