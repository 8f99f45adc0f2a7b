//! What the queues are told, at a start, of the messages that they have on disk.

use std::collections::{BTreeMap, BTreeSet};

use super::{Failure, failure::Result, index::Serial, log::Log, manifest::Delivered};
use crate::{
    queue::{Backlog, lane_of, lane_start},
    routing::ShardId,
};

/// By queue serial: the shard whose log has its messages, and those of each lane.
pub type Backlogs = BTreeMap<Serial, (ShardId, Vec<Backlog>)>;

/// The messages of the `weighed` queues are read, since no index has the size of their bodies.
pub(super) fn survey(
    logs: &mut [Log],
    delivered: &Delivered,
    weighed: &BTreeSet<Serial>,
) -> Result<Backlogs> {
    let mut backlogs = Backlogs::new();
    for (shard, log) in (0..).zip(logs) {
        let mut to_weigh = Vec::new();
        for (queue, positions, place) in log.holdings.index.iter() {
            let (lanes, lane) =
                (&mut backlogs.entry(queue).or_insert((shard, vec![])).1, lane_of(positions.start));
            if lanes.last().is_none_or(|last| lane_of(last.first_position) != lane) {
                let noted = delivered
                    .range((queue, lane_start(lane))..(queue, lane_start(lane + 1)))
                    .next();
                let delivered_below =
                    noted.map_or(lane_start(lane) + log.holdings.position_limit, |it| it.1);
                lanes.push(Backlog {
                    first_position: positions.start,
                    delivered_below,
                    ..Backlog::default()
                });
            }
            let at = lanes.len() - 1;
            lanes[at].count += positions.end - positions.start;
            to_weigh.extend(weighed.contains(&queue).then_some((queue, at, positions, place)));
        }
        for (queue, at, positions, place) in to_weigh {
            let runs = match log.read(&positions, place) {
                // It stops its queue when that gets there.
                Err(Failure::Damage(_)) => continue,
                runs => runs?,
            };
            let (_, lanes) = backlogs.get_mut(&queue).expect("entered above");
            lanes[at].body_bytes += runs.iter().map(|taken| taken.run.body_bytes()).sum::<u64>();
        }
        log.stop_reading();
    }
    Ok(backlogs)
}
