//! Who is behind a queue's sole consumer. The queue knows only a guest, and the channel is on the
//! node of the stand-in, so each reports its half.

use serde::{Deserialize, Serialize};

use crate::{
    queue::{ChannelId, QueueReport, SubscriptionKey},
    routing::{NodeId, QueueId},
    shard::{Shard, Socket},
};

/// A stand-in's consumer: the serial of its queue, its node, and the call that has started it.
pub type Relay = (u64, NodeId, u32);

#[derive(Default, Serialize, Deserialize)]
pub struct Relays {
    /// Those that are the sole consumers of queues that are served here.
    pub sole: Vec<Relay>,
    /// Those of this node's stand-ins that could be.
    pub candidates: Vec<(Relay, (ChannelId, SubscriptionKey))>,
}

impl<S: Socket> Shard<S> {
    /// `reports` are of the shard's queues, or of `only` that one.
    pub fn relays(&self, reports: &[QueueReport], only: Option<QueueId>) -> Relays {
        let (hub, mut relays) = (&self.env.broker, Relays::default());
        relays.sole.extend(reports.iter().filter_map(|report| {
            let (guest, _) = report.sole_consumer.filter(|(channel, _)| channel.is_guest())?;
            let node = hub.hosting.node_of(guest.connection.generation)?;
            Some((report.id.serial, node, guest.guest_call()))
        }));
        let stand_ins = &hub.queues.stand_ins;
        for stand_in in stand_ins.iter().filter(|it| only.is_none_or(|only| only == it.queue)) {
            let Some(queue) = hub.replica.topology().queue(stand_in.queue) else { continue };
            for (call, channel, terms) in stand_in.consumers() {
                if terms.exclusive || queue.settings.has_single_consumer {
                    let relay = (queue.id.serial, stand_ins.post.me, call);
                    relays.candidates.push((relay, (channel, terms.subscription)));
                }
            }
        }
        relays
    }
}
