//! Recent readings of some objects' counters, in bounded memory.

use std::{collections::VecDeque, hash::Hash};

use crate::routing::HashMap;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// The most readings kept of one object: an hour's, at one every five seconds.
const MAX_DEPTH: usize = 720;
/// The readings that the objects of one history share. Each may keep [`MIN_DEPTH`] regardless.
const BUDGET: usize = 50_000;
/// A rate needs the last two.
const MIN_DEPTH: usize = 2;

/// A reading is kept only if it differs from the one before, so an idle object costs one, and an
/// object that has never been used costs nothing.
pub struct History<K, const N: usize> {
    tracks: HashMap<K, Track<N>>,
    /// When the last two rounds of readings were taken, the earlier first.
    rounds: [Millis; 2],
    /// So many of the first values are levels, which rise and fall. The others are counters.
    levels: usize,
    /// Whether the counters are no longer those of the last round, but of other nodes.
    is_broken: bool,
}

struct Track<const N: usize> {
    changes: VecDeque<(Millis, [u64; N])>,
    /// What it was before the first reading, unless readings were dropped.
    origin: Option<[u64; N]>,
    last_seen: Millis,
}

impl<const N: usize> Track<N> {
    const UNUSED: Self = Self { changes: VecDeque::new(), origin: Some([0; N]), last_seen: 0 };

    fn last(&self) -> [u64; N] {
        self.changes.back().map_or([0; N], |(_, values)| *values)
    }
}

/// By how much counters have jumped without any traffic. Their past is moved along by as much, so
/// that a jump is never taken for a rate.
#[derive(Clone, Copy, PartialEq)]
struct Jump<const N: usize>([i64; N]);

impl<const N: usize> Jump<N> {
    fn between(last: [u64; N], current: [u64; N], levels: usize, is_broken: bool) -> Self {
        Self(std::array::from_fn(|at| match current[at].wrapping_sub(last[at]) as i64 {
            change if at >= levels && (is_broken || change < 0) => change,
            _ => 0,
        }))
    }

    fn moved(self, past: [u64; N]) -> [u64; N] {
        std::array::from_fn(|at| past[at].saturating_add_signed(self.0[at]))
    }
}

impl<K: Hash + Eq, const N: usize> History<K, N> {
    pub fn new(now: Millis) -> Self {
        Self::with_levels(now, 0)
    }

    pub fn with_levels(now: Millis, levels: usize) -> Self {
        Self { tracks: HashMap::default(), rounds: [now; 2], levels, is_broken: false }
    }

    /// What the counters gain until the next round does not count as traffic.
    pub fn note_break(&mut self) {
        self.is_broken = true;
    }

    /// For objects whose past is unknown.
    pub fn starting_with(now: Millis, readings: impl IntoIterator<Item = (K, [u64; N])>) -> Self {
        let mut history = Self::new(now);
        history.record(now, readings);
        history.tracks.values_mut().for_each(|track| track.origin = None);
        history
    }

    pub fn last_reading(&self, key: &K) -> [u64; N] {
        self.tracks.get(key).map_or([0; N], Track::last)
    }

    /// Takes a reading of every object, and forgets those that are gone.
    pub fn record(&mut self, now: Millis, readings: impl IntoIterator<Item = (K, [u64; N])>) {
        for (key, values) in readings {
            if values == [0; N] && !self.tracks.contains_key(&key) {
                continue;
            }
            let track = self.tracks.entry(key).or_insert(Track::UNUSED);
            track.last_seen = now;
            let jump = Jump::between(track.last(), values, self.levels, self.is_broken);
            if jump != Jump([0; N]) {
                let past = track.changes.iter_mut().map(|(_, it)| it).chain(&mut track.origin);
                past.for_each(|values| *values = jump.moved(*values));
            }
            if track.changes.back().is_none_or(|(_, last)| *last != values) {
                track.changes.push_back((now, values));
            }
        }
        self.tracks.retain(|_, track| track.last_seen == now);
        let depth = (BUDGET / self.tracks.len().max(1)).clamp(MIN_DEPTH, MAX_DEPTH);
        for track in self.tracks.values_mut().filter(|track| track.changes.len() > depth) {
            track.changes.drain(..track.changes.len() - depth);
            track.changes.shrink_to(depth + 1);
            track.origin = None;
        }
        (self.rounds, self.is_broken) = ([self.rounds[1], now], false);
    }

    /// Joins an object's past to what its counters say now.
    pub fn series(&self, key: &K, now: Millis, current: [u64; N]) -> Series<'_, N> {
        // The earlier round makes the window at least one interval long.
        let (track, [since, last_round]) = (self.tracks.get(key), self.rounds);
        let last = track.map_or([0; N], Track::last);
        let jump = Jump::between(last, current, self.levels, self.is_broken);
        let mut series = Series { track, jump, now, last_round, current, since, baseline: [0; N] };
        series.baseline = series.at(since).unwrap_or(current);
        series
    }
}

pub struct Series<'a, const N: usize> {
    track: Option<&'a Track<N>>,
    jump: Jump<N>,
    now: Millis,
    pub last_round: Millis,
    pub current: [u64; N],
    since: Millis,
    baseline: [u64; N],
}

impl<const N: usize> Series<'_, N> {
    /// The change per second of one value, over the last one to two intervals.
    pub fn rate(&self, index: usize) -> f64 {
        per_second((self.since, self.baseline[index]), (self.now, self.current[index]))
    }

    /// `None` for a time that has been forgotten.
    pub fn at(&self, time: Millis) -> Option<[u64; N]> {
        if time >= self.now {
            return Some(self.current);
        }
        let unused = Track::UNUSED;
        let Track { changes, origin, .. } = self.track.unwrap_or(&unused);
        let index = changes.partition_point(|&(taken, _)| taken <= time).checked_sub(1);
        index.map(|index| changes[index].1).or(*origin).map(|past| self.jump.moved(past))
    }
}

/// To a tenth, as RabbitMQ shows it.
pub fn per_second((start, first): (Millis, u64), (end, last): (Millis, u64)) -> f64 {
    if first == last {
        return 0.0;
    }
    let millis = end.saturating_sub(start).max(1) as f64;
    ((last as f64 - first as f64) * 10_000.0 / millis).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_spans_the_round_before_last_and_falls_to_zero() {
        let mut history = History::new(0);
        history.record(5_000, [("q", [50])]);
        assert_eq!(history.series(&"q", 6_000, [60]).rate(0), 10.0);
        history.record(10_000, [("q", [150])]);
        assert_eq!(history.series(&"q", 10_000, [150]).rate(0), 20.0);
        history.record(15_000, [("q", [150])]);
        assert_eq!(history.series(&"q", 16_000, [150]).rate(0), 0.0);
        assert_eq!(history.series(&"q", 16_000, [150]).at(7_000), Some([50]));
    }

    #[test]
    fn counters_that_restart_or_are_of_other_nodes_make_no_rate() {
        let mut history = History::with_levels(0, 1);
        history.record(5_000, [("q", [40, 900])]);
        history.record(10_000, [("q", [40, 1_000])]);
        let restarted = history.series(&"q", 10_000, [10, 300]);
        assert_eq!([restarted.rate(0), restarted.rate(1)], [-6.0, 20.0]);

        history.note_break();
        assert_eq!(history.series(&"q", 10_000, [40, 90_000]).rate(1), 20.0);
        assert_eq!(history.series(&"new", 10_000, [40, 90_000]).rate(1), 0.0);
        history.record(15_000, [("q", [40, 90_000]), ("new", [40, 90_000])]);
        assert_eq!(history.series(&"q", 20_000, [40, 90_100]).rate(1), 10.0);
        assert_eq!(history.series(&"new", 20_000, [40, 90_100]).rate(1), 10.0);
    }

    #[test]
    fn memory_is_bounded_and_follows_the_objects() {
        let mut history = History::new(0);
        for round in 1..100 {
            history.record(round, (0..1_000).map(|key| (key, [round])));
        }
        assert_eq!(history.tracks.values().map(|it| it.changes.len()).sum::<usize>(), BUDGET);
        assert_eq!(history.series(&0, 100, [100]).at(1), None);
        history.record(100, [(0, [100]), (1_000, [0])]);
        assert_eq!(history.tracks.len(), 1);
    }
}
