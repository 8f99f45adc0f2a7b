//! Serves this shard's queues to stand-ins, through guests.

use std::{collections::BTreeMap, mem::take};

use super::seeding::Seeder;
use crate::{
    connection::Patience,
    queue::Call,
    remote::{
        Act, Body, Down, Guest, Leader, Letter, Outgoing, Session, Up, Word, replication::Accepted,
    },
    routing::{HashMap, NodeId, QueueId},
    shard::hub::Hub,
};

/// A queue that this shard serves, or has been asked to.
pub(super) struct Service {
    pub queue: QueueId,
    pub role: Role,
    pub has_ended: bool,
    /// By node, the stand-in that has asked.
    callers: BTreeMap<NodeId, u64>,
    sessions: BTreeMap<NodeId, Session>,
}

#[derive(Default)]
pub(super) enum Role {
    /// The shard has the queue itself, or nothing.
    #[default]
    Plain,
    /// With the id that the queue has for this reign.
    Leading(QueueId, Leader),
    Seeding(Box<Seeder>),
}

struct Seat {
    guest: Guest,
    node: NodeId,
    /// As the topology knows it, and as the shard does.
    queue: QueueId,
    served: QueueId,
}

#[derive(Default)]
pub(in crate::shard) struct Hosting {
    /// By slot.
    pub(super) services: HashMap<u32, Service>,
    seats: HashMap<Session, Seat>,
    last_session: Session,
    unfenced: Vec<Session>,
    /// The slots of the leaders that may have work for their groups.
    pub(super) busy: Vec<u32>,
    pub(super) reign_count: u64,
    pub(super) lacks_majority: bool,
    is_stopping: bool,
    acts: Vec<Act>,
}

impl Hosting {
    pub(super) fn node_of(&self, session: Session) -> Option<NodeId> {
        self.seats.get(&session).map(|seat| seat.node)
    }

    pub(super) fn service(&mut self, queue: QueueId) -> &mut Service {
        self.services.entry(queue.slot).or_insert_with(|| {
            let (role, has_ended, callers, sessions) = Default::default();
            Service { queue, role, has_ended, callers, sessions }
        })
    }
}

impl Hub {
    /// For a clean stop, after which no delivery would be marked as one.
    pub(in crate::shard) fn stop_hosting(&mut self) {
        self.hosting.is_stopping = true;
        let plain = self.hosting.services.values().filter(|it| matches!(it.role, Role::Plain));
        for queue in Vec::from_iter(plain.map(|it| it.queue)) {
            self.evict_guests(queue);
        }
    }

    /// Catches up with the queues that have gone, or have other hosts.
    pub(super) fn follow_homes(&mut self) {
        for queue in take(&mut self.queues.moved) {
            let Some(service) = self.hosting.services.get_mut(&queue.slot) else { continue };
            match self.replica.topology().queue(queue).and_then(|it| it.home.as_ref()) {
                _ if service.queue != queue => {}
                Some(home) if home.is_replicated() && matches!(service.role, Role::Seeding(_)) => {
                    service.role = Role::Plain;
                }
                Some(_) => self.serve_callers(queue),
                None => {
                    // Their consumers have yet to hear of it.
                    self.tell_guests();
                    self.drop_guests(queue);
                    self.hosting.services.remove(&queue.slot);
                }
            }
        }
    }

    pub(super) fn attach(&mut self, queue: QueueId, node: NodeId, stand_in: u64) {
        let service = self.hosting.service(queue);
        if service.callers.insert(node, stand_in) != Some(stand_in)
            && let Some(session) = service.sessions.remove(&node)
        {
            self.close_guest(session);
        }
        self.serve_callers(queue);
    }

    /// Gives a session to each that has asked and has none, if the queue is served here.
    pub(super) fn serve_callers(&mut self, queue: QueueId) {
        if self.hosting.service(queue).has_ended {
            return self.turn_callers_away(queue);
        }
        let (is_own, is_stopping) =
            (!self.queues.stand_ins.contains(queue), self.hosting.is_stopping);
        let service = self.hosting.service(queue);
        let (served, leader) = match &service.role {
            Role::Plain if is_own && !is_stopping => (queue, None),
            Role::Leading(served, leader) => (*served, Some(leader)),
            _ => return,
        };
        let new = service.callers.iter().filter(|(node, _)| !service.sessions.contains_key(node));
        let greet = |(&node, &stand_in)| {
            let accepted = leader.and_then(|it| it.accepted(node));
            let greeting = Down::Attached { reign: leader.map_or(0, |it| it.reign), accepted };
            (Accepted { node, stand_in, through: 0 }, greeting)
        };
        for (accepted, greeting) in Vec::from_iter(new.map(greet)) {
            self.hosting.last_session = self.hosting.last_session.wrapping_add(1);
            let (session, node) = (self.hosting.last_session, accepted.node);
            self.hosting.service(queue).sessions.insert(node, session);
            let guest = Guest::new(served, session, accepted);
            self.hosting.seats.insert(session, Seat { guest, node, queue, served });
            self.say(queue.slot, letter(queue, (node, session), greeting));
        }
    }

    fn turn_callers_away(&mut self, queue: QueueId) {
        let service = self.hosting.service(queue);
        let callers = Vec::from_iter(service.callers.keys().copied());
        // The sessions stay, since a leader that is deposed before this is said has to end them.
        for session in Vec::from_iter(service.sessions.values().copied()) {
            self.hosting.seats.remove(&session);
        }
        for node in callers {
            self.say(queue.slot, letter(queue, (node, 0), Down::Ended));
        }
    }

    pub(super) fn hear_guest(&mut self, queue: QueueId, from: (NodeId, Session), mut up: Up) {
        let (node, session) = from;
        let service = self.hosting.service(queue);
        // Its callers have been told, and a `Detached` could overtake a leader's last replies.
        if service.has_ended {
            return;
        }
        if service.sessions.get(&node) != Some(&session) {
            return letter(queue, from, Down::Detached).say(&mut self.queues.stand_ins.post);
        }
        if let Up::Call(id, Call::Browse(browse)) = &mut up
            && let Some(uplink) = self.queues.stand_ins.post.uplink.clone()
        {
            let (id, serial) = (*id, queue.serial);
            browse.show = Box::new(move |loaded| {
                let body = Body::Down(Down::Shown(id, loaded));
                uplink(Outgoing::Letters(node, vec![Letter { serial, session, body }]));
            });
        }
        let (is_offer, now) = (matches!(up, Up::Offer { .. }), self.queues.outbox.now);
        self.with_guest(session, |guest, acts| guest.hear(up, now, acts));
        if is_offer {
            let accepted = self.hosting.seats[&session].guest.accepted;
            self.with_leader(queue.slot, |leader, _| leader.accept(accepted));
            let unfenced = &mut self.hosting.unfenced;
            unfenced.extend((unfenced.last() != Some(&session)).then_some(session));
        }
        self.tell_guests();
    }

    /// Follows whatever may have ended a queue, so that no guest goes on without one.
    pub(super) fn tell_guests(&mut self) {
        let ended = self.note_ends();
        while let Some((to, event)) = self.queues.outbox.for_guests.pop_front() {
            self.with_guest(to.connection.generation, |guest, acts| guest.tell(to, event, acts));
        }
        ended.into_iter().for_each(|queue| self.turn_callers_away(queue));
    }

    pub(super) fn fence_guests(&mut self) {
        for session in take(&mut self.hosting.unfenced) {
            self.with_guest(session, Guest::fence_offers);
        }
    }

    /// The link to the node is lost.
    pub(super) fn part_with(&mut self, node: NodeId) {
        // It may have ended these, and not live to remove them from the topology.
        let mut ended = Vec::new();
        let sessions = self.hosting.services.values_mut().filter_map(|service| {
            let has_called = service.callers.remove(&node).is_some();
            ended.extend((has_called && service.has_ended).then_some(service.queue));
            service.sessions.remove(&node)
        });
        Vec::from_iter(sessions).into_iter().for_each(|session| self.close_guest(session));
        ended.into_iter().for_each(|queue| self.forget(queue));
    }

    /// Has the guests give back what they hold, and leaves their consumers uncancelled. Returns
    /// how far the queue has got with each.
    pub(super) fn evict_guests(&mut self, queue: QueueId) -> Vec<Accepted> {
        let sessions = Vec::from_iter(self.hosting.service(queue).sessions.values().copied());
        let accepted = sessions
            .iter()
            .filter_map(|it| self.hosting.seats.get(it))
            .map(|it| it.guest.accepted)
            .collect();
        self.close_steps(&sessions, &[Guest::pause, Guest::give_back]);
        self.drop_guests(queue);
        accepted
    }

    /// For a queue that is no longer served here.
    pub(super) fn drop_guests(&mut self, queue: QueueId) {
        for (node, session) in take(&mut self.hosting.service(queue).sessions) {
            letter(queue, (node, session), Down::Detached).say(&mut self.queues.stand_ins.post);
            self.hosting.seats.remove(&session);
        }
    }

    fn close_guest(&mut self, session: Session) {
        self.close_steps(&[session], &[Guest::pause, Guest::give_back, Guest::cancel]);
    }

    fn close_steps(&mut self, sessions: &[Session], steps: &[fn(&mut Guest, &mut Vec<Act>)]) {
        for step in steps {
            self.tell_guests();
            sessions.iter().for_each(|&session| self.with_guest(session, step));
        }
        self.tell_guests();
    }

    fn with_guest(&mut self, session: Session, act: impl FnOnce(&mut Guest, &mut Vec<Act>)) {
        let Some(seat) = self.hosting.seats.get_mut(&session) else { return };
        let (mut acts, &mut Seat { node, queue, served, .. }) =
            (take(&mut self.hosting.acts), &mut *seat);
        act(&mut seat.guest, &mut acts);
        if seat.guest.is_over() {
            self.hosting.seats.remove(&session);
        }
        for act in acts.drain(..) {
            match act {
                Act::Request(request) => self.queues.handle(served, request),
                // The group, and not the store, has what a leader's fence could wait for.
                Act::Fence(from, serial, _) if served != queue => {
                    self.answer_own_fence((from, serial, Patience::Room { is_persistent: false }));
                }
                Act::Fence(from, serial, patience) => {
                    self.answer_own_fence((from, serial, patience))
                }
                Act::Send(down) => self.say(queue.slot, letter(queue, (node, session), down)),
                Act::Forget => self.forget_in_cluster(served),
            }
        }
        self.hosting.acts = acts;
    }
}

fn letter(queue: QueueId, (to, session): (NodeId, Session), down: Down) -> Word {
    Word::Letter(to, Letter { serial: queue.serial, session, body: Body::Down(down) })
}
