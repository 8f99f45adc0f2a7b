//! The broker as one shard's connections see it.

use super::{mail::Mail, queues::Queues};
use crate::{
    connection::{Broker, Change, Client, Event, Route, VhostId},
    queue::{ChannelId, Request},
    routing::{QueueId, ShardId},
    topology::{self, Command, Replica, Walk},
    wire::{Publish, Result, Table},
};

/// An idle shard is woken to catch up once per this many edits of the topology.
const MAX_EDITS_BEHIND: u64 = 256;

pub(super) struct Hub {
    replica: Replica,
    walk: Walk,
    pub queues: Queues,
    /// The version at which this shard last woke the others.
    announced_version: u64,
}

impl Hub {
    pub fn new(replica: Replica, queues: Queues) -> Self {
        Self { replica, walk: Walk::default(), queues, announced_version: 0 }
    }

    /// To be called between reading a socket or a ring and acting on what was read.
    #[inline]
    pub fn catch_up(&mut self) {
        self.replica.catch_up(&mut self.queues);
    }
}

impl Broker for Hub {
    fn authenticate(&self, client: &Client, password: &[u8]) -> Result<(), &'static str> {
        topology::authenticate(client, password)
    }

    fn find_vhost(&self, name: &[u8]) -> Option<VhostId> {
        self.replica.topology().find_vhost(name)
    }

    fn find_queue(&self, client: &Client, name: &[u8]) -> Result<Option<QueueId>> {
        self.replica.topology().find_queue(client, name)
    }

    #[inline]
    fn route(
        &mut self,
        client: &Client,
        publish: &Publish<'_>,
        headers: Table<'_>,
        route: &mut Route,
    ) -> Result<()> {
        self.replica.topology().route(client, publish, headers, &mut self.walk, route)
    }

    #[inline]
    fn send(&mut self, queue: QueueId, request: Request) {
        self.queues.outbox.request(queue, request);
    }

    fn fence(&mut self, shard: ShardId, from: ChannelId, serial: u32) {
        self.queues.outbox.batch(shard).push(Mail::Fence(from, serial));
    }

    fn change(&mut self, client: &Client, number: u16, change: Change<'_>) {
        let outcome = Command::new(change, client)
            .and_then(|command| self.replica.execute(&command, client, &mut self.queues));
        let channel = ChannelId { connection: client.connection, number };
        self.queues.outbox.event(channel, Event::Changed(outcome));
        if self.replica.version() >= self.announced_version + MAX_EDITS_BEHIND {
            self.announced_version = self.replica.version();
            self.queues.outbox.ask_all_to_catch_up();
        }
    }
}
