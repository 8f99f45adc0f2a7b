//! One channel. It handles one method at a time: while it waits for a queue or the topology,
//! its later frames are parked, and the connection's other channels carry on.

mod assembly;
mod close;
mod confirm;
mod consume;
mod declare;
mod deliver;
mod methods;
mod police;
mod prefetch;
mod publish;
mod reply_to;
mod report;
mod settle;
mod subscriptions;
mod transaction;
mod unacked;

use bytes::{Buf, BytesMut};
use rangemap::RangeSet;

use super::{
    Access, Broker, Env, Event, Outcome, Patience, Seat,
    fence::Fences,
    link::{Cx, During, Farewell, Fault},
};
use crate::{
    queue::{Call, Notice, Reply, Request, Taken},
    routing::QueueId,
    wire::{Error, Frame, FrameKind, Method, MethodId, Name, ReplyCode, Resource, Result, frame},
};
use assembly::Assembly;
use close::Closing;
use confirm::Confirms;
pub use declare::deletion_refused;
pub use deliver::as_shown;
use methods::is_set_up;
use subscriptions::Subscriptions;
use transaction::Transaction;
use unacked::{Source, Unacked};

pub(super) struct Channel {
    number: u16,
    state: State,
    /// Whole frames that arrived while the channel was not ready.
    pub parked: BytesMut,
    mode: Mode,
    assembly: Option<Assembly>,
    fences: Fences<Purpose>,
    /// Whether the next fence has to wait for a sync.
    needs_sync: bool,
    /// Since the last `basic.get`.
    has_discarded: bool,
    /// The numbers of publishes that a queue has refused, until the client is told.
    refused: RangeSet<u64>,
    subscriptions: Subscriptions,
    /// Consumers whose queue has gone, of which the client is yet to be told.
    dropped_tags: Vec<Name>,
    unacked: Unacked,
    /// Messages that arrived when it was too late to deliver them.
    undelivered: Vec<(Source, Taken)>,
    next_delivery_tag: u64,
    /// What an empty queue name stands for.
    last_declared: Option<Name>,
    published: u64,
    acked: u64,
    /// Among its user's channels.
    _seat: Seat,
}

enum State {
    Ready,
    Waiting(Pending),
    Closing(Closing),
    AwaitingCloseOk,
    Closed,
}

enum Mode {
    Plain,
    Confirm(Confirms),
    Transaction(Box<Transaction>),
}

/// Why a fence was raised.
enum Purpose {
    /// To confirm the publishes up to this number.
    Confirm(u64),
    /// To go on with the pending method or the close.
    Proceed,
}

/// A method that has been passed on and not yet answered.
struct Pending {
    method: MethodId,
    no_wait: bool,
    awaits: Awaits,
}

enum Awaits {
    /// Nothing but the completion of a change or a fence.
    Completion(Method<'static>),
    Commit,
    Sweep(settle::Sweep),
    Declare(declare::Step),
    Consume(consume::Step),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intake {
    Took,
    /// Nothing was taken, and nothing can be until more has been read.
    Incomplete,
}

impl Channel {
    pub fn new(number: u16, seat: Seat) -> Self {
        Self {
            number,
            state: State::Ready,
            parked: BytesMut::new(),
            mode: Mode::Plain,
            assembly: None,
            fences: Fences::default(),
            needs_sync: false,
            has_discarded: false,
            refused: RangeSet::new(),
            subscriptions: Subscriptions::default(),
            dropped_tags: Vec::new(),
            unacked: Unacked::default(),
            undelivered: Vec::new(),
            next_delivery_tag: 1,
            last_declared: None,
            published: 0,
            acked: 0,
            _seat: seat,
        }
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready | State::AwaitingCloseOk)
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    /// Takes frames from `input`, which starts with the header of one of this channel's.
    /// Only a fault that ends the connection is returned.
    #[inline]
    pub fn receive(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Intake, Fault> {
        if matches!(self.state, State::Ready) && self.assembly.is_none() {
            let id = MethodId::of(&input[frame::HEADER_LEN..]);
            let streamed = match id {
                MethodId::BASIC_PUBLISH => self.publish_stream(input, cx),
                MethodId::BASIC_ACK | MethodId::BASIC_REJECT | MethodId::BASIC_NACK => {
                    self.ack_stream(input, cx)
                }
                _ => Ok(None),
            };
            match streamed.during(id) {
                Ok(Some(intake)) => return Ok(intake),
                Ok(None) => {}
                Err(fault) => return self.contain(fault, cx),
            }
        }
        self.receive_frame(input, cx)
    }

    /// Takes one frame from `input`.
    pub fn receive_frame(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Intake, Fault> {
        let Some(frame) = Frame::parse(input, cx.link.output.frame_max)? else {
            return Ok(Intake::Incomplete);
        };
        let (size, id) = (frame.size(), MethodId::of(frame.payload));
        let result = match frame.kind {
            FrameKind::Heartbeat => Err(stray_heartbeat().into()),
            _ if matches!(self.state, State::AwaitingCloseOk) => {
                self.await_close_ok(&frame, cx);
                Ok(())
            }
            _ if self.assembly.is_some() => {
                self.assemble(&frame, cx).during(MethodId::BASIC_PUBLISH)
            }
            FrameKind::Method => self.execute(frame.payload, cx).during(id),
            FrameKind::Header | FrameKind::Body => Err(expected_method().into()),
        };
        input.advance(size);
        result.map(|()| Intake::Took).or_else(|fault| self.contain(fault, cx))
    }

    /// Only a fault that ends the connection is returned.
    #[inline]
    pub fn handle(&mut self, event: Event, cx: &mut Cx<impl Broker>) -> Result<(), Fault> {
        match event {
            Event::Queue(Notice::Deliver { subscription, taken, charged }) => {
                self.deliver(subscription, taken, charged, cx);
            }
            Event::Queue(Notice::Starved(key)) => self.subscriptions.starved(key),
            Event::Queue(Notice::Resumed) => self.subscriptions.resumed(),
            Event::Queue(Notice::Dropped(key)) => self.dropped(key, cx),
            Event::Queue(Notice::Refused(numbers)) => self.refused.insert(numbers),
            Event::Queue(Notice::Reply(reply)) => self.proceed(Answer::Queue(reply), cx)?,
            Event::Changed(outcome) => self.proceed(Answer::Topology(outcome), cx)?,
            Event::FencePassed(serial) => {
                self.fences.passed(serial);
                while let Some(purpose) = self.fences.pop_completed() {
                    match purpose {
                        Purpose::Confirm(through) => self.confirm(through, cx),
                        Purpose::Proceed => self.proceed(Answer::Fence, cx)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// To be called after frames or an event, which may have made room under the prefetch.
    #[inline]
    pub fn resume_starved(&mut self, env: &mut Env<impl Broker>) {
        self.subscriptions.resume_next(env);
    }

    /// Goes on with whatever the channel was waiting for.
    fn proceed(&mut self, answer: Answer, cx: &mut Cx<impl Broker>) -> Result<(), Fault> {
        let pending = match std::mem::replace(&mut self.state, State::Ready) {
            State::Waiting(pending) => pending,
            State::Closing(closing) => {
                self.continue_closing(closing, answer, cx);
                return Ok(());
            }
            _ => unreachable!("an answer without a question"),
        };
        let Pending { method, no_wait, awaits } = pending;
        let next = match (awaits, answer) {
            (_, Answer::Topology(Err(error))) => Err(error),
            (Awaits::Completion(ok), _) => Ok(self.finish(no_wait, &ok, cx)),
            (Awaits::Commit, _) => self.finish_commit(cx).map(|()| None),
            (Awaits::Sweep(it), _) => Ok(self.continue_sweep(it, no_wait, cx)),
            (Awaits::Declare(step), answer) => {
                self.continue_declare_method(step, answer, no_wait, cx)
            }
            (Awaits::Consume(step), answer) => {
                self.continue_consume_method(step, answer, no_wait, cx)
            }
        };
        match next {
            Ok(Some(awaits)) => self.wait(method, no_wait, awaits),
            Ok(None) => self.announce_dropped(cx),
            Err(error) => _ = self.contain(Fault { error, method }, cx)?,
        }
        Ok(())
    }

    fn wait(&mut self, method: MethodId, no_wait: bool, awaits: Awaits) {
        self.state = State::Waiting(Pending { method, no_wait, awaits });
    }

    fn raise_fence(&mut self, purpose: Purpose, cx: &mut Cx<impl Broker>) {
        let patience =
            if std::mem::take(&mut self.needs_sync) { Patience::Sync } else { Patience::None };
        self.fences.raise(purpose, cx.link.channel_id(self.number), patience, cx.env);
    }

    /// Answers `ok` once every shard has handled what this channel has sent so far.
    fn reply_after_fence(&mut self, ok: Method<'static>, cx: &mut Cx<impl Broker>) {
        self.raise_fence(Purpose::Proceed, cx);
        self.wait(MethodId::NONE, false, Awaits::Completion(ok));
    }

    /// Ends a method with its answer, and so with nothing more to await.
    fn finish(&self, no_wait: bool, ok: &Method<'_>, cx: &mut Cx<impl Broker>) -> Option<Awaits> {
        if !no_wait {
            self.reply(ok, cx);
        }
        None
    }

    fn reply(&self, method: &Method<'_>, cx: &mut Cx<impl Broker>) {
        cx.link.output.method(self.number, method);
        if is_set_up(method) {
            cx.link.trips.answered(self.number, cx.env.now);
        }
    }

    fn call(&self, queue: QueueId, call: Call, cx: &mut Cx<impl Broker>) {
        cx.env.send_in_order(queue, Request::Call { from: cx.link.channel_id(self.number), call });
    }

    /// Closes the channel over a fault, or passes on one that ends the connection.
    #[cold]
    fn contain(&mut self, fault: Fault, cx: &mut Cx<impl Broker>) -> Result<Intake, Fault> {
        if !fault.error.code().spares_connection() {
            return Err(fault);
        }
        self.close(Farewell::Close(fault), cx);
        Ok(Intake::Took)
    }

    /// The queue that a method means by `name`.
    fn queue_name(&self, name: &[u8]) -> Result<Name> {
        if !name.is_empty() {
            return Ok(Name::without_line_breaks(name));
        }
        let unknown = || ReplyCode::NotFound.because("no previously declared queue");
        self.last_declared.clone().ok_or_else(unknown)
    }

    /// One that the client may read.
    fn existing_queue(&self, name: &[u8], cx: &Cx<impl Broker>) -> Result<(QueueId, Name)> {
        let name = self.queue_name(name)?;
        match cx.env.broker.find_queue(&cx.link.client, &name, Access::Read)? {
            Some(queue) => Ok((queue, name)),
            None => Err(queue_resource(&name, cx).not_found()),
        }
    }
}

/// What a waiting channel can be woken by.
enum Answer {
    Queue(Reply),
    Topology(Result<Outcome>),
    Fence,
}

fn queue_resource<'a>(name: &'a [u8], cx: &'a Cx<impl Broker>) -> Resource<'a> {
    Resource::queue(name, &cx.link.client.vhost_name)
}

pub(super) fn expected_method() -> Error {
    ReplyCode::UnexpectedFrame.because("expected method frame, got non method frame instead")
}

pub(super) fn stray_heartbeat() -> Error {
    ReplyCode::UnexpectedFrame.because("type 8: a heartbeat on a channel other than 0")
}
