//! What channels and queues say to each other. Each direction keeps its order, whether or not
//! the two live on the same shard.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Browse, ChannelPrefetch, Lane, Nanos, Outlet, Paging, Piles, Reason, Run, Taken};
use crate::{
    routing::{QueueId, ShardId},
    wire::Error,
};

const GUEST_SLOT: u32 = u32::MAX - 1;

/// Names a connection from any shard. A slot is reused, but not with the same generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConnectionId {
    pub shard: ShardId,
    pub slot: u32,
    pub generation: u32,
}

impl ConnectionId {
    /// Whether it is the shard's, or a guest's.
    #[inline]
    pub fn is_own(self) -> bool {
        self.slot >= GUEST_SLOT
    }

    /// The shard itself, which no client's connection can be taken for.
    pub fn own(shard: ShardId) -> Self {
        Self { shard, slot: u32::MAX, generation: 0 }
    }
}

/// Number 0 is the connection itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChannelId {
    pub connection: ConnectionId,
    pub number: u16,
}

impl ChannelId {
    /// For one call that another node makes in a session. It needs no shard, since a guest is
    /// always on its queue's.
    pub fn of_guest(session: u32, call: u32) -> Self {
        let shard = (call >> u16::BITS) as ShardId;
        let connection = ConnectionId { shard, slot: GUEST_SLOT, generation: session };
        Self { connection, number: call as u16 }
    }

    #[inline]
    pub fn is_guest(self) -> bool {
        self.connection.slot == GUEST_SLOT
    }

    pub fn guest_call(self) -> u32 {
        u32::from(self.connection.shard) << u16::BITS | u32::from(self.number)
    }
}

/// A consumer as its queue knows it. Valid until it is cancelled and all it held is settled.
pub type ConsumerKey = u32;
/// A consumer as its channel knows it. Valid until it is cancelled.
pub type SubscriptionKey = u32;

#[derive(Debug)]
pub enum Request {
    Publish(Run),
    /// A publish whose sender cares whether it is refused.
    Offer(Run, Sender),
    /// The channel's next fence is to wait for all that a queue on another node has been sent.
    /// It is refused if the message at this position has gone back to the queue in a failover.
    Await(ChannelId, Sender, Option<u64>),
    Requeue(Taken),
    /// These never reached the client, so they do not count as delivered.
    Restore(Taken),
    Reject(Taken),
    /// These dead letters have no route for now.
    Retain(Taken, Reason),
    /// The persistent messages at these positions are settled for good.
    Release(Range<u64>),
    /// The consumer, or someone who used `basic.get`, holds `count` fewer unacknowledged messages.
    Settle {
        consumer: Option<ConsumerKey>,
        count: u32,
        /// How many of them it has acknowledged.
        acked: u32,
    },
    /// The consumer's socket has room for more.
    Credit {
        consumer: ConsumerKey,
        bytes: u32,
    },
    /// The consumer's own prefetch changes.
    Prefetch {
        consumer: ConsumerKey,
        limit: u16,
    },
    /// The consumer's channel has got a channel-wide prefetch.
    Share {
        consumer: ConsumerKey,
        prefetch: Arc<ChannelPrefetch>,
    },
    /// It is this starved consumer's turn at the channel-wide prefetch.
    Resume {
        consumer: ConsumerKey,
    },
    Call {
        from: ChannelId,
        call: Call,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Sender {
    /// It numbers its publishes, and is sent [`Notice::Refused`].
    Channel { id: ChannelId, first_number: u64 },
    /// What does not fit has to wait for room.
    Insistent,
    /// It cannot be told of a refusal, so another node is waited for however long that takes.
    Patient,
}

impl Sender {
    pub fn channel(self) -> Option<ChannelId> {
        if let Self::Channel { id, .. } = self { Some(id) } else { None }
    }
}

/// A request that gets exactly one [`Reply`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    Inspect,
    /// Its reply is that of `Inspect`.
    Browse(Box<Browse>),
    Get {
        no_ack: bool,
    },
    Consume(Terms),
    /// Stops deliveries but keeps the consumer's place, so that a closing channel can give back
    /// what it holds before an exclusive consumer's successor gets in.
    Pause(ConsumerKey),
    Cancel(ConsumerKey),
    Purge,
    Delete {
        if_unused: bool,
        if_empty: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub subscription: SubscriptionKey,
    pub no_ack: bool,
    pub exclusive: bool,
    pub priority: i32,
    /// 0 is no limit.
    pub prefetch: u16,
    pub channel_prefetch: Option<Arc<ChannelPrefetch>>,
    pub credit_bytes: u32,
    /// Of its connection.
    pub round_trip: RoundTrip,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RoundTrip {
    pub least: Nanos,
    /// How much longer the usual one is.
    pub jitter: Nanos,
}

impl Terms {
    /// How many of `count` messages the channel-wide prefetch allows. None if it is starved.
    #[inline]
    pub fn claim(&self, count: u32) -> u32 {
        match &self.channel_prefetch {
            None => count,
            // As in RabbitMQ, a full channel holds back even a consumer that never acknowledges.
            Some(shared) if self.no_ack => count * u32::from(shared.has_room()),
            Some(shared) => shared.take(count),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Deliver {
        subscription: SubscriptionKey,
        taken: Taken,
        /// Whether the queue has charged these to the channel-wide prefetch.
        charged: bool,
    },
    /// The channel-wide prefetch held a message back; the consumer waits for `Resume`.
    Starved(SubscriptionKey),
    /// The consumer has taken what it could after `Resume`.
    Resumed,
    /// The consumer's queue was deleted, or has stopped at a damaged message.
    Dropped(SubscriptionKey),
    /// The queue was too full for the publishes with these numbers.
    Refused(Range<u64>),
    Reply(Reply),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Counts {
        messages: u32,
        consumers: u32,
    },
    Got {
        taken: Taken,
        remaining: u32,
    },
    Empty,
    Consuming(ConsumerKey),
    /// The consumer is paused or cancelled.
    Stopped,
    Purged {
        messages: u32,
    },
    /// The call has ended the queue. The caller removes it from the topology before it answers.
    Deleted {
        queue: QueueId,
        messages: u32,
    },
    Refused(Refusal),
    /// The next message cannot be read, or the queue cannot be reached.
    Failed(Error),
    /// The queue had ended before the call came.
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    InUse,
    NotEmpty,
    InExclusiveUse,
}

/// Why messages go on from a queue to an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Death(Reason),
    /// Their delay is over.
    Due,
}

/// Work for the shard's forwarder, which does it in order.
#[derive(Debug)]
pub enum Errand {
    /// The forwarder releases them when they are safe in their new queues.
    Forward { from: QueueId, to: Arc<Outlet>, taken: Taken, cause: Cause },
    /// To be sent once all that was forwarded before has arrived.
    Reply(ChannelId, Reply),
}

/// What a queue needs from its shard.
pub trait Host {
    fn now(&self) -> Nanos;

    fn notify(&mut self, to: ChannelId, notice: Notice);

    fn page(&mut self, queue: QueueId, paging: Paging);

    fn forward(&mut self, errand: Errand);

    /// Whether the forwarder has room. If not, the queue's `end_hold` is called when it has.
    fn ask_turn(&mut self, queue: QueueId) -> bool;

    /// Working space, which is empty between uses.
    fn piles(&mut self) -> &mut Piles<Lane>;
}
