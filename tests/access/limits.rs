//! Limits on a vhost's connections and queues, and on a user's connections and channels.

use crate::tenant::*;

broker_tests!(vhost_connections, vhost_queues, user_connections, user_channels);

/// Expects the third connection to be refused until one of the first two has gone.
fn assert_admits_two(tenant: &Tenant, reason: &str) {
    let [first, _second] = [(); 2].map(|()| tenant.connect());
    assert_turned_away(tenant.try_connect(), &not_allowed(reason));
    drop(first);
    eventually("the place is free", || tenant.try_connect().is_ok());
}

fn vhost_connections(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let Tenant { user, vhost, .. } = &tenant;
    let set =
        |limit| tenant.ctl(&["set_vhost_limits", &format!(r#"{{"max-connections":{limit}}}"#)]);
    let reason = |limit| {
        format!(
            "access to vhost '{vhost}' refused for user '{user}': \
             connection limit ({limit}) is reached"
        )
    };
    set(0);
    assert_turned_away(tenant.try_connect(), &not_allowed(&reason(0)));
    broker.raw().assert_served();
    set(2);
    assert_admits_two(&tenant, &reason(2));
    set(-1);
    let _unlimited = [(); 3].map(|()| tenant.connect());
}

fn vhost_queues(broker: &Broker) {
    let tenant = Tenant::new(broker);
    tenant.ctl(&["set_vhost_limits", r#"{"max-queues":2}"#]);
    let reason =
        format!("cannot declare queue 'c': queue limit in vhost '{}' (2) is reached", tenant.vhost);
    tenant.assert_outcomes(&[
        (&(declare_queue("a"), declare_queue("b")), None),
        (&declare_queue("c"), Some(precondition_failed("50.10", &reason))),
        (&declare_exclusive(""), Some(precondition_failed("50.10", "cannot declare queue..."))),
        (&declare_queue("a"), None),
        (&(delete_queue("a"), declare_queue("c")), None),
    ]);
    broker.raw().assert_served();
    tenant.ctl(&["clear_vhost_limits"]);
    tenant.connect().assert_served();
}

fn user_connections(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let user = &tenant.user;
    tenant.ctl(&["set_user_limits", user, r#"{"max-connections":2}"#]);
    // Replacing the user's record must not lift the limit.
    tenant.ctl(&["set_user_tags", user, "monitoring"]);
    let reason =
        format!("connection refused for user '{user}': user connection limit (2) is reached");
    assert_admits_two(&tenant, &reason);
    tenant.ctl(&["clear_user_limits", user, "max-connections"]);
    let _unlimited = [(); 3].map(|()| tenant.connect());
}

fn user_channels(broker: &Broker) {
    let tenant = Tenant::new(broker);
    tenant.ctl(&["set_user_limits", &tenant.user, r#"{"max-channels":2}"#]);
    let [mut first, mut second] = [(); 2].map(|()| tenant.connect());
    let close = second.switch_to(2).send(channel::Open {}).next_close();
    assert!(close.starts_with("connection 530") && close.ends_with("user limit of (2)"), "{close}");
    drop(second);
    eventually("the place is free", || tenant.try_connect().is_ok());
    first.assert_served();
}
