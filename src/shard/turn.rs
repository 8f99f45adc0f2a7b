//! One turn of a shard: read, deliver the mail, hand off, write. Its work is proportional to
//! what happened, never to the number of connections or queues.

use std::{collections::BTreeSet, mem::take, sync::Arc, time::Duration};

use slab::Slab;

use super::{
    Doorbell, Pace, Socket,
    buffers::Buffers,
    desk::{self, Listeners},
    hub::Hub,
    mail::{self, Batch, Mail, Outbox},
    peer::Peer,
    queues::Queues,
    rings::{self, Lane},
};
use crate::{
    connection::{Connection, Env, Event, Forwarder, Origin},
    metrics::Metrics,
    queue::{ChannelId, ConnectionId, Nanos},
    routing::ShardId,
    store::Opened,
    topology::{Replica, Topology},
};

/// Mail begets mail, as when a channel works through pipelined methods. After this many rounds
/// of its own mail, or this much of it, a shard attends to its sockets again.
const MAX_MAIL_ROUNDS: usize = 128;
const MAX_MAIL: usize = 4096;

/// What has become possible on a socket.
#[derive(Clone, Copy, Debug, Default)]
pub struct Readiness {
    pub readable: bool,
    pub writable: bool,
    /// The peer has closed its side, or the socket has failed.
    pub hung_up: bool,
}

pub struct Shard<S> {
    pub(super) id: ShardId,
    pub(super) env: Env<Hub>,
    pub(super) forwarder: Forwarder,
    pub(super) listeners: Listeners,
    lanes: Vec<Lane>,
    /// The shard's own mail, while it is being delivered.
    local_mail: Batch,
    pub(super) peers: Slab<Peer<S>>,
    generation: u32,
    /// That at which all connections were last reviewed.
    pub(super) rights_version: u64,
    to_read: Vec<usize>,
    /// Every connection that something has happened to.
    to_write: Vec<usize>,
    timers: BTreeSet<(Nanos, usize)>,
    pub(super) buffers: Buffers,
    pub(super) pace: Pace,
    pub(super) metrics: Metrics,
    /// Until when it expects an answer at any moment.
    pub(super) awaits_answer_until: Nanos,
}

impl<S: Socket> Shard<S> {
    /// The shards of one broker, one for each doorbell, with what `store` has recovered.
    pub fn set_of(doorbells: &[Arc<Doorbell>], mut store: Opened) -> Vec<Self> {
        let (count, links) = (doorbells.len(), take(&mut store.links));
        let home = |serial| store.backlogs.get(&serial).map(|&(shard, _)| shard);
        let topology = Topology::restore(&store.definitions, count, store.first_serial, home);
        let replicas = std::iter::repeat_n(Replica::new(topology), count);
        let parts = (0..).zip(rings::connect(doorbells)).zip(replicas.zip(links));
        let shards = parts.map(|((id, lanes), (replica, link))| {
            let queues = Queues::new(id, Outbox::new(count, link), &store);
            Self::new(id, Hub::new(replica, queues), lanes)
        });
        shards.collect()
    }

    fn new(id: ShardId, hub: Hub, lanes: Vec<Lane>) -> Self {
        Self {
            id,
            env: Env::new(hub),
            forwarder: Forwarder::new(id),
            lanes,
            local_mail: Batch::new(),
            peers: Slab::new(),
            generation: 0,
            rights_version: 0,
            listeners: Listeners::default(),
            to_read: Vec::new(),
            to_write: Vec::new(),
            timers: BTreeSet::new(),
            buffers: Buffers::default(),
            pace: Pace::default(),
            metrics: Metrics::default(),
            awaits_answer_until: 0,
        }
    }

    /// Output that is already held keeps its time.
    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
        self.env.broker.queues.outbox.disk.sync_delay = Duration::from_nanos(pace.sync_delay);
    }

    /// Takes on a new connection. Returns the key that names it until it closes, and its socket.
    pub fn adopt(&mut self, socket: S, origin: Origin, now: Nanos) -> (usize, &mut S) {
        self.generation = self.generation.wrapping_add(1);
        let key = self.peers.vacant_key();
        let id = ConnectionId { shard: self.id, slot: key as u32, generation: self.generation };
        let connection = Connection::new(id, origin, &self.env.broker.tunables, now);
        self.peers.insert(Peer::new(socket, connection));
        self.note(key, Readiness::default());
        (key, &mut self.touch(key).0.socket)
    }

    #[inline]
    pub fn note(&mut self, key: usize, readiness: Readiness) {
        let Some(peer) = self.peers.get_mut(key) else { return };
        peer.note(readiness);
        if peer.can_read() && !std::mem::replace(&mut peer.is_listed_to_read, true) {
            self.to_read.push(key);
        }
        if peer.can_write() {
            self.touch(key);
        }
    }

    /// Returns the time at which it ended.
    pub fn turn(&mut self, clock: &impl Fn() -> Nanos) -> Nanos {
        let started = clock();
        (self.env.now, self.env.swept_bytes) = (started, 0);
        self.fire_timers();
        self.read_sockets(clock);
        self.exchange_mail(clock);
        self.write_sockets(clock);
        // Writing has made room for consumers.
        self.deliver_local_mail();
        self.hand_off(clock);
        if self.env.broker.queues.is_clustered {
            self.env.broker.send_to_cluster();
        }
        // Last, since on a shared core the worker that this wakes would hold up the writes.
        self.env.broker.queues.outbox.disk.send();
        let ended = clock();
        self.metrics.turn.record(ended - started, 1);
        ended
    }

    /// Whether a turn has something to do even if no socket becomes ready and no timer is due.
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.to_read.is_empty()
            || !self.to_write.is_empty()
            || self.env.broker.queues.has_work()
            || self.env.broker.queues.outbox.disk.has_work()
            || self.lanes.iter().any(|lane| lane.waiting() > 0)
    }

    pub fn next_timer(&self) -> Option<Nanos> {
        let connection = self.timers.first().map(|&(due, _)| due);
        connection.into_iter().chain(self.env.broker.queues.next_timer()).min()
    }

    /// Readies a connection for something to happen to it.
    #[inline]
    pub(super) fn touch(&mut self, key: usize) -> (&mut Peer<S>, &mut Env<Hub>) {
        let peer = &mut self.peers[key];
        if !std::mem::replace(&mut peer.is_listed_to_write, true) {
            self.to_write.push(key);
            peer.connection.output().borrow_buffer(|| self.buffers.take_output());
        }
        (peer, &mut self.env)
    }

    fn fire_timers(&mut self) {
        self.env.broker.queues.outbox.now = self.env.now;
        self.env.broker.queues.fire_timers();
        while self.timers.first().is_some_and(|&(due, _)| due <= self.env.now) {
            let (_, key) = self.timers.pop_first().expect("a timer is due");
            let (peer, env) = self.touch(key);
            peer.timer = None;
            peer.connection.tick(env);
        }
    }

    fn read_sockets(&mut self, clock: &impl Fn() -> Nanos) {
        let (mut keys, mut gathered) = (take(&mut self.to_read), 0);
        for key in keys.drain(..) {
            if gathered >= self.pace.handoff_messages {
                gathered = 0;
                self.exchange_mail(clock);
            }
            let Some(peer) = self.peers.get_mut(key) else { continue };
            peer.is_listed_to_read = false;
            if peer.can_read() {
                self.touch(key);
                let before = self.env.tally.counters.published;
                let peer = &mut self.peers[key];
                peer.read(self.pace.read_bytes, &mut self.buffers, &mut self.env, clock);
                if peer.rapport.hear(self.env.now) {
                    self.awaits_answer_until = 0;
                }
                if let count @ 1.. = self.env.tally.counters.published - before {
                    self.metrics.read_batch.record(count, 1);
                    gathered += count;
                }
            }
        }
        self.to_read = keys;
    }

    /// Passes on what has been read. An early handoff takes all these steps too, so that mail
    /// keeps the order that it has in a whole turn.
    fn exchange_mail(&mut self, clock: &impl Fn() -> Nanos) {
        self.env.flush();
        self.receive_batches(clock);
        self.review_connections();
        self.env.broker.hear_from_store(&mut self.metrics);
        self.dispatch();
        self.deliver_local_mail();
        self.hand_off(clock);
    }

    fn receive_batches(&mut self, clock: &impl Fn() -> Nanos) {
        for index in 0..self.lanes.len() {
            for _ in 0..self.lanes[index].waiting() {
                let (mut batch, sent_at) = self.lanes[index].receive().expect("it was waiting");
                // Its messages must not seem to come from the future.
                self.env.now = clock();
                self.metrics.handoff.record(self.env.now.saturating_sub(sent_at), 1);
                if self.lanes[index].rapport.hear(self.env.now) {
                    self.awaits_answer_until = 0;
                }
                self.env.broker.catch_up();
                self.deliver(&mut batch);
                self.lanes[index].recycle(batch);
            }
        }
    }

    fn deliver_local_mail(&mut self) {
        let mut delivered = 0;
        for _ in 0..MAX_MAIL_ROUNDS {
            let outgoing = self.env.broker.queues.outbox.batch(self.id);
            if outgoing.is_empty() || delivered > MAX_MAIL {
                return;
            }
            delivered += outgoing.len();
            let mut batch = std::mem::replace(outgoing, take(&mut self.local_mail));
            self.deliver(&mut batch);
            mail::trim(&mut batch);
            self.local_mail = batch;
        }
    }

    fn deliver(&mut self, batch: &mut Batch) {
        self.env.broker.queues.outbox.now = self.env.now;
        for mail in batch.drain(..) {
            let hub = &mut self.env.broker;
            match mail {
                Mail::Request(queue, request) => hub.queues.handle(queue, request),
                Mail::Fence(from, serial, patience) => hub.answer_fence(from, serial, patience),
                Mail::Event(to, event) => self.tell(to, event),
                Mail::CatchUp => {}
            }
        }
        self.env.flush();
        self.dispatch();
    }

    #[inline]
    fn dispatch(&mut self) {
        self.env.broker.dispatch();
        let errands = take(&mut self.env.broker.queues.outbox.forwarding.errands);
        if !errands.is_empty() {
            // A shard that only its timers wake would go by an old topology.
            self.env.broker.catch_up();
            self.forwarder.run(errands, &mut self.env);
        }
    }

    #[inline]
    fn tell(&mut self, to: ChannelId, event: Event) {
        let key = to.connection.slot as usize;
        // A connection waits for all but the receipts for its credit before it closes.
        if self.peers.get(key).is_some_and(|peer| peer.connection.id() == to.connection) {
            let (peer, env) = self.touch(key);
            let before = env.tally.counters.delivered;
            peer.connection.handle(to.number, event, env);
            peer.unwritten_deliveries += env.tally.counters.delivered - before;
        } else if to.connection.is_own() && to.number == desk::CHANNEL {
            self.listeners.tell(to, event);
        } else if to.connection.is_own()
            && let Event::FencePassed(serial) = event
        {
            for receipt in self.forwarder.fence_passed(to.number, serial, &mut self.env) {
                self.env.broker.take_receipt(receipt);
            }
        }
    }

    fn hand_off(&mut self, clock: &impl Fn() -> Nanos) {
        for lane in &mut self.lanes {
            let batch = self.env.broker.queues.outbox.batch(lane.shard);
            if !batch.is_empty() && lane.has_room() {
                if let count @ 1.. = batch.iter().map(|it| u64::from(it.message_count())).sum() {
                    self.metrics.crossed += count;
                    self.metrics.handoff_batch.record(count, 1);
                }
                let now = clock();
                lane.send(batch, now);
                self.awaits_answer_until = self.awaits_answer_until.max(lane.rapport.tell(now));
            }
        }
    }

    fn write_sockets(&mut self, clock: &impl Fn() -> Nanos) {
        for (delivered_at, count) in self.env.tally.acked.drain() {
            self.metrics.deliver_to_ack.record(self.env.now - delivered_at, count);
        }
        let count = self.to_write.len();
        (0..count).for_each(|at| self.write_socket(self.to_write[at]));
        self.to_write.drain(..count);
        self.env.flush();
        if !self.env.tally.delivered.is_empty() {
            self.env.now = clock();
            for (published_at, count) in self.env.tally.delivered.drain() {
                // A stored time may be ahead of the clock, or unknown.
                if let Some(waited) = self.env.now.checked_sub(published_at) {
                    self.metrics.publish_to_deliver.record(waited, count);
                }
            }
        }
    }

    /// Writes a connection's output, and brings the shard's lists up to date with its state.
    fn write_socket(&mut self, key: usize) {
        let peer = &mut self.peers[key];
        peer.is_listed_to_write = false;
        peer.hold_output(self.pace.flush_delay, self.env.now);
        if peer.can_write() {
            self.awaits_answer_until =
                self.awaits_answer_until.max(peer.rapport.tell(self.env.now));
        }
        peer.write();
        if peer.is_broken_while_blocked() {
            peer.connection.disconnect(&mut self.env);
        }
        if peer.held_until.is_none()
            && let count @ 1.. = take(&mut peer.unwritten_deliveries)
        {
            self.metrics.write_batch.record(count, 1);
        }
        peer.connection.refill(&mut self.env);
        if let Some(buffer) = peer.connection.output().return_buffer() {
            self.buffers.put_output(buffer);
        }
        let deadline = peer.deadline();
        if deadline != peer.timer {
            if let Some(due) = std::mem::replace(&mut peer.timer, deadline) {
                self.timers.remove(&(due, key));
            }
            self.timers.extend(deadline.map(|due| (due, key)));
        }
        if peer.connection.is_closed() {
            self.peers.remove(key);
        } else {
            self.note(key, Readiness::default());
        }
    }
}
