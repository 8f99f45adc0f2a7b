//! Dead letters that are insisted on and cannot arrive yet. One without a route is retained by
//! its old queue, and one for a full queue waits in that queue's lobby. A queue that
//! dead-letters what it refuses also retains that until it is on its way.

use std::ops::Range;

use super::Contents;
use crate::queue::{
    Host, Lane, NEVER, Nanos, Paging, Reason, Run, SECOND, Taken,
    lanes::{FIRST_SIDE_LANE, lane_of},
};

const LOBBY: Lane = FIRST_SIDE_LANE;
const RETRY_AFTER: Nanos = SECOND;

fn retained_lane(reason: Reason) -> Lane {
    LOBBY + 1 + reason as Lane
}

impl Contents {
    pub fn has_lobby(&self) -> bool {
        self.lanes.len_of(LOBBY) > 0
    }

    pub fn push_to_lobby(&mut self, run: Run, host: &mut impl Host) {
        self.push_to(LOBBY, run, host);
    }

    /// Returns whether there was room for any.
    pub fn admit_from_lobby(&mut self, host: &mut impl Host) -> bool {
        let first = self.lanes.get(LOBBY).and_then(|lobby| lobby.front());
        let Some(count) = first.and_then(|run| self.fit(run).ok()) else { return false };
        let taken = self.lanes.get_mut(LOBBY).take(count);
        self.push(Run { published_at: host.now(), ..taken.run.clone() }, host);
        self.supersede(&taken, host);
        true
    }

    /// For refused messages whose sender takes them for safe once this queue's log is synced.
    pub fn store_and_bury(&mut self, run: Run, host: &mut impl Host) {
        if self.settings.outlet.is_some() {
            self.push_to(retained_lane(Reason::Overflow), run, host);
            self.retry(host);
        }
    }

    pub fn retain(&mut self, taken: Taken, reason: Reason, host: &mut impl Host) {
        if self.retry_at <= host.now() {
            self.retry_at = host.now() + RETRY_AFTER;
        }
        if lane_of(taken.position) == retained_lane(reason) {
            self.retried -= u64::from(taken.run.count);
            return self.restore(taken);
        }
        self.push_to(retained_lane(reason), taken.run.clone(), host);
        self.supersede(&taken, host);
    }

    /// The persistent messages at these positions have been settled, or have reached other queues.
    #[inline]
    pub fn release(&mut self, positions: Range<u64>, host: &mut impl Host) {
        if lane_of(positions.start) > LOBBY {
            self.retried -= positions.end - positions.start;
        }
        host.page(self.queue, Paging::Release(positions));
    }

    /// Sends the retained ones off again if it is time, and returns when it next is.
    pub fn retry(&mut self, host: &mut impl Host) -> Nanos {
        if host.now() < self.retry_at {
            return if self.retained_len() > 0 { self.retry_at } else { NEVER };
        }
        for reason in Reason::ALL {
            let lane = retained_lane(reason);
            while let Some(count) = self.lanes.get(lane).and_then(|it| Some(it.front()?.count))
                && self.may_forward(host)
            {
                let taken = self.lanes.get_mut(lane).take(count);
                self.retried += u64::from(count) * u64::from(taken.run.persistent);
                self.bury(taken, reason, host);
            }
        }
        NEVER
    }

    /// Whether a side lane's first messages should be in memory.
    pub fn wants_side_lane(&self, lane: Lane, now: Nanos) -> bool {
        let is_empty = self.lanes.get(lane).is_some_and(|it| it.front().is_none());
        is_empty && (lane == LOBBY || (lane > LOBBY && self.retry_at <= now))
    }

    /// As in RabbitMQ, these count against a quorum queue's length limit.
    pub(super) fn undelivered_len(&self) -> u64 {
        self.retained_len() + self.retried
    }

    fn retained_len(&self) -> u64 {
        Reason::ALL.into_iter().map(|reason| self.lanes.len_of(retained_lane(reason))).sum()
    }
}
