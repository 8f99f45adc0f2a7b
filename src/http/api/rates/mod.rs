//! Counts are read from the shards for each request. Rates compare them with earlier readings,
//! which a task takes every few seconds.

mod history;
pub mod measures;
mod view;

use std::{
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant, SystemTime},
};

use crate::{
    admin::Admin,
    connection::ConnectionReport,
    queue::{ConnectionId, QueueReport},
    routing::{ExchangeKey, HashMap, QueueId, VhostId},
    topology::Topology,
};
use history::History;
pub use history::{Millis, Series};
use measures::{CHANNEL, CONNECTION, EXCHANGE, LENGTHS, NODE, QUEUE};
pub use view::View;

const INTERVAL: Duration = Duration::from_secs(5);
/// How long connections or channels are still read after someone has looked at them.
const WATCH_MILLIS: Millis = 10 * 60 * 1000;

pub struct Rates {
    admin: Arc<Admin>,
    /// Time is counted from here, so that setting the clock bends no rate.
    start: (Instant, Millis),
    histories: Mutex<Histories>,
}

pub struct Histories {
    /// As of [`Admin::era`].
    era: u64,
    pub node: History<(), { NODE.len() }>,
    pub all_queues: History<(), { QUEUE.len() }>,
    pub vhosts: History<VhostId, { QUEUE.len() }>,
    pub queues: History<QueueId, { QUEUE.len() }>,
    pub exchanges: History<ExchangeKey, { EXCHANGE.len() }>,
    pub connections: Watched<ConnectionId, { CONNECTION.len() }>,
    pub channels: Watched<(ConnectionId, u16), { CHANNEL.len() }>,
}

/// A history whose readings cost the shards enough to be taken only while they are wanted.
pub struct Watched<K, const N: usize> {
    pub history: History<K, N>,
    until: Millis,
}

impl<K: Hash + Eq, const N: usize> Watched<K, N> {
    fn idle() -> Self {
        Self { history: History::new(0), until: 0 }
    }

    fn watch(&mut self, now: Millis, readings: impl Iterator<Item = (K, [u64; N])>) {
        if self.until < now {
            self.history = History::starting_with(now, readings);
        }
        self.until = now + WATCH_MILLIS;
    }

    fn record(&mut self, now: Millis, readings: impl Iterator<Item = (K, [u64; N])>) {
        if self.until < now {
            *self = Self::idle();
        } else {
            self.history.record(now, readings);
        }
    }
}

impl Rates {
    pub fn new(admin: Arc<Admin>) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis;
        let histories = Histories {
            era: 0,
            node: History::new(now),
            all_queues: History::with_levels(now, LENGTHS.end),
            vhosts: History::with_levels(now, LENGTHS.end),
            queues: History::with_levels(now, LENGTHS.end),
            exchanges: History::new(now),
            connections: Watched::idle(),
            channels: Watched::idle(),
        };
        Self { admin, start: (Instant::now(), now), histories: Mutex::new(histories) }
    }

    pub fn now(&self) -> Millis {
        self.start.1 + self.start.0.elapsed().as_millis() as Millis
    }

    pub fn histories(&self) -> MutexGuard<'_, Histories> {
        let (mut all, era) =
            (self.histories.lock().expect("a panic ends the process"), self.admin.era());
        if std::mem::replace(&mut all.era, era) != era {
            all.note_break();
        }
        all
    }

    pub fn watch_connections(&self, all: &[ConnectionReport]) {
        self.histories().connections.watch(self.now(), connection_readings(all));
    }

    pub fn watch_channels(&self, all: &[ConnectionReport]) {
        self.histories().channels.watch(self.now(), channel_readings(all));
    }

    pub async fn sample(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.sample_messages().await;
            self.sample_exchanges().await;
            self.sample_clients().await;
        }
    }

    async fn sample_messages(&self) {
        let ((metrics, queues), now) = (self.admin.totals_and_queues().await, self.now());
        self.admin.read(|topology| {
            let mut all = self.histories();
            let vhosts = all.vhost_readings(topology, &queues);
            all.vhosts.record(now, vhosts);
            // Or a queue's return would add all its past to its vhost once more.
            let readings = Vec::from_iter(queues.iter().map(|it| match it.is_served() {
                true => (it.id, measures::of_queue(it)),
                false => (it.id, all.last_counters(it.id)),
            }));
            all.queues.record(now, readings);
            all.all_queues.record(now, [((), measures::of_all_queues(&metrics, &queues))]);
            all.node.record(now, [((), measures::of_node(&metrics))]);
        });
    }

    async fn sample_exchanges(&self) {
        let exchanges = self.admin.exchanges().await;
        let readings = exchanges.iter().map(|(id, it)| (*id, measures::of_exchange(it)));
        self.histories().exchanges.record(self.now(), readings);
    }

    async fn sample_clients(&self) {
        let [connections, channels] = {
            let all = self.histories();
            [all.connections.until, all.channels.until].map(|until| until > 0)
        };
        if connections || channels {
            let (reports, now) = (self.admin.connections(channels).await, self.now());
            let mut all = self.histories();
            all.connections.record(now, connection_readings(&reports));
            if channels {
                all.channels.record(now, channel_readings(&reports));
            }
        }
    }
}

impl Histories {
    /// Of every vhost. Its lengths are the sums of its queues'. Its counters go on from their
    /// last reading by as much as its queues' have, so that deleting a queue does not lower them.
    pub fn vhost_readings(
        &self,
        topology: &Topology,
        queues: &[QueueReport],
    ) -> HashMap<VhostId, [u64; QUEUE.len()]> {
        let ids = topology.vhosts().filter_map(|it| topology.find_vhost(it.name.as_bytes()));
        let mut totals: HashMap<_, _> = ids.map(|id| (id, self.vhosts.last_reading(&id))).collect();
        totals.values_mut().for_each(|total| total[LENGTHS].fill(0));
        for report in queues {
            let queue = topology.queue(report.id).filter(|it| !it.definition.is_hidden);
            let Some(total) = queue.and_then(|it| totals.get_mut(&it.definition.vhost)) else {
                continue;
            };
            let last = self.last_counters(report.id);
            for ((total, current), last) in
                total.iter_mut().zip(measures::of_queue(report)).zip(last)
            {
                *total += current.saturating_sub(last);
            }
        }
        totals
    }

    fn last_counters(&self, queue: QueueId) -> [u64; QUEUE.len()] {
        let mut last = self.queues.last_reading(&queue);
        last[LENGTHS].fill(0);
        last
    }

    fn note_break(&mut self) {
        self.node.note_break();
        self.all_queues.note_break();
        self.vhosts.note_break();
        self.queues.note_break();
        self.exchanges.note_break();
        self.connections.history.note_break();
        self.channels.history.note_break();
    }
}

fn connection_readings(
    all: &[ConnectionReport],
) -> impl Iterator<Item = (ConnectionId, [u64; CONNECTION.len()])> {
    all.iter().map(|it| (it.id, measures::of_connection(it)))
}

fn channel_readings(
    all: &[ConnectionReport],
) -> impl Iterator<Item = ((ConnectionId, u16), [u64; CHANNEL.len()])> {
    let channels = all.iter().flat_map(|connection| &connection.channels);
    channels.map(|it| ((it.id.connection, it.id.number), measures::of_channel(it)))
}
