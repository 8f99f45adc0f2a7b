//! Moves a queue's messages from this node's store into its new group, under the same positions.
//! The queue stands still meanwhile. The store keeps its copy until the metadata says that the
//! group has all, and a crash before that starts the move again.

use std::mem::take;

use super::hosting::Role;
use crate::{
    queue::{Lane, Loaded, Paging, Queue, Taken},
    remote::{Leader, Word, replication::Accepted},
    routing::QueueId,
    shard::hub::Hub,
    topology::cluster::{Order, Stage},
};

const PAGE_BYTES: usize = 4 << 20;

pub(super) struct Seeder {
    pub leader: Leader,
    /// Until it has written all that it has in memory to the store.
    queue: Option<Queue>,
    next_position: u64,
    is_loading: bool,
    /// Kept until it is committed, since the store gives a transient message out only once.
    step: Option<Step>,
}

enum Step {
    /// Drops what an earlier attempt has left, and tells how far the stand-ins had got.
    Begin(Vec<Accepted>),
    /// An empty one is the last.
    Page(Vec<Taken>),
}

impl Seeder {
    /// For a new step, and again in each reign that begins before it is committed.
    fn submit_step(&mut self) {
        let leader = &mut self.leader;
        match &self.step {
            None => {}
            Some(Step::Begin(accepted)) => {
                if !leader.has_noted(Accepted::SEEDED) {
                    leader.page(Paging::Release(0..u64::MAX));
                }
                accepted.iter().for_each(|&it| leader.accept(it));
            }
            Some(Step::Page(runs)) if runs.is_empty() => leader.accept(Accepted::SEEDED),
            Some(Step::Page(runs)) => {
                for mut taken in runs.iter().cloned() {
                    taken.run.persistent = true;
                    leader.page(Paging::Write(taken));
                }
            }
        }
    }
}

impl Hub {
    pub(super) fn start_seeding(&mut self, id: QueueId, leader: Leader) {
        let mut seeder = Box::new(match take(&mut self.hosting.service(id).role) {
            Role::Seeding(seeder) => Seeder { leader, ..*seeder },
            _ => self.new_seeder(id, leader),
        });
        seeder.submit_step();
        self.hosting.service(id).role = Role::Seeding(seeder);
        self.hosting.busy.push(id.slot);
        self.continue_seeding(id);
    }

    fn new_seeder(&mut self, id: QueueId, leader: Leader) -> Seeder {
        let step = Some(Step::Begin(self.evict_guests(id)));
        let mut queue = self.queues.take_out(id);
        if !self.queues.stand_ins.contains(id) {
            let (topology, handover) =
                (self.replica.topology(), queue.as_mut().map(Queue::hand_over));
            self.queues.add_stand_in(topology.queue(id).expect("it leads"), topology, handover);
        }
        Seeder { leader, queue, next_position: 0, is_loading: false, step }
    }

    pub(super) fn continue_seeding(&mut self, id: QueueId) {
        let Role::Seeding(seeder) = &mut self.hosting.service(id).role else { return };
        if let Some(mut queue) = seeder.queue.take_if(|it| !it.is_loading()) {
            queue.page_out(&mut self.queues.outbox);
        }
        if seeder.queue.is_some() || seeder.is_loading || !seeder.leader.is_settled() {
            return;
        }
        seeder.step = None;
        if seeder.leader.has_noted(Accepted::SEEDED) {
            let order = Order::Advance { serial: id.serial, to: Stage::Ready };
            return Word::Order(order).say(&mut self.queues.stand_ins.post);
        }
        seeder.is_loading = true;
        let positions = seeder.next_position..u64::MAX;
        self.queues.outbox.disk.push(id, Paging::Load { positions, bytes: PAGE_BYTES });
    }

    /// Gives back what has not been loaded for a move.
    pub(in crate::shard) fn seed(
        &mut self,
        id: QueueId,
        lane: Lane,
        loaded: Loaded,
    ) -> Option<Loaded> {
        let service = self.hosting.services.get_mut(&id.slot).filter(|it| it.queue == id);
        let Some(Role::Seeding(seeder)) = service.map(|it| &mut it.role) else {
            return Some(loaded);
        };
        match (&mut seeder.queue, loaded) {
            (Some(queue), loaded) => _ = queue.page_in(lane, loaded),
            // The store has logged it. The queue stays as it is until it is salvaged or deleted.
            (None, Err(_)) => return None,
            (None, Ok(runs)) => {
                seeder.is_loading = false;
                if let Some(last) = runs.last() {
                    seeder.next_position = last.positions().end;
                }
                seeder.step = Some(Step::Page(runs));
                seeder.submit_step();
                self.hosting.busy.push(id.slot);
            }
        }
        self.continue_seeding(id);
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use super::*;
    use crate::{
        queue::{Marks, Run, Span},
        remote::{Outgoing, Post},
    };

    #[test]
    fn page_that_is_not_committed_goes_to_the_next_reign() {
        let (frames, marks) = (Span::copy_of(b"only copy"), Marks::empty());
        let run =
            Run { frames, count: 1, body_bytes: 0, persistent: false, marks, published_at: 0 };
        let step = Some(Step::Page(vec![Taken { run, position: 7, redelivered: false }]));
        let leader = |reign| Leader::new(0, reign, Vec::new());
        let mut seeder =
            Seeder { leader: leader(1), queue: None, next_position: 8, is_loading: false, step };
        let ((sender, sent), mut post) = (mpsc::channel(), Post::default());
        post.uplink = Some(Arc::new(move |it| sender.send(it).unwrap()));
        for reign in 1..=2 {
            seeder.leader = leader(reign);
            seeder.submit_step();
            seeder.leader.submit(&mut post);
            post.flush();
            let Ok(Outgoing::Work(_, work)) = sent.try_recv() else { panic!("it has no work") };
            assert!(work.reign == reign && !seeder.leader.is_settled());
            assert!(
                matches!(&work.pagings[..], [Paging::Write(it)] if it.position == 7 && it.run.persistent)
            );
        }
    }
}
