//! The main thread's loop: deals new connections to the shards and watches the alarms, until a
//! signal comes.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use mio::{Events, Interest, Poll, Token, net::TcpListener};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::alarms::Alarms;
use crate::shard::Handle;

const LISTENER: Token = Token(0);
const SIGNALS: Token = Token(1);
/// How often the alarms are checked, and accepting is tried while file descriptors are short.
const TICK: Duration = Duration::from_millis(100);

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

    fn accept_all(&mut self, shards: &[Handle]) {
        loop {
            match self.listener.accept() {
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
