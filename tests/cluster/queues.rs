//! What the tests of queues in a cluster have in common.

use std::ops::Range;

use serde_json::Value;

use crate::harness::*;
use crate::support::*;

pub fn persistent(queue: &str, body: impl AsRef<[u8]>) -> Message {
    publish("", queue, body).with(BasicProperties::default().with_delivery_mode(2))
}

/// A quorum queue that the node of `raw` leads.
pub fn led_here(queue: &str, arguments: &[Argument]) -> queue::Declare {
    let locator = ("x-queue-leader-locator", string("client-local"));
    Quorum.declare(queue, &[arguments, &[locator]].concat())
}

impl Broker {
    /// Publishes persistent messages without waiting, then waits for every confirm.
    #[track_caller]
    pub fn store(&self, queue: &str, numbers: Range<usize>) {
        let (mut raw, count) = (self.confirming(), numbers.len() as u64);
        numbered(numbers).into_iter().for_each(|body| _ = raw.send(persistent(queue, body)));
        raw.await_confirms(1..=count);
    }

    /// A connection in confirm mode that understands `basic.cancel` and `connection.blocked`.
    pub fn informed(&self) -> Raw {
        let understood = ["consumer_cancel_notify", "connection.blocked"];
        let capabilities = table(&understood.map(|it| (it, true.into())));
        let client_properties = table(&[("capabilities", capabilities.into())]);
        let mut raw = self.greeted();
        raw.send(connection::StartOk { client_properties, ..self.login() });
        raw.expect::<connection::Tune>();
        raw.open(default_tuning());
        raw.enable_confirms();
        raw
    }

    /// Empties the queue, whether or not its messages are marked as redelivered.
    #[track_caller]
    pub fn take_all(&self, queue: &str) -> Vec<String> {
        let mut raw = self.raw();
        let count = raw.inspect(queue).message_count as usize;
        raw.subscribe(consume_no_ack(queue));
        let bodies = raw.bodies(count);
        raw.close();
        bodies
    }
}

impl Cluster {
    /// Waits until the node sees a leader, and so many replicas that have all the messages.
    #[track_caller]
    pub fn await_replicas(&self, node: usize, queue: &str, count: usize) -> Value {
        let read = || self.api(node).read(&format!("queues/%2F/{queue}"));
        let has_all = |it: Value| {
            it["leader"].is_string()
                && ["members", "online"]
                    .iter()
                    .all(|field| it[field].as_array().map(Vec::len) == Some(count))
        };
        eventually("the queue has its replicas", || has_all(read()));
        read()
    }

    #[track_caller]
    pub fn await_down(&self, seen_from: usize, node: usize) {
        let down = format!("{} disc down", name(node));
        eventually("the node is missed", || self.roster(seen_from).contains(&down));
    }
}
