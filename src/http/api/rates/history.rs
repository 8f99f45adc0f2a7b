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
}

#[derive(Default)]
struct Track<const N: usize> {
    changes: VecDeque<(Millis, [u64; N])>,
    /// Whether readings were dropped. If not, everything was zero before the first.
    is_cut: bool,
    last_seen: Millis,
}

impl<K: Hash + Eq, const N: usize> History<K, N> {
    pub fn new(now: Millis) -> Self {
        Self { tracks: HashMap::default(), rounds: [now; 2] }
    }

    /// For objects whose past is unknown.
    pub fn starting_with(now: Millis, readings: impl IntoIterator<Item = (K, [u64; N])>) -> Self {
        let mut history = Self::new(now);
        history.record(now, readings);
        history.tracks.values_mut().for_each(|track| track.is_cut = true);
        history
    }

    pub fn last_reading(&self, key: &K) -> [u64; N] {
        self.tracks.get(key).and_then(|it| it.changes.back()).map_or([0; N], |(_, values)| *values)
    }

    /// Takes a reading of every object, and forgets those that are gone.
    pub fn record(&mut self, now: Millis, readings: impl IntoIterator<Item = (K, [u64; N])>) {
        for (key, values) in readings {
            if values == [0; N] && !self.tracks.contains_key(&key) {
                continue;
            }
            let track = self.tracks.entry(key).or_default();
            track.last_seen = now;
            if track.changes.back().is_none_or(|(_, last)| *last != values) {
                track.changes.push_back((now, values));
            }
        }
        self.tracks.retain(|_, track| track.last_seen == now);
        let depth = (BUDGET / self.tracks.len().max(1)).clamp(MIN_DEPTH, MAX_DEPTH);
        for track in self.tracks.values_mut().filter(|track| track.changes.len() > depth) {
            track.changes.drain(..track.changes.len() - depth);
            track.changes.shrink_to(depth + 1);
            track.is_cut = true;
        }
        self.rounds = [self.rounds[1], now];
    }

    /// Joins an object's past to what its counters say now.
    pub fn series(&self, key: &K, now: Millis, current: [u64; N]) -> Series<'_, N> {
        // The earlier round makes the window at least one interval long.
        let (track, [since, last_round]) = (self.tracks.get(key), self.rounds);
        let mut series = Series { track, now, last_round, current, since, baseline: [0; N] };
        series.baseline = series.at(since).unwrap_or(current);
        series
    }
}

pub struct Series<'a, const N: usize> {
    track: Option<&'a Track<N>>,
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
        let Some(Track { changes, is_cut, .. }) = self.track else { return Some([0; N]) };
        match changes.partition_point(|&(taken, _)| taken <= time).checked_sub(1) {
            Some(index) => Some(changes[index].1),
            None => (!is_cut).then_some([0; N]),
        }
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
