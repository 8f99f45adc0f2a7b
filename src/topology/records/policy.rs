//! Policies: which are valid, what each governs, and how they combine with a queue's arguments.

use std::{cmp::Reverse, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Json, JsonMap};
use crate::{
    connection::Pattern,
    queue::{Kind, Settings},
    topology::{QueueDefinition, queue_arguments},
    wire::{Error, Name, ReplyCode, Result, Value},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub vhost: String,
    pub name: String,
    pub is_operator: bool,
    pub pattern: Pattern,
    pub apply_to: ApplyTo,
    pub priority: i64,
    pub definition: JsonMap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplyTo {
    #[default]
    All,
    Queues,
    ClassicQueues,
    QuorumQueues,
    Streams,
    Exchanges,
}

enum Rule {
    /// At most as long as a name or a routing key can be.
    Text,
    AtLeast(i64),
    OneOf(&'static [&'static str]),
    Version,
    /// It is checked together with `ha-mode`, or concerns only streams.
    Any,
}

struct Key {
    name: &'static str,
    rule: Rule,
    /// What a refusal calls its value.
    noun: &'static str,
    is_for_operators: bool,
    /// A policy governs a queue only if the queue's type knows all its keys.
    kinds: &'static [Kind],
}

const CLASSIC: &[Kind] = &[Kind::Classic];
const QUORUM: &[Kind] = &[Kind::Quorum];
const BOTH: &[Kind] = &[Kind::Classic, Kind::Quorum];
const PROMOTIONS: Rule = Rule::OneOf(&["always", "when-synced"]);

#[rustfmt::skip]
const KEYS: [Key; 27] = {
    const fn key(name: &'static str, rule: Rule, noun: &'static str, is_for_operators: bool, kinds: &'static [Kind]) -> Key {
        Key { name, rule, noun, is_for_operators, kinds }
    }
    use {Rule::*, queue_arguments::{LOCATORS, MODES, OVERFLOWS, STRATEGIES}};
    [
        key("alternate-exchange", Text, "alternate exchange name", false, BOTH),
        key("dead-letter-exchange", Text, "dead letter exchange name", false, BOTH),
        key("dead-letter-routing-key", Text, "dead letter routing key", false, BOTH),
        key("dead-letter-strategy", OneOf(STRATEGIES), "dead letter strategy", false, QUORUM),
        key("message-ttl", AtLeast(0), "message TTL", true, BOTH),
        key("expires", AtLeast(1), "queue expiry", true, BOTH),
        key("max-length", AtLeast(0), "maximum length", true, BOTH),
        key("max-length-bytes", AtLeast(0), "maximum length in bytes", true, BOTH),
        key("max-in-memory-length", AtLeast(0), "maximum memory in bytes", true, QUORUM),
        key("max-in-memory-bytes", AtLeast(0), "maximum memory in bytes", true, QUORUM),
        key("overflow", OneOf(OVERFLOWS), "overflow value", true, BOTH),
        key("delivery-limit", AtLeast(i64::MIN), "delivery limit", true, QUORUM),
        key("consumer-timeout", AtLeast(0), "consumer timeout", false, BOTH),
        key("queue-mode", OneOf(MODES), "queue-mode value", false, CLASSIC),
        key("queue-version", Version, "queue-version value", true, BOTH),
        key("queue-leader-locator", OneOf(LOCATORS), "queue leader locator value", false, BOTH),
        key("queue-master-locator", OneOf(&["min-masters", "random", "client-local", "balanced"]), "master locator", true, CLASSIC),
        key("target-group-size", AtLeast(1), "qq target count value", true, QUORUM),
        key("ha-mode", OneOf(&["all", "exactly", "nodes"]), "ha-mode value", true, CLASSIC),
        key("ha-params", Any, "", true, CLASSIC),
        key("ha-sync-mode", OneOf(&["manual", "automatic"]), "ha-sync-mode value", true, CLASSIC),
        key("ha-sync-batch-size", AtLeast(1), "ha-sync-batch-size value", false, CLASSIC),
        key("ha-promote-on-shutdown", PROMOTIONS, "ha-promote-on-shutdown value", false, CLASSIC),
        key("ha-promote-on-failure", PROMOTIONS, "ha-promote-on-failure value", false, CLASSIC),
        key("initial-cluster-size", AtLeast(0), "cluster size", false, &[]),
        key("max-age", Text, "maximum age", false, &[]),
        key("stream-max-segment-size-bytes", AtLeast(0), "segment size", false, &[]),
    ]
};

fn key(name: &str) -> Option<&'static Key> {
    static ALL: &[Key] = &KEYS;
    ALL.iter().find(|key| key.name == name)
}

impl Rule {
    fn allows(&self, value: &Json) -> bool {
        match self {
            Self::Text => value.as_str().is_some_and(|text| text.len() <= u8::MAX.into()),
            Self::AtLeast(least) => value.as_i64().is_some_and(|number| number >= *least),
            Self::OneOf(words) => value.as_str().is_some_and(|word| words.contains(&word)),
            Self::Version => matches!(value.as_i64(), Some(1 | 2)),
            Self::Any => true,
        }
    }
}

impl Policy {
    pub(super) fn check(&self) -> Result<()> {
        if self.definition.is_empty() {
            return Err(invalid("no policy provided"));
        }
        for (name, value) in &self.definition {
            let Some(key) = key(name).filter(|key| key.is_for_operators || !self.is_operator)
            else {
                return Err(invalid(format_args!("[{name}] are not recognised policy settings")));
            };
            if !key.rule.allows(value) {
                return Err(invalid(format_args!("{value} is not a valid {}", key.noun)));
            }
        }
        self.check_mirroring().map_err(invalid)
    }

    fn check_mirroring(&self) -> Result<(), &'static str> {
        let is_names = |it: &Vec<Json>| !it.is_empty() && it.iter().all(Json::is_string);
        let params = self.definition.get("ha-params");
        match self.definition.get("ha-mode").and_then(Json::as_str) {
            None if self.definition.keys().any(|name| name.starts_with("ha-")) => {
                Err("ha-mode must be specified to specify the other ha- keys")
            }
            Some("all") if params.is_some() => Err("ha-mode=\"all\" does not take parameters"),
            Some("exactly") if params.and_then(Json::as_u64).is_none_or(|count| count == 0) => {
                Err("ha-mode=\"exactly\" takes an integer above 0 as ha-params")
            }
            Some("nodes") if !params.and_then(Json::as_array).is_some_and(is_names) => {
                Err("ha-mode=\"nodes\" takes a list of node names as ha-params")
            }
            _ => Ok(()),
        }
    }

    /// Whether it could govern a queue of this `kind` or, without one, an exchange.
    pub(super) fn governs(&self, name: &[u8], kind: Option<Kind>) -> bool {
        let is_meant = match self.apply_to {
            ApplyTo::All => true,
            ApplyTo::Queues => kind.is_some(),
            ApplyTo::ClassicQueues => kind == Some(Kind::Classic),
            ApplyTo::QuorumQueues => kind == Some(Kind::Quorum),
            ApplyTo::Streams => false,
            ApplyTo::Exchanges => kind.is_none(),
        };
        let knows = |kind| {
            self.definition.keys().filter_map(|it| key(it)).all(|it| it.kinds.contains(&kind))
        };
        is_meant && !name.is_empty() && self.pattern.matches(name) && kind.is_none_or(knows)
    }

    pub(super) fn is_named_as(&self, other: &Self) -> bool {
        (self.is_operator, &self.name) == (other.is_operator, &other.name)
    }

    pub(super) fn outranks(&self, other: &Self) -> bool {
        (Reverse(self.priority), &self.name) < (Reverse(other.priority), &other.name)
    }
}

/// Those that govern one queue or exchange.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    pub policy: Option<Arc<Policy>>,
    pub operator_policy: Option<Arc<Policy>>,
}

impl Policies {
    /// `all` are in the order of their rank.
    pub(in crate::topology) fn choose(
        all: &[Arc<Policy>],
        name: &[u8],
        kind: Option<Kind>,
    ) -> Self {
        let best = |is_operator| {
            all.iter().find(|it| it.is_operator == is_operator && it.governs(name, kind)).cloned()
        };
        Self { policy: best(false), operator_policy: kind.and_then(|_| best(true)) }
    }

    pub(super) fn include(&self, policy: &Policy) -> bool {
        self.policy.iter().chain(&self.operator_policy).any(|it| it.is_named_as(policy))
    }

    /// Of two numbers the stricter counts, and otherwise the operator's value.
    pub fn definition(&self) -> JsonMap {
        let mut merged = self.policy.as_ref().map(|it| it.definition.clone()).unwrap_or_default();
        for (name, value) in self.operator_policy.iter().flat_map(|it| &it.definition) {
            let numbers = merged.get(name).and_then(Json::as_i64).zip(value.as_i64());
            merged.insert(
                name.clone(),
                numbers.map_or(value.clone(), |(a, b)| stricter(a, b).into()),
            );
        }
        merged
    }

    pub(in crate::topology) fn alternate_exchange(&self) -> Option<Name> {
        Some(self.policy.as_ref()?.definition.get("alternate-exchange")?.as_str()?.into())
    }

    /// A key stands for the argument with `x-` before it. Of two numbers the stricter counts, and
    /// otherwise the argument, but for a quorum queue's overflow.
    pub(in crate::topology) fn settings(&self, queue: &QueueDefinition) -> Arc<Settings> {
        let definition = self.definition();
        if definition.is_empty() {
            return queue.settings.clone();
        }
        let mut arguments = queue.arguments.clone();
        for (key, value) in &definition {
            let name = format!("x-{key}");
            let own = queue.arguments.as_table().get(&name);
            let value = match (value.as_i64(), value.as_str()) {
                (Some(number), _) => Value::I64(
                    own.and_then(|it| it.as_integer()).map_or(number, |own| stricter(own, number)),
                ),
                (_, Some(text))
                    if own.is_none()
                        || (key == "overflow" && queue.settings.kind == Kind::Quorum) =>
                {
                    text.into()
                }
                _ => continue,
            };
            arguments = arguments.as_table().without(|it| it == name.as_bytes());
            arguments.extend([(name, value)]);
        }
        Arc::new(queue_arguments::settings(queue.vhost, &queue.name, arguments.as_table()))
    }
}

/// A negative number is no limit.
fn stricter(a: i64, b: i64) -> i64 {
    (a as u64).min(b as u64) as i64
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    ReplyCode::PreconditionFailed.because(format_args!("Validation failed\n\n{reason}\n"))
}
