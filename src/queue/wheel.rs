//! The waiting room of a delaying exchange: a hierarchical timing wheel whose slots are lanes, so
//! that any number of messages can wait on disk. A message's note is the millisecond it is due.
//!
//! A slot of level `n` spans 64ⁿ ms. When its time comes its messages are dealt to lower levels,
//! unless they came in order, as those with one delay do; then they leave straight from there.

use std::{cmp::Reverse, mem::take};

use super::{
    Cause, Host, Label, Lane, MAX_MILLIS, MILLISECOND, NEVER, Nanos, Piles, Run, Taken,
    contents::Contents,
};
use crate::{
    routing::{DELAY, delay_millis},
    wire::{Message, Value},
};

const SLOT_BITS: u32 = 6;
const SLOTS: u64 = 1 << SLOT_BITS;
/// Enough for the year 2109.
const LEVELS: u32 = 7;
/// Having dealt out this much, the wheel lets its shard get on with other work.
const BUDGET_BYTES: usize = 1 << 20;

type Millis = u64;

#[derive(Clone, Copy)]
struct Slot {
    /// Nothing in it is due before this.
    ripe_at: Millis,
    /// The latest that anything is due, while all are in order.
    sorted_until: Option<Millis>,
}

const EMPTY: Slot = Slot { ripe_at: Millis::MAX, sorted_until: Some(0) };

pub(super) struct Wheel {
    /// All that was due before this has left.
    time: Millis,
    /// When `time` last moved on.
    moved_at: Millis,
    slots: Vec<Slot>,
    /// Lanes from before a restart, whose first message has to tell their time.
    unknown: Vec<Lane>,
    /// The lane that it cannot go on without.
    awaited: Option<Lane>,
}

impl Wheel {
    pub fn new(contents: &Contents) -> Self {
        let stored = contents.lanes.iter().filter(|(_, ready)| ready.len() > 0);
        let slots = vec![EMPTY; (SLOTS * u64::from(LEVELS)) as usize];
        let unknown = stored.map(|it| it.0).filter(|&it| usize::from(it) < slots.len()).collect();
        Self { time: 0, moved_at: 0, slots, unknown, awaited: None }
    }

    /// Whether a lane's first messages are needed, and whether that is only for a glance.
    pub fn wants(&self, lane: Lane) -> (bool, bool) {
        let is_unknown = self.unknown.contains(&lane);
        (is_unknown || self.awaited == Some(lane), is_unknown)
    }

    pub fn awaits_disk(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn add(&mut self, run: &Run, contents: &mut Contents, host: &mut impl Host) {
        let now = host.now() / MILLISECOND;
        if self.unknown.is_empty() && self.slots.iter().all(|slot| slot.ripe_at > now) {
            self.time = now;
        }
        let (mut piles, mut frames) = (take(host.piles()), Vec::new());
        let published_at = run.published_at.div_ceil(MILLISECOND);
        // A slot that is being dealt out may hold earlier messages of the same millisecond, which
        // these must not overtake. Later ones go past it, or it might never become empty.
        let unfinished = self.unfinished_lane().filter(|_| published_at <= self.moved_at);
        for message in run.messages() {
            let delay = delay_millis(message.headers()).unwrap_or(0).min(MAX_MILLIS as i64);
            // Consumers expect it negated, which also keeps it from being delayed twice.
            let waited = i32::try_from(-delay).map_or(Value::I64(-delay), Value::I32);
            frames.clear();
            message.put_with_header(DELAY, Some(waited), &mut frames);
            let due = published_at + delay as Millis;
            Message::set_note(&mut frames, due);
            let covers = |&lane: &Lane| slot_start(lane, due) <= slot_start(lane, self.time);
            let lane = unfinished.filter(covers).unwrap_or_else(|| self.enter(due));
            pile(lane, &frames, run, &mut piles, contents, host);
        }
        finish(piles, contents, host);
    }

    /// Forwards what is due, and returns when to be called again.
    pub fn turn(&mut self, contents: &mut Contents, host: &mut impl Host) -> Nanos {
        self.unknown.retain(|&lane| {
            let first = contents.lanes.get_mut(lane).front().map(|run| Message::first(&run.frames));
            let Some(due) = first.map(|message| message.note()) else { return true };
            let slot = &mut self.slots[usize::from(lane)];
            *slot = Slot { ripe_at: slot.ripe_at.min(next_start(lane, due)), sorted_until: None };
            false
        });
        let (now, mut budget) = (host.now() / MILLISECOND, BUDGET_BYTES);
        self.awaited = None;
        while self.unknown.is_empty() && !contents.is_held {
            let ((ripe_at, Reverse(lane)), second) = self.earliest();
            if ripe_at > now || budget == 0 {
                return ripe_at.saturating_mul(MILLISECOND);
            }
            if self.time < ripe_at {
                (self.time, self.moved_at) = (ripe_at, host.now().div_ceil(MILLISECOND));
            }
            if contents.lanes.get_mut(lane).front().is_none() {
                self.awaited = Some(lane);
                break;
            }
            if !contents.may_forward(host) {
                break;
            } else if self.slots[usize::from(lane)].sorted_until.is_some() {
                // What is due at the same time in a higher lane came earlier.
                self.send_due(lane, second.saturating_sub(1).clamp(ripe_at, now), contents, host);
            } else {
                self.deal_down(lane, &mut budget, contents, host);
            }
            if contents.lanes.len_of(lane) == 0 {
                self.slots[usize::from(lane)] = EMPTY;
            }
        }
        NEVER
    }

    /// The lane whose time has come, and which is not in order.
    fn unfinished_lane(&self) -> Option<Lane> {
        (1..LEVELS).rev().map(|level| lane_at(level, self.time)).find(|&lane| {
            let slot = &self.slots[usize::from(lane)];
            slot.sorted_until.is_none() && slot.ripe_at <= self.time
        })
    }

    /// The slot that is next, and the time of the one after.
    fn earliest(&self) -> ((Millis, Reverse<Lane>), Millis) {
        let (mut first, mut second) = ((Millis::MAX, Reverse(0)), Millis::MAX);
        for (lane, slot) in (0..).zip(&self.slots) {
            second = second.min(slot.ripe_at.max(first.0));
            first = first.min((slot.ripe_at, Reverse(lane)));
        }
        (first, second)
    }

    fn send_due(&mut self, lane: Lane, by: Millis, contents: &mut Contents, host: &mut impl Host) {
        let ready = contents.lanes.get_mut(lane);
        let run = ready.front().expect("it is in memory");
        match run.messages().take_while(|message| message.note() <= by).count() {
            0 => self.slots[usize::from(lane)].ripe_at = Message::first(&run.frames).note(),
            count => {
                let taken = ready.take(count as u32);
                contents.forward(taken, Cause::Due, host);
            }
        }
    }

    fn deal_down(
        &mut self,
        lane: Lane,
        budget: &mut usize,
        contents: &mut Contents,
        host: &mut impl Host,
    ) {
        let (mut piles, mut moved, time) = (take(host.piles()), Vec::<Taken>::new(), self.time);
        while let Some(count) = contents.lanes.get_mut(lane).front().map(|run| run.count)
            && *budget > 0
        {
            let taken = contents.lanes.get_mut(lane).take(count);
            *budget = budget.saturating_sub(taken.run.weight());
            for (is_due, taken) in taken.stretches(|message| message.note() <= time) {
                if is_due {
                    contents.forward(taken, Cause::Due, host);
                    continue;
                }
                for message in taken.run.messages() {
                    let lane = self.enter(message.note());
                    pile(lane, message.frames(), &taken.run, &mut piles, contents, host);
                }
                moved.push(taken);
            }
        }
        finish(piles, contents, host);
        moved.iter().for_each(|taken| contents.supersede(taken, host));
    }

    /// Books a message into the slot for the highest digit in which its time differs.
    fn enter(&mut self, due: Millis) -> Lane {
        let due = due.max(self.time);
        let lane = lane_at((((due ^ self.time) | 1).ilog2() / SLOT_BITS).min(LEVELS - 1), due);
        let slot = &mut self.slots[usize::from(lane)];
        slot.sorted_until = slot.sorted_until.filter(|&until| until <= due).map(|_| due);
        slot.ripe_at = slot.ripe_at.min(slot.sorted_until.unwrap_or(slot_start(lane, due)));
        lane
    }
}

fn lane_at(level: u32, due: Millis) -> Lane {
    (u64::from(level) * SLOTS + (due >> (level * SLOT_BITS)) % SLOTS) as Lane
}

fn slot_start(lane: Lane, due: Millis) -> Millis {
    let shift = u64::from(lane) / SLOTS * u64::from(SLOT_BITS);
    due >> shift << shift
}

/// The first start of the slot that does not end before `due`. A message that came too late for
/// its own slot is in a later one.
fn next_start(lane: Lane, due: Millis) -> Millis {
    let shift = u64::from(lane) / SLOTS * u64::from(SLOT_BITS);
    slot_start(lane, due) + ((u64::from(lane).wrapping_sub(due >> shift) % SLOTS) << shift)
}

/// `frames` are those of a message of `run`.
fn pile(
    lane: Lane,
    frames: &[u8],
    run: &Run,
    piles: &mut Piles<Lane>,
    contents: &mut Contents,
    host: &mut impl Host,
) {
    piles.add(lane, frames, Label::one_of(run, &Message::first(frames)), &mut |lane, run| {
        push(lane, run, contents, host)
    });
}

fn push(lane: Lane, run: Run, contents: &mut Contents, host: &mut impl Host) {
    contents.lanes.get_mut(lane).push(run, &mut |paging| host.page(contents.queue, paging));
}

fn finish(mut piles: Piles<Lane>, contents: &mut Contents, host: &mut impl Host) {
    piles.flush(&mut |lane, run| push(lane, run, contents, host));
    *host.piles() = piles;
}
