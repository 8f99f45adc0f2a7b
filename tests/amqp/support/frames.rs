//! Turns methods and messages into bytes, with no check that they make sense where they go.

use std::fmt::Debug;

use amq_protocol::frame::WriteContext;
use amq_protocol::protocol::{AMQPClass, gen_class};

use super::*;

pub const METHOD_FRAME: u8 = 1;
pub const HEADER_FRAME: u8 = 2;
pub const BODY_FRAME: u8 = 3;
pub const HEARTBEAT_FRAME: u8 = 8;
pub const FRAME_END: u8 = 0xCE;
pub const FRAME_OVERHEAD: usize = 8;
pub const SMALLEST_FRAME_MAX: usize = 4096;
pub const DEFAULT_FRAME_MAX: usize = 131_072;
pub const PROTOCOL_HEADER: &[u8] = b"AMQP\0\0\x09\x01";
pub const BASIC_CLASS: u16 = 60;
pub const MIB: usize = 1 << 20;

pub trait Encode {
    fn encode(&self, channel: u16) -> Vec<u8>;
}

/// Bytes that go out as they are.
impl Encode for Vec<u8> {
    fn encode(&self, _channel: u16) -> Vec<u8> {
        self.clone()
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self, channel: u16) -> Vec<u8> {
        [self.0.encode(channel), self.1.encode(channel)].concat()
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    fn encode(&self, channel: u16) -> Vec<u8> {
        [self.0.encode(channel), self.1.encode(channel), self.2.encode(channel)].concat()
    }
}

/// A frame's type and payload.
#[derive(Debug, PartialEq)]
pub struct Frame(pub u8, pub Vec<u8>);

impl Encode for Frame {
    fn encode(&self, channel: u16) -> Vec<u8> {
        [&[self.0][..], &channel.to_be_bytes(), &sized(&self.1), &[FRAME_END]].concat()
    }
}

/// Prefixes a 32-bit length, as frames, tables, arrays and long strings do.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

/// One encoded table entry. `value` starts with its type's letter.
pub fn field(name: &str, value: &[u8]) -> Vec<u8> {
    [&[u8::try_from(name.len()).unwrap()], name.as_bytes(), value].concat()
}

pub fn heartbeat() -> Frame {
    Frame(HEARTBEAT_FRAME, Vec::new())
}

pub fn body_frame(body: impl AsRef<[u8]>) -> Frame {
    Frame(BODY_FRAME, body.as_ref().to_vec())
}

/// `properties` starts with the property flags.
pub fn header_frame_with(class: u16, body_size: u64, properties: &[u8]) -> Frame {
    let weight = [0, 0];
    let payload = [&class.to_be_bytes()[..], &weight, &body_size.to_be_bytes(), properties];
    Frame(HEADER_FRAME, payload.concat())
}

pub fn header_frame(body_size: u64) -> Frame {
    header_frame_with(BASIC_CLASS, body_size, &[0, 0])
}

/// The content header of an empty message whose one property is a table of encoded `fields`.
pub fn header_frame_with_fields(fields: &[u8]) -> Frame {
    let headers_flag = [0x20, 0];
    header_frame_with(BASIC_CLASS, 0, &[&headers_flag[..], &sized(fields)].concat())
}

/// A `queue.declare` whose arguments are the encoded `fields`.
pub fn declare_queue_with_fields(name: &str, fields: &[u8]) -> Frame {
    let ids_and_ticket = [0, 50, 0, 10, 0, 0];
    let no_flags = [0];
    Frame(METHOD_FRAME, [&ids_and_ticket[..], &field(name, &no_flags), &sized(fields)].concat())
}

/// A `basic.publish` with its content.
#[derive(Clone)]
pub struct Message {
    pub method: basic::Publish,
    pub properties: BasicProperties,
    pub body: Vec<u8>,
}

impl Message {
    pub fn mandatory(mut self) -> Self {
        self.method.mandatory = true;
        self
    }

    pub fn with(self, properties: BasicProperties) -> Self {
        Self { properties, ..self }
    }
}

impl Encode for Message {
    fn encode(&self, channel: u16) -> Vec<u8> {
        let properties = basic::gen_properties(&self.properties)(WriteContext::from(Vec::new()));
        let size = self.body.len() as u64;
        let header = header_frame_with(BASIC_CLASS, size, &properties.unwrap().write);
        let mut bytes = (self.method.clone(), header).encode(channel);
        for chunk in self.body.chunks(SMALLEST_FRAME_MAX - FRAME_OVERHEAD) {
            bytes.extend_from_slice(&body_frame(chunk).encode(channel));
        }
        bytes
    }
}

/// A method that the raw client can wait for.
pub trait Method: Debug + Sized {
    fn from_class(class: &AMQPClass) -> Option<Self>;
}

macro_rules! methods {
    ($($class:ident $module:ident: $($method:ident)+;)+) => {$($(
        impl Method for $module::$method {
            fn from_class(class: &AMQPClass) -> Option<Self> {
                match class {
                    AMQPClass::$class($module::AMQPMethod::$method(method)) => Some(method.clone()),
                    _ => None,
                }
            }
        }

        impl Encode for $module::$method {
            fn encode(&self, channel: u16) -> Vec<u8> {
                let class = AMQPClass::$class($module::AMQPMethod::$method(self.clone()));
                let payload = gen_class(&class)(WriteContext::from(Vec::new())).unwrap().write;
                Frame(METHOD_FRAME, payload).encode(channel)
            }
        }
    )+)+};
}

methods! {
    Connection connection: Start StartOk Tune TuneOk Open OpenOk Close CloseOk Blocked Unblocked;
    Connection connection: UpdateSecret UpdateSecretOk;
    Channel channel: Open OpenOk Flow FlowOk Close CloseOk;
    Exchange exchange: Declare DeclareOk Delete DeleteOk Bind BindOk Unbind UnbindOk;
    Queue queue: Declare DeclareOk Bind BindOk Unbind UnbindOk Purge PurgeOk Delete DeleteOk;
    Basic basic: Qos QosOk Consume ConsumeOk Cancel CancelOk Publish Return Deliver;
    Basic basic: Get GetOk GetEmpty Ack Nack Reject Recover RecoverOk RecoverAsync;
    Confirm confirm: Select SelectOk;
    Tx tx: Select SelectOk Commit CommitOk Rollback RollbackOk;
}
