//! Reigns for as long as this node leads a majority, and turns the queue's work into entries.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, future::OptionFuture, stream::FuturesUnordered};
use openraft::impls::ProgressResponder;
use tokio::{
    select,
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    command::Command,
    draft::Draft,
    members::{self, Wanted},
    reading::Reader,
    state::{Shared, Tell},
    trimming::PINNED_SLACK,
};
use crate::{
    cluster::{
        link::Mesh,
        log::GroupLog,
        raft::{Group, Status},
    },
    remote::replication::{Reign, Work},
};

/// Work that comes while this many entries are on their way is merged into the next.
const ENTRIES_IN_FLIGHT: usize = 4;
/// A leader may refuse entries for a while, as when it is handing over.
const RETRY_AFTER: Duration = Duration::from_millis(20);
const LINGER: Duration = Duration::from_millis(2);

type Inbox = mpsc::UnboundedReceiver<Work>;

pub(super) struct Leader {
    pub group: Group,
    pub mesh: Mesh,
    pub log: GroupLog,
    pub shared: Arc<Shared>,
    pub tell: Tell,
}

impl Leader {
    pub async fn run(self, mut inbox: Inbox, mut wanted: Wanted) {
        loop {
            select! {
                () = self.until_leading(true) => {}
                () = async { while inbox.recv().await.is_some() {} } => return,
            }
            select! {
                biased;
                () = self.until_leading(false) => {}
                () = self.keep_reigning(&mut inbox) => {}
                () = members::follow(&self.group, &self.mesh, &mut wanted) => {}
            }
            self.shared.state().end_reign();
        }
    }

    async fn until_leading(&self, is_so: bool) {
        let leads = |it: &Status| it.has_majority && it.leader == Some(self.mesh.me());
        // The group keeps the sender.
        let _ = self.group.status().wait_for(|status| leads(status) == is_so).await;
    }

    async fn keep_reigning(&self, inbox: &mut Inbox) {
        loop {
            let (plans, planned) = mpsc::unbounded_channel();
            let begun = self.group.raft().client_write(Command::Begin.encode(&[])).await;
            if let Ok(reign) = begun.map(|response| response.log_id.index)
                && self.shared.state().begin_reign(reign, self.tell.clone(), plans)
            {
                // What an earlier leader left may be due for trimming.
                self.shared.changed.notify_one();
                select! {
                    _ = self.propose_all(reign, inbox) => {}
                    () = Reader::new(self.log.clone()).run(planned, &self.shared) => {}
                }
                self.shared.state().end_reign();
            }
            sleep(RETRY_AFTER).await;
        }
    }

    /// Returns at the first entry that fails or is refused.
    async fn propose_all(&self, reign: Reign, inbox: &mut Inbox) -> Option<()> {
        let (mut draft, mut in_flight) = (Draft::new(reign), FuturesUnordered::new());
        let (mut oldest, mut due) = (None, None);
        loop {
            select! {
                work = inbox.recv(), if in_flight.len() < ENTRIES_IN_FLIGHT => {
                    draft.add(work?);
                    while !draft.is_full() && let Ok(work) = inbox.try_recv() {
                        draft.add(work);
                    }
                }
                Some(outcome) = in_flight.next() => match outcome {
                    Ok(Ok(_)) => continue,
                    _ => return None,
                },
                () = self.shared.pinned.notified(), if oldest.is_none() => {
                    if self.shared.state().is_pinned(PINNED_SLACK) {
                        oldest = Some(draft.ask_for_oldest());
                    }
                }
                Some(runs) = OptionFuture::from(oldest.as_mut()) => {
                    oldest = None;
                    draft.rewrite(runs.ok()?);
                }
                Some(()) = OptionFuture::from(due.map(sleep_until)) => {}
            }
            if draft.can_linger() && Instant::now() < *due.get_or_insert(Instant::now() + LINGER) {
                continue;
            }
            due = None;
            match draft.take() {
                (Some(payload), sequel) => {
                    self.shared.state().expect(sequel);
                    let (responder, outcome) = ProgressResponder::complete_only();
                    self.group.raft().client_write_ff(payload, Some(responder)).await.ok()?;
                    in_flight.push(outcome);
                }
                (None, sequel) => self.shared.state().follow_up(sequel),
            }
        }
    }
}
