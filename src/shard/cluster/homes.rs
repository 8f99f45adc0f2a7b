//! Gives a shard a stand-in for each queue that it does not simply have.

use crate::{
    queue::{Handover, Paging},
    remote::{Hosts, StandIn},
    routing::{NodeId, QueueId},
    shard::queues::Queues,
    topology::{Queue, Topology},
    wire::{ReplyCode, Resource},
};

impl Queues {
    pub(in crate::shard) fn enter_cluster(&mut self, me: NodeId) {
        (self.stand_ins.post.me, self.is_clustered) = (me, true);
    }

    pub(in crate::shard) fn has_cluster_work(&self) -> bool {
        !self.moved.is_empty()
            || !self.outbox.for_guests.is_empty()
            || !self.stand_ins.post.own_letters.is_empty()
    }

    pub(in crate::shard) fn add_stand_in(
        &mut self,
        queue: &Queue,
        topology: &Topology,
        handover: Option<Handover>,
    ) {
        let stand_in = StandIn::new(queue.id, hosts(queue, topology), queue.settings.may_refuse());
        self.stand_ins.add(stand_in, handover, &mut self.outbox);
        self.release_if_replicated(queue, topology);
    }

    /// A queue that is to be replicated stays as it is until its group is ready to take it.
    pub(in crate::shard) fn rehome(&mut self, queue: &Queue, topology: &Topology) {
        self.moved.push(queue.id);
        if queue.is_remote {
            self.stand_ins.set_hosts(queue.id, hosts(queue, topology), &mut self.outbox);
            self.release_if_replicated(queue, topology);
        } else if self.stand_ins.get(queue.id).is_some_and(|it| !it.has_ended()) {
            self.stand_ins.remove(queue.id, &mut self.outbox);
            self.add_own(queue);
        }
    }

    pub(in crate::shard) fn remove_stand_in(&mut self, queue: QueueId) {
        if self.stand_ins.contains(queue) {
            self.stand_ins.remove(queue, &mut self.outbox);
            // It may have ended here, or have been on its way into a group.
            self.outbox.disk.push(queue, Paging::Release(0..u64::MAX));
        }
    }

    /// The store may still have the messages from before.
    fn release_if_replicated(&mut self, queue: &Queue, topology: &Topology) {
        let me = topology.cluster().map(|it| it.standing.me);
        if queue.home.as_ref().is_some_and(|home| Some(home.node) == me && home.is_replicated()) {
            self.outbox.disk.push(queue.id, Paging::Release(0..u64::MAX));
        }
    }
}

fn hosts(queue: &Queue, topology: &Topology) -> Hosts {
    let (cluster, home) = topology.cluster().zip(queue.home.as_ref()).expect("it is remote");
    let vhost = topology.vhost_name(queue.definition.vhost).expect("it outlives its queues");
    let (resource, is_replicated) =
        (Resource::queue(&queue.definition.name, vhost), home.group().is_some());
    let absence = if is_replicated {
        ReplyCode::InternalError.because(format_args!(
            "{resource} has no leader: most of its replicas are down or cannot be reached"
        ))
    } else {
        let node = cluster.name_of(home.node);
        let durable = if queue.id.durable { "durable " } else { "" };
        let reason =
            format_args!("home node '{node}' of {durable}{resource} is down or inaccessible");
        ReplyCode::NotFound.because(reason)
    };
    Hosts { nodes: home.hosts(), is_replicated, absence }
}
