//! Takes a queue's place for the channels of a node that does not simply have it. Every call gets
//! its one reply and every offer its verdict, even while no node serves the queue.

mod calls;
mod consumers;
mod offers;
mod sessions;

use std::{collections::BTreeMap, ops::Range};

use super::{
    Body, Down, Letter, Post, Session, Up,
    letter::{CallId, Settlement},
    replication::Reign,
};
use crate::{
    queue::{
        Call, ChannelId, Handover, Host, Loaded, Nanos, Notice, Reply, Request, Run, Sender, Taken,
        lane_start,
    },
    routing::{NodeId, QueueId},
    wire::Error,
};
use consumers::Consumer;
use offers::Offers;
pub use sessions::GONE_AFTER;

/// Beyond the positions that channels may hold of a queue that was on this shard before.
const FIRST_TICKET: u64 = lane_start(1023);

/// Where a queue may be served.
pub struct Hosts {
    pub nodes: Vec<NodeId>,
    /// Whether it outlives the loss of the node that serves it.
    pub is_replicated: bool,
    /// What a call fails with while none serves it.
    pub absence: Error,
}

struct Attachment {
    node: NodeId,
    session: Session,
    reign: Reign,
    /// What the channels know the session's first delivery as.
    first_ticket: u64,
}

enum State {
    /// Nothing has been asked of the queue since the start, or since its node was lost.
    Unused,
    Seeking {
        until: Nanos,
    },
    /// It refuses what it can, and goes on seeking.
    Forlorn,
    Attached(Attachment),
}

/// What a stand-in works with.
pub struct Cx<'a, H> {
    pub post: &'a mut Post,
    pub host: &'a mut H,
    /// Gets the keys of fences, once for each offer that they no longer wait for.
    pub freed: &'a mut Vec<usize>,
}

pub struct StandIn {
    pub queue: QueueId,
    id: u64,
    hosts: Hosts,
    /// Whether the queue refuses messages when it is full.
    pub may_refuse: bool,
    state: State,
    /// Then offers wait to be deleted with the queue, and are refused if that takes long.
    has_ended: bool,
    offers: Offers,
    calls: BTreeMap<CallId, (ChannelId, Call)>,
    shows: BTreeMap<CallId, Box<dyn FnOnce(Loaded) + Send>>,
    consumers: BTreeMap<CallId, Consumer>,
    last_call: CallId,
    next_ticket: u64,
}

impl StandIn {
    pub fn new(queue: QueueId, hosts: Hosts, may_refuse: bool) -> Self {
        Self {
            queue,
            id: rand::random(),
            hosts,
            may_refuse,
            state: State::Unused,
            has_ended: false,
            offers: Offers::default(),
            calls: BTreeMap::new(),
            shows: BTreeMap::new(),
            consumers: BTreeMap::new(),
            last_call: 0,
            next_ticket: FIRST_TICKET,
        }
    }

    pub fn of_ended(queue: QueueId, hosts: Hosts) -> Self {
        Self { has_ended: true, ..Self::new(queue, hosts, false) }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Goes on with those who used the queue while it was on this shard.
    pub(super) fn take_over(&mut self, handover: Handover, cx: &mut Cx<impl Host>) {
        self.adopt_consumers(handover.consumers);
        for (from, no_ack) in handover.getters {
            self.call(from, Call::Get { no_ack }, cx);
        }
        self.seek(cx);
    }

    pub(super) fn is_seeking(&self) -> bool {
        matches!(self.state, State::Seeking { .. } | State::Forlorn)
    }

    /// The bytes of its offers, and how many of those are on their way.
    pub(super) fn load(&self) -> (usize, usize) {
        (self.offers.bytes, self.attachment().map_or(0, |_| self.offers.bytes))
    }

    /// Returns the number of an offer that its channel's next fence has to wait for.
    pub(super) fn handle(
        &mut self,
        request: Request,
        cx: &mut Cx<impl Host>,
    ) -> Option<(ChannelId, u64)> {
        if matches!(self.state, State::Unused) {
            self.seek(cx);
        }
        match request {
            Request::Publish(run) => _ = self.offer(Some(run), None, cx),
            Request::Offer(run, sender) => {
                let number = self.offer(Some(run), Some(sender), cx);
                return sender.channel().map(|id| (id, number));
            }
            Request::Await(id, sender, ticket) => {
                if !self.has_ended && ticket.is_some_and(|it| self.in_session(it).is_none()) {
                    cx.host.notify(id, Notice::Refused(0..1));
                }
                return Some((id, self.offer(None, Some(sender), cx)));
            }
            Request::Release(tickets) => self.settle(tickets, Settlement::Release, cx),
            Request::Requeue(taken) => self.give_back(taken, Settlement::Requeue, cx),
            Request::Restore(taken) => self.give_back(taken, Settlement::Restore, cx),
            Request::Reject(taken) | Request::Retain(taken, _) => {
                self.give_back(taken, Settlement::Reject, cx);
            }
            // The guest can tell from what is settled.
            Request::Settle { .. } => {}
            Request::Credit { .. }
            | Request::Prefetch { .. }
            | Request::Share { .. }
            | Request::Resume { .. } => self.change_consumer(request, cx),
            Request::Call { from, call } => self.call(from, call, cx),
        }
        None
    }

    /// Returns false if the offer has had its verdict.
    pub(super) fn add_fence(&mut self, number: u64, key: usize) -> bool {
        self.offers.add_fence(number, key)
    }

    pub(super) fn hear(
        &mut self,
        from: NodeId,
        session: Session,
        down: Down,
        cx: &mut Cx<impl Host>,
    ) {
        let is_current =
            self.attachment().is_some_and(|it| (it.node, it.session) == (from, session));
        match down {
            Down::Attached { reign, accepted } => {
                if self.attachment().is_none_or(|it| it.reign <= reign) {
                    let attachment =
                        Attachment { node: from, session, reign, first_ticket: self.next_ticket };
                    self.attach(attachment, accepted, cx);
                }
            }
            Down::Ended => self.end(cx),
            _ if !is_current => {}
            Down::Detached => self.lose(true, cx),
            Down::Done(end) => self.offers.finish_below(end, cx),
            Down::Shown(id, loaded) => {
                self.shows.remove(&id).into_iter().next().map_or((), |show| show(loaded))
            }
            Down::Notice(_, Notice::Refused(numbers)) => self.offers.refuse(numbers, cx.host),
            Down::Notice(id, Notice::Reply(reply)) => self.replied(id, reply, cx),
            Down::Notice(id, notice) => self.tell_consumer(id, notice, cx),
        }
    }

    pub(super) fn peer_changed(&mut self, node: NodeId, cx: &mut Cx<impl Host>) {
        if cx.post.reaches(node) {
            if self.hosts.nodes.contains(&node) {
                self.ask_hosts(cx);
            }
        } else if self.attachment().is_some_and(|it| it.node == node) {
            self.lose(self.hosts.is_replicated, cx);
        } else if self.is_hopeless(cx.post) {
            // A restart of its node would bring the queue back.
            self.has_ended = false;
            self.give_up(cx);
        }
    }

    pub(super) fn set_hosts(&mut self, hosts: Hosts, cx: &mut Cx<impl Host>) {
        self.hosts = hosts;
        self.ask_hosts(cx);
    }

    /// For one that is seeking. A node may have been asked before it knew of the queue.
    pub(super) fn retry(&mut self, cx: &mut Cx<impl Host>) {
        self.ask_hosts(cx);
        if matches!(self.state, State::Seeking { until } if until <= cx.host.now()) {
            self.give_up(cx);
        }
    }

    /// The queue has left the topology, or has come to be on this shard.
    pub(super) fn close(&mut self, cx: &mut Cx<impl Host>) {
        if self.attachment().is_none() && !self.has_ended {
            self.offers.fail(false, cx);
        }
        // Its messages were deleted, and not lost.
        self.offers.finish_below(u64::MAX, cx);
        self.dismiss(cx);
        self.state = State::Unused;
    }

    /// Tells all who depend on the queue that it is gone.
    fn dismiss(&mut self, cx: &mut Cx<impl Host>) {
        self.consumers.values_mut().for_each(|consumer| consumer.end_turn(cx.host));
        self.fail_calls(|_| Some(Reply::Gone), cx);
        self.drop_consumers(true, || Reply::Gone, cx);
    }

    fn attachment(&self) -> Option<&Attachment> {
        if let State::Attached(attachment) = &self.state { Some(attachment) } else { None }
    }

    fn send(&self, up: Up, post: &mut Post) {
        if let Some(&Attachment { node, session, .. }) = self.attachment() {
            post.send(node, Letter { serial: self.queue.serial, session, body: Body::Up(up) });
        }
    }

    fn offer(&mut self, run: Option<Run>, sender: Option<Sender>, cx: &mut Cx<impl Host>) -> u64 {
        let (number, offer) = self.offers.add(run, sender);
        self.send(offer, cx.post);
        if matches!(self.state, State::Forlorn) {
            self.offers.fail_last(cx);
        }
        number
    }

    /// Gives a delivery its tickets. A channel says which it has settled only of persistent ones.
    fn admit(&mut self, mut taken: Taken) -> Taken {
        taken.position += self.attachment().expect("it has come in a session").first_ticket;
        (taken.run.persistent, self.next_ticket) = (true, taken.positions().end);
        taken
    }

    fn give_back(&mut self, taken: Taken, how: Settlement, cx: &mut Cx<impl Host>) {
        if taken.run.persistent {
            return self.settle(taken.positions(), how, cx);
        }
        // From when the queue was on this shard, and the only copy.
        self.offer(Some(taken.run), Some(Sender::Patient), cx);
    }

    fn settle(&mut self, tickets: Range<u64>, how: Settlement, cx: &mut Cx<impl Host>) {
        if let Some((start, end)) = self.in_session(tickets.start).zip(self.in_session(tickets.end))
        {
            self.send(Up::Settle(start..end, how), cx.post);
        }
    }

    /// The guest's number for a ticket. What an earlier session has delivered has none, and is back
    /// in the queue already.
    fn in_session(&self, ticket: u64) -> Option<u64> {
        ticket.checked_sub(self.attachment()?.first_ticket)
    }
}
