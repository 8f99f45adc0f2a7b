//! What a client declares. Definitions never change, so all copies of the topology share them.

use crate::{
    connection::VhostId,
    queue::ConnectionId,
    routing::{Destination, ExchangeId, ExchangeKind},
    wire::{Name, TableBuf},
};

#[derive(Debug)]
pub struct ExchangeDefinition {
    pub vhost: VhostId,
    pub name: Name,
    pub kind: ExchangeKind,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: TableBuf,
}

#[derive(Debug)]
pub struct QueueDefinition {
    pub vhost: VhostId,
    pub name: Name,
    pub durable: bool,
    pub auto_delete: bool,
    /// The connection that an exclusive queue belongs to.
    pub owner: Option<ConnectionId>,
    pub arguments: TableBuf,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Binding {
    pub source: ExchangeId,
    pub destination: Destination,
    pub key: Name,
    /// Sorted, so that their order does not make another binding.
    pub arguments: TableBuf,
}
