//! Publisher confirms.

use super::{Channel, Mode, Purpose};
use crate::{
    connection::{Broker, link::Cx},
    wire::{Method, ReplyCode, Result},
};

/// Publishes are numbered from 1, and each count is the last number in that state.
#[derive(Default)]
pub(super) struct Confirms {
    published: u64,
    fenced: u64,
    confirmed: u64,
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

    /// Numbers the next `count` publishes, and returns the number of the first.
    #[inline]
    pub fn number(&mut self, count: u32) -> u64 {
        let first = self.published + 1;
        self.published += u64::from(count);
        first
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
