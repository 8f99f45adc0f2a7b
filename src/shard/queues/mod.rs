//! The queues that one shard owns.

mod memory;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::replace,
    sync::Arc,
};

use super::mail::Outbox;
use crate::{
    queue::{
        Backlog, ChannelId, Fate, Host, NEVER, Nanos, Notice, Queue, QueueCounters, QueueReport,
        Reply, Request, Settings, Stalls,
    },
    remote::StandIns,
    routing::{QueueId, ShardId},
    store::Opened,
    topology::{self, Effects, Topology},
};
use memory::Usage;

struct Slot {
    queue: Queue,
    /// As the topology knows it. One that leads has another id.
    listed_as: QueueId,
    is_hidden: bool,
    is_changed: bool,
    /// The time under which it is in the timers. It may have moved its own on since.
    timer: Nanos,
    /// What the queue has added to the shard's [`Usage`].
    counted: Usage,
}

impl Slot {
    fn report(&self, now: Nanos) -> QueueReport {
        QueueReport { id: self.listed_as, ..self.queue.report(now) }
    }

    #[inline]
    fn list_in(&mut self, changed: &mut Vec<QueueId>) {
        if !replace(&mut self.is_changed, true) {
            changed.push(self.queue.id());
        }
    }
}

pub(super) struct Queues {
    shard: ShardId,
    /// Indexed by the topology's slots, so most belong to other shards and stay empty.
    slots: Vec<Option<Box<Slot>>>,
    /// None of these three counts hidden ones. A replicated queue comes and goes only once, and on
    /// one node, wherever it is led in between.
    pub count: u64,
    pub created: u64,
    pub deleted: u64,
    /// By their `Kind`.
    pub of_deleted: [QueueCounters; 3],
    /// Those that may have something to deliver.
    changed: Vec<QueueId>,
    timers: BTreeSet<(Nanos, QueueId)>,
    /// Those whose lease has run out, which are yet to leave the topology.
    pub expired: Vec<QueueId>,
    usage: Usage,
    memory_bytes: usize,
    is_short_of_memory: bool,
    /// The weight at which queues are next paged out.
    page_out_at: usize,
    first_position: u64,
    /// By serial, the messages of queues that are yet to be restored.
    backlogs: BTreeMap<u64, Vec<Backlog>>,
    pub outbox: Outbox,
    pub is_clustered: bool,
    pub stand_ins: StandIns,
    /// Those of a cluster that have gone, or have other hosts.
    pub moved: Vec<QueueId>,
    /// Those of a cluster that have just ended, and may stay in the topology for long.
    pub ended: Vec<QueueId>,
}

impl Queues {
    pub fn new(shard: ShardId, outbox: Outbox, store: &Opened) -> Self {
        let own = store.backlogs.iter().filter(|(_, (home, _))| *home == shard);
        Self {
            shard,
            slots: Vec::new(),
            count: 0,
            created: 0,
            deleted: 0,
            of_deleted: Default::default(),
            changed: Vec::new(),
            timers: BTreeSet::new(),
            expired: Vec::new(),
            usage: Usage::default(),
            memory_bytes: store.settings.memory_bytes,
            is_short_of_memory: false,
            page_out_at: store.settings.memory_bytes,
            first_position: store.first_position,
            backlogs: own.map(|(&serial, (_, lanes))| (serial, lanes.clone())).collect(),
            outbox,
            is_clustered: false,
            stand_ins: StandIns::default(),
            moved: Vec::new(),
            ended: Vec::new(),
        }
    }

    pub fn take_stalls(&mut self) -> Vec<(QueueId, Stalls)> {
        let slots = self.slots.iter_mut().flatten();
        slots
            .filter_map(|it| Some((it.listed_as, it.queue.take_stalls(self.outbox.now)?)))
            .collect()
    }

    pub fn reports(&self) -> Vec<QueueReport> {
        self.slots.iter().flatten().map(|slot| slot.report(self.outbox.now)).collect()
    }

    pub fn report(&mut self, id: QueueId) -> Option<QueueReport> {
        self.listed(id).map(|slot| slot.report(self.outbox.now))
    }

    pub fn consuming_channels(&mut self, id: QueueId) -> Vec<ChannelId> {
        match self.stand_ins.get(id) {
            Some(stand_in) => stand_in.consumers().map(|(_, channel, _)| channel).collect(),
            None => self.listed(id).map(|it| it.queue.consuming_channels()).unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub fn handle(&mut self, id: QueueId, request: Request) {
        let Some(slot) = find(&mut self.slots, id) else { return self.handle_absent(id, request) };
        match slot.queue.handle(request, &mut self.outbox) {
            Fate::Ended => self.end(id),
            Fate::Rests => {}
            Fate::Lives => slot.list_in(&mut self.changed),
        }
    }

    #[inline(never)]
    fn handle_absent(&mut self, id: QueueId, request: Request) {
        if self.stand_ins.contains(id) {
            self.stand_ins.handle(id, request, &mut self.outbox);
        } else if let Request::Call { from, .. } = request {
            self.outbox.notify(from, Notice::Reply(Reply::Gone));
        }
    }

    /// Does something to a queue, if it still exists, that its next dispatch follows up.
    pub fn change(&mut self, id: QueueId, change: impl FnOnce(&mut Queue)) {
        if let Some(slot) = find(&mut self.slots, id) {
            change(&mut slot.queue);
            slot.list_in(&mut self.changed);
        }
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.changed.is_empty()
            || !self.expired.is_empty()
            || !self.outbox.is_empty()
            || (self.is_clustered && self.has_cluster_work())
    }

    #[inline]
    pub fn next_timer(&self) -> Option<Nanos> {
        self.timers
            .first()
            .map(|&(due, _)| due)
            .into_iter()
            .chain(self.stand_ins.next_timer())
            .min()
    }

    #[inline]
    pub fn fire_timers(&mut self) {
        while self.timers.first().is_some_and(|&(due, _)| due <= self.outbox.now) {
            let (_, id) = self.timers.pop_first().expect("a timer is due");
            find(&mut self.slots, id).expect("a queue takes its timer along").timer = NEVER;
            self.change(id, |_| {});
        }
    }

    /// Lets every queue that has changed deliver. Only what is left then counts against memory.
    #[inline]
    pub fn dispatch(&mut self) {
        if self.changed.is_empty() {
            return;
        }
        let sizes = self.page_sizes();
        let mut changed = std::mem::take(&mut self.changed);
        for id in changed.drain(..) {
            let Some(slot) = find(&mut self.slots, id) else { continue };
            slot.is_changed = false;
            let due = slot.queue.dispatch(sizes, &mut self.outbox);
            slot.count(&mut self.usage);
            match due {
                Some(due) if due < slot.timer => {
                    self.timers.remove(&(replace(&mut slot.timer, due), id));
                    self.timers.insert((due, id));
                }
                Some(_) => {}
                None => {
                    self.end(id);
                    self.expired.push(id);
                }
            }
        }
        self.changed = changed;
        self.keep_within_memory();
    }

    pub fn prepare_stop(&mut self) {
        self.slots.iter().flatten().for_each(|slot| slot.queue.prepare_stop(&mut self.outbox));
    }

    /// With what the store has of it.
    pub fn add_own(&mut self, added: &topology::Queue) {
        let (id, settings) = (added.id, added.settings.clone());
        let backlogs = self.backlogs.remove(&id.serial).unwrap_or_default();
        let auto_delete = added.definition.auto_delete;
        let queue = Queue::new(id, settings, auto_delete, self.first_position, &backlogs);
        self.insert(queue, id, added.definition.is_hidden);
    }

    pub fn insert(&mut self, queue: Queue, listed_as: QueueId, is_hidden: bool) {
        self.count += u64::from(!is_hidden);
        let (id, at) = (queue.id(), listed_as.slot as usize);
        if self.slots.len() <= at {
            self.slots.resize_with(at + 1, || None);
        }
        let (is_changed, counted) = Default::default();
        let slot = Slot { queue, listed_as, is_hidden, is_changed, timer: NEVER, counted };
        self.slots[at].insert(Box::new(slot)).count(&mut self.usage);
        // Its lease has begun, and what it has on disk may be due.
        self.change(id, |_| {});
    }

    /// Whichever is in the slot of `id`.
    pub fn take_out(&mut self, id: QueueId) -> Option<Queue> {
        let slot = self.slots.get_mut(id.slot as usize)?.take()?;
        self.usage.replace(slot.counted, Usage::default());
        self.timers.remove(&(slot.timer, slot.queue.id()));
        self.count -= u64::from(!slot.is_hidden);
        let QueueReport { kind, counters, .. } = slot.report(self.outbox.now);
        self.of_deleted[kind as usize] = self.of_deleted[kind as usize].and(&counters);
        Some(slot.queue)
    }

    fn end(&mut self, id: QueueId) {
        if self.is_clustered { self.end_in_cluster(id) } else { self.close(id) }
    }

    fn close(&mut self, id: QueueId) {
        self.take_out(id).into_iter().for_each(|queue| queue.close(&mut self.outbox));
    }

    fn answers_for(&self, queue: &topology::Queue) -> bool {
        let is_at_home = queue.home.as_ref().is_none_or(|it| it.node == self.stand_ins.post.me);
        queue.id.shard == self.shard && is_at_home && !queue.definition.is_hidden
    }

    fn listed(&self, id: QueueId) -> Option<&Slot> {
        self.slots.get(id.slot as usize)?.as_deref().filter(|slot| slot.listed_as == id)
    }
}

#[inline]
fn find(slots: &mut [Option<Box<Slot>>], id: QueueId) -> Option<&mut Slot> {
    slots.get_mut(id.slot as usize)?.as_deref_mut().filter(|slot| slot.queue.id() == id)
}

impl Effects for Queues {
    fn queue_added(&mut self, added: &topology::Queue, topology: &Topology) {
        self.created += u64::from(self.answers_for(added));
        match added.is_remote {
            _ if added.id.shard != self.shard => {}
            _ if added.home.as_ref().is_some_and(|it| topology.is_left_over(added, it)) => {
                self.stand_in_for_ended(added.id);
            }
            true => self.add_stand_in(added, topology, None),
            false => self.add_own(added),
        }
    }

    fn queue_rehomed(&mut self, queue: &topology::Queue, topology: &Topology) {
        if queue.id.shard == self.shard {
            self.rehome(queue, topology);
        }
    }

    fn queue_changed(&mut self, id: QueueId, settings: &Arc<Settings>) {
        self.stand_ins.set_may_refuse(id, settings.may_refuse());
        if let Some(id) = self.listed(id).map(|slot| slot.queue.id()) {
            self.change(id, |queue| queue.reconfigure(settings.clone()));
        }
    }

    fn queue_removed(&mut self, removed: &topology::Queue) {
        let id = removed.id;
        self.deleted += u64::from(self.answers_for(removed));
        self.close(id);
        if self.is_clustered && id.shard == self.shard {
            self.remove_stand_in(id);
            self.moved.push(id);
        }
    }
}
