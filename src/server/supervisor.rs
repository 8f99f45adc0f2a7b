//! The main thread's loop: lets connections in, watches the alarms and obeys operators, until it
//! is told to stop.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, unbounded};
use mio::{Events, Interest, Poll, Token, Waker};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::{STOP_REASON, alarms::Alarms, entrance::Entrance};
use crate::{
    admin::{Control, Done},
    shard::Handle,
};

const LISTENERS: Token = Token(0);
const SIGNALS: Token = Token(1);
const CONTROLS: Token = Token(2);
/// How often the alarms are checked, and accepting is tried while file descriptors are short.
const TICK: Duration = Duration::from_millis(100);

type Controls = (Sender<(Control, Done)>, Waker);

pub(super) struct Supervisor {
    poll: Poll,
    entrance: Entrance,
    controls: Receiver<(Control, Done)>,
    signals: Signals,
}

impl Supervisor {
    /// Also gives the way by which it is steered.
    pub fn new(mut entrance: Entrance) -> io::Result<(Self, Controls)> {
        let (poll, mut signals) = (Poll::new()?, Signals::new([SIGHUP, SIGINT, SIGTERM])?);
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        entrance.watch(poll.registry(), LISTENERS)?;
        let ((sender, controls), waker) = (unbounded(), Waker::new(poll.registry(), CONTROLS)?);
        Ok((Self { poll, entrance, controls, signals }, (sender, waker)))
    }

    pub fn run(mut self, shards: &[Handle], mut alarms: Alarms) {
        let (mut events, mut checked_at) = (Events::with_capacity(8), Instant::now());
        loop {
            if checked_at.elapsed() >= TICK {
                checked_at = Instant::now();
                alarms.check(shards, self.entrance.is_closed());
            }
            match self.poll.poll(&mut events, Some(TICK)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            let is_signalled = events.iter().any(|event| event.token() == SIGNALS);
            // Hooks for logs and certificates send SIGHUP, which RabbitMQ ignores too.
            if is_signalled && self.signals.pending().any(|signal| signal != SIGHUP) {
                return;
            }
            while let Ok((control, done)) = self.controls.try_recv() {
                let result = self.obey(control, shards, &mut alarms);
                drop(done.send(result.map_err(|error| format!("{error:#}"))));
                if matches!(control, Control::Shutdown) {
                    return;
                }
            }
            self.entrance.accept_all(shards);
        }
    }

    fn obey(&mut self, control: Control, shards: &[Handle], alarms: &mut Alarms) -> Result<()> {
        tracing::info!(?control, "asked by an operator");
        match control {
            Control::SetMemoryLimit(limit) => alarms.set_memory_limit(limit),
            Control::StopApp => {
                self.entrance.close();
                shards.iter().for_each(|shard| shard.run(|shard| shard.close_all(STOP_REASON)));
            }
            Control::StartApp if self.entrance.is_closed() => {
                self.entrance.reopen()?;
                self.entrance.watch(self.poll.registry(), LISTENERS)?;
            }
            Control::StartApp | Control::Shutdown => {}
        }
        alarms.check(shards, self.entrance.is_closed());
        Ok(())
    }
}
