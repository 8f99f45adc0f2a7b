//! Time to live. As in RabbitMQ, a message expires only once it is the first in its queue.

use super::Contents;
use crate::{
    queue::{Host, Marks, NEVER, Nanos, Reason, Run, lanes::FIRST_SIDE_LANE, marks},
    wire::Message,
};

impl Contents {
    /// Drops the first messages while they have expired, or the queue is over its limit.
    #[inline(never)]
    pub(super) fn cull(&mut self, host: &mut impl Host) {
        let now = host.now();
        while !self.are_fresh && self.front().is_some() {
            let (count, reason) = match self.count_first(u32::MAX, |expires_at| expires_at <= now) {
                0 => (self.count_first(self.overflowing(), |it| now < it), Reason::Overflow),
                expired => (expired, Reason::Expired),
            };
            let taken = (count > 0 && self.may_forward(host)).then(|| self.take(count));
            self.is_dropping = count > 0;
            let Some(taken) = taken else { return };
            self.bury(taken, reason, host);
        }
    }

    /// After a deal, whether the disk or the forwarder keeps it from dropping what it should.
    pub fn is_behind(&mut self) -> bool {
        self.is_dropping &= self.is_held || self.front().is_none();
        self.len > 0 && (self.is_dropping || self.excess() != (0, 0))
    }

    /// Of up to `most` messages of the next run, how many at its start have such a deadline.
    #[inline]
    pub(super) fn count_first(&self, most: u32, is_chosen: impl Fn(Nanos) -> bool) -> u32 {
        let run = self.front().expect("there is a next run");
        if !run.marks.contains(Marks::EXPIRING) {
            return if is_chosen(self.expires_at(run, None)) { most.min(run.count) } else { 0 };
        }
        let messages = run.messages().take(most as usize);
        messages.take_while(|message| is_chosen(self.expires_at(run, Some(message)))).count() as u32
    }

    /// When the first message expires. `None` if it has to be read from the disk to tell, or
    /// because it has expired.
    #[inline]
    pub fn first_expiry(&mut self, now: Nanos) -> Option<Nanos> {
        match self.front() {
            _ if self.len == 0 || self.is_held => {
                // Another may be the first, and on disk, by the time that this is asked again.
                self.first_expires_at = None;
                return Some(NEVER);
            }
            Some(run) => {
                let first =
                    run.marks.contains(Marks::EXPIRING).then(|| Message::first(&run.frames));
                (self.first_expires_at, self.first_published_at) =
                    (Some(self.expires_at(run, first.as_ref())), run.published_at);
            }
            None => drop(self.first_expires_at.take_if(|due| *due <= now)),
        }
        self.first_expires_at
    }

    /// Of the oldest ready message, as far as that can be told without the disk.
    pub fn oldest_published_at(&self) -> Option<Nanos> {
        let ready = self.lanes.iter().filter(|&(lane, _)| lane < FIRST_SIDE_LANE);
        let fronts = ready.filter_map(|(_, lane)| Some(lane.front()?.published_at));
        let paged = (self.len > 0 && self.front().is_none()).then_some(self.first_published_at);
        fronts.chain(paged).min().filter(|&time| time != NEVER)
    }

    #[inline]
    fn expires_at(&self, run: &Run, message: Option<&Message<'_>>) -> Nanos {
        let own = message.and_then(|it| marks::expiration(it.properties().expiration?).ok());
        let ttl = own.unwrap_or(NEVER).min(self.settings.message_ttl.unwrap_or(NEVER));
        run.published_at.saturating_add(ttl)
    }
}
