//! What operators ask of a member.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::timeout;

use super::{
    Membership, Standing,
    identity::Join,
    protocol::{Change, Inquiry, Introduction, Request, Situation, inquire},
};

/// Peers hang up on a node that has left, so it may hear of that before, or instead of, the answer.
const FAREWELL: Duration = Duration::from_secs(1);
/// For a change that the leader has made to show on this node.
const ECHO: Duration = Duration::from_secs(5);

impl Membership {
    /// Finds out all that can be before the node's data goes. `None` if it is a member there already.
    pub async fn plan_join(&self, address: &str, is_ram: bool) -> Result<Option<Join>> {
        let Introduction { id, name, situation } =
            inquire(self.mesh(), address, &Inquiry::Introduce).await?;
        ensure!(id != self.mesh().me(), "cannot cluster node with itself");
        let Situation::Member { cluster, roster, has_majority } = situation else {
            bail!("{name} is not in a cluster yet");
        };
        let ours = self.identity().directory.map(|it| it.cluster);
        if ours == Some(cluster) && !self.is_newcomer() && self.standing() != Standing::Forgotten {
            return Ok(None);
        }
        ensure!(self.roster().len() == 1, "this node is in a cluster already; reset it first");
        ensure!(has_majority, "{name} cannot reach a majority of its cluster");
        let me = &self.0.me.name;
        ensure!(
            !roster
                .iter()
                .any(|seat| seat.is_up && seat.name == *me && seat.id != self.mesh().me()),
            "the cluster already has a node named {me}; give this one another with --node-name"
        );
        Ok(Some(Join { addresses: vec![address.into()], is_ram }))
    }

    /// Does nothing for a node that is alone, or that has no cluster.
    pub async fn leave(&self) -> Result<()> {
        if self.roster().len() == 1 {
            return Ok(());
        }
        self.0.is_leaving.store(true, Relaxed);
        let removed = self.change(Change::Remove(self.mesh().me())).await;
        if removed.is_err() && timeout(FAREWELL, self.mesh().forgotten()).await.is_err() {
            self.0.is_leaving.store(false, Relaxed);
            removed.context("cannot leave the cluster (force_reset does not try to)")?;
        }
        Ok(())
    }

    pub async fn forget(&self, name: &str) -> Result<()> {
        ensure!(name != self.0.me.name, "a node cannot forget itself; use reset");
        let named: Vec<_> = self.roster().into_iter().filter(|seat| seat.name == name).collect();
        ensure!(!named.is_empty(), "{name} is not a member of the cluster");
        // There are two while one is replacing the other.
        for seat in named {
            let is_serving = self.request(seat.id, &Request::IsServing).await == Some(true);
            ensure!(!is_serving, "{name} is running; stop it first, or run stop_app there");
            self.change_and_see(Change::Remove(seat.id)).await?;
        }
        Ok(())
    }

    /// A disc node votes and holds replicas. A ram node does neither.
    pub async fn set_type(&self, is_ram: bool) -> Result<()> {
        let id = self.mesh().me();
        self.change_and_see(if is_ram { Change::Demote(id) } else { Change::Promote(id) }).await
    }

    async fn change_and_see(&self, change: Change) -> Result<()> {
        let edition = self.change(change).await?.edition;
        drop(timeout(ECHO, self.await_applied(edition)).await);
        Ok(())
    }
}
