//! What passes between a shard and the cluster's threads.

use std::{collections::BTreeSet, mem::take, sync::Arc};

use super::{
    Body, Down, Letter, Up,
    replication::{Progress, Work},
};
use crate::{
    connection::Outcome,
    queue::{ChannelId, Nanos, Notice},
    routing::NodeId,
    topology::cluster::Order,
    wire::Result,
};

#[derive(Debug)]
pub enum Outgoing {
    Letters(NodeId, Vec<Letter>),
    /// For the group of the queue with this serial.
    Work(u64, Work),
    /// The channel gets [`Incoming::Changed`].
    Propose(Order, Option<ChannelId>),
}

#[derive(Debug)]
pub enum Incoming {
    Letters(NodeId, Vec<Letter>),
    /// Whether there is a link to the node.
    Peer(NodeId, bool),
    /// Whether this node can reach most of the metadata's voters.
    Majority(bool),
    Progress(u64, Progress),
    Changed(ChannelId, Result<Outcome>),
}

/// Never blocks.
pub type Uplink = Arc<dyn Fn(Outgoing) + Send + Sync>;

#[derive(Default)]
pub struct Post {
    pub me: NodeId,
    pub peers: BTreeSet<NodeId>,
    pub peers_changed_at: Nanos,
    /// Until there is one, all waits.
    pub uplink: Option<Uplink>,
    /// Those to the node itself need go no further than the shard.
    pub own_letters: Vec<Letter>,
    letters: Vec<(NodeId, Vec<Letter>)>,
    others: Vec<Outgoing>,
}

impl Post {
    pub fn reaches(&self, node: NodeId) -> bool {
        node == self.me || self.peers.contains(&node)
    }

    pub fn send(&mut self, to: NodeId, letter: Letter) {
        let letters = if to == self.me {
            &mut self.own_letters
        } else {
            let known = self.letters.iter().position(|(node, _)| *node == to);
            let at = known.unwrap_or(self.letters.len());
            self.letters.extend(known.is_none().then(|| (to, Vec::new())));
            &mut self.letters[at].1
        };
        if let Body::Up(Up::Settle(tickets, how)) = &letter.body
            && let Some(Letter { serial, session, body }) = letters.last_mut()
            && let Body::Up(Up::Settle(earlier, as_before)) = body
            && (*serial, *session) == (letter.serial, letter.session)
            && (earlier.end, *as_before) == (tickets.start, *how)
        {
            earlier.end = tickets.end;
        } else if let Body::Down(Down::Done(_)) = letter.body {
            // Its publishers can go on while the deliveries are still crossing the link.
            let is_delivery = |it: &Letter| {
                matches!(it.body, Body::Down(Down::Notice(_, Notice::Deliver { .. })))
            };
            let deliveries = letters.iter().rev().take_while(|it| is_delivery(it)).count();
            letters.insert(letters.len() - deliveries, letter);
        } else {
            letters.push(letter);
        }
    }

    pub fn push(&mut self, outgoing: Outgoing) {
        self.others.push(outgoing);
    }

    pub fn flush(&mut self) {
        let Some(uplink) = &self.uplink else { return };
        take(&mut self.others).into_iter().for_each(&**uplink);
        self.letters.drain(..).for_each(|(to, letters)| uplink(Outgoing::Letters(to, letters)));
    }
}
