//! Publisher confirms.

use std::collections::VecDeque;

use super::{Channel, Mode, Purpose};
use crate::{
    connection::{Broker, Env, Stage, link::Cx},
    queue::Nanos,
    routing::QueueId,
    wire::{Method, ReplyCode, Result},
};

/// A publisher that waits for each confirm sends the next within two round trips and this.
const PROMPTLY: Nanos = 300_000;
const SPARE_ENTRIES: usize = 64;

/// Unconfirmed publishes to one queue, from one read.
struct Sent {
    queue: QueueId,
    count: u32,
    at: Nanos,
    last_number: u64,
}

/// Publishes are numbered from 1, and each count is the last number in that state.
#[derive(Default)]
pub(super) struct Confirms {
    published: u64,
    fenced: u64,
    confirmed: u64,
    sent: VecDeque<Sent>,
    /// When the last confirm went out, if it was for one publish and left none unanswered.
    lone_confirm_at: Option<Nanos>,
}

impl Confirms {
    #[inline]
    pub fn are_all_fenced(&self) -> bool {
        self.published == self.fenced
    }

    /// How many have been answered, and how many not.
    pub fn counts(&self) -> (u64, u64) {
        (self.confirmed, self.published - self.confirmed)
    }

    /// Numbers the next `count` publishes, which take the current route, and returns the number
    /// of the first.
    #[inline]
    pub fn number(&mut self, count: u32, env: &Env<impl Broker>) -> u64 {
        let first = self.published + 1;
        self.published += u64::from(count);
        for &queue in &env.routes.0.queues {
            match self.sent.back_mut() {
                Some(last) if last.queue == queue && last.last_number > self.fenced => {
                    (last.count, last.last_number) = (last.count + count, self.published);
                }
                _ => self.sent.push_back(Sent {
                    queue,
                    count,
                    at: env.now,
                    last_number: self.published,
                }),
            }
        }
        first
    }

    /// Times the publishes up to `through`, which are about to be answered.
    fn time(&mut self, through: u64, cx: &mut Cx<impl Broker>) {
        let (now, timings) = (cx.env.now, &mut cx.env.tally.timings);
        let is_lone = through == self.confirmed + 1 && through == self.published;
        let last_confirm_at = std::mem::replace(&mut self.lone_confirm_at, is_lone.then_some(now));
        while let Some(sent) = self.sent.pop_front_if(|sent| sent.last_number <= through) {
            timings.add(sent.queue, Stage::Confirm, now - sent.at, sent.count);
            if let Some(since) = last_confirm_at.filter(|_| is_lone)
                && sent.at.saturating_sub(since) <= 2 * cx.link.trips.estimate().least + PROMPTLY
            {
                let habits = timings.habits(sent.queue);
                habits.lockstep_publishes += 1;
                habits.lockstep_time += now - since;
            }
        }
        if self.sent.is_empty() && self.sent.capacity() > 64 * SPARE_ENTRIES {
            self.sent.shrink_to(SPARE_ENTRIES);
        }
    }
}

impl Channel {
    pub(super) fn select_confirms(
        &mut self,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        match self.mode {
            Mode::Plain => self.mode = Mode::Confirm(Confirms::default()),
            Mode::Confirm(_) => {}
            Mode::Transaction(_) => {
                let reason = "cannot switch from tx to confirm mode";
                return Err(ReplyCode::PreconditionFailed.because(reason));
            }
        }
        self.finish(no_wait, &Method::ConfirmSelectOk, cx);
        Ok(())
    }

    /// Raises one fence for all the publishes since the last.
    pub(in crate::connection) fn fence_confirms(&mut self, cx: &mut Cx<impl Broker>) {
        if let Mode::Confirm(confirms) = &mut self.mode
            && confirms.fenced < confirms.published
        {
            confirms.fenced = confirms.published;
            let purpose = Purpose::Confirm(confirms.published);
            self.raise_fence(purpose, cx);
        }
    }

    /// Answers the publishes up to `through`. Their refusals have come ahead of the fence.
    pub(super) fn confirm(&mut self, through: u64, cx: &mut Cx<impl Broker>) {
        let Mode::Confirm(confirms) = &mut self.mode else { unreachable!("confirm mode is final") };
        confirms.time(through, cx);
        let mut next = std::mem::replace(&mut confirms.confirmed, through) + 1;
        while next <= through {
            let refused = self.refused.iter().next().cloned().unwrap_or(u64::MAX..u64::MAX);
            let is_refused = refused.start == next;
            let end = (through + 1).min(if is_refused { refused.end } else { refused.start });
            let (delivery_tag, multiple) = (end - 1, end - next > 1);
            if is_refused {
                self.refused.remove(next..end);
                cx.env.tally.counters.refused += end - next;
                self.reply(&Method::BasicNack { delivery_tag, multiple, requeue: false }, cx);
            } else {
                cx.env.tally.counters.confirmed += end - next;
                self.reply(&Method::BasicAck { delivery_tag, multiple }, cx);
            }
            next = end;
        }
    }
}
