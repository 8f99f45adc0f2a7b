//! The node's place in a cluster at its start, and starting over to reset or to join.

use std::{
    env, net::SocketAddr, os::unix::process::CommandExt, path::Path, process::Command, sync::Arc,
};

use anyhow::{Error, Result};

use super::{listen, supervisor::Supervisor};
use crate::{
    cluster::{
        Starting,
        link::Secret,
        membership::{Join, Reset, Settings, Standing, check_is_single},
        raft::Member,
    },
    config::{Config, SocketOptions},
    store::Folder,
};

pub(super) struct Place {
    pub folder: Arc<Folder>,
    pub was_reset: bool,
    /// `None` for a single node.
    pub starting: Option<Starting>,
}

impl Place {
    /// Locks the data folder, and carries out any reset. `None` if the broker is told to stop.
    pub fn find(
        data_dir: &Path,
        peers: Option<Settings>,
        shard_count: usize,
        supervisor: &mut Supervisor,
    ) -> Result<Option<Self>> {
        let folder = Arc::new(Folder::lock(data_dir)?);
        let was_reset = Reset::carry_out(&folder, peers.as_ref().map(|it| &*it.me.address))?;
        if was_reset {
            supervisor.stop_app();
        }
        let Some(settings) = peers else {
            check_is_single(&folder)?;
            return Ok(Some(Self { folder, was_reset, starting: None }));
        };
        supervisor.hold(Standing::Joining);
        let starting =
            Starting::new(&folder, settings, shard_count, || supervisor.is_told_to_stop())?;
        if starting.as_ref().is_some_and(|it| it.prepared.is_forgotten()) {
            supervisor.hold(Standing::Forgotten);
        }
        Ok(starting.map(|it| Self { folder, was_reset, starting: Some(it) }))
    }
}

/// `None` for a single node.
pub(super) fn secret(config: &mut Config) -> Result<Option<Secret>> {
    let Config { cluster, warnings, .. } = config;
    if cluster.listen.is_none() && !cluster.peers.is_empty() {
        warnings.push("cluster_formation: has no effect without --cluster-listen".into());
    }
    cluster.listen.map(|_| cluster.secret(warnings).map(Secret)).transpose()
}

/// Also gives the address that it listens on.
pub(super) fn listen(
    Config { cluster, .. }: &Config,
    secret: Option<Secret>,
) -> Result<Option<(Settings, SocketAddr)>> {
    let Some((address, secret)) = cluster.listen.zip(secret) else { return Ok(None) };
    let (listener, bound) =
        listen::on(listen::resolve(address), SocketOptions::default(), "peers")?;
    let me = Member { name: cluster.name(Some(bound)), address: cluster.address(bound) };
    let peers = Join { addresses: cluster.peers.clone(), is_ram: cluster.joins_as_ram };
    Ok(Some((Settings { me, listener, secret, peers }, bound)))
}

/// Keeps the process id, so that whatever supervises the broker notices nothing.
pub(super) fn start_over() -> Error {
    // The first gives the process its name, but an upgrade may have removed it.
    let program = env::current_exe().ok().filter(|it| it.exists());
    let mut command = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()));
    let mut arguments = env::args_os();
    let error = command.arg0(arguments.next().unwrap_or_default()).args(arguments).exec();
    Error::new(error).context("cannot start over; start the broker again")
}
