//! What the queues are told, at a start, of the messages that they have on disk.

use std::collections::{BTreeMap, BTreeSet};

use super::{index::Serial, log::Log, manifest::Delivered};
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
) -> Backlogs {
    let mut backlogs = Backlogs::new();
    for (shard, log) in (0..).zip(&*logs) {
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
            let backlog = lanes.last_mut().expect("entered above");
            backlog.count += positions.end - positions.start;
            backlog.stored_bytes += place.bytes_of(&positions);
            backlog.end_position = positions.end;
        }
    }
    for (queue, (shard, lanes)) in backlogs.iter_mut().filter(|it| weighed.contains(it.0)) {
        for backlog in lanes {
            let positions = backlog.first_position..backlog.end_position;
            backlog.body_bytes = Some(logs[usize::from(*shard)].weigh(*queue, positions));
        }
    }
    backlogs
}
