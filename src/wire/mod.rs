//! The AMQP 0-9-1 encoding: bytes in, borrowed values out.

mod acks;
mod amend;
mod codec;
mod error;
pub mod frame;
mod message;
mod method;
mod name;
mod properties;
mod short;
mod table;

pub use acks::{ACK_LEN, ACK_TAG_AT, SingleAcks, Verdict};
pub use codec::LongStr;
pub use error::{Error, ReplyCode, Result};
pub use frame::{Frame, FrameKind};
pub use message::{Message, Publish, Scan};
pub use method::{Method, MethodId};
pub use name::{Name, Resource, Text};
pub use properties::{ContentHeader, Properties};
pub use short::{SHORT_LEN, ShortBytes, append_start, same_bytes};
pub use table::{Array, ArrayBuf, Entry, MAX_NESTING, Table, TableBuf, Value};

/// The first bytes a client sends, and the answer to any other protocol.
pub const PROTOCOL_HEADER: &[u8; 8] = b"AMQP\x00\x00\x09\x01";
