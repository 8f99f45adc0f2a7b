use std::{io::stderr, process::ExitCode};

use clap::Parser;
use leveret::server::{self, Options};
use tracing_appender::non_blocking::NonBlockingBuilder;

/// Further lines are dropped.
const MAX_WAITING_LOG_LINES: usize = 4096;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let options = Options::parse();
    // A thread of its own writes the log, so that a slow or absent reader holds up no shard.
    let (log, flush_log) =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LOG_LINES).finish(stderr());
    tracing_subscriber::fmt().with_writer(log).with_target(false).init();
    let result = server::run(&options);
    drop(flush_log);
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("leveret: {error:#}");
            ExitCode::FAILURE
        }
    }
}
