//! Names what holds a queue back, from what was seen of it. `docs/tuning.md` has the reasoning.

use super::{Sample, Window, millis};
use crate::{
    connection::Stage,
    queue::{Nanos, QueueReport, SECOND, Stall, Stalls},
    topology::cluster::Home,
};

/// A cause has to account for this share of the time.
const MOSTLY: f64 = 0.5;
/// A shard or a consumer that is this busy has nothing more to give.
const SATURATED: f64 = 0.9;
/// Work is lost in the jitter of a round trip, which is taken to be within these parts of it.
const LEAST_JITTER: f64 = 1.0 / 64.0;
const MOST_JITTER: f64 = 1.0 / 16.0;
/// A message that has waited this long shows that consumers do not keep up.
const BACKLOG_AGE: Nanos = SECOND;
/// Consumers without a prefetch are behind once they each hold this many, and gain more.
const HOARD: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bottleneck {
    Prefetch,
    SlowConsumers,
    NoConsumers,
    ConsumerSocket,
    Disk,
    SerialConfirms,
    Shard,
    None,
}

impl Bottleneck {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefetch => "prefetch",
            Self::SlowConsumers => "slow_consumers",
            Self::NoConsumers => "no_consumers",
            Self::ConsumerSocket => "consumer_socket",
            Self::Disk => "disk",
            Self::SerialConfirms => "serial_confirms",
            Self::Shard => "shard",
            Self::None => "none",
        }
    }
}

#[derive(Debug)]
pub struct Advice {
    pub bottleneck: Bottleneck,
    pub evidence: String,
    pub remedy: String,
    /// For each consumer, where it can be told.
    pub prefetch: Option<u16>,
}

/// One queue over one window.
struct Case<'a> {
    queue: &'a QueueReport,
    sample: &'a Sample,
    window: &'a Window,
    /// Only in a cluster.
    home: Option<&'a Home>,
}

/// The first cause that fits. A saturated shard comes first, since it slows and so mimics the
/// rest, and what limits publishers comes last, since it matters only while consumers keep up.
pub fn advise(queue: &QueueReport, window: &Window, home: Option<&Home>) -> Advice {
    let idle = Sample::default();
    let case = Case { queue, sample: window.queues.get(&queue.id).unwrap_or(&idle), window, home };
    let causes = [
        Case::no_consumers,
        Case::shard,
        Case::out_of_prefetch,
        Case::socket,
        Case::hoarding,
        Case::paging,
        Case::serial_confirms,
        Case::syncs,
    ];
    causes.iter().find_map(|cause| cause(&case)).unwrap_or_else(|| case.nothing())
}

impl Advice {
    fn new(bottleneck: Bottleneck, evidence: String, remedy: &str) -> Self {
        Self { bottleneck, evidence, remedy: remedy.into(), prefetch: None }
    }
}

impl Case<'_> {
    fn no_consumers(&self) -> Option<Advice> {
        let QueueReport { ready, consumers, .. } = *self.queue;
        let evidence = match self.count(Stage::Wait) {
            _ if ready == 0 || consumers > 0 => return None,
            0 => format!("{ready} messages wait, and nobody consumes"),
            got => {
                format!("{ready} messages wait; {got} were delivered, but no consumer is there now")
            }
        };
        Some(Advice::new(
            Bottleneck::NoConsumers,
            evidence,
            "start a consumer, or set a limit or a TTL",
        ))
    }

    fn shard(&self) -> Option<Advice> {
        let (window, shard) = self.window.at_server(self.queue)?;
        let busy = window.busy_share(shard.into());
        (busy >= SATURATED && self.window.includes(self.queue.idle_for)).then(|| {
            let evidence = format!("its shard, {shard}, was busy {} of the time", percent(busy));
            let remedy = "have clients write and ack in batches, or spread the load over more queues and shards";
            Advice::new(Bottleneck::Shard, evidence, remedy)
        })
    }

    /// A consumer takes `work` for each batch that it acknowledges, and then gets the next after
    /// a round trip. While it is not saturated, the two add up to the time until an ack.
    fn out_of_prefetch(&self) -> Option<Advice> {
        let (share, acks) = (self.stalled(Stall::Prefetch)?, self.sample.times(Stage::Ack));
        let shared = self.share_of_channel_prefetch();
        let prefetch = shared.unwrap_or(self.sample.stalls.prefetch.max(1).into());
        let limit = if shared.is_some() {
            "share of a channel-wide prefetch, about"
        } else {
            "prefetch of"
        };
        let waited = format!(
            "messages waited {} of the time with every consumer at its {limit} {prefetch}",
            percent(share)
        );
        if acks.count() == 0 {
            let remedy =
                "see that the consumers acknowledge, and in batches no larger than the prefetch";
            return Some(Advice::new(
                Bottleneck::SlowConsumers,
                format!("{waited}, and none was acknowledged"),
                remedy,
            ));
        }
        let Stalls { settled, round_trip, .. } = self.sample.stalls;
        let batch = (settled.messages as f64 / settled.batches.max(1) as f64)
            .round()
            .min(prefetch)
            .max(1.0);
        let detour = self.detour(prefetch);
        let held = acks.mean() + detour;
        let trip = (round_trip.least as f64 + detour).min(held);
        // All the few trips that were timed may have been long, but the many acks show the jitter.
        let lead = self.sample.quickest_ack.map_or(0.0, |it| acks.mean() - it as f64);
        let jitter =
            lead.max(round_trip.jitter as f64).clamp(trip * LEAST_JITTER, trip * MOST_JITTER);
        let batches = (prefetch / batch).floor().max(prefetch.min(1.0));
        let busy = batches * (held - trip) / held.max(1.0);
        // Twice what just covers a round trip, since no handler takes the same time every time.
        let enough = |work: f64| batch * (1.0 + 2.0 * trip / work.max(1.0)).ceil().max(2.0);
        let evidence = format!(
            "{waited}; an ack took {} ms, and a round trip {} ms",
            millis(held),
            millis(trip)
        );
        // With many batches on their way, jitter alone adds up to what looks like a busy consumer.
        let travels = trip / held.max(1.0);
        Some(if busy < SATURATED || travels >= SATURATED {
            let prefetch = enough((held - trip).max(jitter)).max(2.0 * prefetch) as u16;
            let evidence = match busy < SATURATED {
                true => {
                    format!("{evidence}, so a consumer worked about {} of the time", percent(busy))
                }
                false => {
                    format!("{evidence}, so a message travelled for {} of that", percent(travels))
                }
            };
            let remedy = match shared {
                Some(_) => format!(
                    "raise the channel-wide prefetch to {prefetch} for each consumer that shares it"
                ),
                None => format!("raise each consumer's prefetch to {prefetch}"),
            };
            Advice {
                prefetch: Some(prefetch),
                ..Advice::new(Bottleneck::Prefetch, evidence, &remedy)
            }
        } else {
            let (each, prefetch) = (held / prefetch, enough(held / prefetch * batch) as u16);
            let evidence = format!(
                "{evidence}, so a consumer never idled and took {} ms a message",
                millis(each)
            );
            let remedy = format!(
                "add consumers or make them faster; a prefetch of {prefetch} is enough for one that handles a message at a time"
            );
            Advice {
                prefetch: Some(prefetch),
                ..Advice::new(Bottleneck::SlowConsumers, evidence, &remedy)
            }
        })
    }

    /// `None` unless that is what limits the consumers. They may share it with those of any queue,
    /// so only what they have held tells how much of it each gets.
    fn share_of_channel_prefetch(&self) -> Option<f64> {
        let (stalls, acks) = (self.sample.stalls, self.sample.times(Stage::Ack));
        let held = match acks.count() {
            0 => self.queue.counters.unacked() as f64,
            _ => acks.sum as f64 / stalls.times.iter().sum::<Nanos>() as f64,
        };
        let each = held / self.active_consumers();
        let each = if each < 1.0 { (each * 100.0).ceil().max(1.0) / 100.0 } else { each.round() };
        let is_limiting = each < SATURATED * f64::from(stalls.prefetch);
        (stalls.has_channel_prefetch && is_limiting).then_some(each)
    }

    fn active_consumers(&self) -> f64 {
        if self.queue.sole_consumer.is_some() { 1.0 } else { self.queue.consumers.max(1).into() }
    }

    /// What the way between nodes and a group's commit add to a round trip. No node can time that,
    /// but it shows in how long each unit of prefetch takes to come round.
    fn detour(&self, prefetch: f64) -> f64 {
        let acks = self.sample.times(Stage::Ack);
        let stalled = self.sample.stalls.times[Stall::Prefetch as usize] as f64;
        let round = prefetch * self.active_consumers() * stalled / acks.count() as f64;
        // Less than twice could come of the nodes' windows, which differ.
        if self.home.is_some() && round > 2.0 * acks.mean() { round - acks.mean() } else { 0.0 }
    }

    fn socket(&self) -> Option<Advice> {
        let share = percent(self.stalled(Stall::Socket)?);
        let evidence =
            format!("messages waited {share} of the time for a consumer's socket to drain");
        let remedy = "the consumer does not read fast enough, or its network is full: add consumers on other connections";
        Some(Advice::new(Bottleneck::ConsumerSocket, evidence, remedy))
    }

    fn hoarding(&self) -> Option<Advice> {
        let (delivered, acked) = (self.count(Stage::Wait), self.count(Stage::Ack));
        let unacked = self.queue.counters.unacked();
        let is_behind = unacked >= HOARD * u64::from(self.queue.consumers.max(1))
            && (acked as f64) < SATURATED * delivered.max(unacked) as f64
            && delivered.max(1) > acked;
        is_behind.then(|| {
            let evidence = format!("consumers hold {unacked} messages; they got {delivered} and acknowledged {acked}");
            let remedy = "add consumers or make them faster, and give them a prefetch so that they share the backlog";
            Advice::new(Bottleneck::SlowConsumers, evidence, remedy)
        })
    }

    fn paging(&self) -> Option<Advice> {
        let share = percent(self.stalled(Stall::Disk)?);
        let evidence = format!("consumers waited {share} of the time for the disk");
        Some(Advice::new(
            Bottleneck::Disk,
            evidence,
            "keep the backlog short, or use a faster disk",
        ))
    }

    fn serial_confirms(&self) -> Option<Advice> {
        let (habits, confirms) = (self.sample.habits, self.sample.times(Stage::Confirm));
        let is_lockstep = self.window.share(habits.lockstep_time.into()) >= MOSTLY
            && habits.lockstep_publishes as f64 >= SATURATED * confirms.count() as f64;
        is_lockstep.then(|| {
            let evidence = format!(
                "{} of {} messages were published only once the last was confirmed, which took {} ms",
                habits.lockstep_publishes.min(confirms.count()),
                confirms.count(),
                millis(confirms.mean())
            );
            let remedy = "keep a few hundred publishes in flight, and take their confirms as they come";
            Advice::new(Bottleneck::SerialConfirms, evidence, remedy)
        })
    }

    fn syncs(&self) -> Option<Advice> {
        let (window, shard) = self.window.at_server(self.queue)?;
        let (confirms, syncs) = (self.sample.times(Stage::Confirm), window.syncs(shard.into()));
        let syncing = window.share(syncs.sum + u128::from(syncs.count() * window.sync_delay));
        // A replicated queue writes nothing to its shard's log.
        let is_logged = self.queue.id.durable && !self.home.is_some_and(Home::is_replicated);
        // The log serves other queues too, and transient messages do not wait for it.
        let waits = is_logged && confirms.mean() >= MOSTLY * syncs.mean().max(1.0);
        (waits && syncing >= MOSTLY).then(|| {
            let evidence = format!(
                "its log spent {} of the time on syncs of {} ms, and a confirm took {} ms",
                percent(syncing),
                millis(syncs.mean() + window.sync_delay as f64),
                millis(confirms.mean())
            );
            let or =
                if window.sync_delay > 0 { "lower sync_delay_us" } else { "use a faster disk" };
            let remedy =
                format!("keep more publishes in flight so that each sync covers more, or {or}");
            Advice::new(Bottleneck::Disk, evidence, &remedy)
        })
    }

    fn nothing(&self) -> Advice {
        let waited = millis(self.sample.times(Stage::Wait).quantile(0.99) as f64);
        let waits = format!("99% of the messages waited {waited} ms or less");
        let evidence = match (self.count(Stage::Wait), self.queue.consumers) {
            (0, 0) => "no message waits, and nobody consumes".into(),
            (0, _) => "no new message was delivered".into(),
            (_, 0) => format!("{waits}, and no consumer is there now"),
            _ => format!("consumers keep up: {waits}"),
        };
        Advice::new(Bottleneck::None, evidence, "nothing")
    }

    /// Its share, if it is the main reason why messages waited, and they mostly did. Consumers
    /// that have only just come leave that to be told by the age of the backlog.
    fn stalled(&self, stall: Stall) -> Option<f64> {
        let times = self.sample.stalls.times;
        let is_behind = self.window.share(times.iter().sum::<Nanos>().into()) >= MOSTLY
            || self.queue.oldest_age >= Some(BACKLOG_AGE);
        let is_main = times.iter().all(|&other| other <= times[stall as usize]);
        (is_behind && is_main && times != [0; 3])
            .then(|| self.window.stall_share(self.sample, stall))
    }

    fn count(&self, stage: Stage) -> u64 {
        self.sample.times(stage).count()
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
