//! A queue's consumers, their credit, and the turns they take.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
};

use slab::Slab;

use super::{
    ChannelId, ConsumerKey, Contents, Host, Kind, NEVER, Nanos, Notice, QueueCounters, RoundTrip,
    Run, Settings, SubscriptionKey, Taken, Tenant, Terms, round::Round,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Active,
    /// Waiting for its turn at the channel-wide prefetch.
    Starved,
    Paused,
    /// Kept only until what it holds is settled, so that its key stays its own.
    Cancelled,
    /// Dropped by the queue. Kept for good, since its channel may have requests on their way.
    Dropped,
}

pub(super) struct Consumer {
    pub channel: ChannelId,
    pub terms: Terms,
    pub state: State,
    pub unacked: u32,
    /// Goes below zero when a message is larger than what was left.
    pub credit_bytes: i64,
    /// When it last settled any.
    settled_at: Nanos,
    in_rotation: bool,
    /// Its place in the [`Succession`], if there is one.
    rank: Rank,
    is_on_standby: bool,
    /// Whether credit was all that it lacked when it last changed.
    is_dry: bool,
}

impl Consumer {
    /// How many more messages its own prefetch allows.
    #[inline]
    fn room(&self) -> u32 {
        match self.terms.prefetch {
            0 => u32::MAX - self.unacked,
            limit => u32::from(limit).saturating_sub(self.unacked),
        }
    }

    #[inline]
    fn can_receive(&self) -> bool {
        self.is_willing() && self.credit_bytes > 0
    }

    #[inline]
    fn is_willing(&self) -> bool {
        self.state == State::Active && !self.is_on_standby && self.room() > 0
    }

    /// How many messages of `run`, up to `turn`, it has room for.
    #[inline]
    fn appetite(&self, run: &Run, turn: u32) -> u32 {
        let (count, len) = (run.count.min(turn).min(self.room()), run.frames.len() as i64);
        if count > 1 && self.credit_bytes < len {
            return count.min((i64::from(run.count) * self.credit_bytes / len) as u32 + 1);
        }
        count
    }
}

/// A priority, and a number in the order of arrival.
type Rank = (Reverse<i32>, u64);

/// The consumers of a queue that has a single active one.
#[derive(Default)]
struct Succession {
    line: BTreeMap<Rank, ConsumerKey>,
    active: Option<ConsumerKey>,
    /// A classic queue ignores priorities here.
    is_by_priority: bool,
    arrivals: u64,
}

#[derive(Default)]
pub(super) struct Consumers {
    all: Slab<Consumer>,
    /// Those that can receive, by priority and then next in turn first. One that no longer can is
    /// left in until its turn comes, since finding it would take a search.
    rotation: VecDeque<(i32, ConsumerKey)>,
    /// How many are not cancelled.
    len: u32,
    round: Round,
    dry_count: u32,
    has_exclusive: bool,
    succession: Option<Box<Succession>>,
}

impl Consumers {
    pub fn new(settings: &Settings) -> Self {
        let is_by_priority = settings.kind == Kind::Quorum;
        let succession = || Box::new(Succession { is_by_priority, ..Succession::default() });
        Self { succession: settings.has_single_consumer.then(succession), ..Self::default() }
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    /// After a deal, whether one may have been left waiting for more.
    pub fn has_room(&self) -> bool {
        !self.rotation.is_empty()
    }

    #[inline]
    pub fn has_full_socket(&self) -> bool {
        self.dry_count > 0
    }

    /// Of those that a prefetch limits: the mean of their own, whether any shares that of its
    /// channel, and their mean round trip.
    pub fn mean_terms(&self) -> (u32, bool, RoundTrip) {
        let is_shared = |it: &Terms| it.channel_prefetch.as_ref().is_some_and(|it| it.limit() > 0);
        let limited = self.all.iter().filter_map(|(_, Consumer { terms, state, .. })| {
            let is_live = matches!(state, State::Active | State::Starved);
            (is_live && (terms.prefetch > 0 || is_shared(terms))).then_some(terms)
        });
        let mean = |of: fn(&Terms) -> u64| {
            limited.clone().map(of).sum::<u64>() / limited.clone().count().max(1) as u64
        };
        let (least, jitter) = (mean(|it| it.round_trip.least), mean(|it| it.round_trip.jitter));
        let prefetch = mean(|it| if it.prefetch > 0 { it.prefetch } else { u16::MAX }.into());
        (prefetch as u32, limited.clone().any(is_shared), RoundTrip { least, jitter })
    }

    /// The exclusive one, or the single active one.
    pub fn sole(&self) -> Option<(ChannelId, SubscriptionKey)> {
        let consumer = match &self.succession {
            Some(succession) => &self.all[succession.active? as usize],
            None if !self.has_exclusive => return None,
            None => {
                self.all.iter().find(|(_, it)| it.state == State::Active && it.terms.exclusive)?.1
            }
        };
        Some((consumer.channel, consumer.terms.subscription))
    }

    pub fn channels(&self) -> impl Iterator<Item = ChannelId> {
        self.all.iter().map(|(_, consumer)| consumer.channel)
    }

    pub fn tenants(&self) -> impl Iterator<Item = Tenant> {
        let live =
            self.all.iter().filter(|it| !matches!(it.1.state, State::Cancelled | State::Dropped));
        live.map(|(key, it)| Tenant {
            key: key as ConsumerKey,
            channel: it.channel,
            terms: it.terms.clone(),
            credit_bytes: it.credit_bytes,
            is_paused: it.state == State::Paused,
        })
    }

    /// Whether each has unacknowledged messages, and no prefetch to bound them.
    pub fn are_all_hoarding(&self) -> bool {
        self.all.iter().all(|(_, it)| {
            let is_unbounded = it.terms.prefetch == 0 && it.terms.channel_prefetch.is_none();
            (is_unbounded && it.unacked > 0)
                || matches!(it.state, State::Cancelled | State::Dropped)
        })
    }

    /// Returns `None` if the new consumer or a present one must be the only one.
    pub fn add(&mut self, channel: ChannelId, mut terms: Terms) -> Option<ConsumerKey> {
        if self.has_exclusive || (terms.exclusive && (self.len > 0 || self.succession.is_some())) {
            return None;
        }
        if terms.no_ack {
            terms.prefetch = 0;
        }
        self.has_exclusive = terms.exclusive;
        self.len += 1;
        let mut rank = Rank::default();
        if let Some(succession) = &mut self.succession {
            succession.arrivals += 1;
            let priority = if succession.is_by_priority { terms.priority } else { 0 };
            rank = (Reverse(priority), succession.arrivals);
            succession.line.insert(rank, self.all.vacant_key() as ConsumerKey);
        }
        let key = self.all.insert(Consumer {
            channel,
            credit_bytes: terms.credit_bytes.into(),
            terms,
            state: State::Active,
            unacked: 0,
            settled_at: NEVER,
            in_rotation: false,
            is_dry: false,
            rank,
            is_on_standby: self.succession.is_some(),
        }) as ConsumerKey;
        self.update(key, |_| {});
        self.elect();
        Some(key)
    }

    /// Returns whether these begin another batch, and did not come along with the last.
    #[inline]
    pub fn settle(&mut self, key: ConsumerKey, count: u32, now: Nanos) -> bool {
        let before = self.update(key, |consumer| {
            consumer.unacked -= count;
            std::mem::replace(&mut consumer.settled_at, now)
        });
        self.elect();
        before != now
    }

    /// Makes the first in line the active one, once its predecessor has left or holds nothing.
    #[inline]
    fn elect(&mut self) {
        let Some(succession) = &mut self.succession else { return };
        let Some(&first) = succession.line.values().next() else { return };
        if let Some(active) = succession.active.filter(|&active| active != first) {
            let outranked = &mut self.all[active as usize];
            outranked.is_on_standby = true;
            if outranked.unacked > 0 {
                return;
            }
        }
        succession.active = Some(first);
        self.update(first, |consumer| consumer.is_on_standby = false);
    }

    /// Returns the consumer's channel.
    pub fn set_state(&mut self, key: ConsumerKey, state: State) -> ChannelId {
        self.update(key, |consumer| {
            if consumer.state != State::Dropped {
                consumer.state = state;
            }
            consumer.channel
        })
    }

    pub fn cancel(&mut self, key: ConsumerKey) {
        if self.all[key as usize].state == State::Dropped {
            return;
        }
        self.len -= 1;
        self.has_exclusive = false;
        if let Some(succession) = &mut self.succession {
            succession.line.remove(&self.all[key as usize].rank);
            succession.active.take_if(|active| *active == key);
        }
        self.set_state(key, State::Cancelled);
        self.elect();
        if self.rotation.len() > 2 * self.len as usize {
            std::mem::take(&mut self.rotation).into_iter().for_each(|(_, key)| self.requeue(key));
        }
    }

    /// Puts a consumer that was taken out of the rotation back at its end, if it belongs there.
    #[inline]
    fn requeue(&mut self, key: ConsumerKey) {
        self.update(key, |consumer| consumer.in_rotation = false);
    }

    /// Changes a consumer, and keeps its place in the rotation and the slab in step.
    #[inline]
    pub fn update<T>(&mut self, key: ConsumerKey, change: impl FnOnce(&mut Consumer) -> T) -> T {
        let consumer = &mut self.all[key as usize];
        let result = change(consumer);
        let is_dry = consumer.credit_bytes <= 0 && consumer.is_willing();
        if std::mem::replace(&mut consumer.is_dry, is_dry) != is_dry {
            self.dry_count = if is_dry { self.dry_count + 1 } else { self.dry_count - 1 };
        }
        if !consumer.in_rotation {
            if consumer.can_receive() {
                consumer.in_rotation = true;
                let priority = consumer.terms.priority;
                if self.rotation.back().is_none_or(|&(last, _)| last >= priority) {
                    self.rotation.push_back((priority, key));
                } else {
                    self.rotation.insert(count_from(&self.rotation, priority), (priority, key));
                }
            } else if consumer.state == State::Cancelled && consumer.unacked == 0 {
                self.all.remove(key as usize);
            }
        }
        result
    }

    /// Deals out ready messages among those of the highest priority that can receive: whole runs
    /// while there is only one, and otherwise one each in turn. In a flood each gets as many as it
    /// would that way, but in stretches.
    #[inline]
    pub fn deal(
        &mut self,
        contents: &mut Contents,
        counters: &mut QueueCounters,
        host: &mut impl Host,
    ) {
        let is_flood = self.round.begin(contents.len());
        while let waiting = contents.len()
            && let Some(run) = contents.next(host)
            && let Some((priority, key)) = self.rotation.pop_front()
        {
            let consumer = &mut self.all[key as usize];
            if !consumer.can_receive() {
                self.requeue(key);
                continue;
            }
            let subscription = consumer.terms.subscription;
            let is_alone = self.rotation.front().is_none_or(|&(next, _)| next < priority);
            let turn = match (is_alone, is_flood) {
                (true, _) => u32::MAX,
                (_, true) => {
                    self.round.turn_of(key, waiting, count_from(&self.rotation, priority) + 1)
                }
                _ => 1,
            };
            let count = consumer.appetite(run, turn);
            let count = consumer.terms.claim(contents.deliverable(count, host.now()));
            if count == 0 {
                consumer.state = State::Starved;
                host.notify(consumer.channel, Notice::Starved(subscription));
                self.requeue(key);
            } else {
                self.hand(key, contents.take(count), counters, host);
                if !is_alone && count < turn {
                    self.prolong_turn((priority, key), turn - count);
                }
            }
        }
    }

    /// A turn goes on past the end of a run, if its consumer is back in the rotation.
    fn prolong_turn(&mut self, turn: (i32, ConsumerKey), rest: u32) {
        let equals = count_from(&self.rotation, turn.0);
        if let Some(last) = equals.checked_sub(1).filter(|&last| self.rotation[last] == turn) {
            self.rotation.remove(last);
            self.rotation.push_front(turn);
            self.round.interrupt(turn.1, rest);
        }
    }

    /// Takes the only consumer that can receive out of the rotation, if it has room for all of
    /// `run`. It must then be handed that.
    #[inline(always)]
    pub fn claim_taker(&mut self, run: &Run) -> Option<ConsumerKey> {
        let &(_, key) = self.rotation.front().filter(|_| self.rotation.len() == 1)?;
        let consumer = &self.all[key as usize];
        let takes_all = consumer.can_receive()
            && consumer.terms.channel_prefetch.is_none()
            && consumer.appetite(run, u32::MAX) == run.count;
        takes_all.then(|| {
            self.rotation.clear();
            key
        })
    }

    /// Delivers to one that was taken out of the rotation.
    #[inline(always)]
    pub fn hand(
        &mut self,
        key: ConsumerKey,
        taken: Taken,
        counters: &mut QueueCounters,
        host: &mut impl Host,
    ) {
        let (consumer, count) = (&mut self.all[key as usize], taken.run.count);
        consumer.credit_bytes -= taken.run.frames.len() as i64;
        if consumer.terms.no_ack {
            counters.delivered_no_ack += u64::from(count);
        } else {
            counters.delivered += u64::from(count);
            counters.held_body_bytes += u64::from(taken.run.body_bytes);
            consumer.unacked += count;
        }
        counters.redelivered += u64::from(count) * u64::from(taken.redelivered);
        let (subscription, charged) =
            (consumer.terms.subscription, consumer.terms.channel_prefetch.is_some());
        host.notify(consumer.channel, Notice::Deliver { subscription, taken, charged });
        self.requeue(key);
    }

    /// Tells the consumers that they will get nothing more.
    pub fn drop_all(&mut self, host: &mut impl Host) {
        (self.len, self.dry_count, self.has_exclusive) = (0, 0, false);
        if let Some(succession) = &mut self.succession {
            (succession.line, succession.active) = Default::default();
        }
        for (_, consumer) in &mut self.all {
            if !matches!(consumer.state, State::Cancelled | State::Dropped) {
                (consumer.state, consumer.is_dry) = (State::Dropped, false);
                host.notify(consumer.channel, Notice::Dropped(consumer.terms.subscription));
            }
        }
    }
}

/// How many in a rotation have at least this priority.
fn count_from(rotation: &VecDeque<(i32, ConsumerKey)>, priority: i32) -> usize {
    rotation.partition_point(|&(other, _)| other >= priority)
}
