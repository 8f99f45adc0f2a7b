//! Closes a channel that has kept a delivery for too long, or may no longer read a queue that it
//! consumes from.

use super::{Channel, State};
use crate::{
    connection::{
        Access, Broker,
        link::{Cx, Farewell},
    },
    queue::{NEVER, Nanos, SubscriptionKey},
    wire::{ReplyCode, Result},
};

impl Channel {
    /// Returns when to look again.
    pub(in crate::connection) fn police(&mut self, cx: &mut Cx<impl Broker>) -> Nanos {
        match (self.check_consumers(cx).and_then(|()| self.check_acks(cx.env.now)), &self.state) {
            (Ok(due), _) => due,
            (Err(_), State::Waiting(_)) => cx.env.now,
            (Err(error), State::Ready) => {
                self.close(Farewell::Close(error.into()), cx);
                NEVER
            }
            (Err(_), _) => NEVER,
        }
    }

    fn check_consumers(&self, cx: &Cx<impl Broker>) -> Result<()> {
        let replies = self.subscriptions.reply_address.as_ref().map(|&(key, _)| key);
        let others =
            self.subscriptions.all.iter().filter(|it| Some(it.0 as SubscriptionKey) != replies);
        let mut names = others.filter_map(|(_, it)| cx.env.broker.queue_name(it.queue));
        names.try_for_each(|name| cx.link.client.check_queue(Access::Read, name))
    }

    fn check_acks(&self, now: Nanos) -> Result<Nanos> {
        match self.unacked.first_timeout() {
            Some((due, millis)) if due <= now => {
                Err(ReplyCode::PreconditionFailed.because(format_args!(
                    "delivery acknowledgement on channel {} timed out. Timeout value used: {millis} \
                     ms. This timeout value can be configured, see consumers doc guide to learn more",
                    self.number
                )))
            }
            first => Ok(first.map_or(NEVER, |(due, _)| due)),
        }
    }
}
