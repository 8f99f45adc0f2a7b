//! One queue: its waiting messages and its consumers.
//!
//! A message is in one place at a time. Once delivered it belongs to the channel, which either
//! drops it on an ack or sends it back with its position.

mod arrears;
mod browse;
mod calls;
mod consumers;
mod contents;
mod death;
mod handover;
mod intake;
mod lanes;
mod marks;
mod paging;
mod piles;
mod prefetch;
mod protocol;
mod ready;
mod report;
mod requeued;
mod round;
mod run;
mod settings;
mod span;
mod stalls;
mod time;
mod wheel;

use std::{collections::VecDeque, sync::Arc};

use crate::{routing::QueueId, wire::Error};
use arrears::Arrears;
pub use browse::Browse;
use consumers::{Consumers, State};
use contents::{Contents, returns};
pub use death::{Death, Reason, cycle_queues};
pub use handover::{Handover, Tenant};
pub use lanes::{Lane, are_positions, lane_of, lane_start};
pub use marks::Marks;
pub use paging::{Backlog, LEAST_PAGE_BYTES, Loaded, PageSizes, Paging};
pub use piles::{Label, Piles};
pub use prefetch::ChannelPrefetch;
pub use protocol::*;
use ready::Ready;
pub use report::{QueueCounters, QueueReport, Server};
pub use run::{PASSING_WASTE, Run, STAYING_WASTE, Taken};
pub use settings::{Kind, Outlet, Overflow, Settings, ack_timeout_millis};
pub use span::Span;
use stalls::StallClock;
pub use stalls::{Stall, Stalls};
pub use time::{MAX_MILLIS, MILLISECOND, NEVER, Nanos, SECOND};
use wheel::Wheel;

const NEXT_IN_LINE: u64 = 8;

pub struct Queue {
    contents: Contents,
    consumers: Consumers,
    auto_delete: bool,
    /// Only a waiting room has one.
    wheel: Option<Box<Wheel>>,
    /// Channels whose `basic.get` waits for the disk or the forwarder, each with its `no_ack`.
    getters: VecDeque<(ChannelId, bool)>,
    /// Why the first paged message cannot be read. Publishes still join the queue behind it.
    damage: Option<Error>,
    /// `None` if it has been used since the last dispatch.
    unused_since: Option<Nanos>,
    used_at: Nanos,
    counters: QueueCounters,
    stalls: StallClock,
    arrears: Arrears,
}

/// What a request has done to a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Fate {
    Lives,
    /// It lives, and a dispatch would find nothing new to do.
    Rests,
    Ended,
}

impl Queue {
    /// Each lane numbers new messages from `first_position` on.
    pub fn new(
        id: QueueId,
        settings: Arc<Settings>,
        auto_delete: bool,
        first_position: u64,
        backlogs: &[Backlog],
    ) -> Self {
        let contents = Contents::new(id, settings, first_position, backlogs);
        let is_waiting_room = contents.settings.kind == Kind::WaitingRoom;
        Self {
            consumers: Consumers::new(&contents.settings),
            wheel: is_waiting_room.then(|| Box::new(Wheel::new(&contents))),
            contents,
            auto_delete,
            getters: VecDeque::new(),
            damage: None,
            unused_since: None,
            used_at: 0,
            stalls: StallClock::default(),
            arrears: Arrears::default(),
            counters: QueueCounters::default(),
        }
    }

    /// The memory that [`Self::page_out`] could free.
    #[inline]
    pub fn weight(&self) -> usize {
        self.contents.lanes.weight()
    }

    /// Whether all that it holds is next in line for a consumer, however large that is.
    #[inline]
    pub fn is_passing_on(&self) -> bool {
        self.contents.len() <= NEXT_IN_LINE && self.consumers.len() > 0
    }

    #[inline]
    pub fn paged_lanes(&self) -> usize {
        self.contents.lanes.paged_count()
    }

    #[inline]
    pub fn id(&self) -> QueueId {
        self.contents.queue
    }

    fn is_waiting_room(&self) -> bool {
        self.wheel.is_some()
    }

    /// Takes a request. The caller runs [`Self::dispatch`] after a batch of them, so that all
    /// that a channel gives back at once is in order again before any of it goes out.
    #[inline(always)]
    pub fn handle(&mut self, request: Request, host: &mut impl Host) -> Fate {
        self.used_at = host.now();
        match request {
            Request::Publish(run) => return self.publish(run, None, host),
            Request::Offer(run, sender) => return self.publish(run, Some(sender), host),
            Request::Await(..) => return Fate::Rests,
            Request::Release(positions) => self.contents.release(positions, host),
            Request::Requeue(taken) => self.contents.take_back(taken, host),
            Request::Restore(taken) => self.contents.restore(taken),
            Request::Reject(taken) => {
                self.contents.bury(taken, Reason::Rejected, host);
                // Its consumers must not reject faster than the dead letters can be stored.
                self.contents.may_forward(host);
            }
            Request::Retain(taken, reason) => self.contents.retain(taken, reason, host),
            Request::Settle { consumer, count, acked } => {
                self.counters.acked += u64::from(acked);
                self.counters.settled += u64::from(count);
                if let Some(consumer) = consumer {
                    let is_new_batch = self.consumers.settle(consumer, count, host.now());
                    self.stalls.note_settled(count, is_new_batch);
                }
                if self.contents.len() == 0 {
                    return Fate::Rests;
                }
            }
            Request::Credit { consumer, bytes } => {
                self.consumers.update(consumer, |it| it.credit_bytes += i64::from(bytes));
            }
            Request::Prefetch { consumer, limit } => {
                self.consumers.update(consumer, |it| it.terms.prefetch = limit);
            }
            Request::Share { consumer, prefetch } => {
                self.consumers.update(consumer, |it| it.terms.channel_prefetch = Some(prefetch));
            }
            Request::Resume { consumer } => {
                let channel = self.consumers.set_state(consumer, State::Active);
                self.deal(host);
                host.notify(channel, Notice::Resumed);
            }
            Request::Call { from, call } => return self.answer(from, call, host),
        }
        Fate::Lives
    }

    /// Delivers what its consumers have room for, drops what it must, and asks the disk for more.
    /// Returns when it has to be called again at the latest, or `None` if its lease has run out.
    #[inline]
    pub fn dispatch(&mut self, sizes: PageSizes, host: &mut impl Host) -> Option<Nanos> {
        if self.wheel.is_some() {
            return Some(self.turn_wheel(sizes, host));
        }
        if !self.getters.is_empty() {
            self.answer_getters(host);
        }
        self.deal(host);
        let (now, mut retry_at) = (host.now(), NEVER);
        if !self.contents.lanes.is_single() {
            while self.contents.admit_from_lobby(host) {
                self.deal(host);
            }
            retry_at = self.contents.retry(host);
        }
        self.stalls.note(self.stall(), now);
        let expiry = self.contents.first_expiry(now);
        if self.paged_lanes() > 0 {
            self.turn_pages(expiry.is_none(), sizes, host);
        } else {
            self.arrears.set_behind(false);
        }
        let mut lease_end = NEVER;
        if self.consumers.len() == 0
            && self.getters.is_empty()
            && let Some(lease) = self.contents.settings.expires
        {
            lease_end = *self.unused_since.get_or_insert(now) + lease;
        }
        (now < lease_end).then_some(lease_end.min(retry_at).min(expiry.unwrap_or(NEVER)))
    }

    /// A policy has changed. What makes a queue's kind, lanes and succession never does.
    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.contents.reconfigure(settings);
    }

    /// It is the queue's turn at the forwarder.
    pub fn end_hold(&mut self) {
        self.contents.is_held = false;
    }

    /// Returns how much of its arrears that repays.
    pub fn page_in(&mut self, lane: Lane, loaded: Loaded) -> usize {
        let runs = loaded.as_deref().unwrap_or_default();
        let repaid = self.arrears.repay(runs.iter().map(|it| it.run.frames.len()).sum());
        self.contents.weigh_loaded(runs);
        let ready = self.contents.lanes.get_mut(lane);
        match loaded {
            Ok(runs) => ready.page_in(runs),
            Err(damage) => self.damage = ready.fail_load().then_some(damage),
        }
        repaid
    }

    pub fn weighed(&mut self, bytes: u64) {
        self.contents.weighed(bytes);
    }

    pub fn page_out(&mut self, host: &mut impl Host) {
        let id = self.id();
        for (_, ready) in self.contents.lanes.iter_mut() {
            // The head of a damaged queue is all that can still be delivered.
            ready.page_out(self.damage.is_none(), &mut |paging| host.page(id, paging));
        }
    }

    /// Tells the disk what it needs to know at a clean stop.
    pub fn prepare_stop(&self, host: &mut impl Host) {
        let lanes = self.contents.lanes.iter().filter(|(_, it)| self.id().durable && it.len() > 0);
        for (lane, ready) in lanes {
            host.page(
                self.id(),
                Paging::DeliveredBelow(ready.delivered_below.max(lane_start(lane))),
            );
        }
    }

    /// Tells all who depend on the queue that it has ended.
    pub fn dismiss(&mut self, host: &mut impl Host) {
        self.consumers.drop_all(host);
        self.getters.iter().for_each(|&(from, _)| host.notify(from, Notice::Reply(Reply::Gone)));
    }

    /// Ends the queue, with all that is stored of it.
    pub fn close(mut self, host: &mut impl Host) {
        self.dismiss(host);
        if self.id().durable || self.paged_lanes() > 0 {
            host.page(self.id(), Paging::Release(0..u64::MAX));
        }
    }

    #[inline]
    fn deal(&mut self, host: &mut impl Host) {
        self.consumers.deal(&mut self.contents, &mut self.counters, host);
    }

    /// The damage, once the queue has got as far as that.
    fn obstacle(&self) -> Option<&Error> {
        self.damage.as_ref().filter(|_| self.contents.front().is_none())
    }

    /// `needs_glance` if only the first message can tell when it expires.
    fn turn_pages(&mut self, needs_glance: bool, sizes: PageSizes, host: &mut impl Host) {
        self.contents.weigh_if_limited(host);
        if self.consumers.len() > 0 && self.obstacle().is_some() {
            self.consumers.drop_all(host);
            self.unused_since = None;
        }
        let (next, now) = (self.contents.next_lane(), host.now());
        let is_moving = self.contents.lanes.get_mut(next).is_moving;
        let has_consumers = self.consumers.len() > 0
            && (is_moving || self.consumers.has_room())
            && !(sizes.is_short_of_memory && self.consumers.are_all_hoarding());
        let is_behind = self.contents.is_behind();
        let has_takers =
            !self.contents.is_held && (has_consumers || !self.getters.is_empty() || is_behind);
        self.load(is_behind, sizes, host, |queue, lane| match lane == next {
            true => (has_takers || needs_glance, !has_takers && !is_moving),
            false => (queue.contents.wants_side_lane(lane, now), false),
        });
    }

    #[inline(never)]
    fn turn_wheel(&mut self, sizes: PageSizes, host: &mut impl Host) -> Nanos {
        let due = self.wheel.as_mut().map_or(NEVER, |wheel| wheel.turn(&mut self.contents, host));
        let is_behind = self.paged_lanes() > 0
            && (due <= host.now()
                || self.contents.is_held
                || self.wheel.as_ref().is_some_and(|wheel| wheel.awaits_disk()));
        self.load(is_behind, sizes, host, |queue, lane| {
            queue.wheel.as_ref().map(|wheel| wheel.wants(lane)).unwrap_or_default()
        });
        due
    }

    /// `wants` tells whether a paged lane is to be read, and whether a glance will do.
    fn load(
        &mut self,
        is_behind: bool,
        sizes: PageSizes,
        host: &mut impl Host,
        wants: impl Fn(&Self, Lane) -> (bool, bool),
    ) {
        self.arrears.set_behind(is_behind && self.damage.is_none());
        let (id, sizes, mut from) = (self.id(), self.arrears.enlarge(sizes), 0);
        while let Some(lane) = self.contents.lanes.first_paged_from(from) {
            let (is_wanted, is_glance) = wants(self, lane);
            let sizes =
                if is_glance { PageSizes { head: LEAST_PAGE_BYTES, ..sizes } } else { sizes };
            let disk = &mut |paging| host.page(id, paging);
            self.contents.lanes.get_mut(lane).turn_pages(
                is_wanted && self.damage.is_none(),
                sizes,
                disk,
            );
            from = lane + 1;
        }
    }
}
