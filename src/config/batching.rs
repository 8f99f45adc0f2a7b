//! The keys of the batching settings, which the HTTP API shares with the file.

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::value::Value;
use crate::{
    connection::limits::READ_BUFFER_BYTES,
    queue::Nanos,
    shard::{Pace, TlsStream},
};

const PREFIX: &str = "leveret.";
const MICROSECOND: Nanos = 1000;
const MAX_HANDOFF_MESSAGES: u64 = 1_000_000;
/// Well under the shortest heartbeat, which waits like any other output.
const MAX_DELAY_MICROS: u64 = 100_000;
const MAX_BUSY_POLL_MICROS: u64 = 60_000_000;

pub(super) struct Key {
    /// What follows [`PREFIX`].
    name: &'static str,
    pub set: fn(&mut Pace, Value) -> Result<()>,
    /// In a form that `set` takes back.
    get: fn(&Pace) -> serde_json::Value,
}

static KEYS: [Key; 5] = [
    Key {
        name: "read_batch_size",
        set: |pace, value| {
            let sizes = TlsStream::LEAST_READ_BYTES..=READ_BUFFER_BYTES;
            value.size_within(sizes).map(|it| pace.read_bytes = it)
        },
        get: |pace| json!(pace.read_bytes),
    },
    Key {
        name: "handoff_batch_messages",
        set: |pace, value| handoff_messages(value).map(|it| pace.handoff_messages = it),
        get: |pace| match pace.handoff_messages {
            Pace::WHOLE_TURN => json!("infinity"),
            count => json!(count),
        },
    },
    Key {
        name: "flush_delay_us",
        set: |pace, value| micros(value, MAX_DELAY_MICROS).map(|it| pace.flush_delay = it),
        get: |pace| json!(pace.flush_delay / MICROSECOND),
    },
    Key {
        name: "sync_delay_us",
        set: |pace, value| micros(value, MAX_DELAY_MICROS).map(|it| pace.sync_delay = it),
        get: |pace| json!(pace.sync_delay / MICROSECOND),
    },
    Key {
        name: "busy_poll_us",
        set: |pace, value| micros(value, MAX_BUSY_POLL_MICROS).map(|it| pace.busy_poll = it),
        get: |pace| json!(pace.busy_poll / MICROSECOND),
    },
];

/// Every key with its value.
pub fn list(pace: &Pace) -> impl Iterator<Item = (String, serde_json::Value)> {
    KEYS.iter().map(|key| (format!("{PREFIX}{}", key.name), (key.get)(pace)))
}

/// The key may lack its `leveret.`. An error names the key.
pub fn set(pace: &mut Pace, key: &str, text: &str) -> Result<()> {
    let found = named(key.strip_prefix(PREFIX).unwrap_or(key)).with_context(|| {
        let names: Vec<_> = KEYS.iter().map(|key| key.name).collect();
        format!("{key}: expected one of the keys {}", names.join(", "))
    })?;
    (found.set)(pace, Value(text)).with_context(|| key.to_owned())
}

pub(super) fn named(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

fn handoff_messages(value: Value) -> Result<u64> {
    if value.0 == "infinity" {
        return Ok(Pace::WHOLE_TURN);
    }
    value.number(1..=MAX_HANDOFF_MESSAGES).map_err(|error| anyhow!("{error}, or infinity"))
}

fn micros(value: Value, most: u64) -> Result<Nanos> {
    Ok(value.number(0..=most)? * MICROSECOND)
}
