//! One client connection as a state machine: bytes, events and the time go in; bytes and
//! requests come out. It knows no socket and no clock.

mod broker;
mod channel;
mod channels;
mod client;
mod control;
mod credit;
mod ending;
mod env;
mod fence;
mod forwarder;
mod handshake;
mod heartbeat;
mod inspect;
pub mod limits;
mod link;
mod output;
mod oversight;
mod pattern;
mod tally;
mod timings;
mod trips;

use bytes::{Buf, BytesMut};

use crate::{
    queue::{ConnectionId, NEVER, Nanos},
    wire::{Frame, FrameKind, Method, MethodId, frame},
};
pub use broker::{Broker, Change, Credential, Event, Fence, Outcome, Patience, Route};
use channel::Intake;
pub use channel::{as_shown, deletion_refused};
use channels::Channels;
pub use client::{
    Access, Client, DEFAULT_EXCHANGE, Gauge, Pass, Permission, Rights, Seat, TopicRules,
};
pub use env::{Alarm, Env};
pub use fence::MAX_SHARDS;
pub use forwarder::{Forwarder, Receipt};
pub use handshake::RABBITMQ_VERSION;
use handshake::Step;
use heartbeat::{Heartbeat, Verdict};
pub use inspect::{
    ChannelCounters, ChannelReport, ConnectionReport, ConsumerReport, Flow, Origin, Profile, Tls,
};
use limits::REFILL_BELOW_BYTES;
pub use limits::{Mechanisms, Tunables};
use link::{Cx, Farewell, Fault, Link};
pub use output::Output;
pub use pattern::Pattern;
pub use tally::{BODY_SIZE_BOUNDS, BodySizes, Churn, Counters, ExchangeCounters, Stamps, Tally};
pub use timings::{Habits, QueueTimings, Stage, TIMING_UNIT};

pub struct Connection {
    phase: Phase,
    link: Link,
    channels: Channels,
    heartbeat: Option<Heartbeat>,
    /// Whether it has tried to publish during an alarm.
    is_blocked: bool,
    /// When the handshake or the close has taken too long.
    timeout_at: Nanos,
    received_bytes: u64,
    sent_bytes: u64,
}

enum Phase {
    AwaitingHeader,
    Handshake(Step),
    Open,
    /// Giving back messages and deleting exclusive queues, before the last word is sent.
    Ending {
        farewell: Farewell,
        is_deleting: bool,
    },
    /// Our close or close-ok has been sent. As with RabbitMQ it is the client that hangs up, since
    /// some report an error if the broker does so first.
    Parting,
    /// Nothing more will be sent. Input is dropped until the peer hangs up, since closing a
    /// socket with unread input would reset it and could lose our last frames.
    Lingering,
    Closed,
}

impl Connection {
    pub fn new(id: ConnectionId, origin: Origin, tunables: &Tunables, now: Nanos) -> Self {
        Self {
            phase: Phase::AwaitingHeader,
            link: Link::new(Client::unknown(id), Profile::new(origin, now)),
            received_bytes: 0,
            sent_bytes: 0,
            channels: Channels::default(),
            heartbeat: None,
            is_blocked: false,
            timeout_at: now + tunables.handshake_timeout,
        }
    }

    #[inline]
    pub fn id(&self) -> ConnectionId {
        self.link.client.connection
    }

    #[inline]
    pub fn output(&mut self) -> &mut Output {
        &mut self.link.output
    }

    /// While this is false, [`Self::receive`] takes nothing and the socket should not be read.
    #[inline]
    pub fn wants_input(&self) -> bool {
        match self.phase {
            Phase::Ending { .. } | Phase::Closed => false,
            Phase::Open if self.is_blocked => false,
            _ => self.link.can_read(),
        }
    }

    /// Whether all has been written that ever will be.
    pub fn has_said_all(&self) -> bool {
        matches!(self.phase, Phase::Lingering) && self.link.output.is_empty()
    }

    /// Whether the peer is taken to have gone, so that output need not wait for it.
    pub fn is_abandoned(&self) -> bool {
        matches!(self.phase, Phase::Ending { farewell: Farewell::None, .. })
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }

    /// When [`Self::tick`] is next due.
    #[inline]
    pub fn deadline(&self) -> Option<Nanos> {
        match self.phase {
            Phase::Open => {
                let heartbeat = self.heartbeat.as_ref().map_or(NEVER, |it| it.next_check);
                Some(heartbeat.min(self.link.police_at)).filter(|&due| due != NEVER)
            }
            Phase::Ending { farewell: Farewell::None, .. } | Phase::Closed => None,
            _ => Some(self.timeout_at),
        }
    }

    /// Takes what it can from the front of `input`. The rest must be offered again.
    pub fn receive(&mut self, input: &mut BytesMut, env: &mut Env<impl Broker>) {
        if let Some(heartbeat) = &mut self.heartbeat {
            heartbeat.heard_at = env.now;
        }
        self.review(env);
        let offered = input.len();
        while !input.is_empty() && self.wants_input() {
            match self.receive_some(input, env) {
                Ok(Intake::Took) => {}
                Ok(Intake::Incomplete) => break,
                Err(fault) => self.fail(fault, env),
            }
        }
        self.received_bytes += (offered - input.len()) as u64;
        self.raise_fences(env);
    }

    #[inline]
    pub fn handle(&mut self, channel: u16, event: Event, env: &mut Env<impl Broker>) {
        self.review(env);
        let cx = &mut Cx { link: &mut self.link, env };
        let result = match (channel, event) {
            (0, Event::FencePassed(serial)) => {
                cx.link.credit.receipt(serial);
                self.channels.resume_stalled(cx)
            }
            (0, _exclusive_queues_deleted) => {
                cx.link.has_exclusive_queues = false;
                Ok(())
            }
            (_, event) => self.channels.handle(channel, event, cx),
        };
        self.conclude(result, env);
    }

    /// To be called after `len` bytes of the output were written or thrown away.
    pub fn wrote(&mut self, len: usize) {
        self.link.output.advance(len);
        self.sent_bytes += len as u64;
        if let Some(heartbeat) = &mut self.heartbeat {
            heartbeat.has_sent |= len > 0;
        }
    }

    /// Goes on with whatever waited for the socket to keep up.
    pub fn refill(&mut self, env: &mut Env<impl Broker>) {
        if self.channels.has_stalled() && self.link.can_replay() {
            let result = self.channels.resume_stalled(&mut Cx { link: &mut self.link, env });
            self.conclude(result, env);
        }
        if self.link.output.len() < REFILL_BELOW_BYTES {
            let window = self.link.consumer_window();
            for (number, subscription) in self.link.thirsty.drain(..) {
                if let Some(channel) = self.channels.get(number) {
                    channel.refill(subscription, window, env);
                }
            }
        }
    }

    pub fn tick(&mut self, env: &mut Env<impl Broker>) {
        if self.deadline().is_none_or(|deadline| env.now < deadline) {
            return;
        }
        if !matches!(self.phase, Phase::Open) {
            return self.disconnect(env);
        }
        if self.link.police_at <= env.now {
            self.channels.police(&mut Cx { link: &mut self.link, env });
        }
        self.check_heartbeat(env);
    }

    fn check_heartbeat(&mut self, env: &mut Env<impl Broker>) {
        let is_unread = !self.wants_input();
        let Some(heartbeat) = self.heartbeat.as_mut().filter(|it| it.next_check <= env.now) else {
            return;
        };
        // A peer that we do not read cannot be heard. If that is because it does not read us,
        // it has to show life by taking some of the output.
        let is_excused = is_unread && (!self.link.is_backlogged() || heartbeat.has_sent);
        match heartbeat.check(env.now, is_excused) {
            Verdict::Send if self.link.output.is_empty() => self.link.output.raw(&frame::HEARTBEAT),
            Verdict::Send | Verdict::Fine => {}
            Verdict::PeerIsSilent => {
                self.log_close("missed heartbeats");
                self.end(Farewell::None, env);
            }
        }
    }

    /// Whether it still has, or may yet have, dealings with queues.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Ending { .. })
    }

    pub fn is_blocked(&self) -> bool {
        self.is_blocked && matches!(self.phase, Phase::Open)
    }

    pub fn unblock(&mut self) {
        self.is_blocked = false;
        self.notify_of_alarm(&Method::ConnectionUnblocked);
    }

    fn notify_of_alarm(&mut self, method: &Method<'_>) {
        if self.link.block_notify {
            self.link.output.method(0, method);
        }
    }

    #[inline]
    fn receive_some(
        &mut self,
        input: &mut BytesMut,
        env: &mut Env<impl Broker>,
    ) -> Result<Intake, Fault> {
        match self.phase {
            Phase::Open if input.len() >= frame::HEADER_LEN && frame::channel(input) != 0 => {
                if let Some(alarm) = env.alarm.filter(|_| starts_with_publish(input)) {
                    self.is_blocked = true;
                    self.notify_of_alarm(&Method::ConnectionBlocked {
                        reason: alarm.reason().as_bytes(),
                    });
                    return Ok(Intake::Incomplete);
                }
                return self.channels.receive(input, &mut Cx { link: &mut self.link, env });
            }
            Phase::AwaitingHeader => return Ok(self.receive_header(input, env)),
            Phase::Lingering => input.clear(),
            _ => {
                let Some(frame) = Frame::parse(input, self.link.output.frame_max)? else {
                    return Ok(Intake::Incomplete);
                };
                let (size, result) = (frame.size(), self.receive_frame(&frame, env));
                input.advance(size);
                result?;
            }
        }
        Ok(Intake::Took)
    }

    #[inline]
    fn conclude(&mut self, result: Result<(), Fault>, env: &mut Env<impl Broker>) {
        if let Err(fault) = result {
            self.fail(fault, env);
        }
        self.raise_fences(env);
        self.continue_ending(env);
    }

    /// Asks for the receipts that the frames just handled call for.
    #[inline]
    fn raise_fences(&mut self, env: &mut Env<impl Broker>) {
        while let Some(number) = self.link.unconfirmed.pop() {
            if let Some(channel) = self.channels.get(number) {
                channel.fence_confirms(&mut Cx { link: &mut self.link, env });
            }
        }
        let id = self.link.channel_id(0);
        self.link.credit.ask_receipt(id, env);
    }
}

fn starts_with_publish(input: &[u8]) -> bool {
    input[0] == FrameKind::Method as u8
        && MethodId::of(&input[frame::HEADER_LEN..]) == MethodId::BASIC_PUBLISH
}
