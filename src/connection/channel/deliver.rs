//! Writing the messages that queues send, and granting them credit for more.

use std::borrow::Cow;

use super::{Channel, State, unacked::Source};
use crate::{
    connection::{Broker, Env, Stage, link::Cx},
    queue::{Marks, Request, Run, SubscriptionKey, Taken},
    routing::BCC,
    wire::{Message, Method},
};

impl Channel {
    #[inline]
    pub(super) fn deliver(
        &mut self,
        key: SubscriptionKey,
        taken: Taken,
        charged: bool,
        cx: &mut Cx<impl Broker>,
    ) {
        let subscription = &mut self.subscriptions.all[key as usize];
        let consumer = (!subscription.no_ack).then_some(subscription.consumer);
        let (queue, ack_timeout_millis) = (subscription.queue, subscription.ack_timeout_millis);
        let source = Source { queue, consumer, ack_timeout_millis };
        if !charged
            && consumer.is_some()
            && let Some(shared) = &self.subscriptions.shared
        {
            shared.charge(taken.run.count);
        }
        if matches!(self.state, State::Closing(_)) || cx.link.is_ending {
            self.undelivered.push((source, taken));
            return;
        }
        subscription.credit_bytes -= taken.run.frames.len() as i64;
        if !subscription.is_thirsty && subscription.credit_bytes * 4 < subscription.window_bytes * 3
        {
            subscription.is_thirsty = true;
            cx.link.thirsty.push((self.number, key));
        }
        let tag = self.next_delivery_tag;
        cx.link.output.deliveries(
            &subscription.prefix,
            tag,
            taken.redelivered,
            &as_shown(&taken.run),
        );
        self.delivered(taken, source, consumer.is_some(), cx);
    }

    pub(super) fn got(
        &mut self,
        source: Source,
        taken: Taken,
        remaining: u32,
        no_ack: bool,
        cx: &mut Cx<impl Broker>,
    ) {
        let shown = as_shown(&taken.run);
        let message = Message::first(&shown.frames);
        let publish = message.publish().expect("the message was admitted");
        let get_ok = Method::BasicGetOk {
            delivery_tag: self.next_delivery_tag,
            redelivered: taken.redelivered,
            exchange: publish.exchange,
            routing_key: publish.routing_key,
            message_count: remaining,
        };
        self.reply(&get_ok, cx);
        cx.link.output.content(self.number, &message, Some(&shown.frames));
        self.delivered(taken, source, !no_ack, cx);
    }

    /// Accounts for messages that are in the output, and keeps them if they await an ack.
    #[inline(always)]
    fn delivered(
        &mut self,
        taken: Taken,
        source: Source,
        awaits_ack: bool,
        cx: &mut Cx<impl Broker>,
    ) {
        let (first_tag, count) = (self.next_delivery_tag, taken.run.count);
        self.next_delivery_tag += u64::from(count);
        cx.env.tally.counters.delivered += u64::from(count);
        cx.env.tally.delivered.add(taken.run.published_at, count);
        if let Some(waited) = cx.env.now.checked_sub(taken.run.published_at)
            && !taken.redelivered
        {
            cx.env.tally.timings.add(source.queue, Stage::Wait, waited, count);
        }
        if awaits_ack {
            cx.link.police_at = cx.link.police_at.min(source.timeout_after(cx.env.now));
            self.unacked.add(first_tag, taken, source, cx.env.now);
        } else if taken.run.persistent {
            self.fences.touch(source.queue.shard);
            cx.env.broker.send(source.queue, Request::Release(taken.positions()));
        }
    }

    /// Tops a consumer's credit up to `window`.
    pub(in crate::connection) fn refill(
        &mut self,
        key: SubscriptionKey,
        window: i64,
        env: &mut Env<impl Broker>,
    ) {
        if let Some(subscription) = self.subscriptions.all.get_mut(key as usize)
            && std::mem::take(&mut subscription.is_thirsty)
            && !subscription.is_stopping
        {
            let bytes = (window - subscription.credit_bytes).max(0);
            subscription.credit_bytes += bytes;
            subscription.window_bytes = window;
            let credit = Request::Credit { consumer: subscription.consumer, bytes: bytes as u32 };
            env.broker.send(subscription.queue, credit);
        }
    }
}

/// The stored messages keep their `BCC`, since a dead letter is routed by it again.
#[inline]
pub fn as_shown(run: &Run) -> Cow<'_, Run> {
    match run.marks.contains(Marks::BLIND) {
        true => Cow::Owned(run.with_header(BCC, None)),
        false => Cow::Borrowed(run),
    }
}
