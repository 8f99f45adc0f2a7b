//! Turns a message into a dead letter, with the headers that tell its history.
//!
//! A dead letter's note counts the first entries of `x-death` that came about without a client's
//! doing. Only those can make a cycle, so one that a client has published again starts afresh.

use super::{Nanos, Outlet, SECOND, returns::DELIVERY_COUNT};
use crate::{
    routing::{BCC, CC},
    wire::{ArrayBuf, Message, Properties, Table, Value},
};

const HISTORY: &str = "x-death";
const FIRST: [&str; 3] = ["x-first-death-exchange", "x-first-death-queue", "x-first-death-reason"];
const LAST: [&str; 3] = ["x-last-death-exchange", "x-last-death-queue", "x-last-death-reason"];

/// The order is that of their lanes, which are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Rejected,
    Expired,
    Overflow,
    DeliveryLimit,
}

impl Reason {
    pub(super) const ALL: [Self; 4] =
        [Self::Rejected, Self::Expired, Self::Overflow, Self::DeliveryLimit];

    fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Overflow => "maxlen",
            Self::DeliveryLimit => "delivery_limit",
        }
    }
}

pub struct Death<'a> {
    pub reason: Reason,
    pub time: Nanos,
    pub to: &'a Outlet,
    /// Whether `x-delivery-count` is the queue's own, and stays behind.
    pub was_returned: bool,
}

impl Death<'_> {
    /// Writes the dead letter's method and header frames to an empty buffer.
    pub fn put_head(&self, message: &Message<'_>, out: &mut Vec<u8>) {
        let publish = message.publish().expect("the message was admitted");
        let properties = message.properties();
        let old = properties.headers.unwrap_or_default();
        let (queue, reason) = (Value::Str(&self.to.queue), self.reason.name().into());
        let is_repeat = |it: &Value<'_>| {
            field(it, "queue") == Some(queue) && field(it, "reason") == Some(reason)
        };
        let repeated = old.members(HISTORY).enumerate().find(|(_, entry)| is_repeat(entry));
        let exchange = Value::Str(publish.exchange);
        let entry = match repeated {
            Some((_, Value::Table(entry))) => {
                let count = entry.get("count").and_then(|it| it.as_integer()).unwrap_or(1);
                let mut entry = entry.without(|name| name == b"count");
                entry.extend([("count", Value::I64(count.saturating_add(1)))]);
                entry
            }
            _ => {
                let copies = old.members(CC).filter(|_| !message.is_key_only());
                let copies = copies.filter(|key| key.as_str().is_some());
                let keys: ArrayBuf =
                    [Value::Str(publish.routing_key)].into_iter().chain(copies).collect();
                let mut entry = Table::default().without(|_| false);
                entry.extend(
                    properties.expiration.map(|it| ("original-expiration", Value::Str(it))),
                );
                entry.extend([
                    ("count", Value::I64(1)),
                    ("reason", reason),
                    ("queue", queue),
                    ("time", Value::Timestamp(self.time / SECOND)),
                    ("exchange", exchange),
                    ("routing-keys", keys.as_value()),
                ]);
                entry
            }
        };
        let earlier = old.members(HISTORY).filter(|entry| !is_repeat(entry));
        let history: ArrayBuf =
            [Value::Table(entry.as_table())].into_iter().chain(earlier).collect();

        let mut headers = old.without(|name| self.replaces(name));
        headers.extend([(HISTORY, history.as_value())]);
        let summary = [exchange, queue, reason];
        headers.extend(FIRST.into_iter().zip(summary).filter(|(name, _)| old.get(name).is_none()));
        headers.extend(LAST.into_iter().zip(summary));

        let key = self.to.routing_key.as_deref();
        let names = (&*self.to.exchange, key.unwrap_or(publish.routing_key));
        let properties =
            Properties { headers: Some(headers.as_table()), expiration: None, ..properties };
        message.put_head(names, key.is_some() || message.is_key_only(), properties, out);
        let is_counted = repeated.is_some_and(|(at, _)| (at as u64) < message.note());
        let unattended = message.note() + u64::from(!is_counted);
        Message::set_note(out, if self.reason == Reason::Rejected { 0 } else { unattended });
    }

    fn replaces(&self, header: &[u8]) -> bool {
        let is = |name: &str| name.as_bytes() == header;
        is(HISTORY)
            || LAST.into_iter().any(is)
            || (is(BCC) && self.to.routing_key.is_some())
            || (is(DELIVERY_COUNT) && self.was_returned)
    }
}

/// The queues to which a dead letter must not return, since it would go round for ever.
pub fn cycle_queues<'a>(
    letter: &Message<'_>,
    headers: Table<'a>,
) -> impl Iterator<Item = &'a [u8]> {
    let unattended = headers.members(HISTORY).take(letter.note() as usize);
    unattended.filter_map(|entry| field(&entry, "queue")?.as_str())
}

fn field<'a>(entry: &Value<'a>, name: &str) -> Option<Value<'a>> {
    if let Value::Table(table) = entry { table.get(name) } else { None }
}
