//! How a stand-in finds the node that serves its queue, and what it does when it loses that.

use super::{Attachment, Cx, StandIn, State};
use crate::{
    queue::{Call, Host, Nanos, Reply, SECOND},
    remote::{Body, Letter, Post, replication::Accepted},
};

/// For so long after it has lost its queue, a stand-in keeps what it is sent.
const PATIENCE: Nanos = 10 * SECOND;
/// A node that has been out of reach for less may only have lost its link for a moment.
pub const GONE_AFTER: Nanos = 3 * SECOND;
/// Given a majority, a queue that has ended leaves the topology well within this.
const REMOVAL: Nanos = 3 * SECOND;

impl StandIn {
    pub(super) fn is_hopeless(&self, post: &Post) -> bool {
        self.is_seeking()
            && !self.hosts.is_replicated
            && !self.hosts.nodes.iter().any(|&it| post.reaches(it))
    }

    pub(super) fn seek(&mut self, cx: &mut Cx<impl Host>) {
        let patience = if self.has_ended { REMOVAL } else { PATIENCE };
        self.state = State::Seeking { until: cx.host.now() + patience };
        self.ask_hosts(cx);
    }

    /// It goes on seeking, since the queue's node may restart before the cluster knows of the end.
    pub(super) fn end(&mut self, cx: &mut Cx<impl Host>) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.dismiss(cx);
            self.seek(cx);
        }
    }

    /// Those that do not serve the queue remember it, so a new leader is heard of at once.
    pub(super) fn ask_hosts(&mut self, cx: &mut Cx<impl Host>) {
        for &node in &self.hosts.nodes {
            let is_attached = self.attachment().is_some_and(|it| it.node == node);
            if !is_attached && cx.post.reaches(node) && !matches!(self.state, State::Unused) {
                let letter =
                    Letter { serial: self.queue.serial, session: 0, body: Body::Attach(self.id) };
                cx.post.send(node, letter);
                let is_back = !self.hosts.is_replicated && !self.has_ended;
                if is_back && matches!(self.state, State::Forlorn) {
                    self.state = State::Seeking { until: cx.host.now() + PATIENCE };
                }
            }
        }
        if self.is_hopeless(cx.post) {
            self.give_up(cx);
        }
    }

    pub(super) fn attach(
        &mut self,
        attachment: Attachment,
        accepted: Option<Accepted>,
        cx: &mut Cx<impl Host>,
    ) {
        if let Some(old) = self.attachment() {
            self.end_session(old.reign.max(attachment.reign) > 0, cx);
        }
        (self.state, self.has_ended) = (State::Attached(attachment), false);
        if let Some(accepted) = accepted.filter(|it| it.stand_in == self.id) {
            self.offers.finish_below(accepted.through, cx);
        }
        self.offers.each().for_each(|offer| self.send(offer, cx.post));
        self.resume_consumers(cx);
        self.repeat_calls(cx);
    }

    pub(super) fn lose(&mut self, lives_on: bool, cx: &mut Cx<impl Host>) {
        self.end_session(lives_on, cx);
        self.seek(cx);
    }

    /// Keeps what can be asked again of a queue that `lives_on`.
    fn end_session(&mut self, lives_on: bool, cx: &mut Cx<impl Host>) {
        self.state = State::Unused;
        self.consumers.values_mut().for_each(|consumer| consumer.end_turn(cx.host));
        // Of those that a full queue has taken in, the next leader cannot tell which it refused.
        self.offers.fail(lives_on && !self.may_refuse, cx);
        let absence = self.hosts.absence.clone();
        let failure = |call: &Call| match call {
            Call::Pause(_) | Call::Cancel(_) => Some(Reply::Stopped),
            Call::Inspect | Call::Get { .. } | Call::Delete { .. } if lives_on => None,
            _ => Some(Reply::Failed(absence.clone())),
        };
        self.fail_calls(failure, cx);
        if !lives_on {
            self.drop_consumers(true, || Reply::Failed(absence.clone()), cx);
        }
    }

    pub(super) fn give_up(&mut self, cx: &mut Cx<impl Host>) {
        self.state = State::Forlorn;
        self.offers.fail(false, cx);
        // As in RabbitMQ, the name of a transient queue is free while its node is down.
        let is_free = !self.queue.durable && self.is_hopeless(cx.post);
        let is_certain = cx.host.now() >= cx.post.peers_changed_at + GONE_AFTER;
        let absence = self.hosts.absence.clone();
        let failure = |call: &Call| match call {
            Call::Inspect if is_free => is_certain.then_some(Reply::Gone),
            _ => Some(Reply::Failed(absence.clone())),
        };
        self.fail_calls(failure, cx);
        self.drop_consumers(!self.hosts.is_replicated, || Reply::Failed(absence.clone()), cx);
    }
}
