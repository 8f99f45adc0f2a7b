//! How a queue answers the requests that a channel waits for.

use super::{Call, ChannelId, Errand, Fate, Host, Notice, Queue, Refusal, Reply, State};

impl Queue {
    pub(super) fn answer(&mut self, from: ChannelId, call: Call, host: &mut impl Host) -> Fate {
        self.deal(host);
        if matches!(call, Call::Inspect | Call::Get { .. } | Call::Cancel(_)) {
            self.unused_since = None;
        }
        let messages = wire_count(self.contents.trimmed_len());
        let deleted = Reply::Deleted { queue: self.id(), messages };
        let reply = match call {
            Call::Inspect => Reply::Counts { messages, consumers: self.consumers.len() },
            Call::Browse(browse) => {
                self.browse(browse, host);
                Reply::Counts { messages, consumers: self.consumers.len() }
            }
            Call::Get { no_ack } => {
                self.getters.push_back((from, no_ack));
                self.answer_getters(host);
                return Fate::Lives;
            }
            Call::Consume(terms) => match self.obstacle() {
                Some(damage) => Reply::Failed(damage.clone()),
                None => (self.consumers.add(from, terms))
                    .map_or(Reply::Refused(Refusal::InExclusiveUse), Reply::Consuming),
            },
            Call::Pause(consumer) => {
                self.consumers.set_state(consumer, State::Paused);
                Reply::Stopped
            }
            Call::Cancel(consumer) => {
                self.consumers.cancel(consumer);
                if self.auto_delete && self.consumers.len() == 0 { deleted } else { Reply::Stopped }
            }
            Call::Purge => {
                self.damage = None;
                self.contents.purge(host);
                Reply::Purged { messages }
            }
            Call::Delete { if_empty: true, .. } if messages > 0 => {
                Reply::Refused(Refusal::NotEmpty)
            }
            Call::Delete { if_unused: true, .. } if self.consumers.len() > 0 => {
                Reply::Refused(Refusal::InUse)
            }
            Call::Delete { .. } => deleted,
        };
        let fate = if matches!(reply, Reply::Deleted { .. }) { Fate::Ended } else { Fate::Lives };
        self.reply(from, reply, host);
        fate
    }

    /// Stops at one whose message is on disk, or behind some that have yet to be dropped.
    pub(super) fn answer_getters(&mut self, host: &mut impl Host) {
        while let Some(&(from, no_ack)) = self.getters.front() {
            let reply = if self.contents.next(host).is_some() {
                let taken = self.contents.take(1);
                if no_ack {
                    self.counters.got_no_ack += 1;
                } else {
                    self.counters.got += 1;
                    self.counters.held_body_bytes += u64::from(taken.run.body_bytes);
                }
                self.counters.redelivered += u64::from(taken.redelivered);
                Reply::Got { taken, remaining: wire_count(self.contents.len()) }
            } else if self.contents.len() == 0 {
                self.counters.got_empty += 1;
                Reply::Empty
            } else if let Some(damage) = self.obstacle() {
                Reply::Failed(damage.clone())
            } else {
                return;
            };
            self.getters.pop_front();
            self.reply(from, reply, host);
        }
    }

    /// A client that sees that messages have left looks for them in the dead-letter queue next,
    /// so it is told only once they are there.
    fn reply(&mut self, to: ChannelId, reply: Reply, host: &mut impl Host) {
        let shows_contents =
            matches!(reply, Reply::Counts { .. } | Reply::Got { .. } | Reply::Empty);
        if shows_contents && std::mem::take(&mut self.contents.has_buried) {
            host.forward(Errand::Reply(to, reply));
        } else {
            host.notify(to, Notice::Reply(reply));
        }
    }
}

fn wire_count(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
