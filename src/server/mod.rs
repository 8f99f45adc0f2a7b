//! The `leveret` program: starts the listeners and the shards, and stops them on a signal.

mod alarms;
mod announce;
mod certificates;
mod definitions;
mod entrance;
mod listen;
mod lobby;
mod log;
mod options;
mod peers;
mod placement;
mod proxy;
mod storage;
mod supervisor;

use std::{
    io::{self, Write},
    iter,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    admin::{Admin, Clustering, Node},
    cluster::{Cluster, membership::Prepared},
    config::{Config, SocketOptions, path_in},
    http,
    shard::{EventLoops, Handle},
};
use alarms::Alarms;
use certificates::Certificates;
use definitions::Definitions;
use entrance::Entrance;
pub use listen::socket_path;
use options::Command;
pub use options::Options;
use peers::Place;
use placement::Placement;
use storage::Storage;
use supervisor::{Charges, Ending, FORGOTTEN, Supervisor};

/// How long a stop waits for connections to give back what they hold, for the disk, and for
/// clients to answer the close.
const END_TIMEOUT: Duration = Duration::from_secs(10);
const STORE_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
const STOP_REASON: &str = "broker forced connection closure with reason 'shutdown'";

pub fn run(options: &Options) -> Result<()> {
    let folder = || data_dir(options.data_dir.as_deref());
    match options.command {
        None => match serve(options.config()?, &folder()?)? {
            Ending::Stop => Ok(()),
            Ending::StartOver => Err(peers::start_over()),
        },
        Some(Command::CheckConfig) => check(options.config()?),
        Some(Command::Salvage) => {
            let (data_dir, _log) = (folder()?, log::start(Default::default()));
            storage::salvage(&data_dir)
                .with_context(|| format!("cannot salvage {}", data_dir.display()))
        }
    }
}

/// The data folder: `given`, or else the default.
pub fn data_dir(given: Option<&Path>) -> Result<PathBuf> {
    // RabbitMQ keeps a folder for each node there, so ours disturbs none of them.
    let base = || path_in("RABBITMQ_MNESIA_BASE").or_else(dirs::data_dir);
    (given.map(Path::to_owned).or_else(|| path_in("LEVERET_DATA_DIR")))
        .or_else(|| Some(base()?.join("leveret")))
        .context("the user has no home folder; give --data-dir")
}

fn check(mut config: Config) -> Result<()> {
    Certificates::load(&config)?;
    Placement::of(&config)?;
    Definitions::read(config.definitions.as_deref())?;
    peers::secret(&mut config)?;
    config.warnings.push("the configuration is usable".into());
    writeln!(io::stdout(), "{}", config.warnings.join("\n")).context("cannot print the outcome")
}

/// Returns once the broker has been told to stop, and has done so.
fn serve(mut config: Config, data_dir: &Path) -> Result<Ending> {
    let (certificates, placement) = (Certificates::load(&config)?, Placement::of(&config)?);
    let definitions = Definitions::read(config.definitions.as_deref())?;
    let secret = peers::secret(&mut config)?;
    let _log = log::start(config.log);
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    raise_file_limit();

    let usual = SocketOptions::default();
    let amqp = listen::all(&config.amqp, &certificates.amqp, config.socket_options, "AMQP")?;
    let mut management = listen::all(&config.http, &certificates.http, usual, "HTTP")?;
    let mut metrics = listen::all(&config.metrics, &certificates.metrics, usual, "metrics")?;
    let (peers, peer_address) = peers::listen(&config, secret)?.unzip();
    let mut listeners = announce::listeners([&amqp, &management, &metrics], peer_address);
    certificates.keep_reloading().context("cannot watch the certificates")?;
    let (mut supervisor, controls) = (Entrance::new(amqp, &config, placement.shard_count))
        .and_then(Supervisor::new)
        .context("cannot watch the AMQP ports")?;

    let cannot_open = || format!("cannot open the data folder {}", data_dir.display());
    let Some(Place { folder, was_reset, starting }) =
        Place::find(data_dir, peers, placement.shard_count, &mut supervisor)
            .with_context(cannot_open)?
    else {
        return Ok(Ending::Stop);
    };
    let prepared = starting.as_ref().map(|it| &it.prepared);
    let is_forgotten = prepared.is_some_and(Prepared::is_forgotten);
    if is_forgotten {
        tracing::error!("{FORGOTTEN}");
        (management, metrics, listeners) = Default::default();
    }

    // Whoever brings their own users does not want guest beside them.
    let brings_users = config.definitions.is_some() || prepared.is_some_and(Prepared::is_joining);
    let first_records = if brings_users { Vec::new() } else { config.seed.records() };
    let loops = EventLoops::new(placement.shard_count).context("cannot start the shards")?;
    let Storage { opened, finished } =
        storage::start(&folder, &loops.doorbells, &first_records).with_context(cannot_open)?;
    let (shards, replica) = loops
        .spawn(opened, &config.tunables, config.pace, &placement.cores)
        .context("cannot start the shards")?;
    let shards = Arc::<[Handle]>::from(shards);
    let cluster = (starting.map(|it| it.finish(replica.clone(), shards.clone())).transpose())
        .with_context(cannot_open)?;
    let broker = cluster.as_ref().map(|it| it.broker.clone());
    let mut alarms = Alarms::new(config.watermarks, folder.clone(), broker.clone())
        .context("cannot watch the memory")?;
    // Recovery has read whole files.
    mimalloc::collect(true);
    alarms.check(&shards, supervisor.is_app_stopped());

    let node = Node {
        name: config.cluster.name(peer_address),
        cluster_name: config.tunables.cluster_name.clone(),
        started: SystemTime::now(),
        data_dir: data_dir.into(),
        listeners,
        resources: alarms.resources.clone(),
        controls,
        clustering: Clustering {
            cluster: cluster.clone(),
            folder,
            seed: config.seed,
            is_fresh: was_reset.into(),
        },
        pace: config.pace.into(),
    };
    let admin = Arc::new(Admin::new(replica, shards.clone(), config.tunables, node, broker));
    let membership = cluster.as_ref().map(|it| &it.membership);
    let mut charges = Charges { shards: &shards, alarms, membership };
    let open_and_run = || {
        if cluster.is_none() {
            definitions.import(&admin)?;
        }
        let local = listen::in_folder(data_dir).context("cannot listen in the data folder")?;
        http::spawn(management, local, metrics, config.site, admin.clone())
            .context("cannot serve HTTP")?;
        if cluster.is_some() && !is_forgotten {
            if let Some(ending) = supervisor.run(&mut charges) {
                return Ok(ending);
            }
            definitions.import(&admin)?;
            supervisor.let_in(&mut charges)?;
        }
        drop(definitions);
        announce::ready(&admin.node, shards.len());
        Ok(supervisor.run(&mut charges).expect("a node becomes a member once"))
    };
    let ending = open_and_run();
    if !matches!(ending, Ok(Ending::StartOver)) {
        announce::stopping();
    }
    drop(supervisor);
    let stopped = stop(&shards, cluster.as_ref(), &finished);
    // One that is left behind does no harm.
    drop(std::fs::remove_file(data_dir.join(http::SOCKET_NAME)));
    stopped.and(ending)
}

fn stop(shards: &[Handle], cluster: Option<&Cluster>, store_finished: &Receiver<()>) -> Result<()> {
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
    cluster.into_iter().for_each(Cluster::stop);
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
