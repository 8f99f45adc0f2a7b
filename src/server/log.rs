//! Sets up the log.

use std::io::stderr;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::config::Log;

/// Further lines are dropped.
const MAX_WAITING_LINES: usize = 4096;

/// A thread of its own writes the log, so that a slow or absent reader holds up no shard. Dropping
/// the result flushes it.
pub(super) fn start(settings: Log) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(stderr());
    let log = tracing_subscriber::fmt().with_writer(writer).with_target(false).with_ansi(false);
    let level = settings.level.unwrap_or(LevelFilter::INFO);
    let log = log.with_max_level(level);
    // It logs an error for each group whenever a node is down.
    let raft_level = if level >= LevelFilter::DEBUG { LevelFilter::INFO } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(level).with_target("openraft", raft_level);
    if settings.is_json {
        log.json().flatten_event(true).finish().with(filter).init()
    } else {
        log.finish().with(filter).init()
    }
    guard
}
