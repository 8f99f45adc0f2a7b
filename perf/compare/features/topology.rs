//! The queues and the exchange of one trial.

use anyhow::{Result, ensure};
use leveret::wire::{Method, ReplyCode, Table, TableBuf};

use super::rows::{Cycle, Feature};
use crate::{
    client::{Client, Uri, declare_queue},
    compare::grid::Miss,
};

pub const REPLY_TO: &str = "amq.rabbitmq.reply-to";

pub struct Topology {
    pub feature: Feature,
    pub queue: String,
    /// Empty for the default exchange.
    pub exchange: String,
    /// The queue from which the results of a cycle are consumed, if it has any.
    pub results: String,
}

impl Topology {
    pub fn new(feature: Feature) -> Self {
        let queue = format!("perf-{:08x}", rand::random::<u32>());
        let results = match feature.cycle() {
            Cycle::Reject => format!("{queue}-dead"),
            Cycle::Reply => REPLY_TO.into(),
            _ => queue.clone(),
        };
        let exchange = if feature == Feature::Delay { queue.clone() } else { String::new() };
        Self { feature, queue, exchange, results }
    }

    pub fn declare(&self, client: &mut Client, depth: u64, expiry_millis: i64) -> Result<()> {
        let arguments = self.feature.queue_arguments(depth, expiry_millis, &self.results);
        let (durable, arguments) = (self.feature.is_durable(), arguments.as_table());
        if self.feature == Feature::Quorum {
            let transient = declare_queue(&self.queue, false, false, arguments);
            let is_refused = client.is_refused(&transient, ReplyCode::PreconditionFailed)?;
            let reason = "it ignores x-queue-type, since it accepts a transient quorum queue";
            ensure!(is_refused, Miss::Lacking(reason.into()));
        }
        client.call(1, &declare_queue(&self.queue, false, durable, arguments))?;
        if self.feature.cycle() == Cycle::Reject {
            client.call(1, &declare_queue(&self.results, false, durable, Table::default()))?;
        }
        if !self.exchange.is_empty() {
            let (exchange, queue) = (self.exchange.as_bytes(), self.queue.as_bytes());
            let inner_kind = TableBuf::from_iter([("x-delayed-type", "direct".into())]);
            let (no_wait, arguments) = (false, Table::default());
            let declare = Method::ExchangeDeclare {
                exchange,
                kind: b"x-delayed-message",
                passive: false,
                durable,
                auto_delete: false,
                internal: false,
                no_wait,
                arguments: inner_kind.as_table(),
            };
            client.call(1, &declare).map_err(|error| Miss::Lacking(format!("{error:#}")))?;
            let routing_key = queue;
            client
                .call(1, &Method::QueueBind { queue, exchange, routing_key, no_wait, arguments })?;
        }
        Ok(())
    }

    /// Asks how many messages are ready.
    pub fn count(&self) -> Method<'_> {
        declare_queue(&self.queue, true, false, Table::default())
    }

    /// Has a connection of its own, since the load's may be closed or far behind.
    pub fn delete(&self, uri: &Uri) -> Result<()> {
        let mut client = Client::open(uri, 1)?;
        client.delete_exchange(&self.exchange)?;
        client.delete_queue(&self.queue)?;
        if self.feature.cycle() == Cycle::Reject {
            client.delete_queue(&self.results)?;
        }
        client.close()
    }
}
