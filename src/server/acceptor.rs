//! The main thread's loop: deals new connections to the shards and watches the alarms, until a
//! signal comes.

use std::{
    io::{self, ErrorKind},
    os::fd::AsRawFd,
    time::{Duration, Instant},
};

use mio::{Events, Interest, Poll, Token, net::TcpListener};
use rustix::{
    io::Errno,
    process::{Resource, getrlimit},
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::alarms::Alarms;
use crate::shard::Handle;

const LISTENER: Token = Token(0);
const SIGNALS: Token = Token(1);
/// How often the alarms are checked, and accepting is tried while file descriptors are short.
const TICK: Duration = Duration::from_millis(100);
/// Each of a shard's two logs opens up to two files beside its active one.
const RESERVED_PER_SHARD: u64 = 4;

pub(super) struct Acceptor {
    poll: Poll,
    listener: TcpListener,
    signals: Signals,
    accepted: usize,
    is_paused: bool,
}

impl Acceptor {
    pub fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        Ok(Self { poll, listener, signals, accepted: 0, is_paused: false })
    }

    pub fn run(mut self, shards: &[Handle], mut alarms: Alarms) {
        let (mut events, mut checked_at) = (Events::with_capacity(2), Instant::now());
        loop {
            if checked_at.elapsed() >= TICK {
                checked_at = Instant::now();
                alarms.check(shards);
            }
            match self.poll.poll(&mut events, Some(TICK)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            let is_signalled = events.iter().any(|event| event.token() == SIGNALS);
            if is_signalled && self.signals.pending().next().is_some() {
                return;
            }
            self.accept_all(shards);
        }
    }

    /// Fails if a further connection would take a descriptor that the store may need. The kernel
    /// gives out the lowest that is free, so a copy shows how many are in use.
    fn leave_descriptors(&self, shard_count: usize) -> io::Result<()> {
        let lowest_free = rustix::io::dup(&self.listener)?.as_raw_fd() as u64;
        let reserved = RESERVED_PER_SHARD * (shard_count as u64 + 1);
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if lowest_free + reserved < limit { Ok(()) } else { Err(Errno::MFILE.into()) }
    }

    fn accept_all(&mut self, shards: &[Handle]) {
        loop {
            match self.leave_descriptors(shards.len()).and_then(|()| self.listener.accept()) {
                Ok((socket, address)) => {
                    shards[self.accepted % shards.len()].adopt(socket, address);
                    self.accepted += 1;
                }
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted | ErrorKind::ConnectionAborted => {}
                    ErrorKind::WouldBlock => return self.is_paused = false,
                    _ if std::mem::replace(&mut self.is_paused, true) => return,
                    _ => return tracing::warn!("pausing new connections: {error}"),
                },
            }
        }
    }
}
