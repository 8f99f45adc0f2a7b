//! Topic permissions: which keys a user may publish and bind with.

use crate::tenant::*;

broker_tests!(
    keys_are_checked_on_topic_exchanges,
    variables_are_expanded,
    empty_patterns_pass_only_the_empty_key
);

fn restricted<'a>(broker: &'a Broker, write: &str, read: &str) -> Tenant<'a> {
    let tenant = Tenant::new(broker);
    tenant.connect().declare(declare_queue("q"));
    tenant.ctl(&["set_topic_permissions", &tenant.user, "amq.topic", write, read]);
    tenant
}

fn refusal(tenant: &Tenant, ids: &str, access: &str, key: &str) -> Option<String> {
    Some(tenant.refusal(ids, access, &format!("topic '{key}' in exchange 'amq.topic'")))
}

fn keys_are_checked_on_topic_exchanges(broker: &Broker) {
    let tenant = restricted(broker, "^w", "^r");
    tenant.ctl(&["set_topic_permissions", &tenant.user, "amq.direct", "^w", "^r"]);
    let refused = |ids, access| refusal(&tenant, ids, access, "z");
    let send = |key| publish("amq.topic", key, "");
    let copied = |header, key| send("w").with_headers(&[(header, strings(&["w.1", key]))]);
    let dead_letters = [dead_letter_exchange("amq.topic"), dead_letter_key("z")];
    tenant.assert_outcomes(&[
        (&send("w"), None),
        (&send("z"), refused("60.40", "write")),
        // A verdict on one message must not cover the next.
        (&(send("w"), send("z")), refused("60.40", "write")),
        (&(copied("CC", "w"), copied("CC", "z")), refused("60.40", "write")),
        (&copied("CC", "w.2"), None),
        (&copied("BCC", "z"), refused("60.40", "write")),
        (&bind("q", "amq.topic", "r.#"), None),
        (&bind("q", "amq.topic", "z"), refused("50.20", "read")),
        (&unbind("q", "amq.topic", "z"), refused("50.50", "read")),
        (&bind_exchange("amq.fanout", "amq.topic", "z"), refused("40.30", "read")),
        (&unbind_exchange("amq.fanout", "amq.topic", "z"), refused("40.40", "read")),
        (&bind_exchange("amq.topic", "amq.fanout", "z"), None),
        (&(publish("amq.direct", "z", ""), bind("q", "amq.direct", "z")), None),
        (&(declare_exchange("other", "topic"), publish("other", "z", "")), None),
        (&Classic.declare("dead-lettering", &dead_letters), None),
    ]);

    tenant.ctl(&["clear_topic_permissions", &tenant.user, "amq.topic"]);
    tenant.assert_outcomes(&[(&(send("z"), bind("q", "amq.topic", "z")), None)]);
}

fn variables_are_expanded(broker: &Broker) {
    let pattern = r"^{vhost}\.{username}$";
    let tenant = restricted(broker, pattern, pattern);
    let own = format!("{}.{}", tenant.vhost, tenant.user);
    let other = format!("{}.other", tenant.vhost);
    tenant.assert_outcomes(&[
        (&(publish("amq.topic", &own, ""), bind("q", "amq.topic", &own)), None),
        (&publish("amq.topic", &other, ""), refusal(&tenant, "60.40", "write", &other)),
        (&bind("q", "amq.topic", &other), refusal(&tenant, "50.20", "read", &other)),
    ]);
}

fn empty_patterns_pass_only_the_empty_key(broker: &Broker) {
    let tenant = restricted(broker, "", "");
    tenant.assert_outcomes(&[
        (&publish("amq.topic", "", ""), None),
        (&publish("amq.topic", "z", ""), refusal(&tenant, "60.40", "write", "z")),
    ]);
}
