//! The last minute of each queue's and shard's timings. The shards hand over what they have
//! gathered every few seconds, and whenever someone asks.

mod advice;
mod interval_log;
mod merge;
mod timeline;

use std::{
    collections::VecDeque,
    sync::MutexGuard,
    time::{Duration, Instant, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::Admin;
use crate::{
    connection::{Habits, QueueTimings, Stage, TIMING_UNIT},
    metrics::{DISTRIBUTIONS, Metrics, Spread},
    queue::{Nanos, Stall, Stalls},
    routing::{HashMap, NodeId, QueueId},
};
pub use advice::{Advice, Bottleneck, advise};

pub const INTERVAL: Duration = Duration::from_secs(5);
pub const KEPT: Duration = Duration::from_secs(60);

/// What was seen of one queue over some time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// By [`Stage`], in nanoseconds.
    times: [Spread; 3],
    quickest_ack: Option<Nanos>,
    habits: Habits,
    stalls: Stalls,
}

impl Sample {
    pub fn times(&self, stage: Stage) -> &Spread {
        &self.times[stage as usize]
    }

    pub fn stalled(&self, stall: Stall) -> Nanos {
        self.stalls.times[stall as usize]
    }

    fn of(timings: QueueTimings) -> Self {
        let quickest_ack = timings.times[Stage::Ack as usize].least();
        let times = timings.times.map(|times| {
            times.finish().map(|(it, sum)| Spread::of(&it, TIMING_UNIT, sum)).unwrap_or_default()
        });
        Self { times, quickest_ack, habits: timings.habits, stalls: Stalls::default() }
    }

    fn add(&mut self, later: &Self) {
        self.times.iter_mut().zip(&later.times).for_each(|(own, other)| own.add(other));
        self.quickest_ack = self.quickest_ack.into_iter().chain(later.quickest_ack).min();
        self.habits.add(&later.habits);
        self.stalls.add(&later.stalls);
    }
}

/// A shard's spreads, in the order of [`DISTRIBUTIONS`].
pub type ShardSample = [Spread; DISTRIBUTIONS.len()];

struct Interval {
    started: Instant,
    queues: HashMap<QueueId, Sample>,
    /// From the broker's start to that of the interval.
    shards: Vec<ShardSample>,
}

pub struct Latency {
    /// The last is still open.
    intervals: VecDeque<Interval>,
    shards: Vec<ShardSample>,
    /// A moment by both clocks, so that a log's times never shift.
    epoch: (Instant, SystemTime),
    /// Of all queues since the start.
    pub total: Sample,
    /// Of each queue since it was last idle for all the time that is kept.
    pub totals: HashMap<QueueId, Sample>,
}

/// The recent past.
#[derive(Serialize, Deserialize)]
pub struct Window {
    pub duration: Duration,
    #[serde(skip)]
    pub queues: HashMap<QueueId, Sample>,
    pub shards: Vec<ShardSample>,
    pub sync_delay: Nanos,
    /// In a cluster. Their queues' samples have been added to this one's.
    #[serde(skip)]
    of_peers: HashMap<NodeId, Window>,
}

impl Window {
    /// What share of the window a time is.
    pub fn share(&self, time: u128) -> f64 {
        (time as f64 / self.duration.as_nanos().max(1) as f64).min(1.0)
    }

    pub fn includes(&self, time_ago: Nanos) -> bool {
        Duration::from_nanos(time_ago) < self.duration
    }

    pub fn stall_share(&self, sample: &Sample, stall: Stall) -> f64 {
        self.share(sample.stalled(stall).into())
    }

    pub fn busy_share(&self, shard: usize) -> f64 {
        self.share(self.of_shard(shard, "turn_seconds").sum)
    }

    pub fn syncs(&self, shard: usize) -> &Spread {
        self.of_shard(shard, "sync_seconds")
    }

    fn of_shard(&self, shard: usize, name: &str) -> &Spread {
        let at = DISTRIBUTIONS.iter().position(|(listed, ..)| *listed == name);
        &self.shards[shard][at.expect("it is listed")]
    }
}

impl Latency {
    pub(super) fn new(shard_count: usize) -> Self {
        let (started, shards) = (Instant::now(), vec![ShardSample::default(); shard_count]);
        let first = Interval { started, queues: HashMap::default(), shards: shards.clone() };
        let (total, totals) = Default::default();
        Self {
            intervals: [first].into(),
            shards,
            epoch: (started, SystemTime::now()),
            total,
            totals,
        }
    }

    /// Of whole intervals, so it reaches up to one further back than `duration`. With `only`, it
    /// has just that queue.
    fn window(&self, duration: Duration, only: Option<QueueId>, sync_delay: Nanos) -> Window {
        let older = self.intervals.iter().rposition(|it| it.started.elapsed() >= duration);
        let (from, mut queues) = (older.unwrap_or(0), HashMap::<_, Sample>::default());
        for (&queue, sample) in self.intervals.range(from..).flat_map(|it| &it.queues) {
            if only.is_none_or(|only| only == queue) {
                queues.entry(queue).or_default().add(sample);
            }
        }
        let since = |(now, then): (&ShardSample, &ShardSample)| {
            std::array::from_fn(|at| now[at].since(&then[at]))
        };
        let shards = self.shards.iter().zip(&self.intervals[from].shards).map(since).collect();
        let duration = self.intervals[from].started.elapsed();
        Window { duration, queues, shards, sync_delay, of_peers: HashMap::default() }
    }

    fn add(&mut self, queue: Option<QueueId>, sample: &Sample) {
        if let Some(queue) = queue {
            let open = self.intervals.back_mut().expect("one is always open");
            open.queues.entry(queue).or_default().add(sample);
            self.totals.entry(queue).or_default().add(sample);
        }
        self.total.add(&Sample { stalls: Stalls::default(), ..sample.clone() });
    }

    fn start_interval(&mut self) {
        let (started, shards) = (Instant::now(), self.shards.clone());
        self.intervals.push_back(Interval { started, queues: HashMap::default(), shards });
        while self.intervals.get(1).is_some_and(|second| second.started.elapsed() >= KEPT) {
            self.intervals.pop_front();
        }
        self.totals
            .retain(|queue, _| self.intervals.iter().rev().any(|it| it.queues.contains_key(queue)));
        self.totals.shrink_to(2 * self.totals.len());
    }
}

impl Admin {
    /// With all that has happened up to now.
    pub async fn latency(&self) -> MutexGuard<'_, Latency> {
        // What a shard has handed over must not be lost with a caller that goes away.
        let collect = self.collected.0.clone();
        self.on_every_shard(move |shard| drop(collect.send(shard.take_timings()))).await;
        let mut latency = self.latency.lock().expect("a panic ends the process");
        for (shard, metrics, timings, stalls) in self.collected.1.try_iter() {
            latency.shards[usize::from(shard)] = spreads(&metrics);
            for timings in timings {
                latency.add(timings.queue, &Sample::of(timings));
            }
            for (queue, stalls) in stalls {
                latency.add(Some(queue), &Sample { stalls, ..Sample::default() });
            }
        }
        latency
    }

    /// As this node alone has seen it.
    pub async fn own_window(&self, duration: Duration, only: Option<QueueId>) -> Window {
        let sync_delay = self.node.pace.lock().await.sync_delay;
        self.latency().await.window(duration, only, sync_delay)
    }

    /// Runs for as long as the broker does.
    pub async fn keep_latency(&self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.latency().await.start_interval();
        }
    }
}

fn spreads(metrics: &Metrics) -> ShardSample {
    DISTRIBUTIONS.map(|(_, _, of)| of(metrics).spread())
}

/// From nanoseconds, to the microsecond.
pub fn millis(time: f64) -> f64 {
    (time / 1e3).round() / 1e3
}
