//! Transactions: publishes and acknowledgements that wait for a commit.

use std::collections::BTreeMap;

use bytes::{Buf, BytesMut};

use super::{Awaits, Channel, Mode, Purpose, unacked::Claim};
use crate::{
    connection::{Broker, Route, env::Streak, limits::MAX_TRANSACTION_BYTES, link::Cx},
    queue::{Request, Sender},
    routing::{ExchangeKey, QueueId},
    wire::{Message, Method, ReplyCode, Result, Verdict},
};

/// A streak with its route. As in RabbitMQ, a message is routed when it is published.
struct Routed {
    streak: Streak,
    exchange: ExchangeKey,
    queue_count: usize,
    persistent: bool,
}

#[derive(Default)]
pub(super) struct Transaction {
    frames: BytesMut,
    /// Those in `frames`, whose routes follow one another in `queues`.
    streaks: Vec<Routed>,
    queues: Vec<QueueId>,
    /// Mandatory messages without a route.
    returns: Vec<u8>,
    pub claims: Vec<(Claim, Verdict)>,
}

impl Transaction {
    pub fn add_publishes(
        &mut self,
        streak: Streak,
        input: &mut BytesMut,
        route: &Route,
    ) -> Result<()> {
        if self.frames.len() + self.returns.len() + size_of_val(&*self.queues) + streak.len
            > MAX_TRANSACTION_BYTES
        {
            let reason = format_args!("transaction is larger than {MAX_TRANSACTION_BYTES} bytes");
            return Err(ReplyCode::PreconditionFailed.because(reason));
        }
        self.frames.extend_from_slice(&input[..streak.len]);
        input.advance(streak.len);
        let &Route { exchange, ref queues, persistent, .. } = route;
        self.streaks.push(Routed { streak, exchange, queue_count: queues.len(), persistent });
        self.queues.extend_from_slice(queues);
        Ok(())
    }

    /// How many publishes and how many acknowledgements it holds.
    pub fn counts(&self) -> (u64, u64) {
        let publishes = self.streaks.iter().map(|it| u64::from(it.streak.count)).sum();
        (publishes, self.claims.iter().map(|(claim, _)| u64::from(claim.count())).sum())
    }

    pub fn add_return(&mut self, message: &Message<'_>) {
        self.returns.extend_from_slice(message.frames());
    }
}

impl Channel {
    pub(super) fn select_transactions(&mut self, cx: &mut Cx<impl Broker>) -> Result<()> {
        match self.mode {
            Mode::Plain => self.mode = Mode::Transaction(Box::default()),
            Mode::Transaction(_) => {}
            Mode::Confirm(_) => {
                let reason = "cannot switch from confirm to tx mode";
                return Err(ReplyCode::PreconditionFailed.because(reason));
            }
        }
        self.reply(&Method::TxSelectOk, cx);
        Ok(())
    }

    pub(super) fn commit(&mut self, cx: &mut Cx<impl Broker>) -> Result<()> {
        let Transaction { frames, streaks, queues, returns, claims } = self.end_transaction()?;
        let (mut frames, mut queues) = (&frames[..], &queues[..]);
        for Routed { streak, exchange, queue_count, persistent } in streaks {
            let route = &mut cx.env.routes.0;
            let own = queues.split_off(..queue_count).expect("recorded with the streak");
            own.clone_into(&mut route.queues);
            // A policy may have made a queue one that refuses since.
            route.may_refuse = cx.env.broker.may_refuse(own);
            (route.exchange, route.persistent) = (exchange, persistent);
            // A copy, or one waiting streak would keep the whole transaction alive.
            let streak_frames = frames.split_off(..streak.len).expect("recorded with the streak");
            self.enqueue(streak, Some(0), &mut streak_frames.into(), cx);
        }
        Message::each(&returns).for_each(|message| self.give_back(&message, cx));
        // For each queue, the first position that is to leave it.
        let mut storing = BTreeMap::<_, Option<u64>>::new();
        for (claim, verdict) in claims {
            if self.unacked.is_persistent(claim) {
                self.unacked.positions(claim, |queue, it| {
                    let first = storing.entry(queue).or_default();
                    if verdict != Verdict::Requeue {
                        *first = Some(it.start.min(first.unwrap_or(u64::MAX)));
                    }
                });
            }
            self.settle(claim, verdict, cx);
        }
        let id = cx.link.channel_id(self.number);
        for (queue, first) in storing {
            self.needs_sync = true;
            let sender = Sender::Channel { id, first_number: 0 };
            cx.env.broker.send(queue, Request::Await(id, sender, first));
        }
        self.raise_fence(Purpose::Proceed, cx);
        self.wait(Method::TxCommit.id(), false, Awaits::Commit);
        Ok(())
    }

    pub(super) fn finish_commit(&self, cx: &mut Cx<impl Broker>) -> Result<()> {
        if !self.refused.is_empty() {
            return Err(ReplyCode::PreconditionFailed.because("partial tx completion"));
        }
        self.reply(&Method::TxCommitOk, cx);
        Ok(())
    }

    pub(super) fn roll_back(&mut self, cx: &mut Cx<impl Broker>) -> Result<()> {
        self.abort_transaction()?;
        self.reply(&Method::TxRollbackOk, cx);
        Ok(())
    }

    /// Drops the transaction's publishes; what it acknowledged is unacknowledged again.
    pub(super) fn abort_transaction(&mut self) -> Result<()> {
        for (claim, _) in self.end_transaction()?.claims {
            self.unacked.unclaim(claim);
        }
        Ok(())
    }

    fn end_transaction(&mut self) -> Result<Transaction> {
        match &mut self.mode {
            Mode::Transaction(transaction) => Ok(std::mem::take(transaction)),
            _ => Err(ReplyCode::PreconditionFailed.because("channel is not transactional")),
        }
    }
}
