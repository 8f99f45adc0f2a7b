//! Finds the value of a sweep beyond which there is little to gain, or something to lose.

use super::results::Point;

const NEAR_BEST: f64 = 0.9;
const KEPT_UP: f64 = 0.95;

/// How throughput is expected to answer a growing value.
#[derive(Clone, Copy)]
pub enum Knee {
    Rising,
    Falling,
    /// It follows the offered rate, until it cannot.
    Sustained,
}

impl Knee {
    /// `None` if the curve does not bend before its last point.
    pub fn find(self, points: &[Point]) -> Option<usize> {
        let best = points.iter().map(|it| it.messages_per_second).fold(0.0, f64::max);
        let is_near_best = |it: &Point| it.messages_per_second >= best * NEAR_BEST;
        let keeps_up =
            |it: &&Point| Some(it.messages_per_second / KEPT_UP) >= it.offered_per_second;
        let index = match self {
            Self::Rising => points.iter().position(is_near_best),
            Self::Falling => points.iter().rposition(is_near_best),
            Self::Sustained => points.iter().take_while(keeps_up).count().checked_sub(1),
        };
        index.filter(|index| index + 1 < points.len() && best > 0.0)
    }

    pub fn definition(self) -> &'static str {
        match self {
            Self::Rising => "the smallest value that reaches 90% of its series' best throughput",
            Self::Falling => "the largest value that keeps 90% of its series' best throughput",
            Self::Sustained => "the last rate before less than 95% of it is delivered",
        }
    }
}
