//! What stand-ins and guests say to each other. Each direction keeps its order, and loses nothing
//! unless the link is lost, which ends their session.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::replication::{Accepted, Reign};
use crate::queue::{Call, Loaded, Notice, Reply, Run, Sender};

/// Chosen by the node that serves the queue.
pub type Session = u32;
/// Chosen by the stand-in. A consumer is known by that of the call that has started it.
pub(super) type CallId = u32;

#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub serial: u64,
    pub session: Session,
    pub body: Body,
}

impl Letter {
    /// About its size.
    pub fn weight(&self) -> usize {
        match &self.body {
            Body::Up(Up::Offer { run: Some(run), .. }) => run.weight(),
            Body::Down(Down::Notice(
                _,
                Notice::Deliver { taken, .. } | Notice::Reply(Reply::Got { taken, .. }),
            )) => taken.run.weight(),
            _ => size_of::<Self>(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Body {
    /// Asks for a session, now and whenever the node comes to serve the queue. It has the
    /// stand-in's id.
    Attach(u64),
    Up(Up),
    Down(Down),
}

/// Towards the queue.
#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    /// A stand-in numbers all the messages that it offers. Without any, an offer takes one number
    /// and asks that all before it be safe.
    Offer {
        first: u64,
        run: Option<Run>,
        sender: Option<Sender>,
    },
    /// A session numbers its deliveries from 0, and gives these tickets in place of positions.
    Settle(Range<u64>, Settlement),
    Credit(CallId, u32),
    Prefetch(CallId, u16),
    /// The consumer's channel has got a channel-wide prefetch.
    Share(CallId),
    /// Places under that, for one turn.
    Lend(CallId, u32),
    Call(CallId, Call),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Settlement {
    Release,
    Requeue,
    Restore,
    Reject,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// A queue that is not replicated has reign 0.
    Attached {
        reign: Reign,
        accepted: Option<Accepted>,
    },
    /// The node no longer serves the queue, which lives on.
    Detached,
    /// The offers below this number are refused, or as safe as their senders have asked.
    Done(u64),
    Notice(CallId, Notice),
    Shown(CallId, Loaded),
    /// The queue has ended, and is yet to leave the topology. It needs no session.
    Ended,
}
