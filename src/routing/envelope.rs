//! What of a message decides its route.

use crate::wire::{Message, Properties, Publish, Table, Value};

/// Headers with more routing keys. Consumers never see the second.
pub const CC: &str = "CC";
pub const BCC: &str = "BCC";
/// For how many milliseconds a delaying exchange holds the message.
pub const DELAY: &str = "x-delay";

#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub headers: Table<'a>,
    /// Whether to look for more keys in the headers.
    pub has_copies: bool,
    /// The checked content header, for the rare exchange that needs another property.
    pub content_header: &'a [u8],
}

impl<'a> Envelope<'a> {
    #[inline(always)]
    pub fn of(
        message: &Message<'a>,
        publish: &Publish<'a>,
        properties: &Properties<'a>,
        has_copies: bool,
    ) -> Self {
        Self {
            exchange: publish.exchange,
            routing_key: publish.routing_key,
            headers: properties.headers.unwrap_or_default(),
            has_copies,
            content_header: message.header_payload(),
        }
    }

    /// The keys besides the routing key.
    pub fn copy_keys(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let headers = if self.has_copies { self.headers } else { Table::default() };
        headers.members(CC).chain(headers.members(BCC)).filter_map(|key| key.as_str())
    }
}

/// The delay that a message asks for, if it is above zero.
pub fn delay_millis(headers: Table<'_>) -> Option<i64> {
    let millis = match headers.get(DELAY)? {
        Value::Str(digits) => str::from_utf8(digits).ok()?.parse().ok()?,
        Value::F32(millis) => millis as i64,
        Value::F64(millis) => millis as i64,
        value => value.as_integer()?,
    };
    (millis > 0).then_some(millis)
}
