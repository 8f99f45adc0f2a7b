//! Stored messages that the broker has written or changed itself.
//!
//! A stored `basic.publish` frame has room that no delivery shows. A message of the broker's own
//! is on channel 0, which no client's is, and has a *note* in place of the method's id.

use super::{
    ContentHeader, Message, Method, Properties, Table, Value,
    frame::{self, HEADER_LEN},
    message::NAMES_AT,
};

const NOTE_LEN: usize = NAMES_AT - HEADER_LEN;
/// A spare bit beside `mandatory` and `immediate`.
const KEY_ONLY: u8 = 0x80;

impl<'a> Message<'a> {
    /// They were checked at the publish. If a file or a peer has garbled them since, it has none.
    #[inline]
    pub fn properties(&self) -> Properties<'a> {
        ContentHeader::decode(self.header_payload()).unwrap_or_default().properties
    }

    pub fn headers(&self) -> Table<'a> {
        self.properties().headers.unwrap_or_default()
    }

    /// The method and header frames.
    #[inline]
    pub fn head(&self) -> &'a [u8] {
        &self.frames()[..self.body_offset() - HEADER_LEN]
    }

    /// Empty if the body is.
    #[inline]
    pub fn body_frame(&self) -> &'a [u8] {
        &self.frames()[self.body_offset() - HEADER_LEN..]
    }

    /// A number of 48 bits, which is 0 in a client's message.
    #[inline]
    pub fn note(&self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..NOTE_LEN].copy_from_slice(&self.frames()[HEADER_LEN..NAMES_AT]);
        if self.is_own() { u64::from_le_bytes(bytes) } else { 0 }
    }

    /// Whether its routing key has taken the place of those in its `CC` header.
    pub fn is_key_only(&self) -> bool {
        self.is_own() && self.frames()[self.names_range().end] & KEY_ONLY != 0
    }

    /// Appends the message with other properties.
    pub fn put_with(&self, properties: Properties<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.frames()[..self.header_offset()]);
        self.put_header(properties, frame::channel(self.frames()), out);
        out.extend_from_slice(self.body_frame());
    }

    /// Appends the message with a header set, or without it if there is no `value`.
    pub fn put_with_header(&self, name: &str, value: Option<Value<'_>>, out: &mut Vec<u8>) {
        let properties = self.properties();
        let mut headers =
            properties.headers.unwrap_or_default().without(|it| it == name.as_bytes());
        headers.extend(value.map(|value| (name, value)));
        self.put_with(Properties { headers: Some(headers.as_table()), ..properties }, out);
    }

    /// Appends a new head for the message's body.
    pub fn put_head(
        &self,
        (exchange, routing_key): (&[u8], &[u8]),
        is_key_only: bool,
        properties: Properties<'_>,
        out: &mut Vec<u8>,
    ) {
        let (mandatory, immediate) = Default::default();
        Method::BasicPublish { exchange, routing_key, mandatory, immediate }.encode(0, out);
        let flags_at = out.len() - 2;
        out[flags_at] = if is_key_only { KEY_ONLY } else { 0 };
        self.put_header(properties, 0, out);
    }

    /// Makes the message that starts `frames` the broker's own, with this note.
    #[inline]
    pub fn set_note(frames: &mut [u8], note: u64) {
        frame::set_channel(frames, 0);
        frames[HEADER_LEN..NAMES_AT].copy_from_slice(&note.to_le_bytes()[..NOTE_LEN]);
    }

    #[inline]
    fn is_own(&self) -> bool {
        frame::channel(self.frames()) == 0
    }

    fn put_header(&self, properties: Properties<'_>, channel: u16, out: &mut Vec<u8>) {
        ContentHeader { body_size: self.body().len() as u64, properties }.encode(channel, out);
    }
}
