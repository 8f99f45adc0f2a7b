//! What a queue leaves to whatever takes its place.

use super::{ChannelId, ConsumerKey, Queue, Terms};

/// Its users on this node.
pub struct Handover {
    pub consumers: Vec<Tenant>,
    /// Each with its `no_ack`.
    pub getters: Vec<(ChannelId, bool)>,
}

pub struct Tenant {
    pub key: ConsumerKey,
    pub channel: ChannelId,
    pub terms: Terms,
    pub credit_bytes: i64,
    pub is_paused: bool,
}

impl Queue {
    pub fn hand_over(&mut self) -> Handover {
        let consumers = self.consumers.tenants().filter(|it| !it.channel.is_guest()).collect();
        let getters = self.getters.drain(..).filter(|(from, _)| !from.is_guest()).collect();
        Handover { consumers, getters }
    }

    /// Whether it waits for the disk to bring messages.
    pub fn is_loading(&self) -> bool {
        self.contents.lanes.iter().any(|(_, ready)| ready.is_loading())
    }
}
