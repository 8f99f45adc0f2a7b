//! Passwords, and what becomes of a user's connections.

use serde_json::json;

use crate::{operator::Outcome, tenant::*};

broker_tests!(
    only_the_current_password_logs_in,
    exported_hashes_log_in,
    deleting_a_user_closes_their_connections,
    operator_closes_a_users_connections,
);

fn only_the_current_password_logs_in(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let log_in = |password| broker.enter(&tenant.user, password, &tenant.vhost);
    let mut open = tenant.connect();
    assert_turned_away(log_in("wrong"), LOGIN_REFUSED);
    assert_turned_away(broker.enter("nobody", PASSWORD, &tenant.vhost), LOGIN_REFUSED);

    tenant.ctl(&["change_password", &tenant.user, "new"]);
    assert_turned_away(log_in(PASSWORD), LOGIN_REFUSED);
    log_in("new").unwrap().assert_served();

    tenant.ctl(&["clear_password", &tenant.user]);
    assert_turned_away(log_in("new"), LOGIN_REFUSED);
    assert_turned_away(log_in(""), LOGIN_REFUSED);
    open.assert_served();
}

fn exported_hashes_log_in(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let user = &tenant.user;
    // Made by RabbitMQ 4.2.5.
    for (algorithm, hash) in [
        ("sha256", "hsuTZ0tgq68qU/Cyl0qqDp3FF1vOqzva+Q+xLPnMGmR/jO+5"),
        (
            "sha512",
            "fpmSUXkBGHtM4rfjkEyzADpRK3IMxtXiH75Nf2WgSANPywFnk6obpdk3q5iccEXgHfpmEYgU7RiVy2LGBkFOfAFydYU=",
        ),
        ("md5", "3KNSfs+wrfyf768iEZcFD4BF9k4="),
    ] {
        let algorithm = format!("rabbit_password_hashing_{algorithm}");
        let definitions = json!({ "users": [
            { "name": user, "password_hash": hash, "hashing_algorithm": algorithm, "tags": [] }
        ]});
        Outcome::of(broker.leveretctl().arg("import_definitions"), &definitions.to_string())
            .success();
        broker.enter(&tenant.user, "hare", &tenant.vhost).unwrap().assert_served();
        assert_turned_away(broker.enter(&tenant.user, hash, &tenant.vhost), LOGIN_REFUSED);
    }
}

fn deleting_a_user_closes_their_connections(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut bystander = broker.raw();
    let connections = [(); 4].map(|()| tenant.connect());
    tenant.ctl(&["delete_user", &tenant.user]);
    for mut raw in connections {
        raw.expect_close(&forced(&format!("user '{}' is deleted", tenant.user)));
    }
    assert_turned_away(tenant.try_connect(), LOGIN_REFUSED);
    bystander.assert_served();

    // A namesake inherits nothing.
    tenant.ctl(&["add_user", &tenant.user, PASSWORD]);
    assert_turned_away(tenant.try_connect(), &not_allowed("access to vhost..."));
}

fn operator_closes_a_users_connections(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut bystander = broker.raw();
    let connections = [(); 4].map(|()| tenant.connect());
    tenant.ctl(&["close_all_user_connections", &tenant.user, "maintenance"]);
    for mut raw in connections {
        raw.expect_close(&forced("maintenance"));
    }
    bystander.assert_served();
    tenant.connect().assert_served();
}
