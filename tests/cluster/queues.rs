//! What the tests of queues in a cluster have in common.

use std::ops::Range;

use serde_json::Value;

pub use crate::fixture::persistent;
use crate::harness::*;
use crate::support::*;

/// A quorum queue that the node of `raw` leads.
pub fn led_here(queue: &str, arguments: &[Argument]) -> queue::Declare {
    let locator = ("x-queue-leader-locator", string("client-local"));
    Quorum.declare(queue, &[arguments, &[locator]].concat())
}

impl Broker {
    /// Returns once all are confirmed.
    #[track_caller]
    pub fn store_numbered(&self, queue: &str, numbers: Range<usize>) {
        self.confirm_all(numbered(numbers).into_iter().map(|body| persistent(queue, body)));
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
