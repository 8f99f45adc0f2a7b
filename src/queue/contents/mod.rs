//! A queue's messages, and the order in which they leave it.

mod expiry;
mod limits;
pub(super) mod returns;
mod undeliverable;
mod weighing;

use std::{mem::take, sync::Arc};

use super::{
    Backlog, Cause, Errand, Host, Kind, Label, Lane, Marks, NEVER, Nanos, Paging, Reason, Run,
    Settings, Taken,
    lanes::{FIRST_SIDE_LANE, Lanes, lane_of},
};
use crate::{routing::QueueId, wire::Message};
use weighing::Unweighed;

/// A quorum queue's lanes, above that of the normal messages.
const HIGH_LANE: Lane = 1;
const RETURNED_LANE: Lane = 2;
/// In a quorum queue, priorities from this one on are high, and so many of those go out for
/// each normal message.
const HIGH_PRIORITY: u8 = 5;
const HIGH_SHARE: u32 = 2;

pub(super) struct Contents {
    pub queue: QueueId,
    pub settings: Arc<Settings>,
    /// Whether the settings have no bearing on which message leaves next.
    is_plain: bool,
    pub lanes: Lanes,
    /// Of the messages that are ready.
    len: u64,
    body_bytes: i64,
    unweighed: Option<Box<Unweighed>>,
    /// High-priority messages since the last normal one.
    high_streak: u32,
    /// While this is set, the messages have just arrived and may go to a waiting consumer
    /// whatever the limits and their time to live.
    pub are_fresh: bool,
    /// Whether the last messages that were first had to be dropped, and so the next may have to.
    is_dropping: bool,
    /// When the first message expires. It stays known while that is paged out.
    first_expires_at: Option<Nanos>,
    /// Of the first message when that was last in memory.
    first_published_at: Nanos,
    /// When to try the dead letters again that had no route.
    retry_at: Nanos,
    /// How many of those the forwarder has at present.
    retried: u64,
    /// Whether it waits for its turn at the forwarder, and so cannot tell what to deliver.
    pub is_held: bool,
    /// Whether it has made dead letters since this was last reset.
    pub has_buried: bool,
}

impl Contents {
    pub fn new(queue: QueueId, settings: Arc<Settings>, offset: u64, backlogs: &[Backlog]) -> Self {
        let lanes = Lanes::new(offset, backlogs);
        let ready = || backlogs.iter().filter(|it| lane_of(it.first_position) < FIRST_SIDE_LANE);
        Self {
            queue,
            is_plain: is_plain(&settings, &lanes),
            settings,
            lanes,
            len: ready().map(|it| it.count).sum(),
            body_bytes: ready().filter_map(|it| it.body_bytes).sum::<u64>() as i64,
            unweighed: Unweighed::of(ready()),
            high_streak: 0,
            are_fresh: false,
            is_dropping: false,
            first_expires_at: None,
            first_published_at: NEVER,
            retry_at: 0,
            retried: 0,
            is_held: false,
            has_buried: false,
        }
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        (self.is_plain, self.first_expires_at) = (is_plain(&settings, &self.lanes), None);
        self.settings = settings;
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether a run can simply wait for the next deal, with no limit or deadline in between.
    #[inline]
    pub fn is_patient(&self, run: &Run) -> bool {
        !run.marks.contains(Marks::EXPIRING)
            && (self.is_plain
                || !(self.settings.has_limit() || self.settings.message_ttl.is_some()))
    }

    /// Whether a run that it took in would be the next to leave, and at once.
    #[inline]
    pub fn is_clear(&self) -> bool {
        self.is_plain && self.len == 0 && !self.is_held
    }

    /// While it is clear, the same as pushing a run and taking all of it.
    #[inline(always)]
    pub fn pass(&mut self, run: Run, host: &mut impl Host) -> Taken {
        self.lanes.first.pass(run, &mut |paging| host.page(self.queue, paging))
    }

    #[inline(always)]
    pub fn push(&mut self, run: Run, host: &mut impl Host) {
        if self.is_plain {
            self.count_in(0, &run);
            self.lanes.first.push(run, &mut |paging| host.page(self.queue, paging));
        } else if run.marks.contains(Marks::PRIORITIZED) {
            self.push_by_priority(run, host);
        } else {
            self.push_to(0, run, host);
        }
    }

    /// Puts messages back in their place.
    pub fn restore(&mut self, taken: Taken) {
        let lane = lane_of(taken.position);
        self.count_in(lane, &taken.run);
        self.lanes.get_mut(lane).requeue(taken);
    }

    /// Drops what has expired or overflowed, and gives the run that is then first. `None` also
    /// while that is on disk, or the queue is held.
    #[inline(always)]
    pub fn next(&mut self, host: &mut impl Host) -> Option<&Run> {
        if self.len == 0 {
            return None;
        }
        if self.is_plain && !self.lanes.first.front()?.marks.contains(Marks::EXPIRING) {
            return self.lanes.first.front().filter(|_| !self.is_held);
        }
        self.cull(host);
        self.front().filter(|_| !self.is_held)
    }

    /// How many of the first `count` messages of the next run may leave together.
    #[inline]
    pub fn deliverable(&self, count: u32, now: Nanos) -> u32 {
        let is_timeless = |run: &Run| !run.marks.contains(Marks::EXPIRING);
        if count == 1 || self.are_fresh || (self.is_plain && self.front().is_some_and(is_timeless))
        {
            return count;
        }
        let count = match self.next_lane() {
            lane if self.settings.kind != Kind::Quorum || lane > HIGH_LANE => count,
            0 if self.lanes.len_of(HIGH_LANE) > 0 => 1,
            HIGH_LANE if self.is_overtaking() => count.min(HIGH_SHARE - self.high_streak),
            _ => count,
        };
        self.count_first(count, |expires_at| now < expires_at)
    }

    /// Takes `count` messages, at least one and at most all, of the next run.
    #[inline]
    pub fn take(&mut self, count: u32) -> Taken {
        self.len -= u64::from(count);
        (self.first_expires_at, self.is_dropping) = (None, false);
        let taken =
            if self.is_plain { self.lanes.first.take(count) } else { self.take_in_turn(count) };
        self.body_bytes -= i64::from(taken.run.body_bytes);
        taken
    }

    fn take_in_turn(&mut self, count: u32) -> Taken {
        let lane = self.next_lane();
        match lane {
            0 => self.high_streak = 0,
            HIGH_LANE => self.high_streak = HIGH_SHARE.min(self.high_streak + count),
            _ => {}
        }
        let mut taken = self.lanes.get_mut(lane).take(count);
        taken.redelivered |= taken.run.marks.contains(Marks::RETURNED);
        taken
    }

    /// The first run, unless it is on disk.
    #[inline]
    pub fn front(&self) -> Option<&Run> {
        self.lanes.get(self.next_lane())?.front()
    }

    #[inline]
    pub fn next_lane(&self) -> Lane {
        if self.is_plain {
            return 0;
        }
        match self.lanes.highest() {
            HIGH_LANE if self.high_streak == HIGH_SHARE && self.is_overtaking() => 0,
            lane => lane,
        }
    }

    /// Dead letters that are bound for this queue, or from it, stay.
    pub fn purge(&mut self, host: &mut impl Host) {
        (self.len, self.body_bytes, self.unweighed) = (0, 0, None);
        for (_, ready) in self.lanes.iter_mut().filter(|&(lane, _)| lane < FIRST_SIDE_LANE) {
            ready.purge(&mut |paging| host.page(self.queue, paging));
        }
    }

    /// Makes dead letters of messages that have left, if they have anywhere to go.
    pub fn bury(&mut self, taken: Taken, reason: Reason, host: &mut impl Host) {
        self.has_buried = self.settings.outlet.is_some();
        self.forward(taken, Cause::Death(reason), host);
    }

    pub fn forward(&self, taken: Taken, cause: Cause, host: &mut impl Host) {
        match self.settings.outlet.clone() {
            Some(to) => host.forward(Errand::Forward { from: self.queue, to, taken, cause }),
            None if taken.run.persistent => {
                host.page(self.queue, Paging::Release(taken.positions()));
            }
            None => {}
        }
    }

    /// Whether it may use its outlet now. If not, it is held until its turn comes.
    pub fn may_forward(&mut self, host: &mut impl Host) -> bool {
        self.is_held =
            self.is_held || (self.settings.outlet.is_some() && !host.ask_turn(self.queue));
        !self.is_held
    }

    /// For messages that have been pushed anew. Only then, so that the log has each at all times.
    pub fn supersede(&self, taken: &Taken, host: &mut impl Host) {
        if taken.run.persistent {
            host.page(self.queue, Paging::Supersede(taken.positions()));
        }
    }

    /// Whether a quorum queue's next high-priority message came after its next normal one.
    fn is_overtaking(&self) -> bool {
        let since = |lane| Some(self.lanes.get(lane)?.front()?.published_at);
        self.settings.kind == Kind::Quorum
            && self.lanes.first.len() > 0
            && since(HIGH_LANE).zip(since(0)).is_none_or(|(high, normal)| high >= normal)
    }

    fn push_by_priority(&mut self, run: Run, host: &mut impl Host) {
        let (kind, highest) = (self.settings.kind, self.settings.max_priority);
        if (kind, highest) == (Kind::Classic, 0) {
            return self.push_to(0, run, host);
        }
        let lane_for = |message: &Message<'_>| match message.properties().priority.unwrap_or(0) {
            priority if kind == Kind::Quorum => Lane::from(priority >= HIGH_PRIORITY),
            priority => priority.min(highest).into(),
        };
        let first = lane_for(&Message::first(&run.frames));
        if run.messages().skip(1).all(|message| lane_for(&message) == first) {
            return self.push_to(first, run, host);
        }
        let mut piles = take(host.piles());
        let push = &mut |lane, run| self.push_to(lane, run, host);
        for (index, message) in (0..).zip(run.messages()) {
            // So that `is_overtaking` can tell which pile began first.
            let published_at = run.published_at.saturating_add(index);
            let label = Label { published_at, ..Label::one_of(&run, &message) };
            piles.add(lane_for(&message), message.frames(), label, push);
        }
        piles.flush(push);
        *host.piles() = piles;
    }

    fn push_to(&mut self, lane: Lane, run: Run, host: &mut impl Host) {
        self.count_in(lane, &run);
        self.lanes.get_mut(lane).push(run, &mut |paging| host.page(self.queue, paging));
    }

    #[inline]
    fn count_in(&mut self, lane: Lane, run: &Run) {
        if lane < FIRST_SIDE_LANE {
            self.len += u64::from(run.count);
            self.body_bytes += i64::from(run.body_bytes);
        }
    }
}

fn is_plain(settings: &Settings, lanes: &Lanes) -> bool {
    lanes.is_single()
        && (settings.kind, settings.max_priority) == (Kind::Classic, 0)
        && settings.message_ttl.is_none()
        && !settings.has_limit()
}
