//! Who has a queue to themselves: an exclusive queue's connection, and an exclusive or single
//! active consumer.

use std::collections::HashSet;

use super::{connections, prelude::*};
use crate::{
    connection::Profile,
    queue::{ChannelId, ConnectionId, QueueReport, SubscriptionKey},
    routing::HashMap,
    topology::Queue,
    wire::Name,
};

const OWNER: &str = "owner_pid_details";
const EXCLUSIVE_TAG: &str = "exclusive_consumer_tag";
const ACTIVE_TAG: &str = "single_active_consumer_tag";

#[derive(Default)]
pub struct Holders {
    profiles: HashMap<ConnectionId, Arc<Profile>>,
    tags: HashMap<(ChannelId, SubscriptionKey), Name>,
}

impl Holders {
    /// Looks at no other connection, and at none if the call wants none of the fields.
    pub async fn of(call: &Call, queues: &[QueueReport]) -> Self {
        let (columns, sort) = (call.query.columns(), call.query.text("sort").unwrap_or_default());
        let is_wanted = |name| columns.get(name).is_some() || sort.starts_with(name);
        let mut ids = HashSet::new();
        if is_wanted(OWNER) {
            call.admin.read(|topology| {
                ids.extend(queues.iter().filter_map(|it| {
                    topology.queue(it.id).filter(|it| !it.definition.is_hidden)?.definition.owner
                }));
            });
        }
        if is_wanted(EXCLUSIVE_TAG) || is_wanted(ACTIVE_TAG) {
            ids.extend(queues.iter().filter_map(|it| Some(it.sole_consumer?.0.connection)));
        }
        let mut holders = Self::default();
        for connection in call.admin.connections_among(ids).await {
            for channel in connection.channels {
                let tags = channel.consumers.into_iter().map(|it| ((channel.id, it.key), it.tag));
                holders.tags.extend(tags);
            }
            holders.profiles.insert(connection.id, connection.profile);
        }
        holders
    }

    pub fn write(&self, out: &mut Object, queue: &Queue, report: &QueueReport) {
        if let Some(owner) = queue.definition.owner.and_then(|id| self.profiles.get(&id)) {
            out.object(OWNER, |out| {
                out.put("name", format_args!("{}", owner.origin));
                connections::write_peer(out, owner.origin.peer);
            });
        }
        let tag = report.sole_consumer.and_then(|it| self.tags.get(&it)).map(|tag| Json(&**tag));
        let is_single = queue.settings.has_single_consumer;
        out.put(EXCLUSIVE_TAG, tag.as_ref().filter(|_| !is_single))
            .put(ACTIVE_TAG, tag.as_ref().filter(|_| is_single));
    }
}
