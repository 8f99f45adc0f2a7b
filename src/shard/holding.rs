//! Holds answers back until the disk has got far enough.

use std::collections::VecDeque;

use super::mail::Outbox;
use crate::{
    connection::{Event, Patience},
    queue::ChannelId,
    store::Mark,
};

/// Publishers are slowed while this much waits for one log.
const MAX_UNWRITTEN_BYTES: u64 = 8 << 20;

struct Held {
    to: ChannelId,
    event: Event,
    /// How many durable edits must be stored as well.
    durable_version: u64,
}

#[derive(Default)]
struct Log {
    reached: Mark,
    waiting: Vec<(Mark, Held)>,
}

#[derive(Default)]
pub(super) struct Holding {
    /// The log of the transient queues, and that of the durable ones.
    logs: [Log; 2],
    stored_version: u64,
    awaiting_definitions: VecDeque<Held>,
}

impl Holding {
    /// Answers a fence. A message is only as durable as its queue and the binding that led there,
    /// so a sync includes the `durable_version` edits that the shard knows of.
    #[inline]
    pub fn fence(
        &mut self,
        to: ChannelId,
        serial: u32,
        patience: Patience,
        durable_version: u64,
        outbox: &mut Outbox,
    ) {
        let event = Event::FencePassed(serial);
        let (is_durable, mark, durable_version) = match patience {
            Patience::None => return outbox.event(to, event),
            Patience::Sync => (true, outbox.disk.ask_for_sync(), durable_version),
            Patience::Room { is_persistent } => {
                let (is_durable, mark) = self.mark_for_room(is_persistent, outbox);
                (is_durable, mark, 0)
            }
        };
        let (log, held) =
            (&mut self.logs[usize::from(is_durable)], Held { to, event, durable_version });
        if log.reached.covers(mark) {
            self.pass(held, outbox);
        } else {
            log.waiting.push((mark, held));
        }
    }

    pub fn after_definitions(
        &mut self,
        to: ChannelId,
        event: Event,
        durable_version: u64,
        outbox: &mut Outbox,
    ) {
        self.pass(Held { to, event, durable_version }, outbox);
    }

    pub fn log_reached(&mut self, is_durable: bool, mark: Mark, outbox: &mut Outbox) {
        let log = &mut self.logs[usize::from(is_durable)];
        log.reached = mark;
        let mut waiting = std::mem::take(&mut log.waiting);
        for (_, held) in waiting.extract_if(.., |(awaited, _)| mark.covers(*awaited)) {
            self.pass(held, outbox);
        }
        self.logs[usize::from(is_durable)].waiting = waiting;
    }

    pub fn definitions_reached(&mut self, version: u64, outbox: &mut Outbox) {
        self.stored_version = version;
        std::mem::take(&mut self.awaiting_definitions)
            .into_iter()
            .for_each(|it| self.pass(it, outbox));
    }

    /// The log, if any, that is too far behind, and the mark at which it no longer is. Only
    /// persistent messages wait for those that are being synced.
    fn mark_for_room(&self, is_persistent: bool, outbox: &Outbox) -> (bool, Mark) {
        let mark = |is_durable| {
            let Mark { logged, paged } = outbox.disk.mark(is_durable);
            let logged = if is_persistent { logged.saturating_sub(MAX_UNWRITTEN_BYTES) } else { 0 };
            Mark { logged, paged: paged.saturating_sub(MAX_UNWRITTEN_BYTES) }
        };
        let is_durable = self.logs[0].reached.covers(mark(false));
        (is_durable, mark(is_durable))
    }

    fn pass(&mut self, held: Held, outbox: &mut Outbox) {
        if held.durable_version <= self.stored_version {
            outbox.event(held.to, held.event);
        } else {
            self.awaiting_definitions.push_back(held);
        }
    }
}
