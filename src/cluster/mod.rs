//! Several nodes as one broker. All of this runs beside the shards, on threads of its own.

pub mod broker;
pub mod link;
pub mod log;
pub mod membership;
pub mod raft;
pub mod replica;

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    runtime::{self, Runtime},
    time::timeout,
};

use crate::{shard::Handle, store::Folder, topology};
use broker::Broker;
use log::Log;
use membership::{Membership, Prepared, Settings};
use raft::{Groups, METADATA};

const SHARDS_PER_THREAD: usize = 4;
const SIGNAL_CHECK: Duration = Duration::from_millis(50);
/// A full disk would hold a stop up for ever. Raft loses nothing by that, as it would not by a kill.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// A node that knows whether it founds, joins or is a member, and whose store may now be opened.
pub struct Starting {
    runtime: Runtime,
    pub prepared: Prepared,
}

#[derive(Clone)]
pub struct Cluster {
    runtime: Arc<Runtime>,
    pub groups: Groups,
    pub broker: Broker,
    pub membership: Membership,
}

impl Starting {
    /// Must be called on a thread that is not pinned. `None` if it was told to stop while it waited
    /// for peers.
    pub fn new(
        data: &Folder,
        settings: Settings,
        shard_count: usize,
        mut is_told_to_stop: impl FnMut() -> bool,
    ) -> Result<Option<Self>> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads((shard_count / SHARDS_PER_THREAD).max(1))
            .thread_name("cluster")
            .enable_all()
            .build()?;
        let prepared = runtime.block_on(async {
            let mut preparing = pin!(Prepared::new(data, settings));
            while !is_told_to_stop() {
                if let Ok(prepared) = timeout(SIGNAL_CHECK, &mut preparing).await {
                    return prepared.map(Some);
                }
            }
            Ok(None)
        });
        Ok(prepared?.map(|prepared| Self { runtime, prepared }))
    }

    pub fn finish(self, topology: topology::Replica, shards: Arc<[Handle]>) -> Result<Cluster> {
        let (runtime, prepared) = (Arc::new(self.runtime), self.prepared);
        runtime.block_on(async {
            let groups = Groups::new(prepared.mesh.clone(), Log::open(prepared.folder.clone())?);
            let (broker, machine) =
                Broker::new(groups.me(), topology, shards, prepared.is_joining());
            let metadata = groups.start(METADATA, machine).await?;
            broker.run(groups.clone(), metadata.clone());
            let queues = broker.clone();
            let membership =
                Membership::start(prepared, metadata, move |node| queues.check_demotion(node));
            Ok(Cluster { runtime: runtime.clone(), groups, broker, membership })
        })
    }
}

impl Cluster {
    /// Hands over the lead of its groups first. The store must still be running.
    pub fn stop(&self) {
        let stop = async {
            self.groups.retire().await;
            self.groups.mesh().flush().await;
            self.groups.mesh().close();
            self.groups.stop().await;
            self.groups.log().close().await;
        };
        if self.runtime.block_on(async { timeout(STOP_TIMEOUT, stop).await }).is_err() {
            tracing::warn!("stopping although the cluster's log is not closed");
        }
    }
}
