//! How a connection ends: its channels close, its exclusive queues go, and then it has the last word.

use super::{
    Broker, Change, Connection, Env, Phase,
    limits::CLOSE_TIMEOUT,
    link::{Cx, Farewell, Fault},
};
use crate::{queue::Nanos, wire::Method};

impl Connection {
    /// Ends the connection without a word, because the peer has gone.
    pub fn disconnect(&mut self, env: &mut Env<impl Broker>) {
        match &mut self.phase {
            Phase::Open => {
                self.log_close("the client has gone without a close");
                self.end(Farewell::None, env);
            }
            Phase::Ending { farewell, .. } => *farewell = Farewell::None,
            _ => self.phase = Phase::Closed,
        }
    }

    pub(super) fn fail(&mut self, fault: Fault, env: &mut Env<impl Broker>) {
        match self.phase {
            Phase::Ending { .. } => self.channels.end_all(&mut Cx { link: &mut self.link, env }),
            // The stream has lost its framing, so the peer's answer cannot be found in it.
            Phase::Parting => self.phase = Phase::Lingering,
            _ => {
                self.log_close(&fault.error.reply_text());
                self.end(Farewell::Close(fault), env);
            }
        }
    }

    pub(super) fn end(&mut self, farewell: Farewell, env: &mut Env<impl Broker>) {
        self.wind_down(Phase::Ending { farewell, is_deleting: false }, env.now);
        self.channels.end_all(&mut Cx { link: &mut self.link, env });
        self.raise_fences(env);
        self.continue_ending(env);
    }

    #[inline]
    pub(super) fn continue_ending(&mut self, env: &mut Env<impl Broker>) {
        let Phase::Ending { farewell, is_deleting } = &mut self.phase else { return };
        if !self.channels.is_empty() {
            return;
        }
        if self.link.has_exclusive_queues {
            if !std::mem::replace(is_deleting, true) {
                env.broker.change(&self.link.client, 0, Change::DeleteExclusiveQueues);
            }
            return;
        }
        env.tally.churn.connections_closed += u64::from(self.link.pass.take().is_some());
        match farewell {
            Farewell::None => return self.phase = Phase::Closed,
            Farewell::CloseOk => self.link.output.method(0, &Method::ConnectionCloseOk),
            Farewell::Close(fault) => fault.send(0, &mut self.link.output),
        }
        self.wind_down(Phase::Parting, env.now);
    }

    pub(super) fn wind_down(&mut self, phase: Phase, now: Nanos) {
        self.phase = phase;
        self.timeout_at = now + CLOSE_TIMEOUT;
    }
}
