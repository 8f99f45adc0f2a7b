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
/// The group's own note that it has all, in place of a stand-in's: no node has this id.
const SEEDED: Accepted = Accepted { node: 0, stand_in: 0, through: 1 };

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
                if leader.accepted(SEEDED.node).is_none() {
                    leader.page(Paging::Release(0..u64::MAX));
                }
                accepted.iter().for_each(|&it| leader.accept(it));
            }
            Some(Step::Page(runs)) if runs.is_empty() => leader.accept(SEEDED),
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
        if seeder.leader.accepted(SEEDED.node).is_some() {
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
