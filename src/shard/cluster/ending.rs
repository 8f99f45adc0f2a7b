//! A queue ends on its shard at once, but leaves the topology only when a majority agrees. Until
//! then stand-ins answer for it, so that nothing is confirmed in its name, and its messages stay
//! stored, so that a restart cannot bring it back without them.

use std::mem::take;

use super::{hosting::Role, is_leading};
use crate::{
    queue::ConnectionId,
    remote::{Hosts, StandIn, Word, replication::Accepted},
    routing::QueueId,
    shard::{hub::Hub, queues::Queues},
    topology::cluster::{Order, no_majority},
};

impl Queues {
    pub(in crate::shard) fn end_in_cluster(&mut self, id: QueueId) {
        let Some(mut queue) = self.take_out(id) else { return };
        queue.dismiss(&mut self.outbox);
        if is_leading(id) { self.ended.push(id) } else { self.stand_in_for_ended(id) }
    }

    pub(in crate::shard) fn stand_in_for_ended(&mut self, id: QueueId) {
        let nodes = vec![self.stand_ins.post.me];
        let hosts = Hosts { nodes, is_replicated: false, absence: no_majority() };
        self.stand_ins.add(StandIn::of_ended(id, hosts), None, &mut self.outbox);
        self.ended.push(id);
    }
}

impl Hub {
    pub(super) fn end_exclusive_queues(&mut self, owner: ConnectionId) {
        for queue in self.replica.topology().exclusive_to(owner) {
            // A stand-in is there for one that has ended already.
            if !self.queues.stand_ins.contains(queue) {
                self.queues.end_in_cluster(queue);
            }
        }
    }

    /// Returns those that have ended since the last call. What their leaders say from now on waits
    /// until their groups know.
    pub(super) fn note_ends(&mut self) -> Vec<QueueId> {
        let ended = take(&mut self.queues.ended).into_iter().filter_map(|served| {
            let queue = self.listed_as(served)?;
            self.hosting.service(queue).has_ended = true;
            self.with_leader(queue.slot, |leader, _| leader.accept(Accepted::ENDED));
            Some(queue)
        });
        ended.collect()
    }

    /// For a queue that has ended.
    pub(in crate::shard) fn forget_in_cluster(&mut self, served: QueueId) {
        if let Some(queue) = self.listed_as(served) {
            self.forget(queue);
        }
    }

    pub(super) fn forget(&mut self, queue: QueueId) {
        self.say(queue.slot, Word::Order(Order::Forget(vec![queue.serial])));
    }

    /// `None` if it has left the topology, or its reign is over.
    fn listed_as(&self, served: QueueId) -> Option<QueueId> {
        let listed = match self.hosting.services.get(&served.slot).map(|it| (it.queue, &it.role)) {
            Some((listed, Role::Leading(led, _))) if *led == served => listed,
            _ => served,
        };
        self.replica.topology().queue(listed).map(|it| it.id)
    }
}
