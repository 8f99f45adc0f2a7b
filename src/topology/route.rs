//! Follows a message through exchanges to its queues.

use super::{Exchange, ExchangeDefinition, QueueId, Topology};
use crate::{
    connection::{Access, Client, Route},
    routing::{Destination, Envelope, ExchangeId, ExchangeKind, Scratch, VhostId, delay_millis},
    wire::{ReplyCode, Resource, Result, same_bytes},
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
    /// For each exchange, its serial and that of the last rights that let someone publish to it.
    permitted: Vec<(u32, u64)>,
}

impl Topology {
    #[inline(always)]
    pub fn route(
        &self,
        client: &Client,
        envelope: &Envelope<'_>,
        walk: &mut Walk,
        route: &mut Route,
    ) -> Result<()> {
        let exchange = self.first_exchange(envelope.exchange, client, walk)?;
        route.exchange = exchange.key;
        if !client.rights.is_unrestricted {
            walk.check_publish(client, exchange, envelope)?;
        }
        if envelope.exchange.is_empty() {
            self.route_by_name(client.vhost, envelope, route);
            return Ok(());
        }
        if exchange.definition.internal {
            let exchange = Resource::exchange(envelope.exchange, &client.vhost_name);
            let reason = format_args!("cannot publish to internal {exchange}");
            return Err(ReplyCode::AccessRefused.because(reason));
        }
        self.follow(exchange, envelope, walk, route);
        Ok(())
    }

    pub fn route_onward(
        &self,
        vhost: VhostId,
        envelope: &Envelope<'_>,
        walk: &mut Walk,
        route: &mut Route,
    ) {
        match self.exchange_named(vhost, envelope.exchange) {
            Some(_) if envelope.exchange.is_empty() => self.route_by_name(vhost, envelope, route),
            Some(exchange) => self.follow(exchange, envelope, walk, route),
            None => route.queues.clear(),
        }
    }

    /// The default exchange.
    #[inline(always)]
    fn route_by_name(&self, vhost: VhostId, envelope: &Envelope<'_>, route: &mut Route) {
        route.queues.clear();
        route.queues.extend(self.queue_named(vhost, envelope.routing_key));
        route.is_by_content = envelope.has_copies;
        if envelope.has_copies {
            route
                .queues
                .extend(envelope.copy_keys().filter_map(|key| self.queue_named(vhost, key)));
        }
        self.finish(route);
    }

    #[inline(always)]
    fn follow<'a>(
        &'a self,
        mut exchange: &'a Exchange,
        envelope: &Envelope<'_>,
        walk: &mut Walk,
        route: &mut Route,
    ) {
        route.queues.clear();
        route.is_by_content = envelope.has_copies;
        walk.pass += 1;
        loop {
            route.is_by_content |= exchange.definition.behaviour.kind == ExchangeKind::Headers;
            if exchange.is_plain && !envelope.has_copies {
                walk.take_bindings(exchange, envelope.routing_key, envelope, route);
            } else {
                self.visit(exchange, envelope, walk, route);
            }
            let Some(next) = walk.next_exchange() else { break };
            exchange = &self.exchanges[next as usize];
        }
        self.finish(route);
    }

    #[inline(never)]
    fn visit(
        &self,
        exchange: &Exchange,
        envelope: &Envelope<'_>,
        walk: &mut Walk,
        route: &mut Route,
    ) {
        let ExchangeDefinition { vhost, behaviour, .. } = &*exchange.definition;
        route.is_by_content |= behaviour.is_delaying || behaviour.hash_source.is_some();
        if let Some(room) =
            exchange.waiting_room.filter(|_| delay_millis(envelope.headers).is_some())
        {
            return route.queues.push(room);
        }
        let found_before = route.queues.len() + walk.pending.len();
        let digits = &mut [0; 8];
        let hashed = behaviour.hash_source.as_ref().map(|source| source.key(envelope, digits));
        let copy_keys = envelope.copy_keys().filter(|_| hashed.is_none());
        for key in [hashed.unwrap_or(envelope.routing_key)].into_iter().chain(copy_keys) {
            walk.take_bindings(exchange, key, envelope, route);
        }
        if let Some(name) = &exchange.alternate
            && route.queues.len() + walk.pending.len() == found_before
        {
            walk.pending.extend(self.exchange_named(*vhost, name).map(|it| it.key.slot));
        }
    }

    #[inline(always)]
    fn finish(&self, Route { queues, may_refuse, .. }: &mut Route) {
        if queues.len() > 1 {
            queues.sort_unstable_by_key(|queue| queue.slot);
            queues.dedup();
        }
        *may_refuse = self.may_refuse(queues);
    }

    #[inline]
    pub fn may_refuse(&self, queues: &[QueueId]) -> bool {
        self.refusing_queue_count > 0
            && queues.iter().any(|&id| self.queue(id).is_some_and(|it| it.may_refuse()))
    }

    #[inline(always)]
    fn first_exchange(&self, name: &[u8], client: &Client, walk: &mut Walk) -> Result<&Exchange> {
        if let Some(last) = self.exchanges.get(walk.last_first as usize)
            && last.definition.vhost == client.vhost
            && same_bytes(&last.definition.name, name)
        {
            return Ok(last);
        }
        walk.last_first = self.existing_exchange(name, client).or_else(|missing| {
            // Without permission, a client is not told what exists.
            client.check_exchange(Access::Write, name).and(Err(missing))
        })?;
        Ok(&self.exchanges[walk.last_first as usize])
    }
}

impl Walk {
    #[inline(never)]
    fn check_publish(
        &mut self,
        client: &Client,
        to: &Exchange,
        envelope: &Envelope<'_>,
    ) -> Result<()> {
        let (slot, verdict) = (to.key.slot as usize, (to.key.serial, client.rights.serial));
        if self.permitted.get(slot) != Some(&verdict) {
            client.check_exchange(Access::Write, envelope.exchange)?;
            self.permitted.resize(self.permitted.len().max(slot + 1), (0, u64::MAX));
            self.permitted[slot] = verdict;
        }
        if client.rights.topics.is_none() || to.definition.behaviour.kind != ExchangeKind::Topic {
            return Ok(());
        }
        let mut keys = [envelope.routing_key].into_iter().chain(envelope.copy_keys());
        keys.try_for_each(|key| client.check_topic(Access::Write, envelope.exchange, key))
    }

    #[inline(always)]
    fn take_bindings(
        &mut self,
        of: &Exchange,
        key: &[u8],
        envelope: &Envelope<'_>,
        route: &mut Route,
    ) {
        of.router.route(key, envelope.headers, &mut self.scratch, |to| match to {
            Destination::Queue(queue) => route.queues.push(queue),
            Destination::Exchange(next) => self.pending.push(next),
        });
    }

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
