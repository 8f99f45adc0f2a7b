//! Policies whose values no argument could have, and patterns that are costly to match.

use serde_json::json;

use crate::tenant::*;

broker_tests!(own: largest_numbers_are_no_limit, overlong_names_are_refused, costly_pattern_denies);

fn largest_numbers_are_no_limit(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut raw = tenant.confirming();
    let keys = ["message-ttl", "expires", "max-length", "max-length-bytes", "consumer-timeout"];
    for kind in queue_types() {
        let queue = broker.queue_with(&mut raw, kind, &[]);
        raw.fill(&queue, &["before"]);
        tenant.set_policy(&queue, keys.into_iter().map(|key| (key, json!(i64::MAX))).collect());
        raw.fill(&queue, &["after"]).subscribe(consume(&queue));
        assert_eq!(raw.bodies(2), ["before", "after"]);
    }
}

fn overlong_names_are_refused(broker: &Broker) {
    for key in ["alternate-exchange", "dead-letter-exchange", "dead-letter-routing-key"] {
        let definition = json!({ key: "n".repeat(256) }).to_string();
        broker.try_ctl(&["set_policy", "long", ALL, &definition]).assert_fails(69, "not a valid");
    }
}

fn costly_pattern_denies(broker: &Broker) {
    let tenant = Tenant::new(broker);
    tenant.permit(["^(a|a|(?=a)a)*b$", ALL, ALL]);
    let name = "a".repeat(60);
    let refusal = tenant.refusal("50.10", "configure", &format!("queue '{name}'"));
    tenant.assert_outcomes(&[(&declare_queue(&name), Some(refusal)), (&declare_queue("ab"), None)]);
}
