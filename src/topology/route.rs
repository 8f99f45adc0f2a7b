//! Follows a message through exchanges to its queues.

use super::{Exchange, Topology};
use crate::{
    connection::{Client, Route},
    routing::{Destination, ExchangeId, ExchangeKind, Scratch},
    wire::{Publish, ReplyCode, Resource, Result, Table, same_bytes},
};

/// Working space that routing reuses, so that it allocates nothing.
#[derive(Default)]
pub struct Walk {
    scratch: Scratch,
    /// Where the last message was published. Trying it first is faster than hashing the name.
    last_first: ExchangeId,
    pending: Vec<ExchangeId>,
    /// For each exchange, the last pass that reached it through another. This ends cycles.
    reached: Vec<u64>,
    pass: u64,
}

impl Topology {
    #[inline]
    pub fn route(
        &self,
        client: &Client,
        publish: &Publish<'_>,
        headers: Table<'_>,
        walk: &mut Walk,
        route: &mut Route,
    ) -> Result<()> {
        let Route { queues, read_headers, .. } = route;
        queues.clear();
        *read_headers = false;
        if publish.exchange.is_empty() {
            queues.extend(self.vhost(client).queues.get(publish.routing_key));
            return Ok(());
        }
        let mut exchange = self.first_exchange(publish.exchange, client, walk)?;
        if exchange.definition.internal {
            let exchange = Resource::exchange(publish.exchange, &client.vhost_name);
            let reason = format_args!("cannot publish to internal {exchange}");
            return Err(ReplyCode::AccessRefused.because(reason));
        }
        walk.pass += 1;
        loop {
            *read_headers |= exchange.definition.kind == ExchangeKind::Headers;
            exchange.router.route(publish.routing_key, headers, &mut walk.scratch, |to| match to {
                Destination::Queue(queue) => queues.push(queue),
                Destination::Exchange(next) => walk.pending.push(next),
            });
            let Some(next) = walk.next_exchange() else { break };
            exchange = &self.exchanges[next as usize];
        }
        if queues.len() > 1 {
            queues.sort_unstable_by_key(|queue| queue.slot);
            queues.dedup();
        }
        Ok(())
    }

    #[inline(always)]
    fn first_exchange(&self, name: &[u8], client: &Client, walk: &mut Walk) -> Result<&Exchange> {
        if let Some(last) = self.exchanges.get(walk.last_first as usize)
            && last.definition.vhost == client.vhost
            && same_bytes(&last.definition.name, name)
        {
            return Ok(last);
        }
        walk.last_first = self.existing_exchange(name, client)?;
        Ok(&self.exchanges[walk.last_first as usize])
    }
}

impl Walk {
    #[inline]
    fn next_exchange(&mut self) -> Option<ExchangeId> {
        loop {
            let id = self.pending.pop()?;
            if self.reached.len() <= id as usize {
                self.reached.resize(id as usize + 1, 0);
            }
            if std::mem::replace(&mut self.reached[id as usize], self.pass) != self.pass {
                return Some(id);
            }
        }
    }
}
