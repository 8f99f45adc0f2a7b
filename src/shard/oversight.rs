//! What other threads do to a shard, and learn of it, between its turns.

use super::{Desk, Shard, Socket, buffers::Buffers, hub::Hub};
use crate::{
    connection::{
        Alarm, Broker, Connection, ConnectionReport, Env, ExchangeCounters, Profile, QueueTimings,
        Tunables,
    },
    metrics::Metrics,
    queue::{ConnectionId, Nanos, Stalls},
    routing::{ExchangeKey, QueueId, ShardId},
    topology::Replica,
};

/// A shard, its metrics, and what it has gathered since it was last asked.
pub type Gathered = (ShardId, Metrics, Vec<QueueTimings>, Vec<(QueueId, Stalls)>);

impl<S: Socket> Shard<S> {
    pub fn tune(&mut self, tunables: Tunables) {
        self.env.broker.tunables = tunables;
    }

    /// One more copy of the topology.
    pub fn replica(&self) -> Replica {
        self.env.broker.replica.clone()
    }

    /// To be called before anything else here, since the shard may have slept for long.
    pub fn wake(&mut self, now: Nanos) {
        (self.env.now, self.env.broker.queues.outbox.now) = (now, now);
        self.env.broker.catch_up();
        self.review_connections();
    }

    pub fn desk(&mut self) -> Desk<'_> {
        Desk { shard: self.id, hub: &mut self.env.broker, listeners: &mut self.listeners }
    }

    pub fn connections(&self, with_channels: bool) -> Vec<ConnectionReport> {
        let report = |it: &Connection| it.report(self.env.alarm.is_some(), with_channels);
        self.peers.iter().filter_map(|(_, peer)| report(&peer.connection)).collect()
    }

    pub fn connection_ids(&self) -> impl Iterator<Item = ConnectionId> {
        self.peers.iter().map(|(_, peer)| peer.connection.id())
    }

    /// With its channels.
    pub fn connection(&self, id: ConnectionId) -> Option<ConnectionReport> {
        let peer = self.peers.get(id.slot as usize).filter(|it| it.connection.id() == id)?;
        peer.connection.report(self.env.alarm.is_some(), true)
    }

    pub fn take_timings(&mut self) -> Gathered {
        (
            self.id,
            self.metrics.clone(),
            self.env.tally.timings.take(),
            self.env.broker.queues.take_stalls(),
        )
    }

    pub fn exchanges(&self) -> Vec<(ExchangeKey, ExchangeCounters)> {
        self.env.tally.exchanges()
    }

    /// Closes the chosen connections with 320, and returns how many they were.
    pub fn force_close(&mut self, is_chosen: impl Fn(&Profile) -> bool, reason: &str) -> usize {
        let is_chosen = |connection: &Connection| connection.profile().is_some_and(&is_chosen);
        self.for_each(is_chosen, |connection, env| connection.force_close(reason, env))
    }

    /// A connection renews its rights before it acts, but an idle one has to be made to.
    #[inline]
    pub(super) fn review_connections(&mut self) {
        let version = self.env.broker.rights_version();
        if std::mem::replace(&mut self.rights_version, version) != version {
            self.for_each(|it| it.profile().is_some(), |connection, env| connection.review(env));
        }
    }

    pub fn connection_count(&self) -> usize {
        self.peers.len()
    }

    /// Closes every connection with 320.
    pub fn close_all(&mut self, reason: &str) {
        self.for_each(|_| true, |connection, env| connection.shut_down(reason, env));
    }

    /// Whether a connection may still publish, or give messages back.
    pub fn has_active_connections(&self) -> bool {
        self.peers.iter().any(|(_, peer)| peer.connection.is_active())
    }

    /// Has the queues keep what expires or falls due, once no shard has an active connection.
    pub fn stop_forwarding(&mut self) {
        self.env.broker.queues.outbox.forwarding.is_frozen = true;
        self.env.broker.stop_hosting();
    }

    /// Whether a message is in both its old and its new queue, or on its way to another node.
    pub fn is_forwarding(&self) -> bool {
        let queues = &self.env.broker.queues;
        !self.forwarder.is_idle() || queues.has_work() || queues.stand_ins.is_sending()
    }

    /// Ends a clean stop, once no shard is forwarding.
    pub fn close_store(&mut self) {
        self.env.broker.queues.prepare_stop();
        self.env.broker.queues.outbox.disk.close();
    }

    /// During an alarm, a connection is not read beyond its next publish.
    pub fn set_alarm(&mut self, alarm: Option<Alarm>) {
        self.env.alarm = alarm;
        self.env.broker.queues.set_short_of_memory(alarm == Some(Alarm::Memory));
        if alarm.is_none() {
            self.for_each(Connection::is_blocked, |connection, _| connection.unblock());
        }
    }

    /// Drops the buffers that are kept for reuse.
    pub fn release_buffers(&mut self) {
        self.buffers = Buffers::default();
        self.env.broker.queues.outbox.piles = Default::default();
        self.env.release_buffers();
    }

    pub fn metrics(&self) -> Metrics {
        let roles = || self.peers.iter().map(|(_, peer)| peer.connection.roles());
        let queues = &self.env.broker.queues;
        Metrics {
            messages: self.env.tally.counters,
            churn: self.env.tally.churn,
            connections: self.peers.len() as u64,
            publishers: roles().filter(|&(_, has_published)| has_published).count() as u64,
            consumers: roles().map(|(consumers, _)| consumers as u64).sum(),
            queues: queues.count,
            queues_created: queues.created,
            body_sizes: self.env.tally.body_sizes,
            of_deleted_queues: queues.of_deleted,
            queues_deleted: queues.deleted,
            ..self.metrics.clone()
        }
    }

    fn for_each(
        &mut self,
        is_chosen: impl Fn(&Connection) -> bool,
        act: impl Fn(&mut Connection, &mut Env<Hub>),
    ) -> usize {
        let chosen = self.peers.iter().filter(|(_, peer)| is_chosen(&peer.connection));
        let keys: Vec<_> = chosen.map(|(key, _)| key).collect();
        for &key in &keys {
            let (peer, env) = self.touch(key);
            act(&mut peer.connection, env);
        }
        keys.len()
    }
}
