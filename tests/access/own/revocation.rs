//! Changes reach channels that are open. RabbitMQ lets those keep the verdicts they have had.

use crate::tenant::*;

broker_tests!(own:
    publisher_loses_write_access,
    consumer_loses_read_access,
    grant_reaches_an_open_connection,
    user_name_is_no_pattern,
);

fn publisher_loses_write_access(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let user = tenant.user.as_str();
    let message = || publish("amq.topic", "key", "body");
    for (change, resource) in [
        (&["set_permissions", user, ALL, "^other$", ALL][..], "exchange 'amq.topic'"),
        (&["clear_permissions", user], "exchange 'amq.topic'"),
        (
            &["set_topic_permissions", user, "amq.topic", "", ALL],
            "topic 'key' in exchange 'amq.topic'",
        ),
    ] {
        tenant.permit([ALL; 3]);
        let mut publishers = [(); 4].map(|()| tenant.confirming());
        for raw in &mut publishers {
            raw.put(message());
        }
        tenant.ctl(change);
        for raw in &mut publishers {
            raw.send(message()).expect_close(&tenant.refusal("60.40", "write", resource));
        }
    }
}

fn consumer_loses_read_access(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let [mut revoked, mut spared, mut publisher] = [(); 3].map(|()| tenant.confirming());
    for (raw, queue) in [(&mut revoked, "secret"), (&mut spared, "public")] {
        raw.declare(declare_queue(queue));
        raw.subscribe(consume(queue));
    }
    publisher.fill("secret", &["held"]);
    revoked.delivery();

    tenant.permit([ALL, ALL, "^public$"]);
    publisher.fill("secret", &["later"]).fill("public", &["news"]);
    revoked.expect_close(&tenant.refusal("0.0", "read", "queue 'secret'"));
    assert!(revoked.set_aside.is_empty(), "{:?}", revoked.set_aside);
    assert_eq!(spared.bodies(1), ["news"]);
    revoked.open_channel(1).await_ready("secret", 2);
}

fn grant_reaches_an_open_connection(broker: &Broker) {
    let tenant = Tenant::new(broker);
    tenant.permit([""; 3]);
    let mut raw = tenant.connect();
    assert!(raw.outcome(&declare_queue("q")).is_some());
    tenant.permit([ALL; 3]);
    raw.assert_served();
}

fn user_name_is_no_pattern(broker: &Broker) {
    broker.ctl(&["add_user", "a.c", PASSWORD]);
    broker.ctl(&["set_permissions", "a.c", ALL, ALL, ALL]);
    broker.ctl(&["set_topic_permissions", "a.c", "amq.topic", "^{username}$", ""]);
    let mut raw = broker.enter("a.c", PASSWORD, "/").unwrap();
    assert_eq!(raw.outcome(&publish("amq.topic", "a.c", "")), None);
    assert!(raw.outcome(&publish("amq.topic", "abc", "")).is_some());
}
