//! An operator's part in who is in the cluster, and in wiping a node.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};

use super::Admin;
use crate::{
    cluster::{
        Cluster,
        membership::{Membership, Reset, Seat, Standing},
    },
    config::{Seed, parse_peer},
    store::Folder,
};

pub struct Clustering {
    /// `None` unless the node listens for peers.
    pub cluster: Option<Cluster>,
    pub folder: Arc<Folder>,
    pub seed: Seed,
    /// It was reset and has had no clients since, so all that it holds came from its configuration.
    pub is_fresh: AtomicBool,
}

impl Admin {
    pub fn cluster(&self) -> Option<&Cluster> {
        self.node.clustering.cluster.as_ref()
    }

    /// In order of name. A single node lists itself.
    pub fn roster(&self) -> Vec<Seat> {
        let name = self.node.name.clone();
        let alone = || vec![Seat { name, is_voter: true, is_up: true, ..Seat::default() }];
        self.cluster().map_or_else(alone, |cluster| cluster.membership.roster())
    }

    pub fn standing(&self) -> Standing {
        self.cluster().map_or(Standing::Member, |cluster| cluster.membership.standing())
    }

    /// Says whether the node must now be restarted, as it must unless it is a member there already.
    pub async fn prepare_join(&self, peer: &str, is_ram: bool) -> Result<bool> {
        let (membership, address) = (self.membership()?, parse_peer(peer)?);
        self.check_app_stopped()?;
        let Some(join) = membership.plan_join(&address, is_ram).await? else { return Ok(false) };
        let has_nothing = self.node.clustering.is_fresh.load(Relaxed)
            || membership.is_newcomer()
            || self.read(|topology| self.node.clustering.seed.accounts_for(topology));
        ensure!(
            has_nothing,
            "joining would discard this node's definitions and messages; run reset first, or have \
             the other node join this one"
        );
        self.note_reset(&Reset { join: Some(join) }).map(|()| true)
    }

    /// The node must then be restarted. Unless it `is_forced`, it leaves its cluster first.
    pub async fn prepare_reset(&self, is_forced: bool) -> Result<()> {
        self.check_app_stopped()?;
        if let Some(cluster) = self.cluster().filter(|_| !is_forced) {
            cluster.membership.leave().await?;
        }
        self.note_reset(&Reset::default())
    }

    pub fn membership(&self) -> Result<&Membership> {
        let cluster = self.cluster().context("this node was started without --cluster-listen")?;
        Ok(&cluster.membership)
    }

    fn note_reset(&self, reset: &Reset) -> Result<()> {
        // It may have been started while peers were asked.
        self.check_app_stopped()?;
        reset.note(&self.node.clustering.folder)
    }

    fn check_app_stopped(&self) -> Result<()> {
        ensure!(self.node.resources().is_app_stopped, "the app is running; run stop_app first");
        Ok(())
    }
}
