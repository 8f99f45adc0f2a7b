//! The `leveret` program: starts the listeners and the shards, and stops them on a signal.

mod acceptor;
mod alarms;
mod listen;
mod options;
mod storage;

use std::{
    io::{self, Write},
    iter,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    admin::{Admin, Listener, Node},
    connection::{MAX_SHARDS, Tunables},
    http,
    shard::{EventLoops, Handle},
    topology::{DEFAULT_VHOST, records::first_records},
};
use acceptor::Acceptor;
use alarms::Alarms;
pub use options::Options;
use storage::Storage;

const AMQP_PORT: u16 = 5672;
const HTTP_PORT: u16 = 15672;
/// How long a stop waits for connections to give back what they hold, for the disk, and for
/// clients to answer the close.
const END_TIMEOUT: Duration = Duration::from_secs(10);
const STORE_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
const STOP_REASON: &str = "broker forced connection closure with reason 'shutdown'";

pub fn run(options: &Options) -> Result<()> {
    let data_dir = (options.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("leveret"))))
        .context("the user has no home folder; give --data-dir")?;
    match options.command {
        None => serve(options, &data_dir),
        Some(options::Command::Salvage) => storage::salvage(&data_dir)
            .with_context(|| format!("cannot salvage {}", data_dir.display())),
    }
}

/// Returns once the broker has been told to stop, and has done so.
fn serve(options: &Options, data_dir: &Path) -> Result<()> {
    raise_file_limit();
    let (amqp, amqp_address) =
        listen::on(options.amqp_listen.unwrap_or_else(|| listen::everywhere(AMQP_PORT)), "AMQP")?;
    let (management, http_address) =
        listen::on(options.http_listen.unwrap_or_else(|| listen::everywhere(HTTP_PORT)), "HTTP")?;
    let (metrics, metrics_address) = listen::on(options.metrics_listen, "metrics")?;
    let (acceptor, controls) = Acceptor::new(amqp).context("cannot watch the AMQP port")?;

    // This counts the affinity mask and the cgroup's quota.
    let usable_cpus = thread::available_parallelism().map_or(1, usize::from);
    let shard_count = options.shards.unwrap_or(usable_cpus.min(MAX_SHARDS));
    // With fewer shards than cores, as under a quota, every broker on a host would pick the same.
    let cores = core_affinity::get_core_ids().filter(|cores| shard_count >= cores.len());
    let loops = EventLoops::new(shard_count).context("cannot start the shards")?;
    let Storage { folder, opened, finished } =
        storage::start(data_dir, &loops.doorbells, &first_records(DEFAULT_VHOST, "guest", "guest"))
            .with_context(|| format!("cannot open the data folder {}", data_dir.display()))?;
    let tunables = Tunables::default();
    let (shards, replica) = loops
        .spawn(opened, &tunables, &cores.unwrap_or_default())
        .context("cannot start the shards")?;
    let shards = Arc::<[Handle]>::from(shards);
    let memory_limit = options.memory_limit.map(|size| size.as_u64());
    let mut alarms = Alarms::new(memory_limit, folder, options.disk_free_limit.as_u64())
        .context("cannot watch the memory")?;
    // Recovery has read whole files.
    mimalloc::collect(true);
    alarms.check(&shards, false);
    let listeners =
        [("amqp", amqp_address), ("http", http_address), ("http/prometheus", metrics_address)];
    let node = Node {
        name: format!("leveret@{}", rustix::system::uname().nodename().to_string_lossy()),
        cluster_name: tunables.cluster_name.clone(),
        started: SystemTime::now(),
        data_dir: data_dir.into(),
        listeners: listeners.map(|(protocol, address)| Listener { protocol, address }).into(),
        resources: alarms.resources.clone(),
        controls,
    };
    let admin = Arc::new(Admin::new(replica, shards.clone(), tunables, node));
    let local = listen::in_folder(data_dir).context("cannot listen in the data folder")?;
    http::spawn(management, local, metrics, admin).context("cannot serve HTTP")?;

    // A broker whose output nobody reads still serves.
    let _ = writeln!(
        io::stdout(),
        "Leveret {}\namqp     {amqp_address}\nhttp     {http_address}\nmetrics  {metrics_address}\n\
         data     {}\nshards   {shard_count}\nready",
        env!("CARGO_PKG_VERSION"),
        data_dir.display(),
    );
    acceptor.run(&shards, alarms);
    let stopped = stop(&shards, &finished);
    // One that is left behind does no harm.
    drop(std::fs::remove_file(data_dir.join(http::SOCKET_NAME)));
    stopped
}

fn stop(shards: &[Handle], store_finished: &Receiver<()>) -> Result<()> {
    let ends_within =
        |all: &Receiver<()>, time| all.recv_timeout(time) != Err(RecvTimeoutError::Timeout);
    let ((ended, all_ended), (gone, all_gone)) = (unbounded(), unbounded());
    shards.iter().for_each(|shard| shard.close_all(STOP_REASON, ended.clone(), gone.clone()));
    drop((ended, gone));
    if !ends_within(&all_ended, END_TIMEOUT) {
        tracing::warn!("stopping although some connections have not ended");
    }
    let (done, all_done) = unbounded();
    iter::repeat_n(done, shards.len()).zip(shards).for_each(|(done, it)| it.stop_forwarding(done));
    if !ends_within(&all_done, END_TIMEOUT) {
        tracing::warn!("stopping although some dead letters may be made twice");
    }
    shards.iter().for_each(Handle::close_store);
    ensure!(
        ends_within(store_finished, STORE_TIMEOUT),
        "cannot write everything to the disk; only confirmed messages are safe"
    );
    if !ends_within(&all_gone, ANSWER_TIMEOUT) {
        tracing::warn!("stopping although some clients have not answered the close");
    }
    Ok(())
}

/// The usual soft limit of 1,024 files exists for `select`, which nothing here uses.
pub fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
