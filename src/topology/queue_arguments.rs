//! A queue's arguments: which are valid, and the settings that they stand for.

use std::sync::Arc;

use super::QueueDefinition;
use crate::{
    queue::{Kind, MAX_MILLIS, MILLISECOND, Outlet, Overflow, Settings, ack_timeout_millis},
    routing::VhostId,
    wire::{Error, Name, ReplyCode, Resource, Result, Table, Value},
};

pub(super) const QUEUE_TYPE: &str = "x-queue-type";
const MESSAGE_TTL: &str = "x-message-ttl";
const EXPIRES: &str = "x-expires";
const MAX_LENGTH: &str = "x-max-length";
pub(super) const MAX_BYTES: &str = "x-max-length-bytes";
const OVERFLOW: &str = "x-overflow";
const MAX_PRIORITY: &str = "x-max-priority";
pub(super) const DEAD_EXCHANGE: &str = "x-dead-letter-exchange";
const DEAD_KEY: &str = "x-dead-letter-routing-key";
const DEAD_STRATEGY: &str = "x-dead-letter-strategy";
const DELIVERY_LIMIT: &str = "x-delivery-limit";
const SINGLE_CONSUMER: &str = "x-single-active-consumer";

const DEFAULT_DELIVERY_LIMIT: i64 = 20;

enum Rule {
    /// An integer of at least this.
    AtLeast(i64),
    /// The same, and no more than [`MAX_MILLIS`].
    Millis(i64),
    Priority,
    Version,
    Flag,
    Exchange,
    Key,
    /// One of these words, and the complaint about any other, which takes the place of `{}`.
    OneOf(&'static [&'static str], &'static str),
    Any,
}

const CLASSIC: &[Kind] = &[Kind::Classic];
const QUORUM: &[Kind] = &[Kind::Quorum];
const BOTH: &[Kind] = &[Kind::Classic, Kind::Quorum];
pub(super) const MODES: &[&str] = &["default", "lazy"];
pub(super) const STRATEGIES: &[&str] = &["at-most-once", "at-least-once"];
pub(super) const OVERFLOWS: &[&str] = &["drop-head", "reject-publish", "reject-publish-dlx"];
pub(super) const LOCATORS: &[&str] = &["client-local", "balanced", "random", "least-leaders"];

/// The arguments that are part of a queue's identity, and the types of queue that take each. Any
/// other is kept but neither checked nor compared.
const RULES: [(&str, &[Kind], Rule); 22] = [
    (
        QUEUE_TYPE,
        BOTH,
        Rule::OneOf(&["classic", "quorum", "undefined"], "\"unsupported queue type '{}'\""),
    ),
    (EXPIRES, BOTH, Rule::Millis(1)),
    (MESSAGE_TTL, BOTH, Rule::Millis(0)),
    (DEAD_EXCHANGE, BOTH, Rule::Exchange),
    (DEAD_KEY, BOTH, Rule::Key),
    (MAX_LENGTH, BOTH, Rule::AtLeast(0)),
    (MAX_BYTES, BOTH, Rule::AtLeast(0)),
    (OVERFLOW, BOTH, Rule::OneOf(OVERFLOWS, "invalid_overflow")),
    (SINGLE_CONSUMER, BOTH, Rule::Flag),
    ("x-queue-leader-locator", BOTH, Rule::OneOf(LOCATORS, "invalid_queue_locator_arg")),
    (MAX_PRIORITY, CLASSIC, Rule::Priority),
    ("x-queue-mode", CLASSIC, Rule::OneOf(MODES, "\"unsupported queue mode '{}'\"")),
    ("x-queue-version", CLASSIC, Rule::Version),
    ("x-queue-master-locator", CLASSIC, Rule::Any),
    (DELIVERY_LIMIT, QUORUM, Rule::Any),
    (DEAD_STRATEGY, QUORUM, Rule::OneOf(STRATEGIES, "invalid_dlx_strategy")),
    ("x-quorum-initial-group-size", QUORUM, Rule::AtLeast(1)),
    ("x-max-in-memory-length", QUORUM, Rule::AtLeast(0)),
    ("x-max-in-memory-bytes", QUORUM, Rule::AtLeast(0)),
    // Those of streams.
    ("x-max-age", &[], Rule::Any),
    ("x-stream-max-segment-size-bytes", &[], Rule::Any),
    ("x-initial-cluster-size", &[], Rule::Any),
];

/// The arguments that must be the same when a queue of this kind is declared again.
pub(super) fn identifying(kind: Kind) -> impl Iterator<Item = &'static str> {
    let taken = RULES.iter().filter(move |(_, kinds, _)| kinds.contains(&kind));
    taken.map(|&(name, ..)| name).filter(|&name| name != QUEUE_TYPE)
}

pub(super) fn type_name(arguments: Table<'_>) -> Value<'_> {
    arguments.get(QUEUE_TYPE).filter(|_| !type_is_unset(arguments)).unwrap_or("classic".into())
}

pub(super) fn type_is_unset(arguments: Table<'_>) -> bool {
    arguments.get(QUEUE_TYPE).is_none_or(|name| name == "undefined".into())
}

pub(super) fn check(definition: &QueueDefinition, queue: Resource<'_>) -> Result<()> {
    let (arguments, kind) = (definition.arguments.as_table(), definition.settings.kind);
    for (name, kinds, rule) in &RULES {
        let Some(value) = arguments.get(name) else { continue };
        if !kinds.contains(&kind) {
            let of_type = format_args!("{queue} of queue type {}", kind.name());
            return Err(refusal(format!("invalid arg '{name}' for {of_type}")));
        }
        if matches!(rule, Rule::Exchange) {
            check_exchange_name(name, value, queue)?;
        }
        if let Some(problem) = rule.problem(value, arguments) {
            return Err(refusal(format!("invalid arg '{name}' for {queue}: {problem}")));
        }
    }
    let property = match definition {
        _ if kind != Kind::Quorum => return Ok(()),
        QueueDefinition { auto_delete: true, .. } => "auto-delete",
        QueueDefinition { owner: Some(_), .. } => "exclusive-owner",
        QueueDefinition { durable: false, .. } => "non-durable",
        _ if !super::command::is_reserved(&definition.name) => return Ok(()),
        _ => {
            let reason = format!("Cannot declare a server-named queue for type {}", kind.name());
            return Err(refusal(reason));
        }
    };
    Err(refusal(format!("invalid property '{property}' for {queue}")))
}

/// For an argument that names an exchange, which need not exist.
pub(super) fn check_exchange_name(name: &str, value: Value<'_>, of: Resource<'_>) -> Result<()> {
    let wrong =
        || refusal(format!("invalid type '{}' for arg '{name}' in {of}", value.type_name()));
    value.as_str().map(drop).ok_or_else(wrong)
}

impl Rule {
    fn problem(&self, value: Value<'_>, arguments: Table<'_>) -> Option<String> {
        let (kind, is_text) = (value.type_name(), value.as_str().is_some());
        Some(match (self, value.as_integer()) {
            // No dead letter could carry it, so all would be lost.
            (Self::Exchange | Self::Key, _)
                if value.as_str().is_some_and(|it| it.len() > u8::MAX.into()) =>
            {
                "\"longer than 255 bytes\"".into()
            }
            (Self::Any | Self::Exchange, _) => return None,
            (Self::Flag, _) if matches!(value, Value::Bool(_)) => return None,
            (Self::Key, _) if is_text && arguments.get(DEAD_EXCHANGE).is_some() => return None,
            (Self::Key, _) if is_text => "routing_key_but_no_dlx_defined".into(),
            (Self::OneOf(words, _), _) if words.iter().any(|&it| value == it.into()) => {
                return None;
            }
            (Self::OneOf(_, complaint), _) if is_text => {
                complaint.replace("{}", &value.to_string())
            }
            (Self::Flag | Self::Key | Self::OneOf(..), _) => {
                format!("{{unacceptable_type,{kind}}}")
            }
            (_, None) => format!("\"expected integer, got {kind}\""),
            (_, Some(number @ ..0)) => format!("{{value_negative,{number}}}"),
            (Self::AtLeast(1) | Self::Millis(1), Some(0)) => "{value_zero,0}".into(),
            (Self::Millis(_), Some(number)) if number as u64 > MAX_MILLIS => {
                format!("{{value_too_large,{number}}}")
            }
            (Self::Priority, Some(number @ 256..)) => format!("{{max_value_exceeded,{number}}}"),
            (Self::Version, Some(number @ (0 | 3..))) => {
                format!("\"unsupported queue version '{number}'\"")
            }
            (_, Some(_)) => return None,
        })
    }
}

/// Takes any arguments, since stored ones may be from before a check.
pub(super) fn settings(vhost: VhostId, queue: &Name, arguments: Table<'_>) -> Settings {
    let integer = |name| arguments.get(name)?.as_integer();
    let count = |name| u64::try_from(integer(name)?).ok();
    let time = |name| Some(count(name)?.min(MAX_MILLIS) * MILLISECOND);
    let text = |name| arguments.get(name)?.as_str();
    let is_quorum = text(QUEUE_TYPE) == Some(b"quorum");
    let overflow = match text(OVERFLOW) {
        Some(b"reject-publish") => Overflow::Refuse,
        Some(b"reject-publish-dlx") if !is_quorum => Overflow::RefuseAndDeadLetter,
        _ => Overflow::DropHead,
    };
    let outlet = text(DEAD_EXCHANGE).map(|exchange| Outlet {
        vhost,
        queue: queue.clone(),
        exchange: exchange.into(),
        routing_key: text(DEAD_KEY).map(Name::from),
        is_insistent: is_quorum
            && overflow == Overflow::Refuse
            && text(DEAD_STRATEGY) == Some(b"at-least-once"),
    });
    // No exchange or binding has a name that is longer than a short string.
    let leads_somewhere = |outlet: &Outlet| {
        outlet.routing_key.iter().chain([&outlet.exchange]).all(|it| it.len() <= u8::MAX.into())
    };
    let delivery_limit = integer(DELIVERY_LIMIT).unwrap_or(DEFAULT_DELIVERY_LIMIT);
    Settings {
        kind: if is_quorum { Kind::Quorum } else { Kind::Classic },
        message_ttl: time(MESSAGE_TTL),
        expires: time(EXPIRES),
        max_length: count(MAX_LENGTH),
        max_body_bytes: count(MAX_BYTES),
        overflow,
        outlet: outlet.filter(leads_somewhere).map(Arc::new),
        // As in RabbitMQ, a maximum of 0 counts as 1.
        max_priority: count(MAX_PRIORITY).map_or(0, |most| most.clamp(1, u8::MAX.into()) as u8),
        delivery_limit: delivery_limit.try_into().ok().filter(|_| is_quorum),
        has_single_consumer: arguments.get(SINGLE_CONSUMER) == Some(Value::Bool(true)),
        ack_timeout_millis: ack_timeout_millis(arguments),
    }
}

fn refusal(reason: String) -> Error {
    ReplyCode::PreconditionFailed.because(reason)
}
