//! The main thread's loop: deals new connections to the shards and watches the alarms, until a
//! signal comes.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    os::fd::AsRawFd,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, unbounded};
use mio::{Events, Interest, Poll, Token, Waker, net::TcpListener};
use rustix::{
    io::Errno,
    process::{Resource, getrlimit},
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::{STOP_REASON, alarms::Alarms, listen};
use crate::{
    admin::{Control, Controls, Done},
    connection::Origin,
    shard::Handle,
};

const LISTENER: Token = Token(0);
const SIGNALS: Token = Token(1);
const CONTROLS: Token = Token(2);
/// How often the alarms are checked, and accepting is tried while file descriptors are short.
const TICK: Duration = Duration::from_millis(100);
/// Each of a shard's two logs opens up to two files beside its active one.
const RESERVED_PER_SHARD: u64 = 4;

pub(super) struct Acceptor {
    poll: Poll,
    /// `None` while the app is stopped.
    listener: Option<TcpListener>,
    address: SocketAddr,
    controls: Receiver<(Control, Done)>,
    signals: Signals,
    accepted: usize,
    is_paused: bool,
}

impl Acceptor {
    /// Also gives the way by which it is steered.
    pub fn new(listener: std::net::TcpListener) -> io::Result<(Self, Controls)> {
        let (poll, mut signals) = (Poll::new()?, Signals::new([SIGINT, SIGTERM])?);
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        let ((sender, controls), waker) = (unbounded(), Waker::new(poll.registry(), CONTROLS)?);
        let address = listener.local_addr()?;
        let mut acceptor = Self {
            poll,
            listener: None,
            address,
            controls,
            signals,
            accepted: 0,
            is_paused: false,
        };
        acceptor.watch(listener)?;
        Ok((acceptor, (sender, waker)))
    }

    fn watch(&mut self, listener: std::net::TcpListener) -> io::Result<()> {
        let listener = self.listener.insert(TcpListener::from_std(listener));
        self.poll.registry().register(listener, LISTENER, Interest::READABLE)
    }

    fn obey(
        &mut self,
        control: Control,
        shards: &[Handle],
        alarms: &mut Alarms,
    ) -> anyhow::Result<()> {
        tracing::info!(?control, "asked by an operator");
        match control {
            Control::SetMemoryLimit(limit) => alarms.set_memory_limit(limit),
            Control::StopApp => {
                self.listener = None;
                shards.iter().for_each(|shard| shard.run(|shard| shard.close_all(STOP_REASON)));
            }
            Control::StartApp if self.listener.is_none() => {
                self.watch(listen::on(self.address, "AMQP")?.0)?
            }
            Control::StartApp | Control::Shutdown => {}
        }
        alarms.check(shards, self.listener.is_none());
        Ok(())
    }

    pub fn run(mut self, shards: &[Handle], mut alarms: Alarms) {
        let (mut events, mut checked_at) = (Events::with_capacity(2), Instant::now());
        loop {
            if checked_at.elapsed() >= TICK {
                checked_at = Instant::now();
                alarms.check(shards, self.listener.is_none());
            }
            match self.poll.poll(&mut events, Some(TICK)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            let is_signalled = events.iter().any(|event| event.token() == SIGNALS);
            if is_signalled && self.signals.pending().next().is_some() {
                return;
            }
            while let Ok((control, done)) = self.controls.try_recv() {
                let result = self.obey(control, shards, &mut alarms);
                drop(done.send(result.map_err(|error| format!("{error:#}"))));
                if matches!(control, Control::Shutdown) {
                    return;
                }
            }
            self.accept_all(shards);
        }
    }

    /// Fails if a further connection would take a descriptor that the store may need. The kernel
    /// gives out the lowest that is free, so a copy shows how many are in use.
    fn leave_descriptors(listener: &TcpListener, shard_count: usize) -> io::Result<()> {
        let lowest_free = rustix::io::dup(listener)?.as_raw_fd() as u64;
        let reserved = RESERVED_PER_SHARD * (shard_count as u64 + 1);
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if lowest_free + reserved < limit { Ok(()) } else { Err(Errno::MFILE.into()) }
    }

    fn accept_all(&mut self, shards: &[Handle]) {
        while let Some(listener) = &self.listener {
            match Self::leave_descriptors(listener, shards.len()).and_then(|()| listener.accept()) {
                Ok((socket, peer)) => {
                    let local = socket.local_addr().unwrap_or(self.address);
                    shards[self.accepted % shards.len()]
                        .adopt(socket, Origin { peer, local, tls: None });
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
