//! What a connection needs from the rest of the broker, and what it hears back.

use super::{Access, Client, Origin, Pass, Tunables};
use crate::{
    queue::{self, ChannelId, Request, Settings},
    routing::{Envelope, ExchangeKey, QueueId, ShardId, VhostId},
    wire::{Method, Name, Result},
};

/// How a client proves who it is.
#[derive(Clone, Copy)]
pub enum Credential<'a> {
    Password(&'a [u8]),
    /// One that has been verified, and names the user.
    Certificate,
}

/// The queues that a message goes to.
#[derive(Default)]
pub struct Route {
    /// Where it was published.
    pub exchange: ExchangeKey,
    /// Sorted, each once.
    pub queues: Vec<QueueId>,
    /// Whether other properties could have given other queues.
    pub is_by_content: bool,
    /// Whether one of the queues refuses messages when it is full, or is on another node.
    pub may_refuse: bool,
    /// Whether the message is persistent. This is for the publisher to fill in.
    pub persistent: bool,
}

impl Route {
    #[inline(always)]
    pub(super) fn has_queues_of(&self, other: &Self) -> bool {
        self.queues.len() == other.queues.len()
            && self.queues.iter().zip(&other.queues).all(|(a, b)| a.serial == b.serial)
    }
}

pub trait Broker {
    /// Returns the reason for a refusal, which is for the log and not for the client.
    fn authenticate(
        &self,
        user: &[u8],
        credential: Credential<'_>,
        origin: &Origin,
    ) -> Result<(), &'static str>;

    /// Lets a client that has logged in into a vhost, and gives it its rights there.
    fn enter(&self, client: &mut Client, vhost: &[u8]) -> Result<Pass>;

    /// Changes whenever a client's rights may have.
    fn rights_version(&self) -> u64;

    /// Renews a client's rights. Fails if its user or its vhost has gone.
    fn review(&self, client: &mut Client, pass: &Pass) -> Result<()>;

    fn tunables(&self) -> &Tunables;

    /// Fails if the client lacks the `access`, or the queue is exclusive to another connection.
    fn find_queue(&self, client: &Client, name: &[u8], access: Access) -> Result<Option<QueueId>>;

    fn queue_name(&self, queue: QueueId) -> Option<&Name>;

    fn settings(&self, queue: QueueId) -> Option<&Settings>;

    fn route(&mut self, client: &Client, envelope: &Envelope<'_>, route: &mut Route) -> Result<()>;

    /// Routes a message from a queue's outlet. It may use any exchange, and one that is missing
    /// leads nowhere.
    fn route_onward(&mut self, vhost: VhostId, envelope: &Envelope<'_>, route: &mut Route);

    /// What [`Route::may_refuse`] would be now for these queues, some of which may have gone.
    fn may_refuse(&self, queues: &[QueueId]) -> bool;

    /// Whoever owns it.
    fn queue_named(&self, vhost: VhostId, name: &[u8]) -> Option<QueueId>;

    fn send(&mut self, queue: QueueId, request: Request);

    /// Asks for [`Event::FencePassed`] once `shard` has handled all that was sent to it so far.
    fn fence(&mut self, shard: ShardId, from: ChannelId, serial: u32, patience: Patience);

    /// Asks for a change of topology, and for [`Event::Changed`] once it holds on every shard
    /// and, if it is durable, on stable storage.
    fn change(&mut self, client: &Client, channel: u16, change: Change<'_>);
}

/// Who has raised it, and its serial.
pub type Fence = (ChannelId, u32, Patience);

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
