//! Classic queues under `ha-mode` policies.

use serde_json::{Value, json};

use crate::harness::*;
use crate::queues::*;
use crate::support::*;

fn mirror(cluster: &Cluster, pattern: &str, definition: Value) {
    cluster[1].ctl(&["set_policy", &format!("ha{pattern}"), pattern, &definition.to_string()]);
}

#[test]
fn existing_queue_is_replicated_with_its_messages_and_its_users() {
    let mut cluster = Cluster::start(3);
    let mut owner = cluster[0].confirming();
    owner.declare(Classic.declare("jobs", &[("x-max-priority", 5.into())]));
    owner.declare(declare_exclusive("private"));
    owner.fill("jobs", &["fleeting"]).put(persistent("jobs", "lasting")).hold("jobs", 2);
    owner.put(publish("", "jobs", "urgent").with_priority(3));
    cluster[0].store_numbered("jobs", 0..2000);
    let [mut near, mut far] = [0, 1].map(|node| {
        let mut raw = cluster[node].raw();
        raw.qos(consumer_prefetch(1)).subscribe(consume("jobs"));
        raw.delivery();
        raw
    });

    let mut publisher = cluster[2].confirming();
    publisher.publish_numbered("", "jobs", 2000..3000).flush();
    mirror(&cluster, "^", json!({"ha-mode": "all", "ha-sync-mode": "automatic"}));
    publisher.publish_numbered("", "jobs", 3000..4000).await_confirms(1..=2000);
    cluster.await_replicas(1, "jobs", 3);
    // Both consumers go on. The near one's message was transient, so only it has that one.
    for consumer in [&mut near, &mut far] {
        assert!(consumer.delivery().method.redelivered);
        consumer.close();
    }
    assert!(cluster.api(1).read("queues/%2F/private")["members"].is_null());
    owner.close();
    cluster[2].raw().await_ready("jobs", 4003);
    cluster[2].confirming().put(publish("", "jobs", "last"));

    cluster.kill(0);
    let mut bodies = cluster[1].take_all("jobs");
    assert_eq!(bodies[..2], ["urgent", "lasting"]);
    assert_eq!(bodies.split_off(4002), ["fleeting", "last"]);
    assert_eq!(bodies[2..], numbered(0..4000));
}

#[test]
fn manual_sync_waits_for_the_operator_or_an_empty_queue() {
    let mut cluster = Cluster::start(3);
    for queue in ["asked", "drained", "waiting"] {
        cluster[0].raw().declare(Classic.declare(queue, &[]));
        cluster[0].store_numbered(queue, 0..10);
    }
    mirror(&cluster, "^", json!({"ha-mode": "all"}));
    cluster[2].ctl(&["sync_queue", "asked"]);
    cluster[1].take_all("drained");
    cluster.await_replicas(1, "drained", 3);

    cluster.kill(0);
    assert_eq!(cluster[1].take_all("asked"), numbered(0..10));
    let mut raw = cluster[1].confirming();
    assert_eq!(["drained", "waiting"].map(|it| raw.offer(persistent(it, "x"))), [true, false]);
}

#[test]
fn replicas_follow_the_policy() {
    let mut cluster = Cluster::start(3);
    mirror(&cluster, "^two", json!({"ha-mode": "exactly", "ha-params": 2}));
    mirror(&cluster, "^named", json!({"ha-mode": "nodes", "ha-params": [name(1)]}));
    for queue in ["two", "named"] {
        cluster[0].raw().declare(declare_queue(queue));
        cluster[0].store_numbered(queue, 0..100);
    }
    cluster.await_replicas(0, "two", 3);
    assert_eq!(cluster.await_replicas(0, "named", 1)["members"], json!([name(1)]));

    mirror(&cluster, "^named", json!({"ha-mode": "nodes", "ha-params": [name(2)]}));
    let members = || cluster.api(0).read("queues/%2F/named")["members"].clone();
    eventually("the queue has moved", || members() == json!([name(2)]));
    cluster.await_replicas(0, "named", 1);
    cluster.stop(1);
    assert_eq!(cluster[0].take_all("named"), numbered(0..100));

    cluster.start_all();
    cluster[0].ctl(&["clear_policy", "ha^two"]);
    let is_plain = || cluster.api(0).read("queues/%2F/two")["members"].is_null();
    eventually("the queue has one copy", is_plain);
    assert_eq!(cluster[2].take_all("two"), numbered(0..100));
}
