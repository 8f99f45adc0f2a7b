//! What became of every message. Clients read at their own pace, so the order of the entries
//! means nothing, and the totals are judged at the end.

use std::collections::BTreeMap;

use leveret::wire::{Method, Properties};

use super::LASTING_QUEUES;
use crate::in_process::client::Incoming;

/// Rises with each publish.
pub type MessageId = usize;
/// A message in one queue.
pub type Stored = (MessageId, &'static str);

#[derive(Clone, Copy, Debug)]
pub enum Route {
    Lasting(&'static str),
    AllLasting,
    Fleeting,
    Nowhere,
}

/// Something a client asks for. It may be lost with its channel until the broker vouches for it.
#[derive(Clone, Copy)]
pub enum Effect {
    Publish(MessageId),
    /// An ack, or a rejection without requeue.
    Remove(Stored),
}

#[derive(Debug)]
struct Message {
    /// Names the channel that published it.
    publisher: usize,
    route: Route,
    body_len: usize,
    is_requested: bool,
    is_vouched_for: bool,
    is_returned: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct History {
    unflagged_deliveries: u32,
    requested_removals: u32,
    vouched_removals: u32,
}

#[derive(Default)]
pub struct Ledger {
    messages: Vec<Message>,
    histories: BTreeMap<Stored, History>,
}

impl Ledger {
    pub fn compose(&mut self, publisher: usize, route: Route, body_len: usize) -> MessageId {
        let (is_requested, is_vouched_for, is_returned) = Default::default();
        let message =
            Message { publisher, route, body_len, is_requested, is_vouched_for, is_returned };
        self.messages.push(message);
        self.messages.len() - 1
    }

    /// The id goes in the body if it fits, since equal headers take the broker's fastest path.
    pub fn content(&self, id: MessageId) -> (Properties<'static>, Vec<u8>) {
        let (len, pattern) = (self.messages[id].body_len, (id as u64).to_be_bytes());
        let mut body = pattern.repeat(len.div_ceil(pattern.len()));
        body.truncate(len);
        let timestamp = (len < pattern.len()).then_some(id as u64);
        (Properties { timestamp, ..Properties::default() }, body)
    }

    pub fn request(&mut self, effect: Effect) {
        match effect {
            Effect::Publish(id) => self.messages[id].is_requested = true,
            Effect::Remove(stored) => self.history(stored).requested_removals += 1,
        }
    }

    pub fn vouch(&mut self, effect: Effect) {
        match effect {
            Effect::Publish(id) => {
                let message = &mut self.messages[id];
                let must_return = matches!(message.route, Route::Nowhere);
                assert!(message.is_returned || !must_return, "{id} was not returned first");
                message.is_vouched_for = true;
            }
            Effect::Remove(stored) => self.history(stored).vouched_removals += 1,
        }
    }

    pub fn record_return(&mut self, incoming: &Incoming) {
        let id = self.identify(incoming);
        let message = &mut self.messages[id];
        assert!(matches!(message.route, Route::Nowhere | Route::Fleeting), "{message:?} returned");
        assert!(!std::mem::replace(&mut message.is_returned, true), "{id} was returned twice");
    }

    pub fn record_delivery(
        &mut self,
        queue: &'static str,
        incoming: &Incoming,
        no_ack: bool,
    ) -> Stored {
        let stored = (self.identify(incoming), queue);
        let (Method::BasicDeliver { redelivered, .. } | Method::BasicGetOk { redelivered, .. }) =
            incoming.method()
        else {
            panic!("{incoming:?} is no delivery");
        };
        self.history(stored).unflagged_deliveries += u32::from(!redelivered);
        if no_ack {
            self.request(Effect::Remove(stored));
            self.vouch(Effect::Remove(stored));
        }
        stored
    }

    /// Takes what was left in a queue. However often requeued, it must be in its first order.
    pub fn record_remainder(&mut self, queue: &'static str, remainder: &[Incoming]) {
        let mut last_by_publisher = BTreeMap::new();
        for incoming in remainder {
            let (id, _) = self.record_delivery(queue, incoming, true);
            let before = last_by_publisher.insert(self.messages[id].publisher, id);
            assert!(before < Some(id), "{id} is behind {before:?} in {queue}");
        }
    }

    /// To be called once the queues are empty.
    pub fn audit(&self) {
        for (id, message) in self.messages.iter().enumerate() {
            for queue in LASTING_QUEUES {
                let history = self.histories.get(&(id, queue)).copied().unwrap_or_default();
                let is_routed_here = match message.route {
                    Route::Lasting(target) => target == queue,
                    route => matches!(route, Route::AllLasting),
                };
                let fault = match history {
                    _ if !is_routed_here && history == History::default() => continue,
                    _ if !is_routed_here => "is in the wrong queue",
                    History { vouched_removals: 2.., .. } => "outlived its ack",
                    History { unflagged_deliveries: 2.., .. } => "was redelivered without the flag",
                    History { requested_removals: 0, .. } if message.is_vouched_for => "was lost",
                    _ => continue,
                };
                panic!("message {id} in {queue} {fault}: {message:?}, {history:?}");
            }
        }
    }

    fn identify(&self, incoming: &Incoming) -> MessageId {
        let properties = incoming.header().properties;
        let in_body = incoming.body.first_chunk().copied().map(u64::from_be_bytes);
        let id = in_body.or(properties.timestamp).expect("a message carries its id") as MessageId;
        let (sent_properties, sent_body) = self.content(id);
        assert!(properties == sent_properties && incoming.body == sent_body, "{id} is damaged");
        assert!(self.messages[id].is_requested, "{id} was never committed");
        id
    }

    fn history(&mut self, stored: Stored) -> &mut History {
        self.histories.entry(stored).or_default()
    }
}
