//! What an operator has been told is done stays done, through a stop or a crash.

use serde_json::json;

use crate::tenant::*;

#[test]
fn settings_survive() {
    for signal in STOPS {
        let folder = Folder::new();
        let (broker, raw) = folder.start(4);
        let tenant = Tenant::new(&broker);
        let (vhost, user) = (tenant.vhost.clone(), tenant.user.clone());
        let mut publisher = tenant.confirming();
        publisher.declare(durable_queue("q"));
        publisher.put(persistent("q", "1")).put(persistent("q", "2")).close();
        tenant.set_policy("q", json!({ "max-length": 2, "ha-mode": "all" }));
        tenant.ctl(&["set_operator_policy", "cap", ALL, r#"{"overflow":"reject-publish"}"#]);
        tenant.permit(["^q", ALL, ALL]);
        tenant.ctl(&["set_topic_permissions", &user, "amq.topic", "^{username}$", ""]);
        tenant.ctl(&["set_user_tags", &user, "monitoring"]);
        tenant.ctl(&["set_user_limits", &user, r#"{"max-connections":2}"#]);
        tenant.ctl(&["set_vhost_limits", r#"{"max-queues":1}"#]);
        let definitions = broker.ctl_json(&["export_definitions", "-"]);
        drop(tenant);
        stop(broker, raw, signal);

        let (broker, mut raw) = folder.start(2);
        assert_eq!(broker.ctl_json(&["export_definitions", "-"]), definitions);
        assert!(!raw.has_queue("q"));
        let tenant = Tenant { broker: &broker, vhost, user };
        let mut raw = tenant.confirming();
        assert!(!raw.offer(persistent("q", "3")));
        assert_eq!(raw.drain_unflagged("q"), ["1", "2"]);
        for (frames, refusal) in [
            (&declare_queue("other") as &dyn Encode, "configure access"),
            (&declare_queue("q2"), "queue limit"),
            (&publish("amq.topic", "other", ""), "access to topic"),
        ] {
            assert!(raw.outcome(frames).unwrap().contains(refusal), "{refusal}");
        }
        let _second = tenant.connect();
        assert_turned_away(tenant.try_connect(), &not_allowed("connection refused for user..."));
    }
}

#[test]
fn deletions_survive() {
    for signal in STOPS {
        let folder = Folder::new();
        let (broker, raw) = folder.start(2);
        let tenant = Tenant::new(&broker);
        let (vhost, user) = (tenant.vhost.clone(), tenant.user.clone());
        tenant.confirming().declare(durable_queue("q"));
        tenant.confirming().put(persistent("q", "gone"));
        tenant.ctl(&["delete_vhost", &vhost]);
        tenant.ctl(&["add_vhost", &vhost]);
        tenant.permit([ALL; 3]);
        tenant.ctl(&["delete_vhost", "/"]);
        tenant.ctl(&["delete_user", "guest"]);
        drop(tenant);
        stop(broker, raw, signal);

        // The defaults are for a new data folder only.
        let broker = Broker::launch(&mut folder.command(2));
        assert_turned_away(broker.enter("guest", "guest", "/"), LOGIN_REFUSED);
        assert_eq!(broker.rows(&["list_vhosts"]), [vhost.as_str()]);
        assert!(!broker.enter(&user, PASSWORD, &vhost).unwrap().has_queue("q"));
    }
}

#[test]
fn messages_that_a_policy_dropped_stay_dropped() {
    let folder = Folder::new();
    let (broker, mut raw) = folder.start(2);
    broker.store("q", &["1", "2", "3"]);
    broker.ctl(&["set_policy", "short", ALL, r#"{"max-length":1}"#]);
    raw.await_ready("q", 1);
    broker.ctl(&["clear_policy", "short"]);
    stop(broker, raw, Signal::TERM);

    let (_broker, mut raw) = folder.start(2);
    assert_eq!(raw.drain_unflagged("q"), ["3"]);
}
