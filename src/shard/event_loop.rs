//! Runs each shard on a thread of its own, around a `mio` poll.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use core_affinity::CoreId;
use mio::{Events, Interest, Poll, Token, Waker, net::TcpStream};

use super::{Doorbell, Readiness, Shard};
use crate::{metrics::Metrics, queue::Nanos};

const WAKER: Token = Token(usize::MAX);
const EVENTS_PER_TURN: usize = 1024;

enum Order {
    Adopt(TcpStream, SocketAddr),
    Report(Box<dyn FnOnce(Metrics) + Send>),
    CloseAll { reason: &'static str, done: mpsc::Sender<()> },
}

/// How other threads reach a running shard.
#[derive(Clone)]
pub struct Handle {
    orders: mpsc::Sender<Order>,
    waker: Arc<Waker>,
}

impl Handle {
    pub fn adopt(&self, socket: TcpStream, address: SocketAddr) {
        self.send(Order::Adopt(socket, address));
    }

    /// Has the shard call `report`, which must not block.
    pub fn metrics(&self, report: impl FnOnce(Metrics) + Send + 'static) {
        self.send(Order::Report(Box::new(report)));
    }

    /// Closes every connection with 320, and drops `done` when the last has gone.
    pub fn close_all(&self, reason: &'static str, done: mpsc::Sender<()>) {
        self.send(Order::CloseAll { reason, done });
    }

    fn send(&self, order: Order) {
        self.orders.send(order).expect("a shard runs as long as the process");
        wake(&self.waker);
    }
}

fn wake(waker: &Waker) {
    waker.wake().expect("an event counter can be written");
}

/// Starts `count` shards, which run until the process ends. They are pinned to `cores` in turn,
/// unless there are none.
pub fn spawn(count: usize, cores: &[CoreId]) -> io::Result<Vec<Handle>> {
    let (mut polls, mut handles, mut doorbells) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..count {
        let (poll, (orders, inbox)) = (Poll::new()?, mpsc::channel());
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        polls.push((poll, inbox));
        handles.push(Handle { orders, waker: waker.clone() });
        doorbells.push(Arc::new(Doorbell::new(move || wake(&waker))));
    }
    let (epoch, shards) = (Instant::now(), Shard::set_of(&doorbells));
    for (id, (shard, (poll, inbox))) in shards.into_iter().zip(polls).enumerate() {
        let (core, doorbell) = (cores.iter().cycle().nth(id).copied(), doorbells[id].clone());
        let event_loop = EventLoop { shard, poll, inbox, doorbell, epoch, closing: None };
        thread::Builder::new().name(format!("shard-{id}")).spawn(move || {
            if core.is_some_and(|core| !core_affinity::set_for_current(core)) {
                tracing::warn!(shard = id, "cannot pin the shard to its core");
            }
            event_loop.run()
        })?;
    }
    Ok(handles)
}

struct EventLoop {
    shard: Shard<TcpStream>,
    poll: Poll,
    inbox: mpsc::Receiver<Order>,
    doorbell: Arc<Doorbell>,
    /// The same on every shard, so that their times can be compared.
    epoch: Instant,
    closing: Option<mpsc::Sender<()>>,
}

impl EventLoop {
    fn run(mut self) -> ! {
        let (mut events, epoch) = (Events::with_capacity(EVENTS_PER_TURN), self.epoch);
        let clock = || epoch.elapsed().as_nanos() as Nanos;
        loop {
            match self.wait(&mut events, &clock) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            for event in &events {
                if event.token() == WAKER {
                    self.take_orders(clock());
                    continue;
                }
                let (readable, writable) = (event.is_readable(), event.is_writable());
                let hung_up = event.is_read_closed() || event.is_error();
                self.shard.note(event.token().0, Readiness { readable, writable, hung_up });
            }
            self.shard.turn(&clock);
            self.closing.take_if(|_| self.shard.connection_count() == 0);
        }
    }

    fn wait(&mut self, events: &mut Events, clock: &impl Fn() -> Nanos) -> io::Result<()> {
        let mut poll = |may_block: bool| {
            let until_timer = |due: Nanos| Duration::from_nanos(due.saturating_sub(clock()));
            let timeout = if may_block {
                self.shard.next_timer().map(until_timer)
            } else {
                Some(Duration::ZERO)
            };
            self.poll.poll(events, timeout)
        };
        if self.shard.has_work() {
            return poll(false);
        }
        self.doorbell.wait(|| self.shard.has_work(), poll)
    }

    fn take_orders(&mut self, now: Nanos) {
        for order in self.inbox.try_iter() {
            match order {
                Order::Adopt(socket, address) => {
                    let (key, socket) = self.shard.adopt(socket, address, now);
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    // An unwatched connection ends when its handshake times out.
                    if let Err(error) = self.poll.registry().register(socket, Token(key), interest)
                    {
                        tracing::warn!(peer = %address, "cannot watch a connection: {error}");
                    }
                }
                Order::Report(report) => report(self.shard.metrics()),
                Order::CloseAll { reason, done } => {
                    self.shard.close_all(reason);
                    self.closing = Some(done);
                }
            }
        }
    }
}
