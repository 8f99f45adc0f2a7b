//! Reads messages back from the log for the leader. Which ones is settled at the question's place
//! among the writes and releases; the reading comes later, and holds up neither.

use std::{io, ops::Range};

use openraft::EntryPayload;
use tokio::sync::{mpsc, oneshot};

use super::{
    command,
    index::{Index, Part, Pin},
    state::Shared,
};
use crate::{
    cluster::log::GroupLog,
    queue::{Browse, Loaded, STAYING_WASTE, Taken, lane_of},
    remote::replication::Progress,
    wire::ReplyCode,
};

/// How much is written anew at a time. Loads wait while it is read.
const REWRITE_CHUNKS: usize = 32;
const REWRITE_BYTES: u64 = 1 << 20;

pub(super) enum Question {
    Load(Range<u64>, usize),
    Show(Range<u64>, Box<Browse>),
    Weigh(Range<u64>),
    /// Asks for the messages that keep the start of the log.
    Oldest(oneshot::Sender<Vec<Taken>>),
}

pub(super) struct Plan {
    question: Question,
    parts: Vec<Part>,
    pin: Pin,
}

impl Plan {
    pub fn new(mut question: Question, index: &mut Index) -> Self {
        let parts = match &mut question {
            Question::Load(positions, bytes) => page(index.parts(positions.clone()), *bytes as u64),
            Question::Show(positions, browse) => {
                let is_shown = |it: &Part| !browse.skips(it.positions.end - it.positions.start);
                index.parts(positions.clone()).find(is_shown).into_iter().collect()
            }
            Question::Weigh(positions) => index.parts(positions.clone()).collect(),
            Question::Oldest(_) => index.oldest_parts(REWRITE_CHUNKS, REWRITE_BYTES),
        };
        Self { question, parts, pin: index.pin() }
    }
}

/// The first of `parts`, about `bytes` of them.
fn page(parts: impl Iterator<Item = Part>, bytes: u64) -> Vec<Part> {
    let (mut page, mut total) = (Vec::new(), 0);
    for mut part in parts {
        // Many paged queues get small pages, which a whole chunk would overfill.
        let (shares, Range { start, end }) = ((part.bytes / bytes).max(1), part.positions);
        part.positions = start..start + (end - start).div_ceil(shares);
        total += part.bytes;
        page.push(part);
        if total >= bytes {
            break;
        }
    }
    page
}

pub(super) struct Reader {
    log: GroupLog,
    /// The entries that were read last, and their runs by position.
    last: (Range<u64>, Vec<Taken>),
}

impl Reader {
    pub fn new(log: GroupLog) -> Self {
        Self { log, last: Default::default() }
    }

    /// Ends with the reign.
    pub async fn run(mut self, mut plans: mpsc::UnboundedReceiver<Plan>, shared: &Shared) {
        while let Some(Plan { question, parts, pin }) = plans.recv().await {
            if let Some(progress) = self.answer(question, &parts).await {
                shared.state().tell(progress);
            }
            drop(pin);
            shared.changed.notify_one();
            if plans.is_empty() {
                self.last = Default::default();
            }
        }
    }

    async fn answer(&mut self, question: Question, parts: &[Part]) -> Option<Progress> {
        match question {
            Question::Load(positions, _) => {
                let lane = lane_of(positions.start);
                return Some(Progress::Loaded(lane, self.load(parts).await));
            }
            Question::Show(_, mut browse) => {
                let loaded = self.load(parts).await;
                let clip =
                    |runs: Vec<_>| runs.into_iter().filter_map(|it| browse.clip(it)).collect();
                let shown = loaded.map(clip);
                (browse.show)(shown);
            }
            // What cannot be read is left to the load that needs it.
            Question::Weigh(_) => {
                let mut bytes = 0;
                for part in parts {
                    let runs = self.read(part).await.unwrap_or_default();
                    bytes += runs.iter().map(|it| u64::from(it.run.body_bytes)).sum::<u64>();
                }
                return Some(Progress::Weighed(bytes));
            }
            Question::Oldest(answer) => {
                drop(answer.send(self.load(parts).await.unwrap_or_default()))
            }
        }
        None
    }

    /// A failure is returned only if it is the very first part's.
    async fn load(&mut self, parts: &[Part]) -> Loaded {
        let mut loaded = Vec::new();
        for part in parts {
            match self.read(part).await {
                Ok(runs) => loaded.extend(runs),
                Err(error) if loaded.is_empty() => {
                    tracing::error!("cannot read a replicated queue's messages: {error}");
                    return Err(ReplyCode::PreconditionFailed.because(error));
                }
                Err(_) => break,
            }
        }
        Ok(loaded)
    }

    async fn read(&mut self, part: &Part) -> io::Result<Vec<Taken>> {
        if self.last.0 != part.entries {
            let mut runs = Vec::new();
            for entry in self.log.read(part.entries.clone(), usize::MAX).await? {
                if let EntryPayload::Normal(payload) = entry.payload {
                    runs.extend(command::runs(payload.0)?);
                }
            }
            runs.sort_by_key(|taken| taken.position);
            self.last = (part.entries.clone(), runs);
        }
        let (mut rest, mut found) = (part.positions.clone(), Vec::new());
        for taken in &self.last.1 {
            if !rest.is_empty() && taken.positions().contains(&rest.start) {
                let mut taken = taken.clone().clip(&rest);
                taken.run.limit_waste(STAYING_WASTE);
                rest.start = taken.positions().end;
                found.push(taken);
            }
        }
        if rest.is_empty() { Ok(found) } else { Err(io::Error::other("the log has moved on")) }
    }
}
