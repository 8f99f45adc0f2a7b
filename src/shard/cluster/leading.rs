//! Runs a replicated queue while its group has this node for its leader.

use std::mem::take;

use super::hosting::Role;
use crate::{
    queue::Queue,
    remote::{
        Leader, Post, Word,
        replication::{Accepted, Progress},
    },
    routing::QueueId,
    shard::hub::Hub,
};

/// In the serial of a queue that leads. Each reign has another, so that what is still on its way
/// to an earlier one finds nothing.
const LEADING: u64 = 1 << 63;

#[inline]
pub(in crate::shard) fn is_leading(queue: QueueId) -> bool {
    queue.serial >= LEADING
}

impl Hub {
    pub(super) fn follow_group(&mut self, serial: u64, progress: Progress) {
        let Some(listed) = self.replica.topology().queue_by_serial(serial) else { return };
        let (queue, is_replicated) = (listed.id, listed.home.iter().any(|it| it.is_replicated()));
        let (settings, auto_delete) = (listed.settings.clone(), listed.definition.auto_delete);
        let served = match self.hosting.service(queue).role {
            Role::Leading(served, _) => Some(served),
            _ => None,
        };
        match (progress, served) {
            (Progress::Promoted { reign, accepted, .. }, _) if !is_replicated => {
                self.start_seeding(queue, Leader::new(serial, reign, accepted));
            }
            (Progress::Promoted { reign, first_position, backlogs, accepted }, _) => {
                self.step_down(queue);
                self.hosting.reign_count += 1;
                let served = QueueId {
                    serial: LEADING + self.hosting.reign_count,
                    durable: true,
                    stores_all: true,
                    ..queue
                };
                let leader = Leader::new(serial, reign, accepted);
                let has_ended = leader.has_noted(Accepted::ENDED);
                let service = self.hosting.service(queue);
                (service.role, service.has_ended) = (Role::Leading(served, leader), has_ended);
                if has_ended {
                    self.forget(queue);
                } else {
                    let led = Queue::new(served, settings, auto_delete, first_position, &backlogs);
                    self.queues.insert(led, queue, false);
                }
                self.serve_callers(queue);
            }
            (Progress::Demoted, _) => self.step_down(queue),
            (Progress::Committed(mark), _) => {
                self.with_leader(queue.slot, |leader, post| leader.commit(mark, post));
                self.continue_seeding(queue);
            }
            (Progress::Loaded(lane, loaded), Some(served)) => self.page_in(served, lane, loaded),
            (Progress::Weighed(bytes), Some(served)) => {
                self.queues.change(served, |it| it.weighed(bytes));
            }
            (Progress::Loaded(..) | Progress::Weighed(_), None) => {}
        }
    }

    /// A leader's word waits for its group.
    pub(super) fn say(&mut self, slot: u32, word: Word) {
        self.gather_pagings();
        let post = &mut self.queues.stand_ins.post;
        match self.hosting.services.get_mut(&slot).map(|it| &mut it.role) {
            Some(Role::Leading(_, leader)) => leader.say(word, post),
            _ => word.say(post),
        }
    }

    pub(super) fn with_leader(&mut self, slot: u32, act: impl FnOnce(&mut Leader, &mut Post)) {
        let leader = match self.hosting.services.get_mut(&slot).map(|it| &mut it.role) {
            Some(Role::Leading(_, leader)) => leader,
            Some(Role::Seeding(seeder)) => &mut seeder.leader,
            _ => return,
        };
        act(leader, &mut self.queues.stand_ins.post);
        let busy = &mut self.hosting.busy;
        busy.extend((busy.last() != Some(&slot)).then_some(slot));
    }

    pub(super) fn submit_work(&mut self) {
        self.gather_pagings();
        for slot in take(&mut self.hosting.busy) {
            self.with_leader(slot, Leader::submit);
        }
        self.hosting.busy.clear();
    }

    fn gather_pagings(&mut self) {
        while let Some((queue, paging)) = self.queues.outbox.for_groups.pop_front() {
            let role = self.hosting.services.get(&queue.slot).map(|it| &it.role);
            if matches!(role, Some(Role::Leading(served, _)) if *served == queue) {
                self.with_leader(queue.slot, |leader, _| leader.page(paging));
            }
        }
    }

    fn step_down(&mut self, queue: QueueId) {
        let service = self.hosting.service(queue);
        if let Role::Leading(served, _) = service.role {
            // An end that the group has not committed is none.
            (service.role, service.has_ended) = (Role::Plain, false);
            self.queues.take_out(served);
            self.drop_guests(queue);
        }
    }
}
