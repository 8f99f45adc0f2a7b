//! Receiving messages: consume, cancel, get, prefetch and the deliveries themselves.

use std::sync::Arc;

use super::{
    Answer, Awaits, Channel, State, queue_resource, subscriptions::Subscription, unacked::Source,
};
use crate::{
    connection::{Broker, Env, link::Cx, output::DeliverPrefix},
    queue::{Call, ChannelPrefetch, Reply, Request, SubscriptionKey, Taken, Terms},
    routing::QueueId,
    wire::{Message, Method, Name, ReplyCode, Result, Text},
};

pub(super) enum Step {
    Consume {
        key: SubscriptionKey,
        name: Name,
    },
    Cancel {
        key: SubscriptionKey,
        tag: Name,
    },
    /// The cancel has ended an auto-delete queue, which is leaving the topology.
    Forget {
        tag: Name,
    },
    Get {
        queue: QueueId,
        name: Name,
        no_ack: bool,
    },
}

impl Channel {
    pub(super) fn start_consume_method(
        &mut self,
        method: &Method<'_>,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        let (no_wait, step) = match *method {
            Method::BasicConsume { queue, consumer_tag, no_ack, exclusive, no_wait, .. } => {
                (no_wait, self.consume(queue, consumer_tag, no_ack, exclusive, cx)?)
            }
            Method::BasicCancel { consumer_tag, no_wait } => {
                let Some(key) = self.subscriptions.find(consumer_tag) else {
                    self.finish(no_wait, &Method::BasicCancelOk { consumer_tag }, cx);
                    return Ok(());
                };
                self.stop(key, Call::Cancel, cx);
                (no_wait, Step::Cancel { key, tag: consumer_tag.into() })
            }
            Method::BasicGet { queue, no_ack } => {
                let (queue, name) = self.existing_queue(queue, cx)?;
                self.call(queue, Call::Get, cx);
                (false, Step::Get { queue, name, no_ack })
            }
            _ => unreachable!("not a consumer's method"),
        };
        self.wait(method.id(), no_wait, Awaits::Consume(step));
        Ok(())
    }

    pub(super) fn continue_consume_method(
        &mut self,
        step: Step,
        answer: Answer,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Option<Awaits>> {
        Ok(match (step, answer) {
            (Step::Consume { key, .. }, Answer::Queue(Reply::Consuming(consumer))) => {
                self.subscriptions.all[key as usize].consumer = consumer;
                let consumer_tag = &self.subscriptions.all[key as usize].tag;
                self.finish(no_wait, &Method::BasicConsumeOk { consumer_tag }, cx)
            }
            (Step::Consume { key, name }, answer) => {
                self.unsubscribe(key, cx);
                let queue = queue_resource(&name, cx);
                return Err(match answer {
                    Answer::Queue(Reply::Gone) => queue.not_found(),
                    Answer::Queue(Reply::Damaged(damage)) => damage,
                    _ => ReplyCode::AccessRefused.because(format_args!("{queue} in exclusive use")),
                });
            }
            (Step::Cancel { key, tag }, Answer::Queue(Reply::Deleted { queue, .. })) => {
                self.unsubscribe(key, cx);
                self.forget(queue, cx);
                Some(Awaits::Consume(Step::Forget { tag }))
            }
            (Step::Cancel { key, tag }, _) => {
                self.unsubscribe(key, cx);
                self.finish(no_wait, &Method::BasicCancelOk { consumer_tag: &tag }, cx)
            }
            (Step::Forget { tag }, _) => {
                self.finish(no_wait, &Method::BasicCancelOk { consumer_tag: &tag }, cx)
            }
            (Step::Get { queue, no_ack, .. }, Answer::Queue(Reply::Got { taken, remaining })) => {
                self.got(queue, taken, remaining, no_ack, cx);
                None
            }
            (Step::Get { .. }, Answer::Queue(Reply::Empty)) => {
                self.finish(false, &Method::BasicGetEmpty, cx)
            }
            (Step::Get { .. }, Answer::Queue(Reply::Damaged(damage))) => return Err(damage),
            (Step::Get { name, .. }, _) => return Err(queue_resource(&name, cx).not_found()),
        })
    }

    fn consume(
        &mut self,
        name: &[u8],
        tag: &[u8],
        no_ack: bool,
        exclusive: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Step> {
        if self.subscriptions.find(tag).is_some() {
            let reason = format_args!("attempt to reuse consumer tag '{}'", Text(tag));
            return Err(ReplyCode::NotAllowed.because(reason));
        }
        let (queue, name) = self.existing_queue(name, cx)?;
        let tag = if tag.is_empty() { Name::random("amq.ctag-") } else { tag.into() };
        cx.link.consumer_count += 1;
        let (prefix, credit_bytes) =
            (DeliverPrefix::new(self.number, &tag), cx.link.consumer_window());
        let key = self.subscriptions.add(Subscription {
            tag,
            prefix,
            queue,
            // The queue's reply brings the real one, before anything else can need it.
            consumer: 0,
            no_ack,
            is_stopping: false,
            credit_bytes,
            window_bytes: credit_bytes,
            is_thirsty: false,
            is_starved: false,
        });
        let terms = Terms {
            subscription: key,
            no_ack,
            exclusive,
            prefetch: self.subscriptions.prefetch,
            channel_prefetch: self.subscriptions.shared.clone(),
            credit_bytes: credit_bytes as u32,
        };
        self.call(queue, Call::Consume(terms), cx);
        Ok(Step::Consume { key, name })
    }

    /// Sends a consumer's queue a pause or a cancel.
    pub(super) fn stop(
        &mut self,
        key: SubscriptionKey,
        call: fn(u32) -> Call,
        cx: &mut Cx<impl Broker>,
    ) {
        let subscription = &mut self.subscriptions.all[key as usize];
        subscription.is_stopping = true;
        let (queue, consumer) = (subscription.queue, subscription.consumer);
        self.call(queue, call(consumer), cx);
    }

    pub(super) fn unsubscribe(
        &mut self,
        key: SubscriptionKey,
        cx: &mut Cx<impl Broker>,
    ) -> Option<Subscription> {
        self.subscriptions.remove(key).inspect(|_| cx.link.consumer_count -= 1)
    }

    /// The consumer's queue has been deleted.
    pub(super) fn dropped(&mut self, key: SubscriptionKey, cx: &mut Cx<impl Broker>) {
        if let Some(subscription) = self.unsubscribe(key, cx)
            && !subscription.is_stopping
            && cx.link.cancel_notify
        {
            self.dropped_tags.push(subscription.tag);
            self.announce_dropped(cx);
        }
    }

    /// As in RabbitMQ, the answer to a pending method goes first: it may be the queue's delete.
    pub(super) fn announce_dropped(&mut self, cx: &mut Cx<impl Broker>) {
        if matches!(self.state, State::Ready) {
            for tag in std::mem::take(&mut self.dropped_tags) {
                self.reply(&Method::BasicCancel { consumer_tag: &tag, no_wait: true }, cx);
            }
        }
    }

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
        let (source, count) = (Source { queue: subscription.queue, consumer }, taken.run.count);
        if !charged
            && consumer.is_some()
            && let Some(shared) = &self.subscriptions.shared
        {
            shared.charge(count);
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
        cx.link.output.deliveries(&subscription.prefix, tag, taken.redelivered, &taken.run);
        self.delivered(taken, source, consumer.is_some(), cx);
    }

    fn got(
        &mut self,
        queue: QueueId,
        taken: Taken,
        remaining: u32,
        no_ack: bool,
        cx: &mut Cx<impl Broker>,
    ) {
        let message = Message::first(&taken.run.frames);
        let publish = message.publish().expect("the message was admitted");
        let get_ok = Method::BasicGetOk {
            delivery_tag: self.next_delivery_tag,
            redelivered: taken.redelivered,
            exchange: publish.exchange,
            routing_key: publish.routing_key,
            message_count: remaining,
        };
        self.reply(&get_ok, cx);
        cx.link.output.content(self.number, &message, Some(&taken.run.frames));
        self.delivered(taken, Source { queue, consumer: None }, !no_ack, cx);
    }

    /// Accounts for messages that are in the output, and keeps them if they await an ack.
    #[inline]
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
        if awaits_ack {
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

    pub(super) fn qos(
        &mut self,
        size: u32,
        count: u16,
        global: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        if size != 0 {
            return Err(
                ReplyCode::NotImplemented.because(format_args!("prefetch_size!=0 ({size})"))
            );
        }
        if !global {
            self.subscriptions.prefetch = count;
        }
        // As in RabbitMQ, setting the consumers' limit lifts the channel's.
        let channel_limit = if global { count } else { 0 };
        match &self.subscriptions.shared {
            Some(shared) => shared.set_limit(channel_limit),
            None if channel_limit == 0 => {}
            None => {
                let prefetch = Arc::new(ChannelPrefetch::new(self.unacked.held_by_consumers()));
                prefetch.set_limit(channel_limit);
                for (_, &Subscription { queue, consumer, .. }) in &self.subscriptions.all {
                    cx.env.send_in_order(
                        queue,
                        Request::Share { consumer, prefetch: prefetch.clone() },
                    );
                    self.fences.touch(queue.shard);
                }
                self.subscriptions.shared = Some(prefetch);
                self.reply_after_fence(Method::BasicQosOk, cx);
                return Ok(());
            }
        }
        self.reply(&Method::BasicQosOk, cx);
        Ok(())
    }
}
