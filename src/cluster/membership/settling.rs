//! From a start to being a member in good standing, and keeping the identity current after that.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Error, Result};
use openraft::async_runtime::WatchReceiver;
use tokio::time::{sleep, timeout};

use super::{
    Membership, Standing,
    identity::{Identity, Join, Stage},
    protocol::{Change, Inquiry, Outcome, inquire},
};
use crate::cluster::link::{Directory, lock};

const RETRY: Duration = Duration::from_millis(200);
/// How long a member that restarts holds clients off, to hear whether it still is one.
const FIRST_CONTACT: Duration = Duration::from_secs(1);

impl Membership {
    pub(super) async fn run(self) {
        let Identity { stage, directory, .. } = self.identity();
        if stage != Stage::Forgotten {
            directory.into_iter().for_each(|it| self.mesh().set_directory(it));
            tokio::select! {
                biased;
                () = self.mesh().forgotten() => {}
                _ = async { tokio::join!(self.settle(stage), self.follow_roster()) } => return,
            }
            self.keep(|identity| identity.stage = Stage::Forgotten).await;
        }
        self.mesh().close();
        if !self.0.is_leaving.load(Relaxed) {
            self.0.standing.send_replace(Standing::Forgotten);
        }
    }

    async fn settle(&self, stage: Stage) {
        let (id, metadata) = (self.mesh().me(), &self.0.metadata);
        let mut status = metadata.status();
        match stage {
            Stage::Founding => {
                metadata.found([(id, self.0.me.clone())].into(), id).await;
                self.await_applied(1).await;
            }
            Stage::Joining(join) => self.join(&join).await,
            _ => drop(timeout(FIRST_CONTACT, status.wait_for(|it| it.leader.is_some())).await),
        }
        self.keep(|identity| identity.stage = Stage::Member).await;
        self.0.standing.send_replace(Standing::Member);
        if self.latest_roster().get_node(&id) != Some(&self.0.me) {
            let update = || self.change(Change::Admit(id, self.0.me.clone()));
            self.insist("cannot record this node's new name or address", update).await;
        }
    }

    async fn join(&self, join: &Join) {
        const FAILING: &str = "cannot join the cluster yet";
        let directory = match self.identity().directory {
            Some(directory) => directory,
            None => self.insist(FAILING, || self.ask_for_admission(&join.addresses)).await,
        };
        self.keep(|identity| _ = identity.directory.get_or_insert(directory.clone())).await;
        self.mesh().set_directory(directory.clone());
        self.await_applied(directory.edition).await;
        let settle = || self.change(Change::Settle { id: self.mesh().me(), is_ram: join.is_ram });
        self.await_applied(self.insist(FAILING, settle).await.edition).await;
        tracing::info!("joined the cluster");
    }

    async fn ask_for_admission(&self, addresses: &[String]) -> Result<Directory> {
        let address = &addresses[rand::random_range(0..addresses.len())];
        let admit = Inquiry::Admit(self.mesh().me(), self.0.me.clone());
        inquire::<Outcome>(self.mesh(), address, &admit).await?.map_err(Error::msg)
    }

    pub(super) async fn await_applied(&self, index: u64) {
        let mut metrics = self.0.metadata.raft().data_metrics();
        let applied = metrics.wait_until(|it| it.last_applied.is_some_and(|it| it.index >= index));
        if applied.await.is_err() {
            // The node is stopping, and must not take the wait for done.
            std::future::pending().await
        }
    }

    async fn follow_roster(&self) {
        let mut metrics = self.0.metadata.raft().server_metrics();
        loop {
            let roster = metrics.borrow_and_update().committed_membership_config.clone();
            let known = self.identity().directory.map(|it| it.edition);
            if let Some(directory) =
                self.directory_of(&roster).filter(|it| Some(it.edition) > known)
            {
                self.keep(|identity| identity.directory = Some(directory.clone())).await;
                self.mesh().set_directory(directory);
            }
            if metrics.changed().await.is_err() {
                return;
            }
        }
    }

    /// Changes the identity, on disk first.
    async fn keep(&self, change: impl Fn(&mut Identity)) {
        let save = async || {
            let _one_at_a_time = self.0.saving.lock().await;
            let (mut identity, folder) = (self.identity(), self.0.folder.clone());
            change(&mut identity);
            if identity != self.identity() {
                let saving = move || identity.save(&*folder).map(|()| identity);
                *lock(&self.0.identity) = tokio::task::spawn_blocking(saving).await??;
            }
            Ok(())
        };
        self.insist("cannot store the node's identity", save).await;
    }

    async fn insist<T, F: Future<Output = Result<T>>>(
        &self,
        failing: &str,
        attempt: impl Fn() -> F,
    ) -> T {
        loop {
            match attempt().await {
                Ok(outcome) => return outcome,
                Err(error) => self.0.obstacle.report(failing, &error),
            }
            sleep(RETRY).await;
        }
    }
}
