//! Checks the arguments of a declaration, and whether a second declaration means the same.

use std::fmt::Display;

use super::{ExchangeDefinition, QueueDefinition};
use crate::wire::{Error, ReplyCode, Resource, Result, Table, Value};

const QUEUE_TYPE: &str = "x-queue-type";

enum Rule {
    /// An integer of at least this.
    AtLeast(i64),
    Flag,
    Name,
    /// One of these words, and what to call any other.
    OneOf(&'static [&'static str], &'static str),
}

/// The arguments that are part of a queue's identity. Any other is kept but not compared.
const QUEUE_RULES: [(&str, Rule); 13] = [
    ("x-expires", Rule::AtLeast(1)),
    ("x-message-ttl", Rule::AtLeast(0)),
    ("x-dead-letter-exchange", Rule::Name),
    ("x-dead-letter-routing-key", Rule::Name),
    ("x-max-length", Rule::AtLeast(0)),
    ("x-max-length-bytes", Rule::AtLeast(0)),
    ("x-max-priority", Rule::AtLeast(0)),
    ("x-overflow", Rule::OneOf(&["drop-head", "reject-publish", "reject-publish-dlx"], "overflow")),
    ("x-queue-mode", Rule::OneOf(&["default", "lazy"], "queue mode")),
    ("x-queue-version", Rule::AtLeast(1)),
    ("x-single-active-consumer", Rule::Flag),
    (
        "x-queue-leader-locator",
        Rule::OneOf(&["client-local", "balanced", "random", "least-leaders"], "leader locator"),
    ),
    (QUEUE_TYPE, Rule::OneOf(&["classic", "quorum"], "queue type")),
];

pub(super) fn check_queue(arguments: Table<'_>, queue: Resource<'_>) -> Result<()> {
    for (name, rule) in &QUEUE_RULES {
        let Some(value) = arguments.get(name) else { continue };
        let kind = value.type_name();
        let problem = match (rule, value, value.as_integer()) {
            (Rule::AtLeast(least), _, Some(number)) if number >= *least => continue,
            (Rule::AtLeast(_), _, Some(0)) => "{value_zero,0}".into(),
            (Rule::AtLeast(_), _, Some(number)) => format!("{{value_negative,{number}}}"),
            (Rule::AtLeast(_), ..) => format!("\"expected integer, got {kind}\""),
            (Rule::Flag, Value::Bool(_), _) | (Rule::Name, Value::Str(_), _) => continue,
            (Rule::Flag, ..) => format!("\"expected boolean, got {kind}\""),
            (Rule::Name, ..) => {
                return Err(refusal(format_args!(
                    "invalid type '{kind}' for arg '{name}' in {queue}"
                )));
            }
            (Rule::OneOf(words, _), ..) if words.iter().any(|&word| value == word.into()) => {
                continue;
            }
            (Rule::OneOf(_, noun), ..) => format!("\"unsupported {noun} '{value}'\""),
        };
        return Err(refusal(format_args!("invalid arg '{name}' for {queue}: {problem}")));
    }
    Ok(())
}

pub(super) fn check_same_queue(
    received: &QueueDefinition,
    current: &QueueDefinition,
    queue: Resource<'_>,
) -> Result<()> {
    check_same("durable", received.durable, current.durable, queue)?;
    check_same("auto_delete", received.auto_delete, current.auto_delete, queue)?;
    QUEUE_RULES.iter().try_for_each(|&(name, _)| {
        let default = (name == QUEUE_TYPE).then_some("classic".into());
        let [received, current] =
            [received, current].map(|it| it.arguments.as_table().get(name).or(default));
        check_same_argument(name, received, current, queue)
    })
}

pub(super) fn check_same_exchange(
    received: &ExchangeDefinition,
    current: &ExchangeDefinition,
    exchange: Resource<'_>,
) -> Result<()> {
    check_same("type", received.kind.name(), current.kind.name(), exchange)?;
    check_same("durable", received.durable, current.durable, exchange)?;
    check_same("auto_delete", received.auto_delete, current.auto_delete, exchange)?;
    check_same("internal", received.internal, current.internal, exchange)?;
    let name = "alternate-exchange";
    let [received, current] = [received, current].map(|it| it.arguments.as_table().get(name));
    check_same_argument(name, received, current, exchange)
}

fn check_same<T: PartialEq + Display>(
    name: &str,
    received: T,
    current: T,
    of: Resource<'_>,
) -> Result<()> {
    if received == current {
        return Ok(());
    }
    Err(inequivalent(name, &format!("'{received}'"), &format!("'{current}'"), of))
}

fn check_same_argument(
    name: &str,
    received: Option<Value<'_>>,
    current: Option<Value<'_>>,
    of: Resource<'_>,
) -> Result<()> {
    if let Some((received, current)) = received.zip(current) {
        if let Some((received, current)) = received.as_integer().zip(current.as_integer()) {
            return check_same(name, received, current, of);
        }
        if received.type_name() == current.type_name() {
            return check_same(name, received, current, of);
        }
    } else if received == current {
        return Ok(());
    }
    let [received, current] = [received, current].map(|value| match value {
        Some(value) => format!("the value '{value}' of type '{}'", value.type_name()),
        None => "none".into(),
    });
    Err(inequivalent(name, &received, &current, of))
}

fn inequivalent(name: &str, received: &str, current: &str, of: Resource<'_>) -> Error {
    refusal(format_args!(
        "inequivalent arg '{name}' for {of}: received {received} but current is {current}"
    ))
}

fn refusal(reason: impl Display) -> Error {
    ReplyCode::PreconditionFailed.because(reason)
}
