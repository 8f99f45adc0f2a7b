//! The queues that one shard owns.

use super::mail::Outbox;
use crate::{
    queue::{Fate, Notice, Notify, Queue, Reply, Request},
    routing::{QueueId, ShardId},
    topology::{Effects, QueueDefinition},
};

struct Slot {
    queue: Queue,
    is_changed: bool,
}

pub(super) struct Queues {
    shard: ShardId,
    /// Indexed by the topology's slots, so most belong to other shards and stay empty.
    slots: Vec<Option<Box<Slot>>>,
    len: usize,
    /// Those that may have something to deliver.
    changed: Vec<QueueId>,
    pub outbox: Outbox,
}

impl Queues {
    pub fn new(shard: ShardId, outbox: Outbox) -> Self {
        Self { shard, slots: Vec::new(), len: 0, changed: Vec::new(), outbox }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn handle(&mut self, id: QueueId, request: Request) {
        let Some(slot) = find(&mut self.slots, id) else {
            if let Request::Call { from, .. } = request {
                self.outbox.notify(from, Notice::Reply(Reply::Gone));
            }
            return;
        };
        match slot.queue.handle(request, &mut self.outbox) {
            Fate::Ended => self.queue_removed(id),
            Fate::Lives if std::mem::replace(&mut slot.is_changed, true) => {}
            Fate::Lives => self.changed.push(id),
        }
    }

    /// Lets every queue that has changed deliver.
    #[inline]
    pub fn dispatch(&mut self) {
        for id in self.changed.drain(..) {
            if let Some(slot) = find(&mut self.slots, id) {
                slot.is_changed = false;
                slot.queue.dispatch(&mut self.outbox);
            }
        }
    }
}

#[inline]
fn find(slots: &mut [Option<Box<Slot>>], id: QueueId) -> Option<&mut Slot> {
    slots.get_mut(id.slot as usize)?.as_deref_mut().filter(|slot| slot.queue.id() == id)
}

impl Effects for Queues {
    fn queue_added(&mut self, id: QueueId, definition: &QueueDefinition) {
        if id.shard != self.shard {
            return;
        }
        let (at, queue) = (id.slot as usize, Queue::new(id, definition.auto_delete));
        if self.slots.len() <= at {
            self.slots.resize_with(at + 1, || None);
        }
        self.slots[at] = Some(Box::new(Slot { queue, is_changed: false }));
        self.len += 1;
    }

    fn queue_removed(&mut self, id: QueueId) {
        if let Some(slot) = self.slots.get_mut(id.slot as usize).and_then(Option::take) {
            slot.queue.close(&mut self.outbox);
            self.len -= 1;
        }
    }
}
