//! Where a shard meets the rest of its cluster. A single node's shard comes here never.

mod ending;
mod homes;
mod hosting;
mod leading;
mod relays;
mod seeding;

use std::mem::take;

use super::{Shard, Socket, hub::Hub};
use crate::{
    connection::{Change, Client, Event},
    queue::ChannelId,
    remote::{Body, Incoming, Letter, Outgoing, Uplink},
    routing::NodeId,
    topology::{
        Command,
        cluster::{Proposed, no_majority},
    },
    wire::Result,
};
pub(super) use hosting::Hosting;
pub(super) use leading::is_leading;
pub use relays::{Relay, Relays};

impl<S: Socket> Shard<S> {
    /// Before its topology is that of a cluster, unless it was from the start.
    pub fn enter_cluster(&mut self, me: NodeId) {
        self.env.broker.queues.enter_cluster(me);
    }

    pub fn set_uplink(&mut self, uplink: Uplink) {
        self.env.broker.queues.stand_ins.post.uplink = Some(uplink);
        self.env.broker.queues.stand_ins.post.peers_changed_at = self.env.now;
    }

    pub fn hear(&mut self, incoming: Incoming) {
        let hub = &mut self.env.broker;
        hub.follow_homes();
        match incoming {
            Incoming::Letters(from, letters) => {
                letters.into_iter().for_each(|it| hub.read(from, it))
            }
            Incoming::Peer(node, is_up) => {
                hub.queues.stand_ins.post.peers_changed_at = self.env.now;
                let peers = &mut hub.queues.stand_ins.post.peers;
                if is_up {
                    peers.insert(node);
                } else {
                    peers.remove(&node);
                    hub.part_with(node);
                }
                hub.queues.stand_ins.peer_changed(node, &mut hub.queues.outbox);
            }
            Incoming::Majority(has_majority) => hub.hosting.lacks_majority = !has_majority,
            Incoming::Progress(serial, progress) => hub.follow_group(serial, progress),
            Incoming::Changed(to, result) => hub.queues.outbox.event(to, Event::Changed(result)),
        }
    }
}

impl Hub {
    /// Has the cluster make a change. The channel is answered now or later.
    pub(super) fn propose(&mut self, client: &Client, to: ChannelId, change: Change<'_>) {
        if matches!(change, Change::DeleteExclusiveQueues) {
            self.end_exclusive_queues(client.connection);
        }
        let method = if let Change::Method(method) = change { Some(method) } else { None };
        let proposed = Command::new(change, client)
            .and_then(|command| self.replica.topology().propose(&command, method, client));
        let result = match proposed {
            Ok(Proposed::Order(order)) => {
                return self.queues.stand_ins.post.push(Outgoing::Propose(order, Some(to)));
            }
            Ok(Proposed::Answer(outcome)) => Ok(outcome),
            Err(error) => Err(error),
        };
        self.answer_when_stored(to, result, 0);
    }

    /// A delete drops the messages first, so it must not begin where it cannot be completed.
    pub(super) fn check_majority(&self) -> Result<()> {
        if self.hosting.lacks_majority { Err(no_majority()) } else { Ok(()) }
    }

    /// Follows up what the queues and the stand-ins have done.
    pub(super) fn tend_cluster(&mut self) {
        self.follow_homes();
        self.tell_guests();
        self.queues.stand_ins.fire_timer(&mut self.queues.outbox);
        let me = self.queues.stand_ins.post.me;
        take(&mut self.queues.stand_ins.post.own_letters)
            .into_iter()
            .for_each(|it| self.read(me, it));
        self.fence_guests();
        // What the letters have brought goes out in this turn.
        self.queues.dispatch();
        self.tell_guests();
        for fence in self.queues.stand_ins.passed() {
            self.answer_own_fence(fence);
        }
    }

    pub(super) fn send_to_cluster(&mut self) {
        self.submit_work();
        self.queues.stand_ins.post.flush();
    }

    fn read(&mut self, from: NodeId, Letter { serial, session, body }: Letter) {
        let Some(queue) = self.replica.topology().queue_by_serial(serial).map(|it| it.id) else {
            return;
        };
        match body {
            Body::Attach(stand_in) => self.attach(queue, from, stand_in),
            Body::Up(up) => self.hear_guest(queue, (from, session), up),
            Body::Down(down) => {
                self.queues.stand_ins.hear(queue, (from, session), down, &mut self.queues.outbox);
            }
        }
    }
}
