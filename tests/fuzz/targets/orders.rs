//! The changes in the metadata's log, which every node carries out. What they leave can be stored
//! and restored. A piece is an order.

use leveret::{
    queue::ConnectionId,
    topology::{
        NoEffects, Replica, Topology,
        cluster::{Batch, Order},
        records::{RecordKey, first_records},
        stored::{self, Definitions},
    },
};
use serde_json::json;

use super::{joined, packed, pieces, script};
use crate::in_process::client;

/// A node, its run and a connection.
const CALLER: (u64, u64, ConnectionId) = (2, 9, ConnectionId { shard: 0, slot: 1, generation: 1 });

pub fn of_method(frame: &[u8], is_exclusive: bool) -> Vec<u8> {
    packed((0_u8, "/", frame, CALLER, is_exclusive, false))
}

pub fn run(input: &[u8]) {
    let mut definitions = Definitions::new();
    stored::seed(&mut definitions, &first_records("/", "guest", "guest"));
    let mut replica = Replica::new(Topology::restore(&definitions, 2, 1, |_| None));
    let effects = &mut NoEffects;
    let mut batch = Batch::new(&mut replica, effects);
    batch.found(1, false);
    batch.set_roster((1..=3).map(|node| (node, (format!("node-{node}"), true))).collect());
    for order in pieces(input).filter_map(|it| postcard::from_bytes::<Order>(it).ok()) {
        drop(batch.carry_out(&order));
    }
    let left = batch.topology().definitions();
    assert!(Topology::restore(&left, 1, 1, |_| None).definitions().keys().eq(left.keys()));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let methods = |frames: Vec<u8>, is_exclusive| {
        let order = |frame| of_method(frame, is_exclusive);
        Vec::from_iter(client::frames(&frames).map(order))
    };
    let definition = json!({ "ha-mode": "exactly", "ha-params": 2, "max-length": 5 });
    let policy = json!({ "Policy": {
        "vhost": "/", "name": "p", "is_operator": false, "pattern": "^p", "apply_to": "all",
        "priority": 0, "definition": definition,
    } });
    let records = first_records("other", "user", "password").into_iter().map(|it| json!(it));
    let puts = records.chain([policy]).map(|it| packed(Order::Put(it.to_string().into())));
    let removal = packed(Order::Remove(RecordKey::Vhost("/".into())));
    vec![
        joined(
            [methods(script::declarations(), false), methods(script::removals(), false)].concat(),
        ),
        joined(methods(script::declarations(), false).into_iter().chain(puts).chain([removal])),
        joined(methods(script::declarations(), true).into_iter().chain([packed((4_u8, CALLER))])),
    ]
}
