//! A replicated queue while this node leads it. Nothing that it says leaves before a majority has
//! what that rests on, so a leader that has been deposed without knowing it promises nothing.

use std::{
    collections::{BTreeMap, VecDeque},
    mem::take,
};

use super::{
    Body, Down, Letter, Outgoing, Post,
    replication::{Accepted, Reign, Work},
};
use crate::{
    queue::{Notice, Paging, Reply},
    routing::NodeId,
    topology::cluster::Order,
};

pub enum Word {
    Letter(NodeId, Letter),
    Order(Order),
}

impl Word {
    pub fn say(self, post: &mut Post) {
        match self {
            Self::Letter(to, letter) => post.send(to, letter),
            Self::Order(order) => post.push(Outgoing::Propose(order, None)),
        }
    }
}

pub struct Leader {
    serial: u64,
    pub reign: Reign,
    accepted: BTreeMap<NodeId, Accepted>,
    work: Work,
    /// That of the last change, and that of the last one that has written a message.
    mark: u64,
    write_mark: u64,
    committed: u64,
    held: VecDeque<(u64, Word)>,
}

impl Leader {
    pub fn new(serial: u64, reign: Reign, accepted: Vec<Accepted>) -> Self {
        let accepted = accepted.into_iter().map(|it| (it.node, it)).collect();
        let (work, mark, write_mark, committed, held) = Default::default();
        Self { serial, reign, accepted, work, mark, write_mark, committed, held }
    }

    pub fn accepted(&self, node: NodeId) -> Option<Accepted> {
        self.accepted.get(&node).copied()
    }

    pub fn has_noted(&self, note: Accepted) -> bool {
        self.accepted.contains_key(&note.node)
    }

    pub fn accept(&mut self, accepted: Accepted) {
        if self.accepted.insert(accepted.node, accepted) != Some(accepted) {
            self.work.accepted.retain(|it| it.node != accepted.node);
            self.work.accepted.push(accepted);
            self.mark += 1;
        }
    }

    pub fn page(&mut self, paging: Paging) {
        match paging {
            Paging::Write(_) => (self.mark, self.write_mark) = (self.mark + 1, self.mark + 1),
            Paging::Release(_) | Paging::Supersede(_) => self.mark += 1,
            _ => {}
        }
        self.work.pagings.push(paging);
    }

    pub fn is_settled(&self) -> bool {
        self.committed == self.mark
    }

    pub fn say(&mut self, word: Word, post: &mut Post) {
        // An ack that is lost only brings a message back, so few words wait for those.
        let mark = match &word {
            Word::Letter(_, Letter { body: Body::Down(Down::Notice(_, notice)), .. })
                if !matches!(
                    notice,
                    Notice::Reply(Reply::Purged { .. } | Reply::Deleted { .. })
                ) =>
            {
                self.write_mark
            }
            _ => self.mark,
        };
        if self.held.is_empty() && mark <= self.committed {
            word.say(post);
        } else {
            self.held.push_back((mark, word));
        }
    }

    pub fn commit(&mut self, mark: u64, post: &mut Post) {
        self.committed = mark;
        while let Some((_, word)) = self.held.pop_front_if(|(awaited, _)| *awaited <= mark) {
            word.say(post);
        }
    }

    pub fn submit(&mut self, post: &mut Post) {
        if !self.work.pagings.is_empty() || !self.work.accepted.is_empty() {
            let work = Work { reign: self.reign, mark: self.mark, ..take(&mut self.work) };
            post.push(Outgoing::Work(self.serial, work));
        }
    }
}
