//! What a connection needs from the rest of the broker, and what it hears back.

use crate::{
    queue::{self, ChannelId, ConnectionId, Request, Settings},
    routing::{Envelope, QueueId, ShardId, VhostId},
    wire::{Method, Name, Result},
};

/// Who is on a connection. The user and vhost are known once the handshake is over.
#[derive(Clone, Debug)]
pub struct Client {
    pub connection: ConnectionId,
    pub is_loopback: bool,
    pub user: Name,
    pub vhost: VhostId,
    pub vhost_name: Name,
}

impl Client {
    /// The broker itself, when it changes the topology of its own accord.
    pub fn own(vhost: VhostId, vhost_name: Name) -> Self {
        let connection = ConnectionId::own(0);
        Self { connection, is_loopback: true, user: Name::default(), vhost, vhost_name }
    }
}

/// The queues that a message goes to.
#[derive(Default)]
pub struct Route {
    /// Sorted, each once.
    pub queues: Vec<QueueId>,
    /// Whether other properties could have given other queues.
    pub is_by_content: bool,
    /// Whether one of the queues refuses messages when it is full.
    pub may_refuse: bool,
    /// Whether the message is persistent. This is for the publisher to fill in.
    pub persistent: bool,
}

pub trait Broker {
    /// Returns the reason for a refusal, which is for the log and not for the client.
    fn authenticate(&self, client: &Client, password: &[u8]) -> Result<(), &'static str>;

    fn find_vhost(&self, name: &[u8]) -> Option<VhostId>;

    /// Fails if the queue is exclusive to another connection.
    fn find_queue(&self, client: &Client, name: &[u8]) -> Result<Option<QueueId>>;

    /// Of a queue that has just been found.
    fn settings(&self, queue: QueueId) -> &Settings;

    fn route(&mut self, client: &Client, envelope: &Envelope<'_>, route: &mut Route) -> Result<()>;

    /// Routes a message from a queue's outlet. It may use any exchange, and one that is missing
    /// leads nowhere.
    fn route_onward(&mut self, vhost: VhostId, envelope: &Envelope<'_>, route: &mut Route);

    /// Whoever owns it.
    fn queue_named(&self, vhost: VhostId, name: &[u8]) -> Option<QueueId>;

    fn send(&mut self, queue: QueueId, request: Request);

    /// Asks for [`Event::FencePassed`] once `shard` has handled all that was sent to it so far.
    fn fence(&mut self, shard: ShardId, from: ChannelId, serial: u32, patience: Patience);

    /// Asks for a change of topology, and for [`Event::Changed`] once it holds on every shard
    /// and, if it is durable, on stable storage.
    fn change(&mut self, client: &Client, channel: u16, change: Change<'_>);
}

/// What a fence waits for, beyond the shard having handled what came before it.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    None,
    /// Until that is on stable storage.
    Sync,
    /// Until the disk is not too far behind to take more of such messages.
    Room {
        is_persistent: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// A declare, bind or unbind, or the delete of an exchange.
    Method(&'a Method<'a>),
    /// Makes the queue behind a direct reply-to consumer, under this name.
    AddReplyQueue(&'a Name),
    /// Removes a queue that has ended.
    ForgetQueue(QueueId),
    DeleteExclusiveQueues,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Queue { id: QueueId, name: Name, created: bool },
}

/// Something that arrives for a channel, or as channel 0 for its connection.
#[derive(Debug)]
pub enum Event {
    Queue(queue::Notice),
    FencePassed(u32),
    Changed(Result<Outcome>),
}
