//! Changing the topology.

use std::{borrow::Cow, slice};

use super::{Actor, Admin};
use crate::{
    cluster::broker::Broker,
    connection::{Change, Client},
    routing::QueueId,
    topology::{
        Command, Made, NoEffects, Topology,
        cluster::Order,
        records::{Record, RecordKey},
    },
    wire::{Error, Method, Name, ReplyCode, Result},
};

#[derive(Clone, Debug)]
pub enum Intent<'a> {
    Put(Record),
    /// Fails with 404 if there is no such record.
    Remove(RecordKey),
    /// A put, or without a `new` one a removal, that rests on having `seen` the record.
    Revise {
        key: RecordKey,
        seen: Option<Record>,
        new: Option<Record>,
    },
    /// A declare, bind or unbind, or the delete of an exchange, in a vhost.
    Method(&'a str, Method<'a>),
    /// Removes a queue that has ended.
    Forget(QueueId),
}

impl Intent<'_> {
    pub fn replace(topology: &Topology, new: Record) -> Self {
        let key = new.key();
        Self::Revise { seen: topology.record(&key).cloned(), key, new: Some(new) }
    }

    /// `None` if there is no such record.
    pub fn removal(topology: &Topology, key: RecordKey) -> Option<Self> {
        Some(Self::Revise { seen: Some(topology.record(&key)?.clone()), key, new: None })
    }
}

#[derive(Debug)]
pub struct Failed {
    /// Which of the intents it was.
    pub index: usize,
    pub error: Error,
}

impl Failed {
    /// Whether to read again and make new intents, after so many `attempts`.
    pub fn is_worth_retrying(&self, attempts: usize) -> bool {
        self.error.code() == ReplyCode::ResourceLocked && attempts < MAX_ATTEMPTS
    }
}

/// Intents that are ready to be carried out.
pub struct Rehearsed<'a> {
    actor: &'a Actor,
    intents: &'a [Intent<'a>],
    /// Only in a cluster, each with the index of its intent.
    orders: Vec<(usize, Order)>,
}

/// So many are carried out in one go, which holds up all others who use the topology.
const AT_ONCE: usize = 4096;
/// Of those who revise a record at the same time, one succeeds in each round.
const MAX_ATTEMPTS: usize = 100;

/// The client for the last vhost, since making one takes longer than most commands.
#[derive(Default)]
struct LastClient(Option<(u64, Client)>);

impl Admin {
    /// The result comes once it is stored: whether anything changed.
    pub async fn apply(&self, actor: &Actor, intent: &Intent<'_>) -> Result<bool> {
        let applied = self.apply_all(actor, slice::from_ref(intent)).await;
        applied.map(|count| count > 0).map_err(|failed| failed.error)
    }

    /// Stops at the first that fails, if not before. The result is how many changed something.
    pub async fn apply_all(&self, actor: &Actor, intents: &[Intent<'_>]) -> Result<usize, Failed> {
        let rehearsed = match self.broker {
            Some(_) => self
                .read(|topology| self.rehearse(Cow::Borrowed(topology), actor, intents))
                .map_err(|mut failures| failures.swap_remove(0))?,
            None => Rehearsed { actor, intents, orders: Vec::new() },
        };
        self.carry_out(rehearsed).await
    }

    /// Judges each intent as if those before it had been carried out, and gives all that fail.
    pub fn rehearse<'a>(
        &self,
        mut topology: Cow<'_, Topology>,
        actor: &'a Actor,
        intents: &'a [Intent<'a>],
    ) -> Result<Rehearsed<'a>, Vec<Failed>> {
        let (mut last, mut orders, mut failures) = (LastClient::default(), Vec::new(), Vec::new());
        for (index, intent) in intents.iter().enumerate() {
            let command = self.command(&topology, actor, intent, &mut last);
            let tried = command.and_then(|(command, client)| {
                let changes = match index + 1 < intents.len() {
                    true => topology.to_mut().rehearse(&command, client)?,
                    false => topology.would_change(&command, client)?,
                };
                if changes && self.broker.is_some() {
                    orders.push((index, order_for(&topology, intent, &command, client)));
                }
                Ok(())
            });
            failures.extend(tried.err().map(|error| Failed { index, error }));
        }
        if failures.is_empty() { Ok(Rehearsed { actor, intents, orders }) } else { Err(failures) }
    }

    /// Stops at the first that a change since has made fail. The result is how many changed
    /// something.
    pub async fn carry_out(&self, rehearsed: Rehearsed<'_>) -> Result<usize, Failed> {
        let (Rehearsed { actor, intents, orders }, mut count) = (rehearsed, 0);
        if let Some(broker) = &self.broker {
            for orders in orders.chunks(AT_ONCE) {
                count += propose(broker, orders).await?;
                // Or the next reader would have to catch up with all of them.
                self.read(|_| {});
            }
        } else {
            for (first, intents) in (0..).step_by(AT_ONCE).zip(intents.chunks(AT_ONCE)) {
                count += self.execute(actor, first, intents).await?;
            }
        }
        Ok(count)
    }

    /// `first` is the index of the first.
    fn execute(
        &self,
        actor: &Actor,
        first: usize,
        intents: &[Intent<'_>],
    ) -> impl Future<Output = Result<usize, Failed>> + use<> {
        let (mut replica, mut last) = (self.replica(), LastClient::default());
        let (mut edits, mut count) = (Vec::new(), 0);
        let result = (first..).zip(intents).try_for_each(|(index, intent)| {
            let command = self.command(replica.topology(), actor, intent, &mut last);
            let done =
                command.and_then(|(it, client)| replica.execute(&it, client, &mut NoEffects));
            let (_, made) = done.map_err(|error| Failed { index, error })?;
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
            Intent::Revise { key, seen, new } => {
                topology.check_unchanged(key, seen.as_ref())?;
                new.clone().map_or_else(|| Command::Remove(key.clone()), Command::Put)
            }
            Intent::Method(_, method) => Command::new(Change::Method(method), client)?,
            Intent::Forget(queue) => Command::ForgetQueue(*queue),
        };
        Ok((command, client))
    }
}

fn order_for(topology: &Topology, intent: &Intent, command: &Command, client: &Client) -> Order {
    let order = |method| topology.order_for(command, method, client);
    match intent {
        Intent::Method(_, method) => order(Some(method)),
        Intent::Revise { key, seen, .. } => order(None).if_unchanged(key.clone(), seen.as_ref()),
        _ => order(None),
    }
}

/// As one entry of the cluster's log.
async fn propose(broker: &Broker, orders: &[(usize, Order)]) -> Result<usize, Failed> {
    let results = broker.propose(orders.iter().map(|(_, order)| order.clone()).collect()).await;
    let results = orders.iter().zip(results.unwrap_or_else(|it| vec![Err(it)]));
    let count = |(&(index, _), result): (&(usize, Order), Result<(_, bool)>)| {
        result
            .map(|(_, has_changed)| usize::from(has_changed))
            .map_err(|error| Failed { index, error })
    };
    results.map(count).sum()
}
