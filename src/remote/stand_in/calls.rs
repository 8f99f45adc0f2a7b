//! The calls that a stand-in has passed on, each of which gets one reply.

use std::mem::take;

use super::{Cx, StandIn, State};
use crate::{
    queue::{Browse, Call, ChannelId, Host, Notice, Reply},
    remote::{Up, letter::CallId},
};

impl StandIn {
    pub(super) fn call(&mut self, from: ChannelId, mut call: Call, cx: &mut Cx<impl Host>) {
        let id = self.new_call_id();
        match &mut call {
            Call::Consume(terms) => self.start_consumer(id, from, terms.clone(), cx),
            Call::Pause(key) | Call::Cancel(key) if !self.stop_consumer(*key) => {
                return self.reply(from, &call, Reply::Stopped, cx);
            }
            _ => {
                if let Call::Browse(browse) = &mut call {
                    self.shows.insert(id, std::mem::replace(&mut browse.show, Browse::nowhere()));
                }
                self.send(Up::Call(id, copy_of(&call)), cx.post);
                self.calls.insert(id, (from, call));
            }
        }
        if self.has_ended {
            self.dismiss(cx);
        } else if matches!(self.state, State::Forlorn) {
            self.give_up(cx);
        }
    }

    fn new_call_id(&mut self) -> CallId {
        loop {
            self.last_call = self.last_call.wrapping_add(1);
            if !self.consumers.contains_key(&self.last_call) {
                return self.last_call;
            }
        }
    }

    pub(super) fn replied(&mut self, id: CallId, reply: Reply, cx: &mut Cx<impl Host>) {
        let Some((to, call)) = self.calls.remove(&id) else {
            return self.consumer_answered(id, reply, cx);
        };
        let reply = match reply {
            Reply::Got { taken, remaining } => Reply::Got { taken: self.admit(taken), remaining },
            Reply::Deleted { messages, .. } => Reply::Deleted { queue: self.queue, messages },
            reply => reply,
        };
        self.reply(to, &call, reply, cx);
    }

    fn reply(&mut self, to: ChannelId, call: &Call, reply: Reply, cx: &mut Cx<impl Host>) {
        if let Call::Cancel(key) = call {
            self.consumers.remove(key);
        }
        cx.host.notify(to, Notice::Reply(reply));
    }

    pub(super) fn fail_calls(
        &mut self,
        failure: impl Fn(&Call) -> Option<Reply>,
        cx: &mut Cx<impl Host>,
    ) {
        take(&mut self.shows).into_values().for_each(|show| show(Err(self.hosts.absence.clone())));
        for (id, (to, call)) in take(&mut self.calls) {
            match failure(&call) {
                Some(reply) => self.reply(to, &call, reply, cx),
                None => drop(self.calls.insert(id, (to, call))),
            }
        }
    }

    pub(super) fn repeat_calls(&self, cx: &mut Cx<impl Host>) {
        for (&id, (_, call)) in &self.calls {
            self.send(Up::Call(id, copy_of(call)), cx.post);
        }
    }
}

fn copy_of(call: &Call) -> Call {
    match *call {
        Call::Inspect => Call::Inspect,
        Call::Browse(ref it) => Call::Browse(Box::new(Browse {
            from: it.from,
            count: it.count,
            show: Browse::nowhere(),
        })),
        Call::Get { no_ack } => Call::Get { no_ack },
        Call::Consume(ref terms) => Call::Consume(terms.clone()),
        Call::Pause(key) => Call::Pause(key),
        Call::Cancel(key) => Call::Cancel(key),
        Call::Purge => Call::Purge,
        Call::Delete { if_unused, if_empty } => Call::Delete { if_unused, if_empty },
    }
}
