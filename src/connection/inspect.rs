//! What operators can see of a connection.

use std::{fmt, net::SocketAddr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    queue::{ChannelId, ConnectionId, Nanos, SubscriptionKey},
    routing::QueueId,
    wire::{Name, TableBuf},
};

/// Where a connection comes from. Behind a proxy, these are the addresses that it has named.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: Option<Box<Tls>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tls {
    pub protocol: String,
    pub cipher: String,
    pub peer_subject: Option<String>,
    pub peer_issuer: Option<String>,
    /// The user that a verified certificate names. With one, EXTERNAL is offered.
    pub login: Option<String>,
}

impl Origin {
    pub fn is_loopback(&self) -> bool {
        self.peer.ip().to_canonical().is_loopback()
    }
}

/// The connection's name.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |it: SocketAddr| SocketAddr::new(it.ip().to_canonical(), it.port());
        write!(f, "{} -> {}", plain(self.peer), plain(self.local))
    }
}

/// What is settled by the end of the handshake. It is shared, so that a listing copies little.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    pub origin: Origin,
    pub connected_at: Nanos,
    pub user: Name,
    pub vhost: Name,
    pub mechanism: Name,
    pub client_properties: TableBuf,
    pub heartbeat_seconds: u16,
    pub frame_max: usize,
    pub channel_max: u16,
}

impl Profile {
    pub(super) fn new(origin: Origin, connected_at: Nanos) -> Self {
        let (user, vhost, mechanism, client_properties) = Default::default();
        let (heartbeat_seconds, frame_max, channel_max) = Default::default();
        Self {
            origin,
            connected_at,
            user,
            vhost,
            mechanism,
            client_properties,
            heartbeat_seconds,
            frame_max,
            channel_max,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flow {
    Running,
    /// Its socket is not read until its queues have caught up.
    Throttled,
    /// There is an alarm, and its next publish will block it.
    Blocking,
    Blocked,
}

impl Flow {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Throttled => "flow",
            Self::Blocking => "blocking",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConnectionReport {
    pub id: ConnectionId,
    /// The name of its node, if that is another.
    pub node: Option<Arc<str>>,
    pub profile: Arc<Profile>,
    pub flow: Flow,
    pub channel_count: usize,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    /// Empty unless they were asked for.
    pub channels: Vec<ChannelReport>,
}

/// Messages since a channel was opened.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ChannelCounters {
    pub published: u64,
    pub confirmed: u64,
    pub delivered: u64,
    pub acked: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChannelReport {
    pub id: ChannelId,
    pub confirms: bool,
    pub is_transactional: bool,
    /// 0 is no limit.
    pub prefetch: u16,
    pub channel_prefetch: u16,
    pub unacked: u64,
    pub unconfirmed: u64,
    pub uncommitted_messages: u64,
    pub uncommitted_acks: u64,
    pub counters: ChannelCounters,
    pub consumers: Vec<ConsumerReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsumerReport {
    pub key: SubscriptionKey,
    pub tag: Name,
    pub queue: QueueId,
    pub no_ack: bool,
    pub exclusive: bool,
    pub prefetch: u16,
    pub ack_timeout_millis: u32,
    pub arguments: TableBuf,
}
