//! What a client can ask of the topology, with the checks that need no look at it.

use std::sync::Arc;

use super::{
    ExchangeDefinition, QueueDefinition,
    definitions::Behaviour,
    queue_arguments::{QUEUE_TYPE, type_is_unset},
    records::{Record, RecordKey},
};
use crate::{
    connection::{Access, Change, Client},
    queue::Kind,
    routing::QueueId,
    wire::{Method, Name, ReplyCode, Result, Table, TableBuf, Text},
};

#[derive(Debug)]
pub enum Command {
    DeclareExchange(Arc<ExchangeDefinition>),
    FindExchange(Name),
    DeleteExchange { name: Name, if_unused: bool },
    DeclareQueue(Arc<QueueDefinition>),
    FindQueue(Name),
    ForgetQueue(QueueId),
    DeleteExclusiveQueues,
    Bind(NamedBinding),
    Unbind(NamedBinding),
    Put(Record),
    Remove(RecordKey),
}

#[derive(Debug)]
pub struct NamedBinding {
    pub source: Name,
    pub destination: Target,
    pub key: Name,
    pub arguments: TableBuf,
}

#[derive(Debug)]
pub enum Target {
    Queue(Name),
    Exchange(Name),
}

impl Command {
    pub fn new(change: Change<'_>, client: &Client) -> Result<Self> {
        match change {
            Change::Method(method) => {
                if let Method::QueueDeclare { queue, passive: false, .. } = method {
                    check_unreserved("queue", &Name::without_line_breaks(queue))?;
                }
                Self::of_method(method, client)
            }
            Change::AddReplyQueue(name) => Ok(Self::DeclareQueue(Arc::new(QueueDefinition {
                auto_delete: true,
                is_hidden: true,
                owner: Some(client.connection),
                ..QueueDefinition::new(client.vhost, name.clone(), Table::default())
            }))),
            Change::ForgetQueue(queue) => Ok(Self::ForgetQueue(queue)),
            Change::DeleteExclusiveQueues => Ok(Self::DeleteExclusiveQueues),
        }
    }

    /// The checks that come before any look at what exists.
    pub(super) fn authorize(&self, client: &Client) -> Result<()> {
        match self {
            Self::DeclareExchange(it) => client.check_exchange(Access::Configure, &it.name),
            Self::DeleteExchange { name, .. } => client.check_exchange(Access::Configure, name),
            Self::DeclareQueue(it) if !it.is_hidden => {
                client.check_queue(Access::Configure, &it.name)
            }
            Self::Bind(binding) | Self::Unbind(binding) => {
                match &binding.destination {
                    Target::Queue(name) => client.check_queue(Access::Write, name)?,
                    Target::Exchange(name) => client.check_exchange(Access::Write, name)?,
                }
                client.check_exchange(Access::Read, &binding.source)
            }
            // As in RabbitMQ, anyone in a vhost may ask whether a name is in use.
            Self::FindExchange(_) | Self::FindQueue(_) => Ok(()),
            // No client can name what these act on.
            Self::DeclareQueue(_) | Self::ForgetQueue(_) | Self::DeleteExclusiveQueues => Ok(()),
            // No connection can make these, and a user's tags decide.
            Self::Put(_) | Self::Remove(_) => Ok(()),
        }
    }

    /// Whether, having found nothing to do, it may owe that to a change that is not stored yet.
    pub fn concerns_durable_things(&self) -> bool {
        match self {
            Self::DeclareExchange(definition) => definition.durable,
            Self::DeclareQueue(definition) => definition.durable,
            Self::ForgetQueue(queue) => queue.durable,
            Self::FindExchange(_) | Self::FindQueue(_) | Self::DeleteExclusiveQueues => false,
            Self::DeleteExchange { .. } | Self::Bind(_) | Self::Unbind(_) => true,
            Self::Put(_) | Self::Remove(_) => true,
        }
    }

    pub(super) fn of_method(method: &Method<'_>, client: &Client) -> Result<Self> {
        let to_queue = |name| Target::Queue(Name::without_line_breaks(name));
        let to_exchange = |name| exchange_name(name).map(Target::Exchange);
        Ok(match *method {
            Method::ExchangeDeclare { exchange, passive: true, .. } => {
                Self::FindExchange(exchange_name(exchange)?)
            }
            Method::ExchangeDeclare {
                exchange,
                kind,
                durable,
                auto_delete,
                internal,
                arguments,
                ..
            } => Self::DeclareExchange(Arc::new(ExchangeDefinition {
                vhost: client.vhost,
                behaviour: Behaviour::of(kind, arguments)?,
                name: exchange_name(exchange)?,
                durable,
                auto_delete,
                internal,
                arguments: arguments.to_sorted(),
            })),
            Method::ExchangeDelete { exchange, if_unused, .. } => {
                Self::DeleteExchange { name: exchange_name(exchange)?, if_unused }
            }
            Method::QueueDeclare { queue, passive: true, .. } => {
                Self::FindQueue(Name::without_line_breaks(queue))
            }
            Method::QueueDeclare { queue, durable, exclusive, auto_delete, arguments, .. } => {
                let (name, kind) = (new_queue_name(queue), client.rights.default_queue_kind);
                let mut arguments = arguments.to_sorted();
                // What cannot be a quorum queue stays classic, whatever the default.
                if kind != Kind::Classic
                    && type_is_unset(arguments.as_table())
                    && (durable && !exclusive && !auto_delete && !is_reserved(&name))
                {
                    arguments = arguments.as_table().without(|it| it == QUEUE_TYPE.as_bytes());
                    arguments.extend([(QUEUE_TYPE, kind.type_name().into())]);
                }
                Self::DeclareQueue(Arc::new(QueueDefinition {
                    // An exclusive queue cannot outlive its connection, let alone the broker.
                    durable: durable && !exclusive,
                    auto_delete,
                    owner: exclusive.then_some(client.connection),
                    ..QueueDefinition::new(client.vhost, name, arguments.as_table())
                }))
            }
            Method::QueueBind { queue, exchange, routing_key, arguments, .. } => {
                Self::Bind(binding(exchange, to_queue(queue), routing_key, arguments)?)
            }
            Method::QueueUnbind { queue, exchange, routing_key, arguments } => {
                Self::Unbind(binding(exchange, to_queue(queue), routing_key, arguments)?)
            }
            Method::ExchangeBind { destination, source, routing_key, arguments, .. } => {
                Self::Bind(binding(source, to_exchange(destination)?, routing_key, arguments)?)
            }
            Method::ExchangeUnbind { destination, source, routing_key, arguments, .. } => {
                Self::Unbind(binding(source, to_exchange(destination)?, routing_key, arguments)?)
            }
            _ => {
                let reason = format_args!("{method} does not change the topology");
                return Err(ReplyCode::CommandInvalid.because(reason));
            }
        })
    }
}

fn binding(
    source: &[u8],
    destination: Target,
    key: &[u8],
    arguments: Table<'_>,
) -> Result<NamedBinding> {
    let (source, key, arguments) = (exchange_name(source)?, key.into(), arguments.to_sorted());
    Ok(NamedBinding { source, destination, key, arguments })
}

fn exchange_name(name: &[u8]) -> Result<Name> {
    let name = Name::without_line_breaks(name);
    if name.is_empty() {
        let reason = "operation not permitted on the default exchange";
        return Err(ReplyCode::AccessRefused.because(reason));
    }
    Ok(name)
}

fn new_queue_name(name: &[u8]) -> Name {
    let name = Name::without_line_breaks(name);
    if name.is_empty() { Name::random("amq.gen-") } else { name }
}

pub(super) fn is_reserved(name: &[u8]) -> bool {
    name.starts_with(b"amq.")
}

pub(super) fn check_unreserved(kind: &str, name: &[u8]) -> Result<()> {
    if !is_reserved(name) {
        return Ok(());
    }
    let reason = format_args!("{kind} name '{}' contains reserved prefix 'amq.*'", Text(name));
    Err(ReplyCode::AccessRefused.because(reason))
}
