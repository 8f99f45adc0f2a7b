//! A shard's stand-ins, and the fences that wait for them.

use std::{collections::BTreeSet, mem::take};

use slab::Slab;

use super::{Down, Hosts, Post, Session, StandIn, stand_in::Cx};
use crate::{
    connection::{Fence, Patience},
    queue::{ChannelId, Handover, Host, MILLISECOND, Nanos, Request},
    routing::{HashMap, NodeId, QueueId},
};

/// Publishers are slowed while this much is on its way to other nodes and groups, or while this
/// much is kept in all.
const MAX_SENT_BYTES: usize = 8 << 20;
const MAX_KEPT_BYTES: usize = 64 << 20;
const RETRY_AFTER: Nanos = 200 * MILLISECOND;

#[derive(Default)]
pub struct StandIns {
    pub post: Post,
    all: HashMap<QueueId, StandIn>,
    seekers: BTreeSet<QueueId>,
    retry_at: Nanos,
    kept_bytes: usize,
    sent_bytes: usize,
    /// For each channel, the last offer to each queue since its last fence.
    unfenced: HashMap<ChannelId, HashMap<QueueId, u64>>,
    /// Each with how many offers it waits for.
    fences: Slab<(Fence, usize)>,
    freed: Vec<usize>,
    awaiting_room: Vec<Fence>,
}

impl StandIns {
    pub fn contains(&self, queue: QueueId) -> bool {
        self.all.contains_key(&queue)
    }

    pub fn get(&self, queue: QueueId) -> Option<&StandIn> {
        self.all.get(&queue)
    }

    pub fn iter(&self) -> impl Iterator<Item = &StandIn> {
        self.all.values()
    }

    pub fn add(&mut self, stand_in: StandIn, handover: Option<Handover>, host: &mut impl Host) {
        let queue = stand_in.queue;
        self.all.insert(queue, stand_in);
        if let Some(handover) = handover {
            self.with(queue, host, |it, cx| it.take_over(handover, cx));
        }
    }

    pub fn remove(&mut self, queue: QueueId, host: &mut impl Host) {
        self.with(queue, host, |it, cx| it.close(cx));
        self.all.remove(&queue);
    }

    pub fn set_hosts(&mut self, queue: QueueId, hosts: Hosts, host: &mut impl Host) {
        self.with(queue, host, |it, cx| it.set_hosts(hosts, cx));
    }

    pub fn set_may_refuse(&mut self, queue: QueueId, may_refuse: bool) {
        self.all.entry(queue).and_modify(|it| it.may_refuse = may_refuse);
    }

    pub fn handle(&mut self, queue: QueueId, request: Request, host: &mut impl Host) {
        if let Some(Some((from, number))) = self.with(queue, host, |it, cx| it.handle(request, cx))
        {
            self.unfenced.entry(from).or_default().insert(queue, number);
        }
    }

    pub fn hear(
        &mut self,
        queue: QueueId,
        (from, session): (NodeId, Session),
        down: Down,
        host: &mut impl Host,
    ) {
        self.with(queue, host, |it, cx| it.hear(from, session, down, cx));
    }

    pub fn peer_changed(&mut self, node: NodeId, host: &mut impl Host) {
        for queue in Vec::from_iter(self.all.keys().copied()) {
            self.with(queue, host, |it, cx| it.peer_changed(node, cx));
        }
    }

    pub fn next_timer(&self) -> Option<Nanos> {
        (!self.seekers.is_empty()).then_some(self.retry_at)
    }

    pub fn fire_timer(&mut self, host: &mut impl Host) {
        if self.next_timer().is_some_and(|due| due <= host.now()) {
            self.retry_at = host.now() + RETRY_AFTER;
            for queue in self.seekers.clone() {
                self.with(queue, host, |it, cx| it.retry(cx));
            }
        }
    }

    /// Returns whether it keeps the fence, until [`Self::passed`] gives it back.
    pub fn hold(&mut self, fence: Fence) -> bool {
        let (key, mut awaited) = (self.fences.vacant_key(), 0);
        for (queue, number) in self.unfenced.remove(&fence.0).unwrap_or_default() {
            let stand_in = self.all.get_mut(&queue);
            awaited += usize::from(stand_in.is_some_and(|it| it.add_fence(number, key)));
        }
        if awaited > 0 {
            self.fences.insert((fence, awaited));
        } else if matches!(fence.2, Patience::Room { .. }) && self.is_congested() {
            self.awaiting_room.push(fence);
        } else {
            return false;
        }
        true
    }

    pub fn passed(&mut self) -> Vec<Fence> {
        let mut passed =
            if self.is_congested() { Vec::new() } else { take(&mut self.awaiting_room) };
        for key in self.freed.drain(..) {
            self.fences[key].1 -= 1;
            passed.extend((self.fences[key].1 == 0).then(|| self.fences.remove(key).0));
        }
        passed
    }

    /// Whether a publish has had no verdict from a queue that can give one.
    pub fn is_sending(&self) -> bool {
        self.sent_bytes > 0
    }

    fn is_congested(&self) -> bool {
        self.sent_bytes >= MAX_SENT_BYTES || self.kept_bytes >= MAX_KEPT_BYTES
    }

    fn with<H: Host, T>(
        &mut self,
        queue: QueueId,
        host: &mut H,
        act: impl FnOnce(&mut StandIn, &mut Cx<H>) -> T,
    ) -> Option<T> {
        let stand_in = self.all.get_mut(&queue)?;
        let ((was_kept, was_sent), was_seeking) = (stand_in.load(), stand_in.is_seeking());
        let result = act(stand_in, &mut Cx { post: &mut self.post, host, freed: &mut self.freed });
        let (kept, sent) = stand_in.load();
        self.kept_bytes = self.kept_bytes + kept - was_kept;
        self.sent_bytes = self.sent_bytes + sent - was_sent;
        match (was_seeking, stand_in.is_seeking()) {
            (false, true) => {
                if self.seekers.is_empty() {
                    self.retry_at = host.now() + RETRY_AFTER;
                }
                self.seekers.insert(queue);
            }
            (true, false) => drop(self.seekers.remove(&queue)),
            _ => {}
        }
        Some(result)
    }
}
