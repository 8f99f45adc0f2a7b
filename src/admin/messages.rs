//! Fetching and dropping a queue's messages, under the same rules as over AMQP.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::{Actor, Admin, Intent};
use crate::{
    cluster::broker::Broker,
    connection::{Access, Event, as_shown, deletion_refused},
    queue::{Browse, Call, Marks, Notice, Reply, Request, Run, Sender, Taken},
    routing::QueueId,
    shard::Desk,
    wire::{Message, Resource, Result, Verdict},
};

/// One request takes no further message once it has this much.
const MAX_FETCHED_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct Fetched {
    run: Run,
    pub redelivered: bool,
    /// How many were ready behind it.
    pub remaining: u64,
}

impl Fetched {
    fn new(taken: &Taken, remaining: u64) -> Self {
        // A quorum queue turns the mark into the flag only when the message is taken.
        let redelivered = taken.redelivered || taken.run.marks.contains(Marks::RETURNED);
        Self { run: as_shown(&taken.run).into_owned(), redelivered, remaining }
    }

    pub fn message(&self) -> Message<'_> {
        Message::first(&self.run.frames)
    }
}

impl Admin {
    /// Gets up to `count` messages, and settles them all at the end.
    pub async fn get(
        self: &Arc<Self>,
        actor: &Actor,
        (vhost, name): (&str, &[u8]),
        count: usize,
        verdict: Verdict,
    ) -> Result<Vec<Fetched>> {
        let (admin, queue) = (self.clone(), self.existing_queue(actor, vhost, name, Access::Read)?);
        let (sender, fetched) = oneshot::channel();
        // A task of its own, since what it holds must be settled even if the caller goes away.
        tokio::spawn(async move {
            let (mut held, mut shown, mut bytes, mut damage) = (Vec::new(), Vec::new(), 0, None);
            while held.len() < count && bytes < MAX_FETCHED_BYTES && !sender.is_closed() {
                let reply = admin.call(queue, Call::Get { no_ack: false }).await;
                let Reply::Got { taken, remaining } = reply else {
                    if let Reply::Failed(error) = reply
                        && held.is_empty()
                    {
                        damage = Some(error);
                    }
                    break;
                };
                bytes += taken.run.weight();
                shown.push(Fetched::new(&taken, remaining.into()));
                held.push(taken);
            }
            let verdict = if sender.is_closed() { Verdict::Requeue } else { verdict };
            admin.settle(queue, held, verdict).await;
            drop(sender.send(damage.map_or(Ok(shown), Err)));
        });
        fetched.await.expect("the task ends")
    }

    /// Copies of up to `count` ready messages from `offset` on, the highest priority first.
    pub async fn browse(
        &self,
        actor: &Actor,
        (vhost, name): (&str, &[u8]),
        offset: u64,
        count: usize,
    ) -> Result<Vec<Fetched>> {
        let queue = self.existing_queue(actor, vhost, name, Access::Read)?;
        let (mut fetched, mut bytes) = (Vec::new(), 0);
        while fetched.len() < count && bytes < MAX_FETCHED_BYTES {
            let (from, count) =
                (offset.saturating_add(fetched.len() as u64), count - fetched.len());
            let (sender, mut shown) = mpsc::unbounded_channel();
            let show = Box::new(move |runs| drop(sender.send(runs)));
            let call = Call::Browse(Box::new(Browse { from, count: count as u64, show }));
            let messages = match self.call(queue, call).await {
                Reply::Counts { messages, .. } => messages,
                Reply::Failed(absence) => return Err(absence),
                _ => break,
            };
            let runs = shown.recv().await.unwrap_or(Ok(Vec::new()))?;
            if runs.is_empty() {
                break;
            }
            for (_, taken) in runs.into_iter().flat_map(|run| {
                let mut number = 0u32..;
                run.stretches(move |_| number.next())
            }) {
                if bytes >= MAX_FETCHED_BYTES {
                    break;
                }
                bytes += taken.run.weight();
                let remaining =
                    u64::from(messages).saturating_sub(offset + fetched.len() as u64 + 1);
                fetched.push(Fetched::new(&taken, remaining));
            }
        }
        Ok(fetched)
    }

    /// Returns how many messages were dropped.
    pub async fn purge(&self, actor: &Actor, (vhost, name): (&str, &[u8])) -> Result<u32> {
        let queue = self.existing_queue(actor, vhost, name, Access::Read)?;
        let messages = match self.call(queue, Call::Purge).await {
            Reply::Purged { messages } => messages,
            Reply::Failed(absence) => return Err(absence),
            _ => return Err(Resource::queue(name, vhost.as_bytes()).not_found()),
        };
        self.settle(queue, Vec::new(), Verdict::Ack).await;
        Ok(messages)
    }

    /// Returns how many messages were in it.
    pub async fn delete_queue(
        self: &Arc<Self>,
        actor: &Actor,
        (vhost, name): (&str, &[u8]),
        if_unused: bool,
        if_empty: bool,
    ) -> Result<u32> {
        let queue = self.existing_queue(actor, vhost, name, Access::Configure)?;
        self.broker.as_ref().map_or(Ok(()), Broker::check_majority)?;
        let (admin, vhost, name) = (self.clone(), vhost.to_owned(), name.to_owned());
        // A queue that has ended must leave the topology even if the caller goes away.
        let deletion = tokio::spawn(async move {
            let messages = match admin.call(queue, Call::Delete { if_unused, if_empty }).await {
                Reply::Refused(refusal) => {
                    return Err(deletion_refused(
                        Resource::queue(&name, vhost.as_bytes()),
                        refusal,
                    ));
                }
                // Without conditions, this is the way to be rid of one whose nodes are gone.
                Reply::Failed(absence) if if_unused || if_empty => return Err(absence),
                Reply::Deleted { messages, .. } => messages,
                _ => 0,
            };
            admin.apply(&Actor::Owner, &Intent::Forget(queue)).await.map(|_| messages)
        });
        deletion.await.expect("the task ends")
    }

    fn existing_queue(
        &self,
        actor: &Actor,
        vhost: &str,
        name: &[u8],
        to: Access,
    ) -> Result<QueueId> {
        let found = self.as_client(actor, vhost, |topology, client| match actor {
            // As with rabbitmqctl, no connection's claim keeps the owner out.
            Actor::Owner => Ok(topology.declared_queue(client.vhost, name).map(|queue| queue.id)),
            Actor::User(_) => topology.find_queue(client, name, to),
        })?;
        found.ok_or_else(|| Resource::queue(name, vhost.as_bytes()).not_found())
    }

    async fn call(&self, queue: QueueId, call: Call) -> Reply {
        let send = move |desk: &mut Desk<'_>, from| desk.send(queue, Request::Call { from, call });
        match self.ask(queue.shard, send).recv().await {
            Some(Event::Queue(Notice::Reply(reply))) => reply,
            _ => unreachable!("a call gets a reply"),
        }
    }

    /// Returns once the queue is on stable storage as it then is.
    async fn settle(&self, queue: QueueId, held: Vec<Taken>, verdict: Verdict) {
        let mut stored = self.ask(queue.shard, move |desk, from| {
            let count = held.len() as u32;
            for taken in held {
                desk.send(
                    queue,
                    match verdict {
                        Verdict::Ack => Request::Release(taken.positions()),
                        Verdict::Discard => Request::Reject(taken),
                        Verdict::Requeue => Request::Requeue(Taken { redelivered: true, ..taken }),
                    },
                );
            }
            desk.send(
                queue,
                Request::Settle {
                    consumer: None,
                    count,
                    acked: if verdict == Verdict::Ack { count } else { 0 },
                },
            );
            let sender = Sender::Channel { id: from, first_number: 0 };
            desk.send(queue, Request::Await(from, sender, None));
            desk.fence(from);
        });
        stored.recv().await;
    }
}
