//! The main thread's loop: lets connections in, watches the alarms and obeys operators, until it
//! is told to stop.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, Sender, unbounded};
use mio::{Events, Interest, Poll, Token, Waker};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::{STOP_REASON, alarms::Alarms, entrance::Entrance};
use crate::{
    admin::{Control, Done},
    cluster::membership::{Membership, Standing},
    shard::Handle,
};

const LISTENERS: Token = Token(0);
const SIGNALS: Token = Token(1);
const CONTROLS: Token = Token(2);
/// How often the alarms are checked, and accepting is tried while file descriptors are short.
const TICK: Duration = Duration::from_millis(100);
const JOINING_TICK: Duration = Duration::from_millis(10);

pub(super) const FORGOTTEN: &str = "this node was removed from its cluster, so it serves nobody; \
    `leveretctl reset` deletes its data and makes it usable again";

type Controls = (Sender<(Control, Done)>, Waker);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Stop,
    StartOver,
}

/// What is supervised.
pub(super) struct Charges<'a> {
    pub shards: &'a [Handle],
    pub alarms: Alarms,
    pub membership: Option<&'a Membership>,
}

pub(super) struct Supervisor {
    poll: Poll,
    entrance: Entrance,
    controls: Receiver<(Control, Done)>,
    signals: Signals,
    /// As last seen. Until the node is a member, the entrance stays closed.
    standing: Standing,
    wants_clients: bool,
    /// Those who have asked to start the app while the node was joining.
    starters: Vec<Done>,
}

impl Supervisor {
    /// Also gives the way by which it is steered.
    pub fn new(mut entrance: Entrance) -> io::Result<(Self, Controls)> {
        let (poll, mut signals) = (Poll::new()?, Signals::new([SIGHUP, SIGINT, SIGTERM])?);
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        entrance.watch(poll.registry(), LISTENERS)?;
        let ((sender, controls), waker) = (unbounded(), Waker::new(poll.registry(), CONTROLS)?);
        let (standing, starters) = (Standing::Member, Vec::new());
        let supervisor =
            Self { poll, entrance, controls, signals, standing, wants_clients: true, starters };
        Ok((supervisor, (sender, waker)))
    }

    pub fn is_app_stopped(&self) -> bool {
        self.entrance.is_closed()
    }

    pub fn stop_app(&mut self) {
        self.wants_clients = false;
        self.entrance.close();
    }

    /// Takes no clients until [`Self::let_in`].
    pub fn hold(&mut self, standing: Standing) {
        self.standing = standing;
        self.entrance.close();
    }

    pub fn is_told_to_stop(&mut self) -> bool {
        // Hooks for logs and certificates send SIGHUP, which RabbitMQ ignores too.
        self.signals.pending().any(|signal| signal != SIGHUP)
    }

    /// Returns `None` when the node has become a member.
    pub fn run(&mut self, charges: &mut Charges) -> Option<Ending> {
        let (mut events, mut checked_at) = (Events::with_capacity(8), Instant::now());
        loop {
            if checked_at.elapsed() >= TICK {
                checked_at = Instant::now();
                self.check(charges);
            }
            match charges.membership.map(Membership::standing).filter(|&it| it != self.standing) {
                Some(Standing::Member) => return None,
                // So that it closes its other ports too.
                Some(Standing::Forgotten) => return Some(Ending::StartOver),
                _ => {}
            }
            let tick = if self.standing == Standing::Joining { JOINING_TICK } else { TICK };
            match self.poll.poll(&mut events, Some(tick)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.expect("a valid poll cannot fail"),
            }
            if events.iter().any(|event| event.token() == SIGNALS) && self.is_told_to_stop() {
                return Some(Ending::Stop);
            }
            while let Ok((control, done)) = self.controls.try_recv() {
                self.obey(control, done, charges);
                match control {
                    Control::Shutdown => return Some(Ending::Stop),
                    Control::Restart => return Some(Ending::StartOver),
                    _ => {}
                }
            }
            self.entrance.accept_all(charges.shards);
        }
    }

    pub fn let_in(&mut self, charges: &mut Charges) -> Result<()> {
        self.standing = Standing::Member;
        if self.wants_clients {
            self.start_app()?;
        }
        self.check(charges);
        self.starters.drain(..).for_each(|done| drop(done.send(Ok(()))));
        Ok(())
    }

    fn obey(&mut self, control: Control, done: Done, charges: &mut Charges) {
        tracing::info!(?control, "asked by an operator");
        let mut result = Ok(());
        match control {
            Control::SetMemoryLimit(limit) => charges.alarms.set_memory_limit(limit),
            Control::StopApp => {
                self.stop_app();
                charges.shards.iter().for_each(|it| it.run(|shard| shard.close_all(STOP_REASON)));
            }
            Control::StartApp if self.standing == Standing::Joining => {
                self.wants_clients = true;
                return self.starters.push(done);
            }
            Control::StartApp => result = self.start_app(),
            Control::Shutdown | Control::Restart => {}
        }
        self.check(charges);
        drop(done.send(result.map_err(|error| format!("{error:#}"))));
    }

    fn start_app(&mut self) -> Result<()> {
        ensure!(self.standing != Standing::Forgotten, FORGOTTEN);
        if self.entrance.is_closed() {
            self.entrance.reopen()?;
            self.entrance.watch(self.poll.registry(), LISTENERS)?;
        }
        Ok(())
    }

    fn check(&self, charges: &mut Charges) {
        charges.alarms.check(charges.shards, self.is_app_stopped());
        charges.membership.iter().for_each(|it| it.set_serving(!self.is_app_stopped()));
    }
}
