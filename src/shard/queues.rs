//! The queues that one shard owns, and the memory that they share.

use std::{cmp::Reverse, collections::BTreeMap};

use super::mail::Outbox;
use crate::{
    queue::{Backlog, Fate, Loaded, Notice, Notify, PageSizes, Queue, Reply, Request},
    routing::{QueueId, ShardId},
    store::Opened,
    topology::{Effects, QueueDefinition},
};

const LEAST_PAGE_BYTES: usize = 1 << 10;

struct Slot {
    queue: Queue,
    is_changed: bool,
    /// What the queue has added to the shard's [`Usage`].
    counted: Usage,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    weight: usize,
    paged_queues: usize,
}

impl Usage {
    #[inline]
    fn replace(&mut self, old: Self, new: Self) {
        self.weight = self.weight + new.weight - old.weight;
        self.paged_queues = self.paged_queues + new.paged_queues - old.paged_queues;
    }
}

impl Slot {
    #[inline]
    fn count(&mut self, total: &mut Usage) {
        let usage =
            Usage { weight: self.queue.weight(), paged_queues: self.queue.is_paged().into() };
        total.replace(std::mem::replace(&mut self.counted, usage), usage);
    }
}

pub(super) struct Queues {
    shard: ShardId,
    /// Indexed by the topology's slots, so most belong to other shards and stay empty.
    slots: Vec<Option<Box<Slot>>>,
    len: usize,
    /// Those that may have something to deliver.
    changed: Vec<QueueId>,
    usage: Usage,
    memory_bytes: usize,
    is_short_of_memory: bool,
    /// The weight at which queues are next paged out.
    page_out_at: usize,
    first_position: u64,
    /// By serial, the messages of queues that are yet to be restored.
    backlogs: BTreeMap<u64, Backlog>,
    pub outbox: Outbox,
}

impl Queues {
    pub fn new(shard: ShardId, outbox: Outbox, store: &Opened) -> Self {
        let own = store.backlogs.iter().filter(|(_, (home, _))| *home == shard);
        Self {
            shard,
            slots: Vec::new(),
            len: 0,
            changed: Vec::new(),
            usage: Usage::default(),
            memory_bytes: store.settings.memory_bytes,
            is_short_of_memory: false,
            page_out_at: store.settings.memory_bytes,
            first_position: store.first_position,
            backlogs: own.map(|(&serial, &(_, backlog))| (serial, backlog)).collect(),
            outbox,
        }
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

    pub fn page_in(&mut self, id: QueueId, loaded: Loaded) {
        if let Some(slot) = find(&mut self.slots, id) {
            slot.queue.page_in(loaded);
            self.changed.extend((!std::mem::replace(&mut slot.is_changed, true)).then_some(id));
        }
    }

    /// Lets every queue that has changed deliver. Only what is left then counts against memory.
    #[inline]
    pub fn dispatch(&mut self) {
        if self.changed.is_empty() {
            return;
        }
        let tail = self.memory_bytes / 32;
        let share = self.memory_bytes / 4 / self.usage.paged_queues.max(1);
        let sizes = PageSizes {
            head: share.max(LEAST_PAGE_BYTES).min(tail),
            tail,
            is_short_of_memory: self.is_short_of_memory,
        };
        for id in self.changed.drain(..) {
            if let Some(slot) = find(&mut self.slots, id) {
                slot.is_changed = false;
                slot.queue.dispatch(sizes, &mut self.outbox);
                slot.count(&mut self.usage);
            }
        }
        if self.usage.weight > self.page_out_at {
            self.page_out();
        }
    }

    pub fn set_short_of_memory(&mut self, is_short: bool) {
        self.is_short_of_memory = is_short;
        // Some may have held back a load.
        for slot in self.slots.iter_mut().flatten().filter(|slot| slot.queue.is_paged()) {
            self.changed.extend(
                (!std::mem::replace(&mut slot.is_changed, true)).then_some(slot.queue.id()),
            );
        }
        self.dispatch();
    }

    pub fn prepare_stop(&mut self) {
        self.slots.iter().flatten().for_each(|slot| slot.queue.prepare_stop(&mut self.outbox));
    }

    /// Frees half the memory, from the largest queues first.
    #[cold]
    fn page_out(&mut self) {
        let mut holders: Vec<_> =
            self.slots.iter_mut().flatten().filter(|it| it.counted.weight > 0).collect();
        holders.sort_by_key(|slot| Reverse(slot.counted.weight));
        for slot in holders {
            if self.usage.weight <= self.memory_bytes / 2 {
                break;
            }
            slot.queue.page_out(&mut self.outbox);
            slot.count(&mut self.usage);
        }
        // Should some of it be impossible to free, trying again at once would be in vain.
        self.page_out_at = self.memory_bytes.max(self.usage.weight + self.memory_bytes / 4);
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
        let backlog = self.backlogs.remove(&id.serial).unwrap_or_default();
        let queue = Queue::new(id, definition.auto_delete, self.first_position, backlog);
        let at = id.slot as usize;
        if self.slots.len() <= at {
            self.slots.resize_with(at + 1, || None);
        }
        let slot = Slot { queue, is_changed: false, counted: Usage::default() };
        self.slots[at].insert(Box::new(slot)).count(&mut self.usage);
        self.len += 1;
    }

    fn queue_removed(&mut self, id: QueueId) {
        if let Some(slot) = self.slots.get_mut(id.slot as usize).and_then(Option::take) {
            self.usage.replace(slot.counted, Usage::default());
            slot.queue.close(&mut self.outbox);
            self.len -= 1;
        }
    }
}
