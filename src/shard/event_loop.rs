//! Runs each shard on a thread of its own, around a `mio` poll.

use std::{
    io::{self, ErrorKind},
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime},
};

use core_affinity::CoreId;
use crossbeam_channel::{Receiver, Sender, unbounded};
use mio::{Events, Interest, Poll, Token, Waker};

use super::{Doorbell, Handle, LiveShard, Pace, Readiness, Shard, handle::Order};
use crate::{
    connection::Tunables,
    queue::{MILLISECOND, NEVER, Nanos},
    store::Opened,
    topology::Replica,
};

const WAKER: Token = Token(usize::MAX);
const EVENTS_PER_TURN: usize = 1024;
/// A shard that has had nothing to do for this long gives back the memory that it can.
const RELEASE_AFTER: Nanos = 500 * MILLISECOND;
/// Before a stop closes the connections, it reads what they have sent, for at most this long.
const LAST_READS: Nanos = 200 * MILLISECOND;

/// The loops of all shards, before they run.
pub struct EventLoops {
    polls: Vec<(Poll, Receiver<Order>)>,
    handles: Vec<Handle>,
    pub doorbells: Vec<Arc<Doorbell>>,
}

impl EventLoops {
    pub fn new(count: usize) -> io::Result<Self> {
        let mut loops = Self { polls: Vec::new(), handles: Vec::new(), doorbells: Vec::new() };
        for _ in 0..count {
            let (poll, (orders, inbox)) = (Poll::new()?, unbounded());
            let handle = Handle { orders, waker: Arc::new(Waker::new(poll.registry(), WAKER)?) };
            loops.polls.push((poll, inbox));
            loops.handles.push(handle.clone());
            loops.doorbells.push(Arc::new(Doorbell::new(move || handle.wake())));
        }
        Ok(loops)
    }

    /// Starts the shards, which run until the process ends. They are pinned to `cores` in turn,
    /// unless there are none. Also gives one more copy of the topology.
    pub fn spawn(
        self,
        store: Opened,
        tunables: &Tunables,
        pace: Pace,
        cores: &[CoreId],
    ) -> io::Result<(Vec<Handle>, Replica)> {
        let (clock, shards) = (Clock::start(), Shard::set_of(&self.doorbells, store));
        let replica = shards[0].replica();
        for (id, (mut shard, (poll, inbox))) in shards.into_iter().zip(self.polls).enumerate() {
            shard.tune(tunables.clone());
            shard.set_pace(pace);
            let (core, doorbell) =
                (cores.iter().cycle().nth(id).copied(), self.doorbells[id].clone());
            let event_loop = EventLoop {
                shard,
                poll,
                inbox,
                doorbell,
                clock,
                spin_until: 0,
                release_at: None,
                stop: None,
                forwarding: None,
            };
            thread::Builder::new().name(format!("shard-{id}")).spawn(move || {
                if core.is_some_and(|core| !core_affinity::set_for_current(core)) {
                    tracing::warn!(shard = id, "cannot pin the shard to its core");
                }
                event_loop.run()
            })?;
        }
        Ok((self.handles, replica))
    }
}

/// Tells [`Nanos`]. All shards have the same, so that their times can be compared.
#[derive(Clone, Copy)]
struct Clock {
    started: Instant,
    started_at: Nanos,
}

impl Clock {
    fn start() -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { started: Instant::now(), started_at: since_1970.as_nanos() as Nanos }
    }

    #[inline]
    fn now(self) -> Nanos {
        self.started_at + self.started.elapsed().as_nanos() as Nanos
    }
}

struct EventLoop {
    shard: LiveShard,
    poll: Poll,
    inbox: Receiver<Order>,
    doorbell: Arc<Doorbell>,
    clock: Clock,
    spin_until: Nanos,
    /// `None` if memory has been released since the last work.
    release_at: Option<Nanos>,
    stop: Option<Stop>,
    /// Dropped when the shard has stopped forwarding.
    forwarding: Option<Sender<()>>,
}

/// A stop under way. Each part is dropped when its stage is over.
struct Stop {
    /// The reason to give, and by when.
    close: Option<(&'static str, Nanos)>,
    ended: Option<Sender<()>>,
    _gone: Sender<()>,
}

impl EventLoop {
    fn run(mut self) -> ! {
        let (mut events, source) = (Events::with_capacity(EVENTS_PER_TURN), self.clock);
        let clock = || source.now();
        self.release_at = Some(clock() + RELEASE_AFTER);
        loop {
            match self.wait(&mut events, &clock) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            let has_work = !events.is_empty() || self.shard.has_work();
            for event in &events {
                if event.token() == WAKER {
                    self.take_orders(&clock);
                    continue;
                }
                let (readable, writable) = (event.is_readable(), event.is_writable());
                let hung_up = event.is_read_closed() || event.is_error();
                self.shard.note(event.token().0, Readiness { readable, writable, hung_up });
            }
            let now = self.shard.turn(&clock);
            if has_work {
                self.release_at = Some(now + RELEASE_AFTER);
                let until = self.shard.awaits_answer_until.max(now + self.shard.pace.busy_poll);
                self.spin_until = if until > now { until } else { 0 };
            } else if self.release_at.take_if(|due| *due <= now).is_some() {
                self.release_memory();
            } else {
                // A timer has woken it, and messages may have expired.
                self.release_at.get_or_insert(now + RELEASE_AFTER);
            }
            self.forwarding.take_if(|_| !self.shard.is_forwarding());
            if self.stop.is_some() {
                self.continue_stop(events.is_empty(), now);
            }
        }
    }

    fn wait(&mut self, events: &mut Events, clock: &impl Fn() -> Nanos) -> io::Result<()> {
        if self.spin_until > 0 && self.stop.is_none() && self.spin(events, clock)? {
            return Ok(());
        }
        let mut poll = |may_block: bool| {
            let until_timer = |due: Nanos| Duration::from_nanos(due.saturating_sub(clock()));
            let timeout = if may_block {
                self.shard.next_timer().into_iter().chain(self.release_at).min().map(until_timer)
            } else {
                Some(Duration::ZERO)
            };
            self.poll.poll(events, timeout)
        };
        if self.shard.has_work() || self.stop.as_ref().is_some_and(|stop| stop.close.is_some()) {
            return poll(false);
        }
        self.doorbell.wait(|| self.shard.has_work(), poll)
    }

    /// Polls until there is something to do or its time is up, and says whether there is. The
    /// shard counts as awake meanwhile, so other shards make no system call to reach it.
    fn spin(&mut self, events: &mut Events, clock: &impl Fn() -> Nanos) -> io::Result<bool> {
        let until = self.shard.next_timer().unwrap_or(NEVER).min(self.spin_until);
        while clock() < until {
            self.poll.poll(events, Some(Duration::ZERO))?;
            if !events.is_empty() || self.shard.has_work() {
                return Ok(true);
            }
            // Whoever is to answer may be waiting for this core.
            thread::yield_now();
        }
        Ok(false)
    }

    fn take_orders(&mut self, clock: &impl Fn() -> Nanos) {
        while let Ok(order) = self.inbox.try_recv() {
            let now = clock();
            self.shard.wake(now);
            match order {
                Order::Adopt(socket, origin) => {
                    let address = origin.peer;
                    let (key, stream) = self.shard.adopt(socket, origin, now);
                    let socket = stream.socket();
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    // An unwatched connection ends when its handshake times out.
                    if let Err(error) = self.poll.registry().register(socket, Token(key), interest)
                    {
                        tracing::warn!(peer = %address, "cannot watch a connection: {error}");
                    }
                }
                Order::Run(job) => job(&mut self.shard),
                Order::ReleaseMemory => self.release_memory(),
                Order::CloseAll { reason, ended, gone } => {
                    let close = Some((reason, now + LAST_READS));
                    self.stop = Some(Stop { close, ended: Some(ended), _gone: gone });
                }
                Order::StopForwarding(done) => {
                    self.shard.stop_forwarding();
                    self.forwarding = Some(done);
                }
            }
        }
    }

    fn continue_stop(&mut self, was_quiet: bool, now: Nanos) {
        let Some(stop) = &mut self.stop else { return };
        let has_read_all = was_quiet && !self.shard.has_work();
        if let Some((reason, _)) = stop.close.take_if(|&mut (_, due)| has_read_all || now >= due) {
            self.shard.close_all(reason);
        }
        if stop.close.is_none() {
            stop.ended.take_if(|_| !self.shard.has_active_connections());
            self.stop.take_if(|_| self.shard.connection_count() == 0);
        }
    }

    fn release_memory(&mut self) {
        self.shard.release_buffers();
        mimalloc::collect(true);
    }
}
