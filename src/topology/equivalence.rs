//! Whether a second declaration means the same as the first.

use std::fmt::Display;

use super::{
    ExchangeDefinition, QueueDefinition,
    definitions::{ALTERNATE_EXCHANGE, DELAYED_TYPE},
    queue_arguments::{self, QUEUE_TYPE},
};
use crate::wire::{Error, ReplyCode, Resource, Result, Value};

pub(super) fn check_same_queue(
    received: &QueueDefinition,
    current: &QueueDefinition,
    queue: Resource<'_>,
) -> Result<()> {
    check_same("durable", received.durable, current.durable, queue)?;
    check_same("auto_delete", received.auto_delete, current.auto_delete, queue)?;
    let names = queue_arguments::identifying(current.settings.kind);
    let [received, current] = [received, current].map(|it| it.arguments.as_table());
    let types = [received, current].map(|it| Some(queue_arguments::type_name(it)));
    check_same_argument(QUEUE_TYPE, types[0], types[1], queue)?;
    names
        .into_iter()
        .try_for_each(|it| check_same_argument(it, received.get(it), current.get(it), queue))
}

pub(super) fn check_same_exchange(
    received: &ExchangeDefinition,
    current: &ExchangeDefinition,
    exchange: Resource<'_>,
) -> Result<()> {
    check_same("type", received.behaviour.type_name(), current.behaviour.type_name(), exchange)?;
    check_same("durable", received.durable, current.durable, exchange)?;
    check_same("auto_delete", received.auto_delete, current.auto_delete, exchange)?;
    check_same("internal", received.internal, current.internal, exchange)?;
    check_same(
        DELAYED_TYPE,
        received.behaviour.kind.name(),
        current.behaviour.kind.name(),
        exchange,
    )?;
    let [received, current] =
        [received, current].map(|it| it.arguments.as_table().get(ALTERNATE_EXCHANGE));
    check_same_argument(ALTERNATE_EXCHANGE, received, current, exchange)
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
    ReplyCode::PreconditionFailed.because(format_args!(
        "inequivalent arg '{name}' for {of}: received {received} but current is {current}"
    ))
}
