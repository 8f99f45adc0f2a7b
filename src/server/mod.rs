//! The `leveret` program: starts the listeners and the shards, and stops them on a signal.

mod acceptor;
mod listen;
mod options;

use std::{
    fmt,
    io::{self, Write},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{connection::MAX_SHARDS, http, shard};
use acceptor::Acceptor;
pub use options::Options;

const AMQP_PORT: u16 = 5672;
const HTTP_PORT: u16 = 15672;
/// How long clients have to answer the close that a stop sends them.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const STOP_REASON: &str = "broker forced connection closure with reason 'shutdown'";

/// What the broker was trying to do, and why it could not.
#[derive(Debug)]
pub struct StartError(String, io::Error);

impl StartError {
    fn during(attempt: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |error| Self(attempt.into(), error)
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.0, self.1)
    }
}

/// Returns once the broker has been told to stop and has closed its connections.
pub fn run(options: Options) -> Result<(), StartError> {
    let data_dir = (options.data_dir.or_else(|| Some(dirs::data_dir()?.join("leveret"))))
        .ok_or_else(|| io::Error::other("the user has no home folder; give --data-dir"))
        .map_err(StartError::during("choose a data folder"))?;
    raise_file_limit();
    let (amqp, amqp_address) =
        listen::on(options.amqp_listen.unwrap_or_else(|| listen::everywhere(AMQP_PORT)), "AMQP")?;
    let (management, http_address) =
        listen::on(options.http_listen.unwrap_or_else(|| listen::everywhere(HTTP_PORT)), "HTTP")?;
    let (metrics, metrics_address) = listen::on(options.metrics_listen, "metrics")?;
    let acceptor = Acceptor::new(amqp).map_err(StartError::during("watch the AMQP port"))?;
    let shards = start_shards(options.shards).map_err(StartError::during("start the shards"))?;
    http::spawn(management, metrics, shards.clone()).map_err(StartError::during("serve HTTP"))?;

    // A broker whose output nobody reads still serves.
    let _ = writeln!(
        io::stdout(),
        "Leveret {}\namqp     {amqp_address}\nhttp     {http_address}\nmetrics  {metrics_address}\n\
         data     {}\nshards   {}\nready",
        env!("CARGO_PKG_VERSION"),
        data_dir.display(),
        shards.len(),
    );
    acceptor.run(&shards);

    let (done, all_done) = mpsc::channel();
    shards.iter().for_each(|shard| shard.close_all(STOP_REASON, done.clone()));
    drop(done);
    if all_done.recv_timeout(STOP_TIMEOUT) == Err(mpsc::RecvTimeoutError::Timeout) {
        tracing::warn!("stopping although some clients have not answered the close");
    }
    Ok(())
}

fn start_shards(wanted: Option<usize>) -> io::Result<Arc<[shard::Handle]>> {
    // This counts the affinity mask and the cgroup's quota.
    let usable = thread::available_parallelism().map_or(1, usize::from);
    let count = wanted.unwrap_or(usable.min(MAX_SHARDS));
    // With fewer shards than cores, as under a quota, every broker on a host would pick the same.
    let cores = core_affinity::get_core_ids().filter(|cores| count >= cores.len());
    shard::spawn(count, &cores.unwrap_or_default()).map(Arc::from)
}

/// The usual soft limit of 1,024 files exists for `select`, which nothing here uses.
pub fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
