//! The shard's own publisher. It takes dead letters and delayed messages from their queues'
//! outlets to their new queues, and has the old copy released only once the new one is as safe.

use std::{collections::BTreeSet, mem::take, ops::Range};

use bytes::BytesMut;

use super::{Broker, Env, Patience, Route, env::Streak, fence::Fences};
use crate::{
    queue::{
        Cause, ChannelId, ConnectionId, Death, Errand, Marks, Outlet, Reply, Request, Sender,
        Taken, cycle_queues,
    },
    routing::{Envelope, QueueId, ShardId},
    wire::{Message, same_bytes},
};

/// The channel numbers under which its two kinds of fence come back.
const ARRIVED: u16 = 0;
const STORED: u16 = 1;
/// A streak goes out when it reaches this size.
const STREAK_BYTES: usize = 32 << 10;

/// What follows once a batch of errands has reached its queues.
#[derive(Default)]
pub struct Receipt {
    /// The weight of the runs that were forwarded.
    pub bytes: usize,
    pub replies: Vec<(ChannelId, Reply)>,
}

type Originals = Vec<(QueueId, Range<u64>)>;

pub struct Forwarder {
    id: ConnectionId,
    arrivals: Fences<Receipt>,
    syncs: Fences<Originals>,
    /// Whether a message of this batch has gone to a queue that stores it.
    has_stored: bool,
    /// Those of such queues that may be on other nodes.
    distant: BTreeSet<QueueId>,
    /// The method and header frames of the last message, as it was and as it goes on.
    heads: (Vec<u8>, Vec<u8>),
    marks: Marks,
    frames: BytesMut,
    streak: Streak,
}

/// How the messages of one errand go on.
struct Way<'a> {
    to: &'a Outlet,
    death: Option<Death<'a>>,
}

impl Forwarder {
    pub fn new(shard: ShardId) -> Self {
        let (arrivals, syncs, distant, heads, marks, frames, streak) = Default::default();
        let id = ConnectionId::own(shard);
        Self { id, arrivals, syncs, has_stored: false, distant, heads, marks, frames, streak }
    }

    pub fn is_idle(&self) -> bool {
        self.arrivals.is_empty() && self.syncs.is_empty()
    }

    pub fn run(&mut self, errands: Vec<Errand>, env: &mut Env<impl Broker>) {
        let (mut receipt, mut originals) = (Receipt::default(), Originals::new());
        for errand in errands {
            match errand {
                Errand::Reply(to, reply) => receipt.replies.push((to, reply)),
                Errand::Forward { from, to, taken, cause } => {
                    receipt.bytes += taken.run.weight();
                    self.forward(from, &to, taken, cause, &mut originals, env);
                }
            }
        }
        let is_persistent = take(&mut self.has_stored);
        let channel = |number| ChannelId { connection: self.id, number };
        self.arrivals.raise(receipt, channel(ARRIVED), Patience::Room { is_persistent }, env);
        let distant = take(&mut self.distant);
        if is_persistent && !originals.is_empty() {
            for queue in distant {
                env.broker.send(queue, Request::Await(channel(STORED), Sender::Patient, None));
            }
            self.syncs.raise(originals, channel(STORED), Patience::Sync, env);
        } else {
            release(originals, env);
        }
    }

    /// Takes the answer to one of its fences, and gives the receipts that are now due.
    pub fn fence_passed(
        &mut self,
        number: u16,
        serial: u32,
        env: &mut Env<impl Broker>,
    ) -> Vec<Receipt> {
        if number == ARRIVED {
            self.arrivals.passed(serial);
        } else if let Some(originals) = self.syncs.passed(serial) {
            // At once, since an earlier batch may wait for a node that is down.
            release(take(originals), env);
            while self.syncs.pop_completed().is_some() {}
        }
        std::iter::from_fn(|| self.arrivals.pop_completed()).collect()
    }

    fn forward(
        &mut self,
        from: QueueId,
        to: &Outlet,
        taken: Taken,
        cause: Cause,
        originals: &mut Originals,
        env: &mut Env<impl Broker>,
    ) {
        let was_returned = taken.run.marks.contains(Marks::RETURNED);
        let reason = if let Cause::Death(reason) = cause { Some(reason) } else { None };
        let death = reason.map(|reason| Death { reason, time: env.now, to, was_returned });
        let way = Way { to, death };
        self.heads.0.clear();
        let is_done = |message: &Message<'_>| self.send_on(message, &way, env) || !to.is_insistent;
        for (is_done, taken) in taken.stretches(is_done).collect::<Vec<_>>() {
            match reason {
                Some(reason) if !is_done => env.broker.send(from, Request::Retain(taken, reason)),
                _ => {
                    let count = u64::from(taken.run.count);
                    env.tally.counters.dead_lettered += count * u64::from(reason.is_some());
                    originals.extend(taken.run.persistent.then(|| (from, taken.positions())));
                }
            }
        }
        self.hand_over(to, env);
    }

    /// Returns whether the message has a route.
    #[inline]
    fn send_on(
        &mut self,
        message: &Message<'_>,
        way: &Way<'_>,
        env: &mut Env<impl Broker>,
    ) -> bool {
        let turns = !same_bytes(message.head(), &self.heads.0) && self.prepare(message, way, env);
        let start = self.frames.len();
        self.frames.extend_from_slice(&self.heads.1);
        self.frames.extend_from_slice(message.body_frame());
        let added = Streak {
            len: self.frames.len() - start,
            count: 1,
            body_bytes: message.body_size() as u32,
            marks: self.marks,
        };
        if turns || self.streak.len >= STREAK_BYTES {
            self.hand_over(way.to, env);
        }
        if turns {
            env.turn_to_next_route();
        }
        self.streak = self.streak.and(added);
        !env.routes.0.queues.is_empty()
    }

    /// Writes a message's new head and finds its route. Returns whether that is another.
    fn prepare(
        &mut self,
        message: &Message<'_>,
        way: &Way<'_>,
        env: &mut Env<impl Broker>,
    ) -> bool {
        let (old, new) = &mut self.heads;
        message.head().clone_into(old);
        new.clear();
        if let Some(death) = &way.death {
            death.put_head(message, new);
        } else {
            new.extend_from_slice(old);
            Message::set_note(new, 0);
        }
        let letter = Message::of_head(new);
        let properties = letter.properties();
        // Only a message from before the broker checked these properties can fail.
        self.marks = Marks::of(&properties).unwrap_or_default();
        let envelope = Envelope {
            exchange: &way.to.exchange,
            routing_key: letter.publish().expect("the message was admitted").routing_key,
            headers: properties.headers.unwrap_or_default(),
            has_copies: self.marks.contains(Marks::COPIED) && !letter.is_key_only(),
            content_header: letter.header_payload(),
        };
        let (current, next) = &mut env.routes;
        env.broker.route_onward(way.to.vhost, &envelope, next);
        for name in cycle_queues(&letter, envelope.headers) {
            let shunned = env.broker.queue_named(way.to.vhost, name);
            next.queues.retain(|&queue| Some(queue) != shunned);
        }
        next.persistent = properties.is_persistent();
        self.streak.count == 0
            || next.persistent != current.persistent
            || !next.has_queues_of(current)
    }

    fn hand_over(&mut self, to: &Outlet, env: &mut Env<impl Broker>) {
        let (streak, Route { queues, persistent, may_refuse, .. }) =
            (take(&mut self.streak), &env.routes.0);
        if streak.count == 0 {
            return;
        }
        for queue in queues {
            self.arrivals.touch(queue.shard);
            // A replicated queue stores all.
            if queue.stores(*persistent) || *may_refuse {
                self.syncs.touch(queue.shard);
                self.has_stored = true;
                self.distant.extend(may_refuse.then_some(queue));
            }
        }
        let sender = if to.is_insistent { Sender::Insistent } else { Sender::Patient };
        env.enqueue(streak, &mut self.frames, Some(sender));
        if streak.len > 2 * STREAK_BYTES {
            // A large message must not leave its room behind, nor be kept alive by the next.
            self.frames = self.frames[..].into();
        }
    }
}

fn release(originals: Originals, env: &mut Env<impl Broker>) {
    for (queue, positions) in originals {
        env.broker.send(queue, Request::Release(positions));
    }
}
