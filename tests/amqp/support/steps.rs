//! Exchanges of methods that many tests repeat, built on the raw client.

use std::collections::BTreeSet;
use std::ops::Range;

use super::*;

impl Broker {
    /// Declares a queue that every connection may use.
    pub fn queue(&self, raw: &mut Raw) -> String {
        let name = self.name();
        raw.declare(declare_queue(&name))
    }

    /// Declares a queue that holds the bodies `0..count`.
    pub fn filled_queue(&self, raw: &mut Raw, count: usize) -> String {
        let queue = self.queue(raw);
        raw.publish_numbered("", &queue, 0..count).await_ready(&queue, count);
        queue
    }

    pub fn exchange(&self, raw: &mut Raw, kind: &str) -> String {
        let name = self.name();
        raw.send(declare_exchange(&name, kind)).expect::<exchange::DeclareOk>();
        name
    }

    /// A fanout exchange with enough queues to reach every shard.
    pub fn fanout(&self, raw: &mut Raw) -> (String, Vec<String>) {
        let exchange = self.exchange(raw, "fanout");
        let queues: Vec<_> = (0..8).map(|_| self.queue(raw)).collect();
        for queue in &queues {
            raw.bind(queue, &exchange, "");
        }
        (exchange, queues)
    }
}

impl Raw {
    pub fn greet(&mut self) -> connection::Start {
        self.send(PROTOCOL_HEADER.to_vec()).expect()
    }

    /// Finishes the handshake after `connection.tune`, and opens channel 1.
    pub fn open(&mut self, tuning: connection::TuneOk) {
        self.frame_max = tuning.frame_max as usize;
        self.send((tuning, open_vhost("/"))).expect::<connection::OpenOk>();
        self.open_channel(1);
    }

    /// Opens `channel` and switches to it.
    pub fn open_channel(&mut self, channel: u16) -> &mut Self {
        self.switch_to(channel).send(channel::Open {}).expect::<channel::OpenOk>();
        self
    }

    /// Closes channel 1, which requeues what it holds, and opens it again.
    pub fn reopen_channel(&mut self) -> &mut Self {
        self.switch_to(1).send(close_channel()).expect::<channel::CloseOk>();
        self.open_channel(1)
    }

    pub fn close(&mut self) {
        self.switch_to(0).send(close_connection()).expect::<connection::CloseOk>();
    }

    /// Proves that the channel is open and that no other reply is ahead.
    #[track_caller]
    pub fn round_trip(&mut self) -> &mut Self {
        self.send(inspect_exchange("amq.direct")).expect::<exchange::DeclareOk>();
        self
    }

    /// Proves that a message still gets through.
    #[track_caller]
    pub fn assert_served(&mut self) {
        let queue = self.declare(declare_exclusive(""));
        assert_eq!(self.send(publish("", &queue, "served")).drain(&queue), ["served"]);
    }

    #[track_caller]
    pub fn declare(&mut self, declare: queue::Declare) -> String {
        self.send(declare).expect::<queue::DeclareOk>().queue.into()
    }

    #[track_caller]
    pub fn bind(&mut self, queue: &str, exchange: &str, key: &str) {
        self.send(bind(queue, exchange, key)).expect::<queue::BindOk>();
    }

    #[track_caller]
    pub fn qos(&mut self, qos: basic::Qos) -> &mut Self {
        self.send(qos).expect::<basic::QosOk>();
        self
    }

    /// Starts a consumer and returns its tag.
    #[track_caller]
    pub fn subscribe(&mut self, consume: basic::Consume) -> String {
        self.send(consume).expect::<basic::ConsumeOk>().consumer_tag.into()
    }

    pub fn enable_confirms(&mut self) -> &mut Self {
        self.send(select_confirms()).expect::<confirm::SelectOk>();
        self
    }

    pub fn publish_numbered(
        &mut self,
        exchange: &str,
        key: &str,
        range: Range<usize>,
    ) -> &mut Self {
        for body in numbered(range) {
            self.send(publish(exchange, key, body));
        }
        self
    }

    /// Reads acks until each of `tags` has been confirmed, once.
    #[track_caller]
    pub fn await_confirms(&mut self, tags: impl IntoIterator<Item = u64>) {
        let mut pending: BTreeSet<u64> = tags.into_iter().collect();
        while !pending.is_empty() {
            let ack = self.expect::<basic::Ack>();
            assert!(pending.remove(&ack.delivery_tag), "{ack:?} names no pending publish");
            if ack.multiple {
                pending = pending.split_off(&ack.delivery_tag);
            }
        }
    }

    /// The bodies of the next `count` deliveries.
    pub fn bodies(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.delivery().text()).collect()
    }

    /// Gets `count` messages and leaves them unacknowledged.
    pub fn hold(&mut self, queue: &str, count: usize) -> &mut Self {
        for _ in 0..count {
            self.send(get(queue)).expect::<basic::GetOk>();
        }
        self
    }

    /// Empties the queue and returns its bodies, with a `*` after each redelivered one.
    #[track_caller]
    pub fn drain(&mut self, queue: &str) -> Vec<String> {
        let mut bodies = Vec::new();
        loop {
            match self.send(basic::Get { no_ack: true, ..get(queue) }).reply::<basic::GetOk>() {
                Ok(got) if got.method.redelivered => bodies.push(got.text() + "*"),
                Ok(got) => bodies.push(got.text()),
                Err(other) if other.contains("GetEmpty") => return bodies,
                Err(other) => panic!("expected an answer to basic.get, received {other}"),
            }
        }
    }

    #[track_caller]
    pub fn inspect(&mut self, queue: &str) -> queue::DeclareOk {
        self.send(inspect_queue(queue)).expect()
    }

    /// Polls, since RabbitMQ lets a passive declare overtake publishes and acks.
    #[track_caller]
    pub fn await_ready(&mut self, queue: &str, count: usize) -> &mut Self {
        eventually(&format!("{count} messages are ready"), || {
            self.inspect(queue).message_count as usize == count
        });
        self
    }

    /// Proves that the queue keeps `ready` messages back and that no delivery is on its way.
    #[track_caller]
    pub fn assert_withheld(&mut self, queue: &str, ready: usize) {
        // A delivery may trail the answer from its queue, but not the answer after that.
        self.await_ready(queue, ready).round_trip();
        assert!(self.set_aside.is_empty(), "unexpected deliveries: {:?}", self.set_aside);
    }

    /// Whether a passive declare finds its queue or exchange.
    #[track_caller]
    fn finds<M: Method>(&mut self, passive_declare: impl Encode) -> bool {
        let Err(close) = self.send(passive_declare).reply::<M>() else { return true };
        self.open_channel(1);
        match &close[..close.len().min(11)] {
            "channel 404" => false,
            "channel 405" => true,
            _ => panic!("a passive declare was answered with {close}"),
        }
    }

    #[track_caller]
    pub fn has_queue(&mut self, name: &str) -> bool {
        self.finds::<queue::DeclareOk>(inspect_queue(name))
    }

    #[track_caller]
    pub fn has_exchange(&mut self, name: &str) -> bool {
        self.finds::<exchange::DeclareOk>(inspect_exchange(name))
    }
}
