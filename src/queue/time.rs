//! The broker's time.

/// Nanoseconds since 1970, by the system's clock at the start and a monotonic one from then on.
/// So setting the clock moves no deadline, and a stored time means the same after a restart.
pub type Nanos = u64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1000 * MILLISECOND;
pub const NEVER: Nanos = Nanos::MAX;
/// The longest time to live, lease or delay: ten years.
pub const MAX_MILLIS: u64 = 315_360_000_000;
