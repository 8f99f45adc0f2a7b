//! Asking for messages: consume, cancel and get.

use super::{
    Answer, Awaits, Channel, Purpose, State, queue_resource, reply_to, subscriptions::Subscription,
    unacked::Source,
};
use crate::{
    connection::{Broker, Outcome, link::Cx, output::DeliverPrefix},
    queue::{Call, Kind, Reply, Settings, SubscriptionKey, Terms, ack_timeout_millis},
    routing::QueueId,
    wire::{Method, Name, ReplyCode, Resource, Result, Table, TableBuf, Text},
};

/// What a `basic.consume` asks for.
#[derive(Default)]
pub(super) struct Wish {
    tag: Name,
    no_ack: bool,
    exclusive: bool,
    priority: i32,
    arguments: TableBuf,
}

pub(super) enum Step {
    AddReplyQueue {
        tag: Name,
    },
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
    /// A client that has rejected a message may be looking for it in the dead-letter queue, so
    /// the old queue's shard has to have passed it on first.
    BeforeGet {
        source: Source,
        name: Name,
        no_ack: bool,
    },
    Get {
        source: Source,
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
            Method::BasicConsume {
                queue,
                consumer_tag,
                no_ack,
                exclusive,
                no_wait,
                arguments,
                ..
            } => {
                let tag = self.new_tag(consumer_tag)?;
                if queue == reply_to::PSEUDO_QUEUE {
                    self.add_reply_queue(no_ack, cx)?;
                    (no_wait, Step::AddReplyQueue { tag })
                } else {
                    let (queue, name) = self.existing_queue(queue, cx)?;
                    if arguments.get("x-stream-offset").is_some() {
                        return Err(ReplyCode::PreconditionFailed.because(format_args!(
                            "invalid arg 'x-stream-offset' for {} of queue type {}",
                            queue_resource(&name, cx),
                            settings(queue, &name, cx)?.kind.name()
                        )));
                    }
                    let priority = priority(arguments, queue_resource(&name, cx))?;
                    let arguments = arguments.to_sorted();
                    let wish = Wish { tag, no_ack, exclusive, priority, arguments };
                    (no_wait, Step::Consume { key: self.consume(queue, &name, wish, cx)?, name })
                }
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
                let settings = settings(queue, &name, cx)?;
                if settings.kind == Kind::Quorum && settings.has_single_consumer {
                    return Err(ReplyCode::ResourceLocked.because(format_args!(
                        "cannot obtain access to locked {}. basic.get operations are not \
                         supported by quorum queues with single active consumer",
                        queue_resource(&name, cx)
                    )));
                }
                let ack_timeout_millis = default_ack_timeout(settings, cx);
                let source = Source { queue, consumer: None, ack_timeout_millis };
                if std::mem::take(&mut self.has_discarded) {
                    self.raise_fence(Purpose::Proceed, cx);
                    (false, Step::BeforeGet { source, name, no_ack })
                } else {
                    self.call(queue, Call::Get { no_ack }, cx);
                    (false, Step::Get { source, name, no_ack })
                }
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
            (
                Step::AddReplyQueue { tag },
                Answer::Topology(Ok(Outcome::Queue { id, name, .. })),
            ) => {
                let wish = Wish { tag, no_ack: true, exclusive: true, ..Wish::default() };
                let key = self.consume(id, &name, wish, cx)?;
                self.subscriptions.reply_address = Some((key, name.clone()));
                Some(Awaits::Consume(Step::Consume { key, name }))
            }
            (Step::AddReplyQueue { .. }, _) => unreachable!("a declare yields its queue"),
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
                    Answer::Queue(Reply::Failed(damage)) => damage,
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
            (Step::BeforeGet { source, name, no_ack }, _) => {
                self.call(source.queue, Call::Get { no_ack }, cx);
                Some(Awaits::Consume(Step::Get { source, name, no_ack }))
            }
            (Step::Get { source, no_ack, .. }, Answer::Queue(Reply::Got { taken, remaining })) => {
                self.got(source, taken, remaining, no_ack, cx);
                None
            }
            (Step::Get { .. }, Answer::Queue(Reply::Empty)) => {
                self.finish(false, &Method::BasicGetEmpty, cx)
            }
            (Step::Get { .. }, Answer::Queue(Reply::Failed(damage))) => return Err(damage),
            (Step::Get { name, .. }, _) => return Err(queue_resource(&name, cx).not_found()),
        })
    }

    fn new_tag(&self, tag: &[u8]) -> Result<Name> {
        if self.subscriptions.find(tag).is_some() {
            let reason = format_args!("attempt to reuse consumer tag '{}'", Text(tag));
            return Err(ReplyCode::NotAllowed.because(reason));
        }
        Ok(if tag.is_empty() { Name::random("amq.ctag-") } else { tag.into() })
    }

    fn consume(
        &mut self,
        queue: QueueId,
        name: &[u8],
        wish: Wish,
        cx: &mut Cx<impl Broker>,
    ) -> Result<SubscriptionKey> {
        let Wish { tag, no_ack, exclusive, priority, arguments } = wish;
        let settings = settings(queue, name, cx)?;
        let is_quorum = settings.kind == Kind::Quorum;
        if is_quorum && self.subscriptions.channel_limit() > 0 {
            let reason = format_args!("{} does not support global qos", queue_resource(name, cx));
            return Err(ReplyCode::NotImplemented.because(reason));
        }
        let ack_timeout_millis =
            ack_timeout_millis(arguments.as_table()).unwrap_or(default_ack_timeout(settings, cx));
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
            ack_timeout_millis,
            exclusive,
            prefetch: self.subscriptions.prefetch,
            arguments,
            is_stopping: false,
            credit_bytes,
            window_bytes: credit_bytes,
            is_thirsty: false,
            is_starved: false,
        });
        let terms = Terms {
            subscription: key,
            no_ack,
            // RabbitMQ's quorum queues ignore it.
            exclusive: exclusive && !is_quorum,
            priority,
            prefetch: self.subscriptions.prefetch,
            channel_prefetch: self.subscriptions.shared.clone(),
            credit_bytes: credit_bytes as u32,
            round_trip: cx.link.trips.estimate(),
        };
        self.call(queue, Call::Consume(terms), cx);
        Ok(key)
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
}

fn default_ack_timeout(settings: &Settings, cx: &Cx<impl Broker>) -> u32 {
    settings.ack_timeout_millis.unwrap_or(cx.env.broker.tunables().ack_timeout_millis)
}

fn priority(arguments: Table<'_>, queue: Resource<'_>) -> Result<i32> {
    let Some(value) = arguments.get("x-priority") else { return Ok(0) };
    let number = value.as_integer().ok_or_else(|| {
        ReplyCode::PreconditionFailed.because(format_args!(
            "invalid arg 'x-priority' for {queue}: \"expected integer, got {}\"",
            value.type_name()
        ))
    })?;
    Ok(number.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}

fn settings<'a>(queue: QueueId, name: &[u8], cx: &'a Cx<impl Broker>) -> Result<&'a Settings> {
    cx.env.broker.settings(queue).ok_or_else(|| queue_resource(name, cx).not_found())
}
