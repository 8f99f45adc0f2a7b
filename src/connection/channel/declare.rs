//! The methods that declare, bind, purge and delete.

use super::{Answer, Awaits, Channel, Purpose, queue_resource, reply_to};
use crate::{
    connection::{Access, Broker, Change, Outcome, link::Cx},
    queue::{Call, Refusal, Reply},
    routing::QueueId,
    wire::{Error, Method, Name, ReplyCode, Resource, Result, frame},
};

pub(super) enum Step {
    /// Each step of a queue's declare keeps the method's frame. If the queue it finds turns out
    /// to have just ended, the channel has it forgotten and declares again.
    Declare {
        frame: Vec<u8>,
    },
    Count {
        frame: Vec<u8>,
        queue: QueueId,
        name: Name,
    },
    Forget {
        frame: Vec<u8>,
    },
    Purge {
        queue: QueueId,
        name: Name,
    },
    Delete {
        queue: QueueId,
        name: Name,
    },
}

impl Channel {
    pub(super) fn start_declare_method(
        &mut self,
        method: &Method<'_>,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        let (no_wait, awaits) = match *method {
            Method::ExchangeDeclare { no_wait, .. } => {
                (no_wait, self.change(method, Method::ExchangeDeclareOk, cx))
            }
            Method::ExchangeDelete { no_wait, .. } => {
                (no_wait, self.change(method, Method::ExchangeDeleteOk, cx))
            }
            Method::ExchangeBind { no_wait, .. } => {
                (no_wait, self.change(method, Method::ExchangeBindOk, cx))
            }
            Method::ExchangeUnbind { no_wait, .. } => {
                (no_wait, self.change(method, Method::ExchangeUnbindOk, cx))
            }
            Method::QueueBind { queue, exchange, routing_key, no_wait, arguments } => {
                let (queue, routing_key) = &self.binding_names(queue, routing_key)?;
                let bind = Method::QueueBind { queue, exchange, routing_key, no_wait, arguments };
                (no_wait, self.change(&bind, Method::QueueBindOk, cx))
            }
            Method::QueueUnbind { queue, exchange, routing_key, arguments } => {
                let (queue, routing_key) = &self.binding_names(queue, routing_key)?;
                let unbind = Method::QueueUnbind { queue, exchange, routing_key, arguments };
                (false, self.change(&unbind, Method::QueueUnbindOk, cx))
            }
            Method::QueueDeclare { queue, no_wait, .. } if reply_to::is_probe(queue, cx)? => {
                let ok = Method::QueueDeclareOk { queue, message_count: 0, consumer_count: 1 };
                self.finish(no_wait, &ok, cx);
                return Ok(());
            }
            Method::QueueDeclare { exclusive, no_wait, .. } => {
                cx.link.has_exclusive_queues |= exclusive;
                cx.env.tally.churn.queues_declared += 1;
                let mut frame = Vec::new();
                method.encode(self.number, &mut frame);
                (no_wait, Awaits::Declare(self.declare_queue(frame, cx)))
            }
            Method::QueuePurge { queue, no_wait } => {
                let (queue, name) = self.existing_queue(queue, cx)?;
                self.call(queue, Call::Purge, cx);
                (no_wait, Awaits::Declare(Step::Purge { queue, name }))
            }
            Method::QueueDelete { queue, if_unused, if_empty, no_wait } => {
                let name = self.queue_name(queue)?;
                let Some(queue) =
                    cx.env.broker.find_queue(&cx.link.client, &name, Access::Configure)?
                else {
                    self.finish(no_wait, &Method::QueueDeleteOk { message_count: 0 }, cx);
                    return Ok(());
                };
                self.call(queue, Call::Delete { if_unused, if_empty }, cx);
                (no_wait, Awaits::Declare(Step::Delete { queue, name }))
            }
            _ => unreachable!("not a method of the topology"),
        };
        self.wait(method.id(), no_wait, awaits);
        Ok(())
    }

    pub(super) fn continue_declare_method(
        &mut self,
        step: Step,
        answer: Answer,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Option<Awaits>> {
        let next = match (step, answer) {
            (_, Answer::Queue(Reply::Failed(absence))) => return Err(absence),
            (
                Step::Declare { frame },
                Answer::Topology(Ok(Outcome::Queue { id, name, created })),
            ) => {
                if created {
                    return Ok(self.declared(name, 0, 0, no_wait, cx));
                }
                self.call(id, Call::Inspect, cx);
                Step::Count { frame, queue: id, name }
            }
            (Step::Declare { .. }, _) => unreachable!("a declare yields its queue"),
            (Step::Count { name, .. }, Answer::Queue(Reply::Counts { messages, consumers })) => {
                return Ok(self.declared(name, messages, consumers, no_wait, cx));
            }
            // Whoever may only ask must not remove a queue that is merely out of reach.
            (Step::Count { frame, name, .. }, _)
                if matches!(method_in(&frame), Method::QueueDeclare { passive: true, .. }) =>
            {
                return Err(queue_resource(&name, cx).not_found());
            }
            (Step::Count { frame, queue, .. }, _) => {
                self.forget(queue, cx);
                Step::Forget { frame }
            }
            (Step::Forget { frame }, _) => self.declare_queue(frame, cx),
            (Step::Purge { queue, .. }, Answer::Queue(Reply::Purged { messages })) => {
                self.fences.touch(queue.shard);
                self.needs_sync |= queue.durable;
                self.raise_fence(Purpose::Proceed, cx);
                return Ok(Some(Awaits::Completion(Method::QueuePurgeOk {
                    message_count: messages,
                })));
            }
            (Step::Purge { name, .. }, _) => return Err(queue_resource(&name, cx).not_found()),
            (Step::Delete { name, .. }, Answer::Queue(Reply::Refused(refusal))) => {
                return Err(deletion_refused(queue_resource(&name, cx), refusal));
            }
            (Step::Delete { queue, .. }, answer) => {
                let message_count = match answer {
                    Answer::Queue(Reply::Deleted { messages, .. }) => messages,
                    _ => 0,
                };
                self.forget(queue, cx);
                return Ok(Some(Awaits::Completion(Method::QueueDeleteOk { message_count })));
            }
        };
        Ok(Some(Awaits::Declare(next)))
    }

    /// Has a queue that has ended removed from the topology.
    pub(super) fn forget(&self, queue: QueueId, cx: &mut Cx<impl Broker>) {
        cx.env.broker.change(&cx.link.client, self.number, Change::ForgetQueue(queue));
    }

    fn change(&self, method: &Method<'_>, ok: Method<'static>, cx: &mut Cx<impl Broker>) -> Awaits {
        cx.env.broker.change(&cx.link.client, self.number, Change::Method(method));
        Awaits::Completion(ok)
    }

    fn declare_queue(&self, frame: Vec<u8>, cx: &mut Cx<impl Broker>) -> Step {
        cx.env.broker.change(&cx.link.client, self.number, Change::Method(&method_in(&frame)));
        Step::Declare { frame }
    }

    fn declared(
        &mut self,
        name: Name,
        message_count: u32,
        consumer_count: u32,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Option<Awaits> {
        self.last_declared = Some(name.clone());
        self.finish(
            no_wait,
            &Method::QueueDeclareOk { queue: &name, message_count, consumer_count },
            cx,
        )
    }

    /// With both empty, the queue and the key are the last declared queue's name.
    fn binding_names(&self, queue: &[u8], key: &[u8]) -> Result<(Name, Name)> {
        let name = self.queue_name(queue)?;
        let key = if queue.is_empty() && key.is_empty() { name.clone() } else { key.into() };
        Ok((name, key))
    }
}

fn method_in(frame: &[u8]) -> Method<'_> {
    Method::decode(&frame[frame::HEADER_LEN..frame.len() - 1]).expect("we encoded it")
}

pub fn deletion_refused(queue: Resource<'_>, refusal: Refusal) -> Error {
    let state = if refusal == Refusal::NotEmpty { "not empty" } else { "in use" };
    ReplyCode::PreconditionFailed.because(format_args!("{queue} {state}"))
}
