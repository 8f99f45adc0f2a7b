//! Who may enter a vhost, and that nothing crosses from one to another.

use crate::tenant::*;

broker_tests!(
    entering_needs_a_permission,
    namesakes_in_two_vhosts_are_strangers,
    deleting_a_vhost_closes_its_connections_and_leaves_nothing,
    default_queue_type_is_the_vhosts,
);

fn entering_needs_a_permission(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let Tenant { user, vhost, .. } = &tenant;
    let refusal =
        |vhost| not_allowed(&format!("access to vhost '{vhost}' refused for user '{user}'"));
    assert_turned_away(broker.enter(user, PASSWORD, "/"), &refusal("/"));
    assert_turned_away(broker.enter(user, PASSWORD, "none"), &not_allowed("vhost none not found"));

    tenant.permit([""; 3]);
    tenant.connect().round_trip();
    tenant.ctl(&["clear_permissions", user]);
    tenant.ctl(&["set_user_tags", user, "administrator"]);
    assert_turned_away(tenant.try_connect(), &refusal(vhost));
}

fn namesakes_in_two_vhosts_are_strangers(broker: &Broker) {
    let tenants = [Tenant::new(broker), Tenant::new(broker)];
    tenants[1].ctl(&["set_policy", "short", ALL, r#"{"max-length":1}"#]);
    let [mut one, mut other] = tenants.each_ref().map(Tenant::confirming);
    for raw in [&mut one, &mut other] {
        raw.declare(declare_queue("dead"));
        raw.declare(Classic.declare("q", &dead_letters_to("dead", &[])));
        raw.bind("q", "amq.fanout", "");
    }
    one.send(declare_exchange("x", "direct")).expect::<exchange::DeclareOk>();
    assert!(!other.has_exchange("x"));

    one.fill("q", &["rejected", "direct"]).put(publish("amq.fanout", "", "fanned out"));
    one.discard_next("q").await_ready("dead", 1);
    assert!(other.drain("q").is_empty() && other.drain("dead").is_empty());
    other.send(delete_queue("q")).expect::<queue::DeleteOk>();
    assert_eq!(one.drain("q"), ["direct", "fanned out"]);
}

fn deleting_a_vhost_closes_its_connections_and_leaves_nothing(broker: &Broker) {
    let tenant = Tenant::new(broker);
    let mut bystander = broker.raw();
    let [mut consumer, mut publisher] = [(); 2].map(|()| tenant.confirming());
    publisher.send(durable_exchange("x", "direct")).expect::<exchange::DeclareOk>();
    publisher.declare(durable_queue("q"));
    consumer.subscribe(consume("q"));
    publisher.put(persistent("q", "held"));
    consumer.delivery();
    tenant.ctl(&["set_policy", "short", ALL, r#"{"max-length":1}"#]);
    tenant.ctl(&["set_vhost_limits", r#"{"max-queues":1}"#]);

    tenant.ctl(&["delete_vhost", &tenant.vhost]);
    for raw in [&mut consumer, &mut publisher] {
        // RabbitMQ goes on with "down" or with "deleted".
        raw.expect_close(&forced(&format!("vhost '{}' is d...", tenant.vhost)));
    }
    bystander.assert_served();

    tenant.ctl(&["add_vhost", &tenant.vhost]);
    assert_turned_away(tenant.try_connect(), &not_allowed("access to vhost..."));
    tenant.permit([ALL; 3]);
    let mut raw = tenant.connect();
    assert!(!raw.has_queue("q") && !raw.has_exchange("x") && raw.has_exchange("amq.topic"));
    assert_eq!(tenant.ctl(&["list_policies", "-s"]), "");
    assert_eq!(tenant.ctl(&["list_vhost_limits", "-s"]), "{}\n");
}

fn default_queue_type_is_the_vhosts(broker: &Broker) {
    let tenant = Tenant::new(broker);
    tenant.ctl(&["update_vhost_metadata", &tenant.vhost, "--default-queue-type", "quorum"]);
    tenant.assert_outcomes(&[
        (&(durable_queue("q"), durable_queue("q")), None),
        (&Quorum.declare("q", &[]), None),
        (&Classic.declare("q", &[]), Some(precondition_failed("50.10", "inequivalent arg..."))),
        // A quorum queue cannot be exclusive, so this one is classic.
        (&declare_exclusive(""), None),
    ]);
}
