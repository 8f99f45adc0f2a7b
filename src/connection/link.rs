//! The part of a connection that its channels share.

use std::sync::Arc;

use super::{
    Client, Env, Output, Pass, Profile,
    credit::Credit,
    limits::{CONSUMER_WINDOW_BYTES, DELIVERY_WINDOW_BYTES, FRAME_MAX, MAX_REPLY_BACKLOG_BYTES},
    trips::Trips,
};
use crate::{
    queue::{ChannelId, NEVER, Nanos, SubscriptionKey},
    wire::{Error, Method, MethodId},
};

pub(super) struct Link {
    pub client: Client,
    pub profile: Arc<Profile>,
    /// `Some` from the end of the handshake until the last word.
    pub pass: Option<Pass>,
    /// The broker's, when the client's rights were last renewed.
    pub rights_version: u64,
    pub has_published: bool,
    pub trips: Trips,
    pub output: Output,
    pub credit: Credit,
    /// Whether the client understands a `basic.cancel` from the broker.
    pub cancel_notify: bool,
    /// Whether it understands `connection.blocked`.
    pub block_notify: bool,
    /// Whether a new prefetch reaches running consumers. Celery raises it for each task that it
    /// holds back, and asks for the channel-wide kind only from a product named RabbitMQ.
    pub wants_prefetch_at_once: bool,
    pub has_exclusive_queues: bool,
    /// Set once the connection is ending: each channel closes when it has no frames left.
    pub is_ending: bool,
    /// Consumers that a stop of the broker ends are not cancelled, or their auto-delete queues
    /// would not survive it.
    pub is_shut_down: bool,
    pub consumer_count: usize,
    /// When the channels are next policed.
    pub police_at: Nanos,
    /// Channels with publishes that no confirm fence covers yet.
    pub unconfirmed: Vec<u16>,
    /// Consumers that want credit once the output has drained.
    pub thirsty: Vec<(u16, SubscriptionKey)>,
}

impl Link {
    pub fn new(client: Client, profile: Profile) -> Self {
        Self {
            client,
            profile: Arc::new(profile),
            pass: None,
            rights_version: 0,
            has_published: false,
            trips: Trips::default(),
            output: Output::new(FRAME_MAX),
            credit: Credit::default(),
            cancel_notify: false,
            block_notify: false,
            wants_prefetch_at_once: false,
            has_exclusive_queues: false,
            is_ending: false,
            is_shut_down: false,
            consumer_count: 0,
            police_at: NEVER,
            unconfirmed: Vec::new(),
            thirsty: Vec::new(),
        }
    }

    #[inline]
    pub fn channel_id(&self, number: u16) -> ChannelId {
        ChannelId { connection: self.client.connection, number }
    }

    #[inline]
    pub fn can_read(&self) -> bool {
        self.credit.can_read() && !self.is_backlogged()
    }

    /// Whether parked frames may be worked on.
    #[inline]
    pub fn can_replay(&self) -> bool {
        self.credit.can_publish() && !self.is_backlogged()
    }

    /// Whether the client has left too many replies unread.
    #[inline]
    pub fn is_backlogged(&self) -> bool {
        self.output.reply_len() >= MAX_REPLY_BACKLOG_BYTES
    }

    /// Each consumer's share of the delivery window.
    pub fn consumer_window(&self) -> i64 {
        let (least, most) = CONSUMER_WINDOW_BYTES;
        (DELIVERY_WINDOW_BYTES / self.consumer_count.max(1)).clamp(least, most) as i64
    }
}

/// What a channel works with.
pub(super) struct Cx<'a, B> {
    pub link: &'a mut Link,
    pub env: &'a mut Env<B>,
}

/// An error, with the method that its close frame names.
#[derive(Debug)]
pub(super) struct Fault {
    pub error: Error,
    pub method: MethodId,
}

impl Fault {
    /// Sends the close of a channel or, for channel 0, of the connection.
    pub fn send(&self, channel: u16, output: &mut Output) {
        let (reply_code, text) = (self.error.code() as u16, self.error.reply_text());
        let (reply_text, class_id, method_id) =
            (text.as_bytes(), self.method.class, self.method.method);
        let close = match channel {
            0 => Method::ConnectionClose { reply_code, reply_text, class_id, method_id },
            _ => Method::ChannelClose { reply_code, reply_text, class_id, method_id },
        };
        output.method(channel, &close);
    }
}

/// The last word on a channel or a connection.
pub(super) enum Farewell {
    CloseOk,
    Close(Fault),
    None,
}

pub(super) trait During<T> {
    fn during(self, method: MethodId) -> Result<T, Fault>;
}

impl<T> During<T> for Result<T, Error> {
    #[inline]
    fn during(self, method: MethodId) -> Result<T, Fault> {
        self.map_err(|error| Fault { error, method })
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, method: MethodId::NONE }
    }
}
