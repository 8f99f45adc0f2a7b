//! Queues with arguments, messages with properties, and the history that dead letters carry.

use super::*;

pub use QueueType::{Classic, Quorum};

pub type Argument = (&'static str, AMQPValue);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueType {
    Classic,
    Quorum,
}

/// Both types. Each is printed as its turn comes, so that a failure shows which one it was.
pub fn queue_types() -> impl Iterator<Item = QueueType> {
    [Classic, Quorum].into_iter().inspect(|kind| println!("on a {} queue", kind.name()))
}

impl QueueType {
    pub fn name(self) -> &'static str {
        match self {
            Classic => "classic",
            Quorum => "quorum",
        }
    }

    /// Declares a durable queue of this type.
    pub fn declare(self, queue: &str, arguments: &[Argument]) -> queue::Declare {
        let arguments = table(&[&[("x-queue-type", string(self.name()))], arguments].concat());
        queue::Declare { durable: true, arguments, ..declare_queue(queue) }
    }
}

pub fn dead_letter_exchange(exchange: &str) -> Argument {
    ("x-dead-letter-exchange", string(exchange))
}

pub fn dead_letter_key(key: &str) -> Argument {
    ("x-dead-letter-routing-key", string(key))
}

/// The arguments that send dead letters straight to `queue`, followed by `others`.
pub fn dead_letters_to(queue: &str, others: &[Argument]) -> Vec<Argument> {
    [&[dead_letter_exchange(""), dead_letter_key(queue)], others].concat()
}

pub fn message_ttl(milliseconds: i64) -> Argument {
    ("x-message-ttl", milliseconds.into())
}

pub fn max_length(messages: i32) -> Argument {
    ("x-max-length", messages.into())
}

pub fn overflow(behaviour: &str) -> Argument {
    ("x-overflow", string(behaviour))
}

pub fn single_active_consumer() -> Argument {
    ("x-single-active-consumer", true.into())
}

/// A durable `x-delayed-message` exchange that routes as one of this `kind`.
pub fn delaying_exchange(name: &str, kind: &str) -> exchange::Declare {
    let arguments = table(&[("x-delayed-type", string(kind))]);
    exchange::Declare { durable: true, arguments, ..declare_exchange(name, "x-delayed-message") }
}

pub fn strings(texts: &[&str]) -> AMQPValue {
    AMQPValue::FieldArray(texts.iter().map(|text| string(text)).collect::<Vec<_>>().into())
}

/// Rejects a delivery for good.
pub fn discard(delivery_tag: u64) -> basic::Reject {
    basic::Reject { delivery_tag, requeue: false }
}

/// A 406 in answer to the method `ids`, as [`Raw::expect_close`] takes it.
pub fn precondition_failed(ids: &str, text: &str) -> String {
    format!("channel 406 {ids} PRECONDITION_FAILED - {text}")
}

/// The refusal of a queue's redeclare.
pub fn inequivalent(queue: &str, argument: &str, detail: &str) -> String {
    let subject = format!("arg '{argument}' for queue '{queue}' in vhost '/'");
    precondition_failed("50.10", &format!("inequivalent {subject}: received {detail}"))
}

impl Message {
    pub fn with_headers(self, headers: &[Argument]) -> Self {
        Self { properties: self.properties.with_headers(table(headers)), ..self }
    }

    pub fn with_expiration(self, milliseconds: &str) -> Self {
        Self { properties: self.properties.with_expiration(milliseconds.into()), ..self }
    }

    pub fn with_delay(self, milliseconds: i64) -> Self {
        self.with_headers(&[("x-delay", milliseconds.into())])
    }

    pub fn with_priority(self, priority: u8) -> Self {
        Self { properties: self.properties.with_priority(priority), ..self }
    }
}

impl<M> Incoming<M> {
    pub fn properties(&self) -> BasicProperties {
        let after_class_weight_and_size = &self.header.as_ref().expect("content").1[12..];
        basic::parse_properties(after_class_weight_and_size).expect("well-formed properties").1
    }

    pub fn field(&self, header: &str) -> Option<AMQPValue> {
        self.properties().headers().as_ref()?.inner().get(header).cloned()
    }

    /// The entries of `x-death`, latest first.
    pub fn death_entries(&self) -> Vec<FieldTable> {
        let Some(AMQPValue::FieldArray(entries)) = self.field("x-death") else { return Vec::new() };
        entries.as_slice().iter().map(|entry| entry.as_field_table().unwrap().clone()).collect()
    }

    /// Each entry of `x-death`, written `QUEUE REASON COUNT`.
    pub fn deaths(&self) -> Vec<String> {
        let describe = |entry: &FieldTable| {
            let text = |name: &str| entry.inner()[name].as_long_string().unwrap();
            let count = entry.inner()["count"].as_long_long_int().unwrap();
            format!("{} {} {count}", text("queue"), text("reason"))
        };
        self.death_entries().iter().map(describe).collect()
    }
}

impl Broker {
    /// A connection whose channel 1 is in confirm mode.
    pub fn confirming(&self) -> Raw {
        let mut raw = self.raw();
        raw.enable_confirms();
        raw
    }

    #[track_caller]
    pub fn queue_with(&self, raw: &mut Raw, kind: QueueType, arguments: &[Argument]) -> String {
        raw.declare(kind.declare(&self.name(), arguments))
    }

    /// Declares a queue, and a second one that receives its dead letters.
    #[track_caller]
    pub fn dead_lettering_queue(
        &self,
        raw: &mut Raw,
        kind: QueueType,
        arguments: &[Argument],
    ) -> (String, String) {
        let dead = self.queue_with(raw, Classic, &[]);
        (self.queue_with(raw, kind, &dead_letters_to(&dead, arguments)), dead)
    }

    /// Declares a plain queue and binds it with `key`.
    pub fn bound_queue(&self, raw: &mut Raw, exchange: &str, key: &str) -> String {
        let queue = self.queue(raw);
        raw.bind(&queue, exchange, key);
        queue
    }
}

impl Raw {
    /// Publishes in confirm mode, and tells whether the answer is an ack rather than a nack.
    #[track_caller]
    pub fn offer(&mut self, message: Message) -> bool {
        match self.send(message).reply::<basic::Ack>() {
            Ok(_) => true,
            Err(other) if other.contains("Nack") => false,
            Err(other) => panic!("expected an ack or a nack, received {other}"),
        }
    }

    /// Publishes in confirm mode and awaits the ack.
    #[track_caller]
    pub fn put(&mut self, message: Message) -> &mut Self {
        self.send(message).expect::<basic::Ack>();
        self
    }

    /// Calls [`Self::put`] for each of `bodies`.
    #[track_caller]
    pub fn fill(&mut self, queue: &str, bodies: &[&str]) -> &mut Self {
        for body in bodies {
            self.put(publish("", queue, body));
        }
        self
    }

    /// Polls until there is a message to get, and leaves it unacknowledged.
    #[track_caller]
    pub fn await_message(&mut self, queue: &str) -> Incoming<basic::GetOk> {
        let mut message = None;
        eventually("a message is ready", || {
            match self.send(get(queue)).reply() {
                Ok(got) => message = Some(got),
                Err(other) => assert!(other.contains("GetEmpty"), "{other}"),
            }
            message.is_some()
        });
        message.unwrap()
    }

    /// Awaits a message and rejects it for good.
    #[track_caller]
    pub fn discard_next(&mut self, queue: &str) -> &mut Self {
        let tag = self.await_message(queue).method.delivery_tag;
        self.send(discard(tag))
    }

    /// Waits until the queue has as many messages as `bodies`, then drains and compares them.
    #[track_caller]
    pub fn assert_holds(&mut self, queue: &str, bodies: &[&str]) -> &mut Self {
        assert_eq!(self.await_ready(queue, bodies.len()).drain(queue), bodies);
        self
    }
}
