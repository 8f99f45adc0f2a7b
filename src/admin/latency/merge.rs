//! A queue's times are taken where its clients are connected, and its stalls where it is served,
//! so the whole of it takes every node's window.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use super::{Admin, INTERVAL, Sample, Window};
use crate::{
    admin::survey::Question,
    queue::{QueueReport, Server},
    routing::{QueueId, ShardId},
};

/// A window, and its queues' samples by serial.
type Shared = (Window, Vec<(u64, Sample)>);

type Timeline = Vec<(SystemTime, Sample)>;

impl Admin {
    /// With `only`, it has just that queue.
    pub async fn window(&self, duration: Duration, only: Option<QueueId>) -> Window {
        let question = Question::Window(duration, only.map(|queue| queue.serial));
        let (mut window, peers) =
            self.survey::<_, Option<Shared>>(question, self.own_window(duration, only)).await;
        for (node, (theirs, samples)) in
            peers.into_iter().filter_map(|(node, it)| Some((node, it?)))
        {
            // The windows differ by up to an interval, and shares of the time must stay as they are.
            let scale = window.duration.div_duration_f64(theirs.duration);
            for (serial, mut sample) in samples {
                let Some(queue) = self.local_id(serial) else { continue };
                for time in sample.stalls.times.iter_mut().chain([&mut sample.habits.lockstep_time])
                {
                    *time = (*time as f64 * scale) as u64;
                }
                window.queues.entry(queue).or_default().add(&sample);
            }
            window.of_peers.insert(node, theirs);
        }
        window
    }

    /// By this node's intervals. A peer's counts towards the one that it overlaps most.
    pub async fn timeline(&self, duration: Duration, queues: &[QueueId]) -> Timeline {
        let serials: HashSet<_> = queues.iter().map(|queue| queue.serial).collect();
        let question = Question::Timeline(duration, serials.clone());
        let (mut timeline, peers) =
            self.survey::<_, Timeline>(question, self.own_timeline(duration, &serials)).await;
        for (end, sample) in peers.into_iter().flat_map(|(_, theirs)| theirs) {
            let gap = |own: SystemTime| own.duration_since(end).unwrap_or_else(|it| it.duration());
            if let Some((_, own)) = timeline.iter_mut().find(|(own, _)| gap(*own) <= INTERVAL / 2) {
                own.add(&sample);
            }
        }
        timeline
    }

    pub(in crate::admin) async fn own_timeline(
        &self,
        duration: Duration,
        serials: &HashSet<u64>,
    ) -> Timeline {
        self.latency().await.timeline(duration, |queue| serials.contains(&queue.serial))
    }

    /// `None` if this node does not know the queue.
    pub(in crate::admin) async fn window_for_peer(
        &self,
        duration: Duration,
        only: Option<u64>,
    ) -> Option<Shared> {
        let only = match only {
            Some(serial) => Some(self.local_id(serial)?),
            None => None,
        };
        let mut window = self.own_window(duration, only).await;
        let samples = window.queues.drain().map(|(queue, it)| (queue.serial, it)).collect();
        Some((window, samples))
    }
}

impl Window {
    /// The window of the node that serves the queue, and the shard that does so there.
    pub(super) fn at_server(&self, queue: &QueueReport) -> Option<(&Self, ShardId)> {
        let (window, shard) = match queue.server {
            Server::Here => (self, queue.id.shard),
            Server::Peer(node, shard) => (self.of_peers.get(&node)?, shard),
            Server::Nobody => return None,
        };
        (usize::from(shard) < window.shards.len()).then_some((window, shard))
    }
}
