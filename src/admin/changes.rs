//! Changing the topology.

use std::{borrow::Cow, slice};

use futures_util::future::Either;

use super::{Actor, Admin};
use crate::{
    cluster::broker::Broker,
    connection::{Change, Client, Outcome},
    routing::QueueId,
    topology::{
        Command, Made, NoEffects, Topology,
        cluster::{Order, Proposed},
        records::{Record, RecordKey},
    },
    wire::{Error, Method, Name, Result},
};

#[derive(Clone, Debug)]
pub enum Intent<'a> {
    Put(Record),
    /// Fails with 404 if there is no such record.
    Remove(RecordKey),
    /// A declare, bind or unbind, or the delete of an exchange, in a vhost.
    Method(&'a str, Method<'a>),
    /// Removes a queue that has ended.
    Forget(QueueId),
}

#[derive(Debug)]
pub struct Failed {
    /// Which of the intents it was.
    pub index: usize,
    pub error: Error,
}

/// Each with the index of its intent, and the intent at which they have stopped.
type Orders = (Vec<(usize, Order)>, Result<(), Failed>);

/// So many go into one entry of the cluster's log, which holds up the next while it is applied.
const ORDERS_AT_ONCE: usize = 4096;

/// The client for the last vhost, since making one takes longer than most commands.
#[derive(Default)]
struct LastClient(Option<(u64, Client)>);

impl Admin {
    /// On a single node the change is made before this returns, so nothing on the caller's thread
    /// can come between it and a [`Self::read`]. The result comes once it is stored: whether
    /// anything changed.
    pub fn apply(
        &self,
        actor: &Actor,
        intent: &Intent<'_>,
    ) -> impl Future<Output = Result<bool>> + use<> {
        let applied = self.apply_all(actor, slice::from_ref(intent));
        async { applied.await.map(|count| count > 0).map_err(|failed| failed.error) }
    }

    /// Tries the intents in turn on a copy of the topology, and returns all that fail.
    pub fn rehearse(&self, actor: &Actor, intents: &[Intent<'_>]) -> Vec<Failed> {
        let (mut copy, mut last) = (self.read(Topology::clone), LastClient::default());
        let failures = intents.iter().enumerate().filter_map(|(index, intent)| {
            let command = self.command(&copy, actor, intent, &mut last);
            let tried = command.and_then(|(command, client)| copy.rehearse(&command, client));
            tried.err().map(|error| Failed { index, error })
        });
        failures.collect()
    }

    /// Stops at the first that fails. The result is how many changed something.
    pub fn apply_all(
        &self,
        actor: &Actor,
        intents: &[Intent<'_>],
    ) -> impl Future<Output = Result<usize, Failed>> + use<> {
        match self.broker.clone() {
            Some(broker) => Either::Left(propose(broker, self.orders(actor, intents))),
            None => Either::Right(self.execute_all(actor, intents)),
        }
    }

    /// Judges each intent as if those before it had been carried out.
    fn orders(&self, actor: &Actor, intents: &[Intent<'_>]) -> Orders {
        let (replica, mut last) = (self.replica(), LastClient::default());
        let (mut topology, mut orders) = (Cow::Borrowed(replica.topology()), Vec::new());
        let verdict = intents.iter().enumerate().try_for_each(|(index, intent)| {
            let method = if let Intent::Method(_, method) = intent { Some(method) } else { None };
            let judged =
                self.command(&topology, actor, intent, &mut last).and_then(|(it, client)| {
                    let Proposed::Order(order) = topology.propose(&it, method, client)? else {
                        return Ok(());
                    };
                    orders.push((index, order));
                    if index + 1 < intents.len() {
                        topology.to_mut().rehearse(&it, client)
                    } else {
                        Ok(())
                    }
                });
            judged.map_err(|error| Failed { index, error })
        });
        (orders, verdict)
    }

    fn execute_all(
        &self,
        actor: &Actor,
        intents: &[Intent<'_>],
    ) -> impl Future<Output = Result<usize, Failed>> + use<> {
        let (mut replica, mut last) = (self.replica(), LastClient::default());
        let (mut edits, mut count) = (Vec::new(), 0);
        let result = intents.iter().enumerate().try_for_each(|(index, intent)| {
            let command = self.command(replica.topology(), actor, intent, &mut last);
            let done =
                command.and_then(|(it, client)| replica.execute(&it, client, &mut NoEffects));
            let (_, made): (Outcome, _) = done.map_err(|error| Failed { index, error })?;
            count += usize::from(!matches!(made, Made::Nothing));
            if let Made::Durable(changes) = made {
                edits.push((replica.durable_version(), changes));
            }
            Ok(())
        });
        let version = replica.durable_version();
        let mut stored = self.ask(0, move |desk, from| desk.define(from, edits, version));
        async move {
            stored.recv().await;
            result.map(|()| count)
        }
    }

    fn command<'a>(
        &self,
        topology: &Topology,
        actor: &Actor,
        intent: &Intent<'_>,
        last: &'a mut LastClient,
    ) -> Result<(Command, &'a Client)> {
        let version = topology.records_version();
        let vhost = if let Intent::Method(vhost, _) = intent { Some(*vhost) } else { None };
        let is_current = |(made_at, client): &(u64, Client)| {
            vhost.is_none_or(|vhost| *made_at == version && *client.vhost_name == *vhost.as_bytes())
        };
        let client = match (last.0.take().filter(is_current), vhost) {
            (Some(kept), _) => kept,
            (_, Some(vhost)) => (version, self.client(topology, actor, vhost)?),
            // No version is as high, so that no method is ever given this client.
            (_, None) => (u64::MAX, Client::own(0, Name::default())),
        };
        let (_, client) = last.0.insert(client);
        let command = match intent {
            Intent::Put(record) => Command::Put(record.clone()),
            Intent::Remove(key) => Command::Remove(key.clone()),
            Intent::Method(_, method) => Command::new(Change::Method(method), client)?,
            Intent::Forget(queue) => Command::ForgetQueue(*queue),
        };
        Ok((command, client))
    }
}

async fn propose(broker: Broker, (orders, verdict): Orders) -> Result<usize, Failed> {
    let mut count = 0;
    for chunk in orders.chunks(ORDERS_AT_ONCE) {
        let results = broker.propose(chunk.iter().map(|(_, order)| order.clone()).collect()).await;
        for (&(index, _), result) in chunk.iter().zip(results.unwrap_or_else(|it| vec![Err(it)])) {
            let (_, has_changed) = result.map_err(|error| Failed { index, error })?;
            count += usize::from(has_changed);
        }
    }
    verdict.map(|()| count)
}
