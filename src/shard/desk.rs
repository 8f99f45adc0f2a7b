//! What an operator asks of a shard without a connection. Each request borrows a channel id of the
//! shard's own, so that queues and fences answer it as they would a client.

use slab::Slab;

use super::{hub::Hub, mail::Mail};
use crate::{
    connection::{Broker, Event, Outcome, Patience},
    queue::{ChannelId, ConnectionId, Nanos, Notice, QueueReport, Request},
    routing::{QueueId, ShardId},
    topology::stored::Change,
};

/// The forwarder has the numbers below it.
pub(super) const CHANNEL: u16 = 2;

/// Called on the shard, so it must not block.
type Listener = Box<dyn FnMut(Event) + Send>;

#[derive(Default)]
pub(super) struct Listeners(Slab<Listener>);

impl Listeners {
    /// Any event but a refusal is a request's last.
    pub fn tell(&mut self, to: ChannelId, event: Event) {
        let key = to.connection.generation as usize;
        match event {
            Event::Queue(Notice::Refused(_)) => self.0[key](event),
            _ => self.0.remove(key)(event),
        }
    }
}

pub struct Desk<'a> {
    pub(super) shard: ShardId,
    pub(super) hub: &'a mut Hub,
    pub(super) listeners: &'a mut Listeners,
}

impl Desk<'_> {
    /// An address for one call, fence or change.
    pub fn listen(&mut self, listener: impl FnMut(Event) + Send + 'static) -> ChannelId {
        let generation = self.listeners.0.insert(Box::new(listener)) as u32;
        let connection = ConnectionId { generation, ..ConnectionId::own(self.shard) };
        ChannelId { connection, number: CHANNEL }
    }

    pub fn now(&self) -> Nanos {
        self.hub.queues.outbox.now
    }

    pub fn send(&mut self, queue: QueueId, request: Request) {
        self.hub.send(queue, request);
    }

    /// Passes once this shard has handled, and stored, what was sent to it.
    pub fn fence(&mut self, from: ChannelId) {
        self.hub.queues.outbox.batch(self.shard).push(Mail::Fence(from, 0, Patience::Sync));
    }

    /// Passes once that shard has handled what this one has sent it.
    pub fn flush(&mut self, shard: ShardId, from: ChannelId) {
        self.hub.fence(shard, from, 0, Patience::None);
    }

    /// Stores numbered edits, and answers once all up to `version` are safe.
    pub fn define(&mut self, from: ChannelId, edits: Vec<(u64, Vec<Change>)>, version: u64) {
        for (number, changes) in edits {
            self.hub.queues.outbox.disk.define(number, changes);
        }
        self.hub.answer_when_stored(from, Ok(Outcome::Done), version);
        self.hub.queues.outbox.ask_all_to_catch_up();
    }

    /// With hidden ones.
    pub fn queues(&self) -> Vec<QueueReport> {
        self.hub.queues.reports()
    }

    pub fn queue(&mut self, id: QueueId) -> Option<QueueReport> {
        self.hub.queues.report(id)
    }

    pub fn consuming_channels(&mut self, id: QueueId) -> Vec<ChannelId> {
        self.hub.queues.consuming_channels(id)
    }
}
